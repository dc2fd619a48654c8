"""Each real CLI, in the real sandbox, against a scripted model."""

import json
import os
import re
import subprocess
import sys

import pytest

from fairtrial.agents.tools import common_call
from tests.agents import clis
from tests.agents.clis import bench_run, stored
from tests.support.command import TOOLS
from tests.support.scripted_model import Fail, ScriptedModel

SKILL = """
    ---
    name: tidy-up
    description: Sweeps up after the marmalade.
    ---
    Use a broom.
"""
UNTIDY_SKILL = "\ufeff---\ndescription: Use when: never\n---\n"
PROMPT = "- @first {{ é }} \U0001f600\n" + "so it goes on " * 14_300 + "last"
WORK = "cat /proc/*/environ > seen.txt; env >> seen.txt; echo 42 > answer.txt; echo written"

every_cli = pytest.mark.parametrize("cli", clis.ALL, ids=clis.name)


@every_cli
def test_it_edits_a_file_and_is_graded(fairtrial, cli):
    cli.install(fairtrial)
    with ScriptedModel(cli.script(cli.run(WORK), cli.answer("All done."))) as model:
        settings = cli.settings(
            model,
            thinking="low",
            tools=["read", "bash", "edit", "write"],
            append_system_prompt=["Mind the {{ gap }}.", "Wipe your feet."],
            required_skills=["tidy-up"],
        )
        if cli is not clis.COPILOT:
            settings["system_prompt"] = "You are a careful badger."
        fairtrial.bench({"it": settings}, {"answer": "grep -qx 42 answer.txt"})
        fairtrial.write({".agents/skills/tidy-up/SKILL.md": SKILL, "prompt.txt": PROMPT})
        fairtrial.write({".agents/skills/untidy/SKILL.md": UNTIDY_SKILL})
        done = bench_run(fairtrial, "--prompt-file", "prompt.txt", env={"MODEL_KEY": model.key})

    trial, (record, events) = done.trial, stored(fairtrial, done)
    assert (trial["status"], trial["output"], trial["flags"]) == ("passed", "All done.", [])
    assert record["provenance"]["agent_version"] == cli.version
    assert record["provenance"]["models"] == [cli.model]

    asked = next(request for request in model.requests if request.tools)
    assert PROMPT in asked.text
    for words in (*settings["append_system_prompt"], settings.get("system_prompt", "")):
        assert words in asked.text
    assert "tidy-up" in asked.text and "untidy" in asked.text
    assert not {"web_search", "webfetch", "web_fetch", "WebFetch", "task"} & set(asked.tools)
    assert re.search(r'(effort|thinkingLevel)": "low"', json.dumps(asked.body))

    for usage in (trial["usage"], record["reply"]["usage"]):
        counts = (usage["input_tokens"], usage["output_tokens"], usage["cache_read_tokens"])
        assert counts == (model.total.input, model.total.output, model.total.cache_read)

    call = next(event for event in events if event["kind"] == "tool_call")
    result = next(event for event in events if event["kind"] == "tool_result")
    tool, arguments = common_call(call["tool"], call["arguments"])
    assert (tool, arguments["command"]) == ("Bash", WORK)
    assert result["call_id"] == call["call_id"] and "written" in result["text"]

    assert model.keys == {model.key}
    assert "PATH=" in (fairtrial.project / "task/it-workspace/seen.txt").read_text(errors="replace")
    assert fairtrial.files_holding(model.key) == []

    assert_harbor_accepts_the_export(fairtrial)


def assert_harbor_accepts_the_export(fairtrial):
    fairtrial("report", "latest", "--format", "atif", "--output", "atif")
    exported = fairtrial.project / "atif"
    (file,) = [exported] if exported.is_file() else exported.rglob("*.json")
    validator = [sys.executable, "-m", "harbor.utils.trajectory_validator", file]
    env = {"PATH": os.defpath, "PYTHONPATH": str(TOOLS / "agents/harbor")}
    checked = subprocess.run(validator, env=env, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert '"source_call_id"' in file.read_text()


@every_cli
def test_a_refused_key_is_an_error_and_not_a_failure(fairtrial, cli):
    cli.install(fairtrial)
    with ScriptedModel([Fail(401, "Bad key.")]) as model:
        fairtrial.bench({"it": cli.settings(model)}, {"answer": "true"})
        env = {"MODEL_KEY": model.key, "CLAUDE_CODE_MAX_RETRIES": "0"}
        done = bench_run(fairtrial, expect=3, env=env)
    assert done.trial["status"] == "error" and "401" in done.trial["error"]
    assert any(event["kind"] == "error" for event in stored(fairtrial, done)[1])
    assert fairtrial.files_holding(model.key) == []
