"""However a key comes in, it is in nothing that is stored, printed, exported or served."""

import json
import re

import pytest

from tests.faults.outlets import browse, export
from tests.ml import kit
from tests.support.scripted_model import Fail, ScriptedModel
from tests.support.web_server import Page, WebServer

# Each says which way it came in, so that a leak names its source.
KEYS = re.compile(r"k3y-of-[a-z-]+?-0123")
DOTENV = """
MY_API_KEY=k3y-of-dotenv-0123
LONG_KEY=k3y-of-long-0123-and-so-on-for-longer-than-a-message-quotes-a-value
ODD_TOKEN='k3y-of-odd-0123"\\é/&'
HEADER=Authorization: Bearer k3y-of-header-0123
DATABASE_URL=postgres://app:k3y-of-url-0123@db.invalid/app
"""
NAMES = re.findall(r"(\w+)=", DOTENV)
VALUES = " ".join(f'"${name}"' for name in NAMES)
SPILL = f"""
printf '%s\\n' {VALUES} | tee spilt.txt ~/spilt.txt /dev/stderr
python3 -c 'import json, sys; print(json.dumps(sys.argv[1:]))' {VALUES} | tee spilt.json
touch "named-$MY_API_KEY"; ln -s "$MY_API_KEY" link
python3 -c 'import sys, urllib.parse as u; print(*map(u.quote_plus, sys.argv))' $ODD_TOKEN
"""


def assert_no_leak(fairtrial, done, allowed):
    """`allowed` are the starts of the paths that may hold a key."""
    trials = done.trials
    found = {"the run": done.stdout + done.stderr} | export(fairtrial, trials)
    found |= browse(fairtrial, trials)
    for name in fairtrial.files_holding("k3y-of-"):
        found[name] = (fairtrial.project / name).read_text(errors="replace")
    leaks = [
        f"{where}: {text[max(0, key.start() - 40) : key.end() + 20]!r}"
        for where, text in found.items()
        if not where.startswith(tuple(allowed)) and (key := KEYS.search(text))
    ]
    assert not leaks, "\n".join(leaks)


def suite(*tests, **settings):
    listed = [
        {"id": f"t{n}", "input": "Go.", "assert": [{"type": "is-json"}]} | test
        for n, test in enumerate(tests)
    ]
    return json.dumps({"tests": listed, **settings})


def cli(line, **settings):
    return {"label": "a", "provider": "cli", "command": line, **settings}


def given_to_an_agent_and_a_grader(server, model):
    grader = {"type": "script", "command": ["sh", "-c", f"{SPILL}exit 1"], "pass_env": NAMES}
    test = {"input": "Use {{ env.MY_API_KEY }}.", "metadata": {"at": "{{ env.DATABASE_URL }}"}}
    line = f"({SPILL}) > {{OUTPUT_FILE}}; cp {{PROMPT_FILE}} prompt.txt"
    target = cli(line, pass_env=NAMES)
    return {"suite.yaml": suite(test | {"assert": [grader]}, target=target)}


def printed_and_thrown_by_an_extension(server, model):
    code = f"""
        import os
        values = [os.environ[name] for name in {NAMES}]
        def before_all(context):
            print(*values)
            return {{"output": repr(values), "metadata": dict.fromkeys(values, values)}}
        def after_each(context):
            raise RuntimeError(values)
    """
    extensions = ["file://hooks.py:beforeAll", "file://hooks.py:afterEach"]
    target = cli("echo 1 > {OUTPUT_FILE}")
    return {"hooks.py": code, "suite.yaml": suite({}, target=target, extensions=extensions)}


def echoed_by_a_provider(server, model):
    target = {"label": "a", "provider": "openai", "model": "m", "max_retries": 0}
    target |= {"base_url": model.base_url("openai"), "api_key": "${{ MY_API_KEY }}"}
    return {"suite.yaml": suite({}, target=target)}


def in_the_addresses_of_failing_services(server, model):
    at = f"http://{server.host}/down?key=${{{{ MY_API_KEY }}}}"
    clone = {"path": "app", "repo": f"http://me:${{{{ MY_API_KEY }}}}@{server.host}/app.git"}
    tests = ({"assert": [{"type": "webhook", "value": at}]}, {"workspace": {"repos": [clone]}})
    line = "echo 1 > {OUTPUT_FILE}"
    targets = [cli(line), cli(line, label="b", healthcheck={"url": at})]
    return {"suite.yaml": suite(*tests, targets=targets)}


