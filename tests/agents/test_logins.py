"""Subscription logins. Every token is made up, and every issuer is a server of the test's own."""

import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fairtrial.agents import AgentSettings, create, logins
from fairtrial.model import HarnessError
from tests.agents.clis import CLAUDE, OLD_PI, PI, bench_run, stored, write_home
from tests.support.scripted_model import Fail, ScriptedModel

REFRESH = "made-up-refresh-token-0123456789"
TOMORROW = int(time.time()) + 86_400
LIMIT = Fail(429, "Monthly usage limit reached", {"x-should-retry": "false"})
LOOK = "cat /tmp/.fairtrial/*/auth.json /proc/*/environ > seen.txt; echo looked"


def jwt(expires):
    claims = {"exp": expires, "https://api.openai.com/auth": {"chatgpt_account_id": "account"}}
    return f"e30.{base64.b64encode(json.dumps(claims).encode()).decode()}.made-up"


def oauth(access, expires=TOMORROW):
    return {"type": "oauth", "access": access, "refresh": REFRESH, "expires": expires * 1000}


def log_in_to_pi(fairtrial, model, provider, name):
    other = {"zai": {"type": "api_key", "key": "another-providers-key-0123"}}
    files = {
        "auth.json": {provider: oauth(model.key), **other},
        "models.json": {"providers": {provider: {"baseUrl": model.url}}},
        "settings.json": {"transport": "sse"},
    }
    write_home(fairtrial, {f".pi/agent/{file}": content for file, content in files.items()})
    fairtrial.bench({"it": {"provider": provider, "model": name}}, {"ran": "test -s seen.txt"})


def assert_the_login_was_passed_alone(fairtrial, done, model):
    trial = done.trial
    assert trial["status"] == "passed" and "login was passed into the sandbox" in trial["flags"][0]
    assert model.keys == {model.key}
    usage = trial["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (
        model.total.input,
        model.total.output,
    )
    assert usage["source"] == "agent" and usage["cost_usd"] > 0
    assert "PATH=" in (fairtrial.project / "task/it-workspace/seen.txt").read_text(errors="replace")
    for secret in (model.key, REFRESH, "another-providers-key"):
        assert fairtrial.files_holding(secret) == []
    assert stored(fairtrial, done)[1][-1]["text"] == "Done."


def look_for_the_refresh_token(cli):
    """Stored files are blanked, so the agent has to say what it finds in a form that is not."""
    return cli.script(
        cli.run(f"{LOOK}; /bin/grep -ac {REFRESH[:12]} seen.txt > count.txt; true"), "Done."
    )


@pytest.mark.parametrize("pi", [PI, OLD_PI], ids=["pi", "pi-0.73"])
def test_pi_with_a_chatgpt_login(fairtrial, pi):
    pi.install(fairtrial)
    with ScriptedModel(look_for_the_refresh_token(pi), key=jwt(TOMORROW)) as model:
        log_in_to_pi(fairtrial, model, "openai-codex", "gpt-5.5")
        done = bench_run(fairtrial)
    assert_the_login_was_passed_alone(fairtrial, done, model)
    assert model.requests[0].model == "gpt-5.5"
    assert (fairtrial.project / "task/it-workspace/count.txt").read_text() == "0\n"


def test_claude_with_its_login(fairtrial):
    CLAUDE.install(fairtrial)
    with ScriptedModel(look_for_the_refresh_token(CLAUDE), key="sk-ant-oat01-made-up-01") as model:
        entry = {"accessToken": model.key, "refreshToken": REFRESH, "expiresAt": TOMORROW * 1000}
        write_home(fairtrial, {".claude/.credentials.json": {"claudeAiOauth": entry}})
        fairtrial.bench({"it": {"agent": "claude", "model": CLAUDE.model}}, {"any": "true"})
        done = bench_run(fairtrial, env={"ANTHROPIC_BASE_URL": model.url})
    assert_the_login_was_passed_alone(fairtrial, done, model)
    assert (fairtrial.project / "task/it-workspace/count.txt").read_text() == "0\n"


def test_a_refused_login_is_an_error(fairtrial):
    PI.install(fairtrial)
    with ScriptedModel([Fail(401, "Revoked.")], key="sk-ant-oat01-made-up-01") as model:
        log_in_to_pi(fairtrial, model, "anthropic", "claude-opus-4-7")
        trial = bench_run(fairtrial, expect=3).trial
    assert trial["status"] == "error" and "Revoked." in trial["error"]


