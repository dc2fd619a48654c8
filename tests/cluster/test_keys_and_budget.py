"""Keys stay where they are, and the budget is one for all workers."""

import json
import textwrap

from tests.cluster.test_same_results import workers_of

_CLIENTS_TOKEN, _WORKERS_TOKEN = "the-clients-own-token-1", "the-workers-own-token-1"
_ASK = """
    import json, os, urllib.request
    body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "x" * 100}]})
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    for _ in range(3):
        urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)).read()
"""


def evaluate(fairtrial, cluster, target, test, *flags, **how):
    fairtrial.write(
        {
            "targets.yaml": json.dumps({"targets": [{"name": "default"} | target]}),
            "suite.yaml": json.dumps({"tests": [{"id": "t"} | test]}),
        }
    )
    return fairtrial("eval", "suite.yaml", "--json", "--scheduler", cluster.address, *flags, **how)


def test_only_the_workers_need_the_key(fairtrial, cluster, model):
    target = {"provider": "openai", "model": "gpt-4o", "api_key": "${{ OPENAI_API_KEY }}"}
    test = {"input": "Hello", "assert": [{"type": "equals", "value": "Hi."}]}
    done = evaluate(fairtrial, cluster, target, test)
    assert (done.trial["status"], done.trial["usage"]["input_tokens"]) == ("passed", 100)
    assert model.keys == {model.key}
    assert fairtrial.files_holding(model.key) == []

    target["api_key"] = "${{ OTHER_API_KEY }}"
    done = evaluate(fairtrial, cluster, target, test, expect=2, env={"OTHER_API_KEY": "x" * 20})
    assert "on the worker tcp://127.0.0.1" in done.stderr
    assert "and 1 more" in done.stderr
    assert "OTHER_API_KEY" in done.stderr


def test_a_key_in_a_prompt_is_the_workers_own(fairtrial, cluster):
    target = {"provider": "cli", "command": "cut -c5-11 {PROMPT_FILE} > {OUTPUT_FILE}"}
    test = {"input": "{{ env.DEPLOY_TOKEN }}", "assert": [{"type": "equals", "value": "workers"}]}
    evaluate(fairtrial, cluster, target, test, env={"DEPLOY_TOKEN": _CLIENTS_TOKEN})
    assert fairtrial.files_holding(_WORKERS_TOKEN) == []

    test["input"] = "{{ env.OTHER_TOKEN }}"
    done = evaluate(fairtrial, cluster, target, test, expect=2, env={"OTHER_TOKEN": _CLIENTS_TOKEN})
    assert "on the worker" in done.stderr
    assert "the variable OTHER_TOKEN, which is not set" in done.stderr


def test_a_variable_that_is_passed_in_comes_back_blanked(fairtrial, cluster):
    fairtrial.bench({"a": "echo $DEPLOY_TOKEN | tee kept"})
    flags = ("--json", "--pass-env", "DEPLOY_TOKEN", "--scheduler", cluster.address)
    assert fairtrial("bench", "run", "task", *flags).trial["output"] == "[secret:DEPLOY_TOKEN]"
    assert fairtrial.files_holding(_WORKERS_TOKEN) == []


def test_a_key_that_a_hook_wrote_is_the_workers_own(fairtrial, cluster):
    write = ["sh", "-c", "echo $DEPLOY_TOKEN > {{workspace_path}}/rc"]
    target = {"provider": "cli", "command": "cp rc copy; cut -c5-11 rc > {OUTPUT_FILE}"}
    test = {"input": "Go.", "assert": [{"type": "equals", "value": "workers"}]}
    test["workspace"] = {"hooks": {"before_all": {"command": write}}}
    evaluate(fairtrial, cluster, target, test, env={"DEPLOY_TOKEN": _CLIENTS_TOKEN})
    assert fairtrial.files_holding("-own-token-") == []


def test_a_file_that_holds_a_key_is_not_sent(fairtrial, cluster):
    across_two_pieces = b"." * ((1 << 20) - 5) + _CLIENTS_TOKEN.encode()
    fairtrial.write({"task/hidden/settings": across_two_pieces})
    fairtrial.bench({"a": "true"}, {"x": 'test -d "$FAIRTRIAL_HIDDEN"'})
    fairtrial.env["DEPLOY_TOKEN"] = _CLIENTS_TOKEN
    command = ("bench", "run", "task", "--scheduler", cluster.address)
    assert "task/hidden/settings: holds one of" in fairtrial(*command, expect=2).stderr

    fairtrial.write({"task/hidden/settings": "", "task/starter/rc": _CLIENTS_TOKEN})
    assert "workspace/rc: holds one of" in fairtrial(*command, expect=2).stderr
    blobs = (file for worker in cluster.workers for file in worker.store.glob("blobs/*/*"))
    small = (file for file in blobs if file.stat().st_size < 2 << 20)
    assert not any(_CLIENTS_TOKEN.encode() in file.read_bytes() for file in small)


def test_the_clusters_own_key_is_not_sent(fairtrial, cluster):
    fairtrial.write({"tools/key.pem": "made up", "tools/other": "sent"})
    tools = fairtrial.project / "tools"
    fairtrial.bench({"a": {"command": f"cat {tools}/*; true", "reads": [str(tools)]}})
    env = {"DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": f"{tools}/key.pem"}
    done = fairtrial("bench", "run", "task", "--json", "--scheduler", cluster.address, env=env)
    assert done.trial["output"] == "sent"


def test_the_budget_holds_across_workers_and_across_resume(fairtrial, cluster, model):
    fairtrial.write({"task/starter/ask.py": textwrap.dedent(_ASK)})
    fairtrial.bench({"a": "python3 ask.py"}, {"x": "true"})
    before = len(model.requests)
    flags = ("--repeat", "8", "--budget-tokens", "1000", "--json", "--scheduler", cluster.address)
    done = fairtrial("bench", "run", "task", *flags, expect=None)
    assert done.returncode != 130
    assert len(model.requests) - before == 9  # Of 120 tokens each.
    assert sum(trial["usage"]["input_tokens"] or 0 for trial in done.trials) == 900
    assert len(workers_of(done) - {None}) == 2
    errors = {trial["error"] for trial in done.trials if trial["status"] != "passed"}
    assert errors == {"the run's budget is spent"}

    fairtrial("resume", "latest", "--budget-tokens", "1300", expect=None)
    assert len(model.requests) - before == 11
