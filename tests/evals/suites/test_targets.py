"""Each kind of target."""

import json
import subprocess
import sys

import pytest

from tests.support.command import TOOLS
from tests.support.scripted_model import Call, Fail, Say, ScriptedModel
from tests.support.web_server import WebServer


def cli(command, **settings):
    return {"provider": "cli", "command": command, **settings}


def test_placeholders_are_filled_and_stay_text(evaluate, suite):
    command = (
        "{ echo {EVAL_ID} {ATTEMPT} ${HOME:+home}; printf %s {PROMPT} | cmp - {PROMPT_FILE}; "
        "echo {FILES}; wc -c < {PROMPT_FILE}; } > {OUTPUT_FILE}"
    )
    hostile = "'; echo $(id) `id` {OUTPUT_FILE} \"" + "x" * 300_000
    tests = {"../a b;": hostile, "files": {"input": "x", "input_files": ["a {path}.txt"]}}
    target = cli(command, files_format="-n={basename} $(cat {path})")
    run = evaluate({"suite.yaml": suite(tests, target=target), "a {path}.txt": "inside"})
    assert run.outputs["../a b;"].split("\n") == ["../a b; 0 home", "", str(len(hostile))]
    assert run.outputs["files"].split("\n")[1] == "-n=a {path}.txt inside"


def test_the_output_file_is_text_or_json(evaluate, suite):
    messages = [
        {"role": "assistant", "content": "first", "tool_calls": [{"tool": "read", "output": 1}]},
        {"role": "assistant", "content": [{"type": "text", "text": "last"}]},
    ]
    written = {
        "text": {"text": "hi", "token_usage": {"input": 9, "output": 2}, "cost_usd": 0.5},
        "messages": {"output_messages": messages, "cost_usd": -1},
        "other-shape": {"error": "not found", "output": 3},
        "error": {"text": "", "error": "no key"},
    }
    tests = {name: json.dumps(value) for name, value in written.items()}
    tests |= {
        "surrogate": '{"text": "a\\ud800"}',
        "deep": '{"text":' + "[" * 5000 + "]" * 5000 + "}",
    }
    run = evaluate({"suite.yaml": suite(tests)}, expect=1)
    assert run.outputs == {
        "text": "hi",
        "messages": "last",
        "other-shape": tests["other-shape"],
        "error": "",
        "surrogate": "a?",
        "deep": tests["deep"],
    }
    assert [task for task, status in run.statuses.items() if status != "passed"] == ["error"]
    assert run.rows["text"]["token_usage"] == {"input": 9, "output": 2, "cached": None}
    assert [run.rows[task]["cost_usd"] for task in ("text", "messages")] == [0.5, None]


def test_a_target_that_gives_no_answer_has_failed(evaluate, suite):
    tests = {
        "crash": "echo fine > $1; exit 3",
        "stdout": "echo fine",
        "link": "ln -s /etc/passwd $1",
    }
    line = "sh {PROMPT_FILE} {OUTPUT_FILE}"
    files = {
        "suite.yaml": suite(tests, target=cli(line)),
        "slow.yaml": suite({"slow": "sleep 600"}, target=cli(line, timeout_seconds=0.2)),
    }
    run = evaluate(files, suites=tuple(files), expect=1)
    assert run.statuses == {
        "crash": "failed",
        "stdout": "failed",
        "slow": "timeout",
        "link": "failed",
    }
    assert "standard output is not its answer" in run.rows["stdout"]["error"]
    assert run.outputs["link"] == ""


