"""Each real CLI, in the real sandbox, against a scripted model."""

import json
import re

import pytest

from fairtrial.agents.tools import common_call
from tests.agents import clis
from tests.agents.clis import assert_harbor_accepts, bench_run, stored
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

    fairtrial("report", "latest", "--format", "atif", "--output", "atif")
    (exported,) = (fairtrial.project / "atif").rglob("*.json")
    assert_harbor_accepts(exported)
    assert '"source_call_id"' in exported.read_text()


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


def test_a_conversation_through_a_suite_as_an_ordinary_user(fairtrial):
    clis.CLAUDE.install(fairtrial)
    fairtrial.drop_root()
    turns = [{"input": "One"}, {"input": "Two", "assert": [{"type": "equals", "value": "Second"}]}]
    suite = {"tests": [{"id": "talk", "input": "Go", "mode": "conversation", "turns": turns}]}
    agent = {"label": "default", "provider": "claude-cli", "max_turns": 3, "grader_target": "mock"}
    targets = {"targets": [agent, {"label": "mock", "provider": "mock", "response": "-"}]}
    fairtrial.write({"talk.eval.yaml": json.dumps(suite), "targets.yaml": json.dumps(targets)})
    with ScriptedModel(["First", "Second"]) as model:
        flags = ("--json", "--network", "none")
        trial = fairtrial("eval", "talk.eval.yaml", *flags, env=model.environ("anthropic")).trial
    assert trial["status"] == "passed" and "First" in model.requests[1].text


def test_claude_takes_a_slash_for_a_command_only_if_it_names_a_skill(fairtrial):
    clis.CLAUDE.install(fairtrial)
    fairtrial.write({".agents/skills/tidy-up/SKILL.md": SKILL})
    with ScriptedModel() as model:
        fairtrial.bench({"it": clis.CLAUDE.settings(model)})
        for prompt in ("/app is broken", "/tidy-up now"):
            bench_run(fairtrial, "--prompt", prompt, env={"MODEL_KEY": model.key})
    plain, skill = model.requests
    assert "/app is broken" in plain.text and "Use a broom." in skill.text
    assert "WebSearch" not in plain.text


def test_a_cli_from_outside_npm_is_asked_its_version_once(fairtrial):
    stand_in = """#!/bin/sh\n[ "$1" = --version ] && echo 'codex-cli 9.8.7'"""
    fairtrial.write({"bin/codex": stand_in})
    fairtrial.put_on_path(fairtrial.project / "bin")
    fairtrial.bench({"it": {"agent": "codex"}})
    done = bench_run(fairtrial, "--repeat", "3", "--workers", "1", env={"OPENAI_API_KEY": "key"})
    records = [stored(fairtrial, done, trial)[0] for trial in done.trials]
    assert [record["provenance"]["agent_version"] for record in records] == ["9.8.7"] * 3
    assert len(list(fairtrial.store.rglob("version.stdout.log"))) == 1