def written_out_in_addresses(server, model):
    clone = {"path": "app", "repo": f"http://me:k3y-of-clone-0123@{server.host}/app.git"}
    hook = {"type": "webhook", "value": f"http://{server.host}/down?token=k3y-of-webhook-0123"}
    tests = ({"assert": [hook]}, {"workspace": {"repos": [clone]}})
    line = "echo 'Authorization: Bearer k3y-of-line-0123' | tee sent > {OUTPUT_FILE}"
    return {"suite.yaml": suite(*tests, target=cli(line))}


@pytest.mark.parametrize(
    "way_in",
    [
        given_to_an_agent_and_a_grader,
        printed_and_thrown_by_an_extension,
        echoed_by_a_provider,
        in_the_addresses_of_failing_services,
        written_out_in_addresses,
    ],
)
def test_through_eval(fairtrial, way_in):
    refusal = "Incorrect key: k3y-of-dotenv-0123"
    with (
        WebServer({"/down": Page(refusal, status=500)}) as server,
        ScriptedModel([Fail(401, refusal)]) as model,
    ):
        files = way_in(server, model) | {".env": DOTENV}
        fairtrial.write(files)
        done = fairtrial("eval", "suite.yaml", "--json", "--retries", 0, expect=None)
    assert done.trials, done.stderr
    assert_no_leak(fairtrial, done, files)
    assert server.seen or model.requests or fairtrial.files_holding("[secret:HEADER#1]")


def test_resume_finds_a_typed_login_in_the_suite_or_says_what_it_needs(fairtrial):
    path = "/hook?token=k3y-of-webhook-0123"
    with WebServer({"/hook": Page(status=503)}) as server:
        hook = {"type": "webhook", "value": f"http://{server.host}{path}"}
        written = suite({"assert": [hook]}, target=cli("echo 1 > {OUTPUT_FILE}"))
        fairtrial.write({"suite.yaml": written})
        fairtrial("eval", "suite.yaml", "--retries", 0, expect=3)
        fairtrial.write({"suite.yaml": written.replace("0123", "4567")})
        assert "Put it back" in fairtrial("resume", "latest", expect=2).stderr
        fairtrial.write({"suite.yaml": written})
        fairtrial("resume", "latest", expect=3)
    assert [seen.path for seen in server.seen] == [path, path]
    assert fairtrial.files_holding("k3y-of-") == ["suite.yaml"]


def test_typed_logins_through_bench(fairtrial):
    with ScriptedModel() as model:
        url = model.base_url().replace("//", "//me:k3y-of-address-0123@")
        ask = """curl -sS $OPENAI_BASE_URL/chat/completions -H "api-key: $OPENAI_API_KEY" -d {}"""
        line = f"echo 'x-api-key: k3y-of-line-0123' | tee sent; {ask}"
        fairtrial.bench({"a": {"command": line, "base_url": url}}, {"any": "true"})
        done = fairtrial("bench", "run", "task", "--json")
    assert model.requests
    assert fairtrial("regrade", "latest", "--json").trial["status"] == "passed"
    assert_no_leak(fairtrial, done, ["task/a-workspace/bench.toml"])


def test_a_login_that_a_task_is_about_is_left_in_the_work(fairtrial):
    header = "Authorization: Bearer fixture-0123"
    fairtrial.bench({"a": f"echo '{header}' | tee sent"}, {"sent": f"grep -x '{header}' sent"})
    done = fairtrial("bench", "run", "task", "--json")
    assert (done.trial["status"], done.trial["output"]) == ("passed", header)
    assert not [name for name in fairtrial.files_holding("fixture-0123") if "plan.json" in name]
    fairtrial.bench({"a": "true"}, {"sent": "test -s sent"})
    assert "Put it back" in fairtrial("regrade", "latest", expect=2).stderr