def test_a_program_reads_itself_and_its_packages_from_a_throwaway_copy(fairtrial, evaluate, suite):
    fairtrial.put_on_path(TOOLS / "node/bin")
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", fairtrial.project / ".venv"], check=True
    )
    [packages] = fairtrial.project.glob(".venv/lib/*/site-packages")
    (packages / "installed.py").write_text("print('venv')")
    command = (
        "{ node app.mjs; node '../my tools/up.mjs'; ../../.venv/bin/python -m installed; "
        "cat ../../README; } > {OUTPUT_FILE}"
    )
    files = {
        "app/evals/suite.yaml": suite({"a": "x", "b": "x"}, target=cli(command)),
        "app/evals/app.mjs": """
            import "near"; import "far"; import "./sibling.mjs"; import fs from "node:fs";
            fs.appendFileSync("notes.txt", "+"); console.log(fs.readFileSync("notes.txt", "utf8"));
        """,
        "app/evals/sibling.mjs": "console.log('sibling')",
        "app/evals/notes.txt": "notes",
        "app/my tools/up.mjs": """
            import "near"; import fs from "fs"; console.log(fs.readdirSync(import.meta.dirname));
        """,
        "app/my tools/unnamed.txt": "",
        "app/node_modules/near/index.js": "console.log('near')",
        "packages/far/index.js": "console.log('far')",
        "README": "named",
    }
    (fairtrial.project / "node_modules").mkdir()
    (fairtrial.project / "node_modules/far").symlink_to("../packages/far")
    run = evaluate(files, suites=["app/evals"])
    expected = ["near", "far", "sibling", "notes+", "near", "[ 'up.mjs' ]", "venv", "named"]
    assert [output.split("\n") for output in run.outputs.values()] == [expected] * 2
    assert (fairtrial.project / "app/evals/notes.txt").read_text() == "notes"


def test_aliases_overrides_matrices_and_fallbacks(evaluate, suite):
    targets = """
        targets:
          - {name: chosen, use_target: "${{ WHICH }}"}
          - {label: base, provider: mock, response: flat, config: {response: nested}}
          - label: down
            provider: cli
            command: exit 1 > {OUTPUT_FILE}
            fallback_targets: [chosen]
    """
    listed = ["chosen", "down", {"label": "variant", "extends": "base", "response": "own"}]
    files = {"suite.yaml": suite({"a": "x"}, targets=listed), "other/targets.yml": targets}
    run = evaluate(files, "--targets=other", env={"WHICH": "base"})
    trials = run.done.by_agent
    assert {name: trial["output"] for name, trial in trials.items()} == {
        "base": "flat",
        "down": "flat",
        "variant": "own",
    }
    assert trials["down"]["flags"] == ["fell back to base, as down failed: exit status 1"]


def test_a_batch_is_run_once(evaluate, suite):
    line = """for id in a b; do echo "{\\"id\\": \\"$id\\", \\"text\\": \\"$n\\"}"; done"""
    target = cli(
        f"n=$(od -An -N8 -tx8 /dev/urandom); {line} > {{OUTPUT_FILE}}", batch_requests=True
    )
    run = evaluate({"suite.yaml": suite(dict.fromkeys("abc", "x"), target=target)}, expect=1)
    assert run.statuses == {"a": "passed", "b": "passed", "c": "failed"}
    assert run.outputs["a"] == run.outputs["b"] != ""


def test_a_healthcheck_runs_once_and_a_failed_one_is_an_error(fairtrial, evaluate, suite):
    answer = "echo > {OUTPUT_FILE}"
    with WebServer({"/up": "ok"}) as server:
        checks = {
            "line": {"command": "echo ran >> count"},
            "url": {"url": f"http://{server.host}/up"},
            "sick": {"command": "echo no database >&2; exit 1"},
        }
        targets = [cli(answer, label=name, healthcheck=check) for name, check in checks.items()]
        tests = {"a": "x", "b": {"input": "x", "workspace": {"scope": "attempt"}}}
        run = evaluate({"suite.yaml": suite(tests, targets=targets)}, expect=3)
    assert len(server.seen) == 1
    assert (fairtrial.project / "count").read_text() == "ran\n"
    errors = {trial["agent"]: trial["error"] for trial in run.trials if trial["status"] != "passed"}
    assert errors.keys() == {"sick"}
    assert "no database" in errors["sick"]