@pytest.mark.parametrize(("afterwards", "status"), [(LIMIT, "error"), ("ready", "failed")])
def test_a_plans_limit_in_mid_trial_is_an_outage_if_it_is_real(fairtrial, afterwards, status):
    PI.install(fairtrial)
    with ScriptedModel([PI.run("true"), LIMIT, afterwards], key="sk-ant-oat01-made-up-01") as model:
        log_in_to_pi(fairtrial, model, "anthropic", "claude-opus-4-7")
        trial = bench_run(fairtrial, expect=None).trial
    assert trial["status"] == status and LIMIT.message in str(trial)
    assert trial["usage"]["input_tokens"] == model.total.input
    assert "Do the task" not in model.requests[2].text


def test_a_budget_stops_an_agent_that_loops_on_a_login(fairtrial):
    PI.install(fairtrial)
    with ScriptedModel([PI.run("sleep 0.2")], key="sk-ant-oat01-made-up-01") as model:
        log_in_to_pi(fairtrial, model, "anthropic", "claude-opus-4-7")
        trial = bench_run(fairtrial, "--trial-budget-tokens", "2500").trial
    assert trial["status"] == "failed" and "budget is spent" in str(trial["flags"])
    assert trial["usage"]["requests"] >= 3


@pytest.fixture
def issuer(monkeypatch):
    """Takes each refresh token once, as the real ones do."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200 if len(bodies) == 1 and REFRESH in bodies[0] else 400)
            self.end_headers()
            issued = {"access_token": jwt(TOMORROW), "refresh_token": "next", "expires_in": 86_400}
            self.wfile.write(json.dumps(issued).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, real in logins.ISSUERS.items():
            url = f"http://127.0.0.1:{server.server_port}"
            monkeypatch.setitem(logins.ISSUERS, name, real._replace(url=url))
        yield bodies
        server.shutdown()


EXPIRED = {
    "pi": (".pi/agent/auth.json", "anthropic", oauth("old", 1)),
    "opencode": (".local/share/opencode/auth.json", "openai", oauth("old", 1)),
    "codex": (".codex/auth.json", "tokens", {"access_token": jwt(1), "refresh_token": REFRESH}),
    "claude": (
        ".claude/.credentials.json",
        "claudeAiOauth",
        {"accessToken": "old", "refreshToken": REFRESH, "expiresAt": 1},
    ),
}


def expired_login(fairtrial, agent):
    path, section, entry = EXPIRED[agent]
    write_home(fairtrial, {path: {section: entry, "other": {"kept": True}}})
    settings = AgentSettings(provider="anthropic" if agent == "pi" else None, model="gpt-x")
    route = create(agent, settings).route({"HOME": str(fairtrial.home), "PATH": ""})
    return route.login, fairtrial.home / path


@pytest.mark.parametrize("agent", EXPIRED)
def test_parallel_trials_refresh_a_login_once_and_save_it(fairtrial, issuer, agent):
    login, file = expired_login(fairtrial, agent)
    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(login.fresh, [600] * 4))
    assert len(issuer) == 1
    assert all(jwt(TOMORROW) in e.values() and "next" not in e.values() for e in entries)
    saved = json.loads(file.read_text())
    assert "next" in saved[EXPIRED[agent][1]].values() and saved["other"] == {"kept": True}
    assert file.stat().st_mode & 0o777 == 0o600 and list(file.parent.iterdir()) == [file]


def test_a_refresh_that_fails_leaves_the_login_as_it_was(fairtrial, issuer):
    login, file = expired_login(fairtrial, "claude")
    before = file.read_bytes()
    issuer.append("an earlier use")
    with pytest.raises(HarnessError, match="Log in again"):
        login.fresh(600)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_pi_itself_refreshes_the_logins_of_other_issuers(fairtrial):
    renewed = json.dumps({"xai": oauth("renewed")})
    stand_in = (
        f"""#!/bin/sh\n[ "$1 $4" = "auth xai" ] && echo '{renewed}' > ~/.pi/agent/auth.json"""
    )
    fairtrial.write({"bin/pi": stand_in})
    write_home(fairtrial, {".pi/agent/auth.json": {"xai": oauth("old", 1)}})
    environ = {"HOME": str(fairtrial.home), "PATH": str(fairtrial.project / "bin")}
    entry = create("pi", AgentSettings("xai", "grok")).route(environ).login.fresh(600)
    assert (entry["access"], entry["refresh"]) == ("renewed", "")
