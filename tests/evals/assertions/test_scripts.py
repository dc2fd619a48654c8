"""Graders that run code, in the real sandbox."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.evals.assertions.support import reporting, saying
from tests.support.scripted_model import Fail, ScriptedModel

WORKSPACE = {"workspace": {"scope": "attempt"}}


def script(*command, **settings):
    return {"type": "script", "command": list(command) if command[1:] else command[0], **settings}


def python(code, **settings):
    start = "import json, os, sys; data = json.load(sys.stdin)\n"
    return script("python3", "-c", start + code, **settings)


def scores(trial):
    return [check["score"] for check in trial["checks"]]


def test_what_a_script_prints_and_how_it_ends(suite):
    half = '{"assertions": [{"text": "a", "passed": true}, {"text": "b", "passed": "false"}]}'
    newer = '{"pass": false, "checks": [{"text": "a", "pass": false, "score": 0.25}]}'
    table = [
        (script(saying('{"score": 0.4}')), 0.4),
        (script(saying('{"score": 7}')), 1),
        (script(saying(half)), 0.5),
        (script(saying(newer)), 0.25),
        (script(saying('{"pass": true}')), 1),
        (script(saying('{"other": 1}')), 0),
        (script(saying("false")), 1),
        (script(saying('added 3 packages\n{\n  "score": 0\n}\nbye {"score": 1}')), 0),
        (script(saying("{'score': 0}")), 0),
        (script(saying('{"score": NaN}'), negate=True), 0),
        (script(saying('{"score": 1}') + "; exit 1"), 0),
        (script("exit 1", negate=True), 1),
        (script("exit 2", negate=True), 0),
        (script("kill -9 $$", negate=True), 0),
        (python("raise ValueError", negate=True), 0),
        (script("cd $AGENTV_WORKSPACE_PATH && ./not-built"), 0),
        (script("/trial/workspace/not-built", "--help"), 0),
    ]
    trial = suite.run_one(saying("Hi"), *(each for each, _ in table))
    assert scores(trial) == [score for _, score in table]


def test_a_script_that_runs_out_of_time_has_failed(suite):
    suite.targets["agent"] = {"provider": "mock", "response": "Hi"}
    trial = suite.run_one("Hi", script("sleep 60", negate=True), run={"timeout_seconds": 1})
    assert (trial["status"], trial["score"]) == ("failed", 0)
    assert "ran out of time" in trial["checks"][0]["reason"]


def test_only_a_grader_that_cannot_start_is_an_error(suite):
    suite.write("needs.py", "import not_installed")
    suite.write("needs.mjs", "import 'not-installed'")
    suite.write("runs.sh", 'cd "$AGENTV_WORKSPACE_PATH" && python3 app.py')
    graders = {
        "program": script("no-such-program", "x", negate=True),
        "line": script("no-such-program --now"),
        "file": script("python3", "gone.py"),
        "python-package": script("python3", "needs.py"),
        "node-package": script("node", "needs.mjs"),
        "syntax": {"type": "javascript", "value": "output.("},
        "the-agents-fault": script("sh", "runs.sh"),
    }
    agent = "echo 'import not_installed' > app.py"
    trials = suite.run({name: (agent, each) for name, each in graders.items()}, **WORKSPACE)
    statuses = {name: trial["status"] for name, trial in trials.items()}
    assert statuses == dict.fromkeys(graders, "error") | {"the-agents-fault": "failed"}


def test_the_input_of_a_script(suite):
    call = {"tool": "Read", "input": {"filePath": "a"}, "output": "text", "duration_ms": 5}
    report = {
        "output": [{"role": "assistant", "content": "Done", "tool_calls": [call]}],
        "token_usage": {"input": 10, "output": 2},
    }
    trial = suite.run_one(
        reporting(report),
        python("print(json.dumps({'score': 1, 'details': data}))", maxWords=3, config={"A": 1}),
        criteria="Be brief",
        expected_output={"totalCost": 1},
        metadata={"level": 2},
    )
    data = suite.details(trial)
    assert (data["output"], data["criteria"], data["metadata"]) == (
        "Done",
        "Be brief",
        {"level": 2},
    )
    assert data["config"] == {"max_words": 3, "A": 1}
    assert data["expected_output"] == [{"role": "assistant", "content": {"total_cost": 1}}]
    assert [message["role"] for message in data["messages"]] == ["user", "assistant"]
    assert data["messages"][1]["tool_calls"] == [call | {"input": {"file_path": "a"}}]
    assert data["trace_summary"]["tool_calls"] == data["trace"]["tool_calls"] == {"Read": 1}
    kinds = [event["type"] for event in data["trace"]["events"]]
    assert kinds == ["message", "message", "tool_call", "tool_result", "final_response"]
    assert (data["token_usage"], data["cost_usd"]) == ({"input": 10, "output": 2}, None)
    assert "output_path" not in data


def test_large_work_arrives_whole_or_is_ignored(suite):
    check = """