def test_model_apis_get_real_messages_and_are_retried(fairtrial, evaluate, suite):
    def answer(request):
        return Fail(429, headers={"Retry-After": "0"}) if len(model.requests) == 1 else request.api

    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    with ScriptedModel(answer) as model:
        common = {
            "base_url": model.url,
            "api_key": "${{ MY_KEY }}",
            "model": "m",
            "temperature": 0.5,
        }
        targets = [
            {"provider": name, **common} for name in ("openai", "anthropic", "gemini", "azure")
        ]
        targets.append({"label": "r", "provider": "openai", "api_format": "responses", **common})
        files = {
            "suite.yaml": suite({"a": {"input": chat}}, targets=targets),
            ".env": f"MY_KEY={model.key}",
        }
        run = evaluate(files, "--workers=1")
    assert {name: trial["output"] for name, trial in run.done.by_agent.items()} == {
        "openai": "chat",
        "anthropic": "anthropic",
        "gemini": "gemini",
        "azure": "responses",
        "r": "responses",
    }
    assert len(model.requests) == 6
    assert (model.requests[0].body["messages"], model.requests[0].body["temperature"]) == (
        chat,
        0.5,
    )
    assert model.keys == {model.key}
    assert fairtrial.files_holding(model.key) == [".env"]


def test_an_outage_is_an_error_unless_a_fallback_answers(evaluate, suite):
    with ScriptedModel([Fail(503)]) as model:
        down = {"provider": "openai", "base_url": model.url, "model": "m", "max_retries": 0}
        targets = [down, down | {"label": "backed", "fallback_targets": ["echo"]}]
        run = evaluate({"suite.yaml": suite({"a": "x"}, targets=targets)}, expect=3)
    assert {t["agent"]: t["status"] for t in run.trials} == {"openai": "error", "backed": "passed"}


def test_pi_works_in_the_workspace(fairtrial, evaluate, suite):
    fairtrial.put_on_path(TOOLS / "node/bin", TOOLS / "agents/pi/bin")
    steps = [Say(calls=[Call("bash", {"command": "cat seed > made"})]), "Done."]
    checks = [
        {"type": "script", "command": 'grep -q sown "$AGENTV_WORKSPACE_PATH/made"'},
        {"type": "tool-trajectory", "mode": "any_order", "minimums": {"Bash": 1}},
    ]
    with ScriptedModel(steps) as model:
        target = {
            "provider": "pi-cli",
            "subprovider": "openai",
            "base_url": model.base_url("openai"),
            "api_key": "{{ env.MY_KEY }}",
            "model": "m",
            "tools": "read,bash",
        }
        tests = {"a": {"input": "Do it.", "input_files": ["rules.md"], "assert": checks}}
        written = suite(tests, target=target, workspace={"template": "start"}, threshold=1)
        files = {"suite.yaml": written, "start/seed": "sown", "rules.md": "No tabs."}
        run = evaluate(files, env={"MY_KEY": model.key})
    assert run.outputs == {"a": "Done."}
    assert "No tabs." in model.requests[0].text


def test_a_provider_file_is_a_target(fairtrial, evaluate, suite):
    fairtrial.put_on_path(TOOLS / "node/bin")
    files = {
        ".agentv/providers/upper.mjs": "console.log(process.argv[2].toUpperCase())",
        "suite.yaml": suite({"a": "hi"}, target={"provider": "upper"}),
    }
    assert evaluate(files).outputs == {"a": "HI"}


def test_recordings_are_graded(fairtrial, evaluate, suite):
    def row(test, source, text):
        output = [{"role": "assistant", "content": text}]
        return {"suite": "suite", "test_id": test, "source_target": source, "output": output}

    request = {"name": "view", "toolCallId": "1", "arguments": {"path": "a"}}
    session = [
        {"type": "assistant.message", "data": {"content": "", "toolRequests": [request]}},
        {"type": "tool.execution_complete", "data": {"toolCallId": "1", "result": "text"}},
        {"type": "skill.invoked", "data": {"name": "csv"}},
        {"type": "assistant.message", "data": {"content": "logged"}},
        {
            "type": "session.shutdown",
            "data": {"modelMetrics": {"m": {"usage": {"inputTokens": 7}}}},
        },
    ]
    targets = [
        {"provider": "replay", "fixtures": "f.jsonl", "source_target": "live"},
        {"provider": "copilot-log", "discover": "latest", "session_state_dir": "sessions"},
    ]
    tests = {"a": {"input": "x", "assert": [{"type": "skill-trigger", "skill": "csv"}]}}
    files = {
        "f.jsonl": "\n".join(map(json.dumps, [row("a", "other", "no"), row("a", "live", "kept")])),
        "sessions/s1/events.jsonl": "\n".join(map(json.dumps, session)) + '\n{"half',
        "suite.yaml": suite(tests, targets=targets),
    }
    trials = evaluate(files, expect=1).done.by_agent
    assert {name: (t["output"], t["score"]) for name, t in trials.items()} == {
        "replay": ("kept", 0),
        "copilot-log": ("logged", 1),
    }
    assert trials["copilot-log"]["usage"]["input_tokens"] == 7
    fairtrial.write({"suite.yaml": suite({"new": "x"}, targets=targets)})
    assert "no usable recording of 'new'" in fairtrial("eval", "suite.yaml", expect=2).stderr


