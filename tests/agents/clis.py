"""The real CLIs, and how a scripted model drives each."""

import json
import subprocess
import sys
from typing import NamedTuple

from tests.support.command import TOOLS
from tests.support.scripted_model import Call, Say, Tokens

USAGE = Tokens(input=900, output=80, cache_read=300)
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class Cli(NamedTuple):
    folder: str
    agent: str
    version: str
    model: str
    shell: str = "bash"
    command_key: str = "command"

    def run(self, line):
        arguments = {self.command_key: line}
        if self.agent in ("opencode", "copilot"):
            arguments["description"] = "Run it"
        return Say("I will run this.", [Call(self.shell, arguments)], USAGE)

    def answer(self, text):
        if self.agent == "mini-swe-agent":
            return Say(text, [Call("bash", {"command": SUBMIT})], USAGE)
        return Say(text, usage=USAGE)

    def script(self, *steps):
        """Plays a step for each tool result so far. A call that offers no tools is a side call."""

        def step(request):
            has_tools = request.tools or "additional_tools" in request.text
            return steps[request.tool_results] if has_tools else "Side call."

        return step

    def install(self, fairtrial):
        fairtrial.put_on_path(TOOLS / "agents" / self.folder / "bin", TOOLS / "node/bin")

    def settings(self, model, /, **more):
        endpoint = {"base_url": f"{model.url}/v1", "api_key_env": "MODEL_KEY"}
        if self.agent == "gemini":
            endpoint["base_url"] = model.url
        return {"agent": self.agent, "model": self.model, **endpoint, **more}


PI = Cli("pi", "pi", "1.11.0", "m1")
OLD_PI = Cli("pi-0.73", "pi", "0.73.1", "m1")
CLAUDE = Cli("claude", "claude", "2.1.358", "claude-opus-4-7", "Bash")
CODEX = Cli("codex", "codex", "0.177.4", "m1", "exec_command", "cmd")
GEMINI = Cli("gemini", "gemini", "0.72.0", "gemini-3.1-pro-preview", "run_shell_command")
OPENCODE = Cli("opencode", "opencode", "1.19.5", "m1")
COPILOT = Cli("copilot", "copilot", "1.0.102", "m1")
MINI = Cli("mini-swe-agent", "mini-swe-agent", "2.4.6", "m1")
ALL = (PI, OLD_PI, CLAUDE, CODEX, GEMINI, OPENCODE, COPILOT, MINI)


def name(cli):
    return cli.folder


def bench_run(fairtrial, *arguments, expect=0, env=None):
    """With no network but the model, so that a CLI can reach nothing else."""
    flags = ("--json", "--network", "none", "--retries", "0", "--timeout", "200")
    return fairtrial("bench", "run", "task", *flags, *arguments, expect=expect, env=env)


def stored(fairtrial, done, trial=None):
    """A trial's record and transcript."""
    folder = fairtrial.store / "runs" / done.json["run_id"] / "trials" / (trial or done.trial)["id"]
    lines = (folder / "transcript.jsonl").read_bytes().splitlines()
    return json.loads((folder / "record.json").read_bytes()), [json.loads(line) for line in lines]


def write_home(fairtrial, files):
    for path, content in files.items():
        file = fairtrial.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))


def assert_harbor_accepts(file):
    validator = [sys.executable, "-m", "harbor.utils.trajectory_validator", file]
    env = {"PYTHONPATH": str(TOOLS / "agents/harbor")}
    checked = subprocess.run(validator, env=env, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