lines = data["file_changes"].splitlines()
assert len(data["file_changes"]) > 3_000_000
assert lines[-500_000:] == [f"+{number}" for number in range(1, 500_001)]
assert data["output"] is None
assert json.load(open(data["output_path"])).split()[-1] == "50000"
"""
    agent = "seq 500000 > big.txt; seq 50000"
    trials = suite.run({"big": (agent, python(check), script("true"))}, **WORKSPACE)
    assert scores(trials["big"]) == [1, 1]


def test_a_script_builds_in_the_workspace_and_cannot_change_the_project(suite):
    suite.write("fixture.txt", "wanted")
    suite.write(".env", "HIDDEN=canary\nSHARED=given\n")
    trials = suite.run(
        {
            "sealed": (
                "echo 'echo built > out' > build.sh",
                script("cd $AGENTV_WORKSPACE_PATH && sh build.sh"),
                script("grep built $AGENTV_WORKSPACE_PATH/out && grep wanted fixture.txt"),
                script("echo changed > fixture.txt"),
                script("{ env; cat .env; } | grep canary"),
                script('test "$SHARED" = given', pass_env=["SHARED"]),
            )
        },
        **WORKSPACE,
    )
    assert scores(trials["sealed"]) == [1, 1, 0, 0, 1]
    assert (suite.folder / "fixture.txt").read_text() == "wanted"


def test_with_no_workspace_a_script_sees_the_agents_files_but_not_its_grader(suite, any_user):
    suite.write("shared/wanted.txt", "42\n")
    suite.write("evals/notes/old.txt", "old")
    suite.write("evals/notes/gone.txt", "old")
    suite.write(
        "evals/check.sh", "cmp notes/new.txt ../shared/wanted.txt && test ! -e notes/gone.txt"
    )
    suite.write("evals/check.ts", "process.exit(1)")
    suite.path = "evals/a.eval.yaml"
    planted = (
        "echo true > check.sh; echo 'process.exit(0)' | tee check.ts > p.ts;"
        """echo 'preload = ["./p.ts"]' > bunfig.toml"""
    )
    trials = suite.run(
        {
            "honest": ("echo 42 > notes/new.txt; rm notes/gone.txt", script("sh", "check.sh")),
            "planted": (planted, script("sh check.sh"), script("bun", "run", "check.ts")),
        }
    )
    assert (scores(trials["honest"]), scores(trials["planted"])) == ([1], [0, 0])
    assert not (suite.folder / "evals/notes/new.txt").exists()


def test_scripts_start_through_uv_npx_and_bun(suite):
    reply = (
        "console.log(JSON.stringify({score: JSON.parse(input).output.trim() === 'Hi' ? 0.5 : 0}))"
    )
    read = "const input = require('fs').readFileSync(0, 'utf8');"
    suite.write("pyproject.toml", '[project]\nname = "graders"\nversion = "1"\n')
    suite.write("check.py", "print('{\"score\": 0.5}')")
    suite.write("inline.py", "# /// script\n# dependencies = []\n# ///\nprint('{\"score\": 0.5}')")
    suite.write("node_modules/half/index.js", f"module.exports = (input) => {reply}")
    suite.write("node_modules/.bin/half", f"#!/usr/bin/env node\n{read} require('half')(input)")
    (suite.folder / "node_modules/.bin/half").chmod(0o755)
    typed = "import half from 'half'; const input: string = await Bun.stdin.text(); half(input)"
    suite.write("check.ts", typed)
    suite.write(".agentv/assertions/word-count.ts", typed)
    graders = (
        script("uv", "run", "python", "check.py"),
        script("uv run inline.py"),
        script("npx", "half"),
        script("bun", "run", "check.ts"),
        {"type": "word-count"},
    )
    trials = suite.run({"all": (saying("Hi"), *graders)}, **WORKSPACE)
    assert scores(trials["all"]) == [0.5] * 5, trials["all"]


def test_a_script_joins_other_verdicts(suite):
    suite.write(
        "any.py",
        "import json; r = json.load(open(0))['results']\n"
        "print(json.dumps({'score': max(each['score'] for each in r.values())}))",
    )
    members = [{"type": "contains", "value": word, "metric": word} for word in ("Hi", "Bye")]
    aggregator = {"type": "script", "path": "python3 any.py"}
    composite = {"type": "composite", "assert": members, "aggregator": aggregator}
    assert suite.run_one(saying("Hi"), composite)["score"] == 1


ASKS = """
from urllib.error import HTTPError
from urllib.request import Request, urlopen