def test_the_command_line_names_a_model_as_the_judge(evaluate, suite):
    test = {"input": "x", "assert": [{"type": "llm-rubric", "value": "It is good."}]}
    with ScriptedModel(['{"score": 0.9}']) as model:
        keys = f"OPENAI_BASE_URL={model.url}/v1\nOPENAI_API_KEY={model.key}"
        flags = ("--grader-target=agentv", "--model=openai:m")
        run = evaluate({"suite.yaml": suite({"a": test}), ".env": keys}, *flags)
    assert (run.by_task["a"]["score"], model.requests[0].body["model"]) == (0.9, "m")


def test_transcripts_are_graded(fairtrial, evaluate, suite):
    def session(test, target):
        shared = {"test_id": test, "target": target, "transcript_duration_ms": 5}
        return [
            shared | {"message_index": 1, "role": "assistant", "content": f"{test} by {target}"},
            shared | {"message_index": 0, "role": "assistant", "content": "first"},
        ]

    quick = {"input": "x", "assert": [{"type": "latency", "threshold": 5}]}
    target = {"provider": "replay", "transcripts": "t.jsonl", "source_target": "new"}
    lines = session("b", "new") + session("a", "old") + session("a", "new")
    files = {
        "t.jsonl": "\n".join(map(json.dumps, lines)),
        "one.jsonl": "\n".join(map(json.dumps, session("7f3c", "old"))),
        "suite.yaml": suite({"a": quick, "b": quick}, target=target),
    }
    assert evaluate(files).outputs == {"a": "a by new", "b": "b by new"}
    done = fairtrial("eval", "suite.yaml", "--transcript", "one.jsonl", expect=2)
    assert "no usable recording of 'a'" in done.stderr
    alone = {"suite.yaml": suite({"a": quick | {"execution": {"targets": ["echo"]}}})}
    assert evaluate(alone, "--transcript", "one.jsonl").outputs == {"a": "7f3c by old"}


@pytest.mark.parametrize(
    ("window", "seen"), [(None, ["S", "1", "a1", "2", "a2", "3"]), (1, ["S", "a2", "3"])]
)
def test_a_conversation_sends_the_history(evaluate, suite, window, seen):
    turns = [{"input": n, "assert": [{"type": "equals", "value": f"a{n}"}]} for n in "123"]
    test = {"mode": "conversation", "turns": turns, "window_size": window, "aggregation": "min"}
    test["input"] = [{"role": "system", "content": "S"}]
    with ScriptedModel(["a1", "a2", "a3"]) as model:
        target = {"provider": "openai", "base_url": model.url, "model": "m"}
        run = evaluate({"suite.yaml": suite({"a": test}, target=target)})
    assert [message["content"] for message in model.requests[-1].body["messages"]] == seen
    assert run.by_task["a"]["usage"]["requests"] == 3


def test_a_programs_turns_share_a_workspace_and_each_needs_its_own_answer(evaluate, suite):
    command = "echo . >> turns; grep -q mute {PROMPT_FILE} || wc -l < turns > {OUTPUT_FILE}"
    counted = [{"input": "go", "assert": [{"type": "equals", "value": n}]} for n in "12"]
    tests = {
        "counts": {"turns": counted},
        "falls-silent": {"turns": [counted[0], {"input": "mute"}]},
    }
    run = evaluate({"suite.yaml": suite(tests, target=cli(command))}, expect=1)
    assert run.statuses == {"counts": "passed", "falls-silent": "failed"}
