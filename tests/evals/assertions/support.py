"""Suites whose target runs each test's input as a shell script, and answers with its output."""

import json
import shlex


def saying(text):
    return f"printf %s {shlex.quote(text)}"


def reporting(report):
    return saying(json.dumps(report))


class Suite:
    def __init__(self, fairtrial):
        self.command, self.folder, self.env = fairtrial, fairtrial.project, fairtrial.env
        self.path = "a.eval.yaml"
        self.targets = {"agent": {"provider": "cli", "command": "sh {PROMPT_FILE} > {OUTPUT_FILE}"}}

    def write(self, name, text):
        self.command.write({name: text})

    def judge_with(self, model):
        self.env["JUDGE_KEY"] = model.key
        self.targets["agent"]["grader_target"] = "judge"
        self.targets["judge"] = {
            "provider": "openai",
            "base_url": model.base_url("openai"),
            "api_key": "${{ JUDGE_KEY }}",
            "model": "scripted",
        }

    def run(self, tests, **settings):
        """Gives each test's trial. A test is its keys, or its input and then its assertions."""
        rows = [
            {"id": name}
            | (test if isinstance(test, dict) else {"input": test[0], "assert": test[1:]})
            for name, test in tests.items()
        ]
        targets = [{"label": label, **target} for label, target in self.targets.items()]
        self.write("targets.yaml", json.dumps({"targets": targets}))
        self.write(self.path, json.dumps({"target": "agent", "tests": rows, **settings}))
        done = self.command("eval", self.path, "--json", "--retries", 0, expect=None)
        assert done.returncode in (0, 1, 3), done.stderr
        return {trial["task"]: trial for trial in done.trials}

    def details(self, trial):
        """What the trial's first grader put under `details`, from the stored record."""
        (record,) = self.command.store.glob(f"runs/*/trials/{trial['id']}/record.json")
        return json.loads(record.read_text())["checks"][0]["details"]["details"]

    def run_one(self, agent, *assertions, **keys):
        return self.run({"only": {"input": agent, "assert": assertions, **keys}})["only"]
