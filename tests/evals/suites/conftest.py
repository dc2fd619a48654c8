import json

import pytest

TARGETS = """
targets:
  - {label: default, use_target: echo}
  - {label: echo, provider: cli, command: "cat {PROMPT_FILE} > {OUTPUT_FILE}"}
  - {label: shell, provider: cli, command: "sh {PROMPT_FILE} > {OUTPUT_FILE} 2>&1; true"}
  - {label: crash, provider: cli, command: "exit 3 > {OUTPUT_FILE}"}
"""
ANYTHING = [{"type": "regex", "value": "^"}]


class Evaluation:
    """One `fairtrial eval`, and the files that it wrote."""

    def __init__(self, done):
        self.done, self.stderr, self.trials = done, done.stderr, done.trials
        self.by_task = {trial["task"]: trial for trial in self.trials}
        self.outputs = {task: trial["output"].strip() for task, trial in self.by_task.items()}
        self.statuses = {task: trial["status"] for task, trial in self.by_task.items()}
        self.folder = done.json["eval"]["output_dir"]

    @property
    def rows(self):
        with open(f"{self.folder}/.internal/index.jsonl") as lines:
            return {row["test_id"]: row for row in map(json.loads, lines)}


@pytest.fixture
def evaluate(fairtrial):
    """Write files and run `suite.yaml`. The default target answers with its prompt."""
    (fairtrial.project / ".git").mkdir()
    fairtrial.write({".agentv/targets.yaml": TARGETS})

    def evaluate(files, *flags, suites=("suite.yaml",), **how):
        fairtrial.write(files)
        return Evaluation(fairtrial("eval", *suites, "--json", "--retries=0", *flags, **how))

    return evaluate


@pytest.fixture
def suite():
    """A suite's text, from each test's input or keys. By default any answer passes."""

    def suite(tests, **settings):
        listed = [
            {"id": name, "assert": ANYTHING} | ({"input": test} if isinstance(test, str) else test)
            for name, test in tests.items()
        ]
        return json.dumps(settings | {"tests": listed})

    return suite
