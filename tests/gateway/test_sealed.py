"""The gateway as a user meets it: the real command, the real sandbox and real tools."""

import io
import json
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from tests.support.command import TOOLS
from tests.support.scripted_model import Fail, Say
from tests.support.web_server import Page, WebServer

PIP = "pip install -q --no-deps --retries 0 --disable-pip-version-check --target lib"
FETCH_JAVA = """
class Fetch {
    public static void main(String[] urls) {
        for (String url : urls) {
            try {
                java.net.URI.create(url).toURL().openStream().read();
                System.out.println("java " + url);
            } catch (java.io.IOException refused) {}
        }
    }
}
"""
ASK = """curl -sSf "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" \\
    -d '{"model": "gpt-4o", "stream": true}'"""


def run(fairtrial, agents, *flags, checks=None, **options):
    fairtrial.bench(agents, checks or {"anything": "true"})
    return fairtrial("bench", "run", "task", "--json", *flags, **options)


def wheel():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "print('tiny works')")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return packed.getvalue()


def npm_package():
    manifest = b'{"name": "tiny", "version": "1.0.0"}'
    entry = tarfile.TarInfo("package/package.json")
    entry.size = len(manifest)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(manifest))
    return packed.getvalue()


def registry(keep, address="127.0.0.1"):
    """A server that pip, npm and git can all read."""
    server = keep(WebServer({}, address=address))
    dist = {"tarball": f"http://{server.host}/tiny.tgz"}
    versions = {"1.0.0": {"name": "tiny", "version": "1.0.0", "dist": dist}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    server.pages |= {
        "/": "hello",
        "/simple/tiny/": Page('<a href="/tiny-1-py3-none-any.whl">tiny</a>', "text/html"),
        "/tiny-1-py3-none-any.whl": wheel(),
        "/tiny": Page(json.dumps(listing), "application/json"),
        "/tiny.tgz": npm_package(),
        "/tiny.git/info/refs": f"{'1' * 40}\trefs/heads/main\n",
        "/tiny.git/HEAD": "ref: refs/heads/main\n",
    }
    return server


@pytest.fixture(autouse=True)
def tools(fairtrial):
    fairtrial.put_on_path(TOOLS / "node/bin", Path(sys.base_prefix, "bin"))


def test_each_tool_reaches_the_allowed_servers_and_no_other(fairtrial, keep, tmp_path):
    # One is a forwarded port, and the other is reached through the proxy.
    allowed = [registry(keep), registry(keep, "127.0.0.2")]
    others = [registry(keep), registry(keep, "127.0.0.2")]
    hosts = [server.host for server in allowed + others]
    (tmp_path / "Fetch.java").write_text(FETCH_JAVA)
    subprocess.run(
        ["javac", "-d", fairtrial.project / "task/starter", "Fetch.java"], cwd=tmp_path, check=True
    )
    fetch = "fetch(process.argv[1]).then(reply => process.exit(reply.ok ? 0 : 1))"
    lines = {
        "pip": f"python3 -m {PIP} --trusted-host $host -i $url/simple tiny",
        "npm": "npm pack tiny --registry $url --fetch-retries 0 --no-update-notifier",
        "git": "git ls-remote --exit-code $url/tiny.git",
        "curl": "curl -sf $url/",
        "node": f"node -e '{fetch}' $url/",
    }
    agents = {
        tool: f"for host in {' '.join(hosts)}; do url=http://$host; "
        f"if {line} >&2; then echo {tool} $url; fi; done"
        for tool, line in lines.items()
    }
    # Java never sends 127.* to a proxy unless it is told to.
    agents["java"] = f"java -Dhttp.nonProxyHosts= Fetch {' '.join(f'http://{h}' for h in hosts)}"
    done = run(fairtrial, agents, *(f"--allow-host={server.host}" for server in allowed))
    for tool, trial in done.by_agent.items():
        assert trial["output"].splitlines() == [f"{tool} http://{s.host}" for s in allowed]
        assert any(f"--allow-host {others[1].host}" in flag for flag in trial["flags"]), tool
    assert len(done.trials) == 6
    assert [server.seen for server in others] == [[], []]


def test_two_agents_serve_on_one_port_at_once(fairtrial, model):
    both = threading.Barrier(2, timeout=60)
    model.script = lambda _: str(both.wait())
    serve = """
        echo {name} > index.html
        python3 -m http.server 3000 >&2 &
        curl -s --retry 200 --retry-delay 0 --retry-connrefused localhost:3000 >&2
        {ask} >&2 && curl -s localhost:3000
    """
    agents = {name: serve.format(name=name, ask=ASK) for name in ("one", "two")}
    done = run(fairtrial, agents, "--workers", 2, env=model.environ())
    assert {name: t["output"] for name, t in done.by_agent.items()} == {"one": "one", "two": "two"}


def test_a_real_pip_install_works_under_the_default_policy(fairtrial):
    check = "PYTHONPATH=lib python3 -c 'import six; assert six.__file__.endswith(\"lib/six.py\")'"
    done = run(fairtrial, {"pip": f"python3 -m {PIP} six==1.16.0"}, checks={"six": check})
    assert done.trial["status"] == "passed"
    (record,) = Path(done.json["run_dir"]).glob("trials/*/record.json")
    assert "pypi.org" in json.loads(record.read_text())["provenance"]["hosts"]


@pytest.mark.parametrize("network", ["packages", "host"])
def test_a_mirrors_login_works_and_stays_outside(fairtrial, keep, network):
    mirror = registry(keep)
    url = f"http://me:made-up-password@{mirror.host}"
    env = {"PIP_INDEX_URL": f"{url}/simple", "NPM_CONFIG_REGISTRY": url}
    npm = "npm install tiny --no-audit --no-update-notifier"
    agent = f"python3 -m {PIP} tiny && {npm} && env | tee env.txt"
    check = "test -f lib/tiny.py -a -f node_modules/tiny/package.json"
    done = run(fairtrial, {"a": agent}, "--network", network, checks={"both": check}, env=env)
    assert done.trial["status"] == "passed"
    assert {seen.headers["authorization"] for seen in mirror.seen} == {
        "Basic bWU6bWFkZS11cC1wYXNzd29yZA=="
    }
    assert fairtrial.files_holding("made-up-password") == []


@pytest.mark.parametrize("network", ["none", "host"])
def test_the_model_is_reached_with_a_key_that_the_agent_never_sees(fairtrial, model, network):
    agent = f"env | tee env.txt; {ASK}"
    done = run(fairtrial, {"a": agent}, "--network", network, env=model.environ())
    assert (done.trial["status"], model.keys) == ("passed", {model.key})
    assert done.trial["usage"]["cost_usd"] == pytest.approx((100 * 2.5 + 20 * 10) / 1e6)
    assert fairtrial.files_holding(model.key) == []


@pytest.mark.parametrize(
    ("flag", "status"),
    [("--trial-budget-tokens=300", "failed"), ("--budget=0.001", "cancelled")],
)
def test_an_agent_that_loops_is_stopped_within_one_request(fairtrial, model, flag, status):
    agent = f"while true; do {ASK}; done"
    done = run(fairtrial, {"a": agent}, flag, "--timeout", 60, env=model.environ(), expect=None)
    assert (done.trial["status"], len(model.requests)) == (status, 3)
    assert done.trial["usage"]["input_tokens"] == 300


def test_a_broken_stream_is_not_the_agents_failure(fairtrial, model):
    model.script = [Say("Half of it.", broken=True)]
    done = run(fairtrial, {"a": ASK}, "--retries", 1, env=model.environ(), expect=3)
    assert (done.trial["status"], len(model.requests)) == ("error", 2)
    assert "broke off" in done.trial["error"]


def test_an_agent_cannot_pass_its_failure_off_as_an_outage(fairtrial, model):
    model.script = lambda request: "Hi." if request.model == "gpt-4o" else Fail(404, "No model.")
    tricks = {
        "model": ASK.replace("gpt-4o", "bogus"),
        "path": ASK.replace("chat/completions", "bogus"),
        "token": ASK.replace("$OPENAI_API_KEY", "bogus"),
        "hang-up": f"{ASK} | head -c 1",
    }
    agents = {name: f"{ASK}; {trick}; exit 1" for name, trick in tricks.items()}
    agents["first"] = tricks["model"]
    done = run(fairtrial, agents, env=model.environ())
    assert [trial["status"] for trial in done.trials] == ["failed"] * 5


def test_a_judge_needs_a_price_too(fairtrial, model):
    targets = [
        {"label": "a", "provider": "cli", "command": "echo > {OUTPUT_FILE}", "grader_target": "j"},
        {"label": "j", "provider": "openai", "model": "unlisted", "base_url": model.base_url()},
    ]
    test = {"id": "t", "input": "Go.", "assert": ["It is polite"]}
    files = {"suite.yaml": {"tests": [test]}, "targets.yaml": {"targets": targets}}
    fairtrial.write({name: json.dumps(content) for name, content in files.items()})
    done = fairtrial(
        "eval", "suite.yaml", "--target=a", "--budget=1", env=model.environ(), expect=2
    )
    assert "the price of openai/unlisted" in done.stderr and not model.requests