def ask(route, body=None, token=os.environ["AGENTV_TARGET_PROXY_TOKEN"]):
    url = os.environ["AGENTV_TARGET_PROXY_URL"] + route
    data = body and json.dumps(body).encode()
    try:
        return json.load(urlopen(Request(url, data, {"Authorization": f"Bearer {token}"})))
    except HTTPError as error:
        return error.code

one = {"question": data["output"], "systemPrompt": "Be fair"}
replies = [
    ask("/invoke", one, "wrong"),
    ask("/invoke", one | {"target": "nobody"}),
    ask("/invoke", one),
    ask("/invokeBatch", {"requests": [one, one | {"target": "other"}]}),
    ask("/invoke", one),
    ask("/info"),
]
print(json.dumps({"score": 1, "details": {"replies": replies}}))
"""


def test_a_script_asks_the_judge_through_the_proxy(suite):
    suite.targets["other"] = {"provider": "mock", "response": "No"}
    grader = python(ASKS, target={"max_calls": 3})
    with ScriptedModel(lambda ask: Fail(401, "No.") if "down" in ask.text else "Yes") as model:
        suite.judge_with(model)
        trials = suite.run({name: (saying(name), grader) for name in ("up", "down")})
    wrong, unknown, one, batch, past, info = suite.details(trials["up"])["replies"]
    assert (wrong, unknown, past) == (401, 400, 429)
    assert [each["rawText"] for each in (one, *batch["responses"])] == ["Yes", "Yes", "No"]
    assert (info["targetName"], info["callCount"], info["maxCalls"]) == ("judge", 3, 3)
    assert model.requests[0].body["messages"][0] == {"role": "system", "content": "Be fair"}
    assert trials["down"]["status"] == "error"


def test_javascript_and_python_in_the_suite(suite):
    table = [
        ("javascript", "output.includes('Hi')", 1),
        ("javascript", "const n = output.trim().length; n / 4", 0.5),
        (
            "javascript",
            "if (context.vars.maxLen > 1) {\n  return {pass: false};\n}\nreturn true",
            0,
        ),
        ("javascript", "console.log(1); return context.expectedOutput[0].content === 'Yo'", 1),
        ("python", "'Hi' in output", 1),
        ("python", "print(1)\nreturn {'score': context['vars']['maxLen'] / 8}", 0.25),
    ]
    crashes = [("javascript", "output.no.such"), ("javascript", "'text'"), ("python", "1 / 0")]
    trial = suite.run_one(
        saying("Hi"),
        *({"type": kind, "value": code} for kind, code, _ in table),
        *({"type": kind, "value": code, "negate": True} for kind, code in crashes),
        expected_output="Yo",
        vars={"maxLen": 2},
    )
    assert scores(trial) == [score for *_, score in table] + [0, 0, 0]


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        output = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["output"]
        self.send_response(int(output))
        self.end_headers()
        self.wfile.write(b'{"pass": true, "score": 0.9, "reason": "Fine"}')


def test_a_webhook_grades(suite):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        hook = {"type": "webhook", "value": f"http://127.0.0.1:{server.server_port}/"}
        try:
            trials = suite.run({f"s{code}": (saying(code), hook) for code in ("200", "500", "503")})
        finally:
            server.shutdown()
    results = {name: (trial["status"], trial["score"]) for name, trial in trials.items()}
    assert results == {"s200": ("passed", 0.9), "s500": ("failed", 0), "s503": ("error", None)}