def test_a_check_that_held_a_login_can_be_changed_and_regraded(fairtrial):
    fairtrial.bench({"a": "true"}, {"x": "false -H 'Authorization: Bearer mistyped-0123'"})
    assert fairtrial("bench", "run", "task", "--json").trial["status"] == "failed"
    fairtrial.bench({"a": "true"}, {"x": "true -H 'Authorization: Bearer fixture-0123'"})
    assert fairtrial("regrade", "latest", "--json").trial["status"] == "passed"


def test_a_login_that_only_a_grader_is_given_is_left_in_the_work(fairtrial):
    grader = {"type": "script", "command": ["true"], "config": {"db": "pg://me:fixture-0123@db"}}
    target = cli("cp notes settings; echo 1 > {OUTPUT_FILE}")
    written = suite({"assert": [grader]}, target=target, workspace={"template": "start"})
    fairtrial.write({"suite.yaml": written, "start/notes": "Log in with fixture-0123."})
    trial = fairtrial("eval", "suite.yaml", "--json").trial
    fairtrial("checkout", "latest", trial["id"], "out")
    assert (fairtrial.project / "out/settings").read_text() == "Log in with fixture-0123."


def test_a_key_that_was_passed_in_is_in_the_work_for_its_checks_and_nowhere_else(fairtrial):
    fairtrial.write({".env": DOTENV})
    fairtrial.bench({"a": SPILL}, {"x": "grep dotenv-0123 spilt.txt"})
    flags = [word for name in NAMES for word in ("--pass-env", name)]
    done = fairtrial("bench", "run", "task", "--json", *flags)
    assert done.trial["status"] == "passed"
    assert_no_leak(fairtrial, done, [".env"])


@pytest.mark.parametrize("when", ["before_all", "before_each"])
def test_a_key_that_a_hook_puts_in_the_workspace_is_there_but_is_not_stored(fairtrial, when):
    write = ["sh", "-c", 'echo "key=$MY_API_KEY" > {{workspace_path}}/settings']
    line = (
        "echo more >> settings; cp settings copy; mkdir $(head -1 copy); cat copy > {OUTPUT_FILE}"
    )
    look = {
        "type": "script",
        "command": ["sh", "-c", "grep -q dotenv-0123 $AGENTV_WORKSPACE_PATH/copy"],
    }
    workspace = {"hooks": {when: {"command": write}}}
    written = suite({"assert": [look]}, target=cli(line), workspace=workspace)
    fairtrial.write({".env": DOTENV, "suite.yaml": written})
    done = fairtrial("eval", "suite.yaml", "--json")
    assert done.trial["output"].startswith("key=[secret:MY_API_KEY]")
    assert "spell out a secret were not stored" in str(done.trial["flags"])
    if when == "before_all":
        assert fairtrial("regrade", "latest", "--json").trial["status"] == "passed"
        fairtrial.write({".env": ""})
        error = fairtrial("regrade", "latest", "--json", expect=3).trial["error"]
        assert "MY_API_KEY, which is not set" in error
        assert_no_leak(fairtrial, done, [])
    assert set(fairtrial.files_holding("k3y-of-")) <= {".env"}


def test_a_refusal_does_not_print_a_key(fairtrial):
    key = "{{ env.MY_API_KEY }}"
    target = cli(key, healthcheck="{{ env.LONG_KEY }}")
    broken = suite({"input_files": [key]}, threshold=key, target=target)
    fairtrial.write({".env": DOTENV, "suite.yaml": broken})
    for command in ("validate", "eval"):
        done = fairtrial(command, "suite.yaml", expect=None)
        assert "threshold" in done.stdout + done.stderr
        assert not KEYS.search(done.stdout + done.stderr), done.stdout + done.stderr


def test_through_ml(fairtrial):
    fairtrial.write({".env": DOTENV})
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 60, "test": 10}))
    notes = "mkdir iteration_plan; cp spilt.txt iteration_plan/notes.md\n"
    embed = "echo \"print('$MY_API_KEY')\" >> model_training/train.py\n"
    turn = f"{SPILL}{notes}{kit.model()}{embed}: k3y-of-dotenv-0123"
    flags = [word for name in NAMES for word in ("--pass-env", name)]
    done = fairtrial("ml", "run", "line", *kit.agent(turn), *flags)
    assert done.json["ml"]["test"]
    assert "[secret:MY_API_KEY]" in done.trial["output"]
    assert_no_leak(fairtrial, done, [".env"])
