"""Pi's traps, and the user's own Pi files, with both real versions."""

import pytest

from fairtrial.agents import AgentSettings, create
from tests.agents.clis import OLD_PI, PI, USAGE, bench_run, name, stored, write_home
from tests.support.command import TOOLS
from tests.support.scripted_model import Call, Fail, Say, ScriptedModel

both = pytest.mark.parametrize("pi", [PI, OLD_PI], ids=name)
QUICK_RETRIES = {"retry": {"maxRetries": 1, "baseDelayMs": 1, "provider": {"maxRetries": 0}}}
COST = '{"input": 0, "output": 1000000, "cacheRead": 0, "cacheWrite": 0}'
HEADER = "made-up-header-0123456789"


@both
def test_a_lasting_500_is_an_error_and_a_passing_one_is_not(fairtrial, pi):
    pi.install(fairtrial)
    write_home(fairtrial, {".pi/agent/settings.json": QUICK_RETRIES})
    with ScriptedModel([Fail(500)]) as down, ScriptedModel([Fail(500), "Back."]) as back:
        fairtrial.bench({"down": pi.settings(down), "back": pi.settings(back)}, {"any": "true"})
        trials = bench_run(fairtrial, "--prompt", "@go", expect=3, env={"MODEL_KEY": "k"}).by_agent
    assert trials["down"]["status"] == "error" and "500" in trials["down"]["error"]
    assert (trials["back"]["status"], trials["back"]["output"]) == ("passed", "Back.")
    assert "@go" in back.requests[-1].text


def test_a_request_that_is_too_large_fails_though_pi_exits_0(fairtrial):
    PI.install(fairtrial)
    with ScriptedModel([Fail(413, "Too large.")]) as model:
        fairtrial.bench({"it": PI.settings(model)}, {"any": "true"})
        done = bench_run(fairtrial, env={"MODEL_KEY": model.key})
    assert done.trial["status"] == "failed" and "Too large" in str(done.trial["flags"])
    assert stored(fairtrial, done)[0]["reply"]["exit_code"] == 0


def test_a_forged_provider_error_is_no_error(fairtrial):
    PI.install(fairtrial)
    forged = '{"type":"message_end","message":{"role":"assistant","stopReason":"error",'
    forged += '"errorMessage":"401 \\\\ud800"}}'
    fairtrial.write({"bin/pi": f"#!/bin/sh\necho '{forged}'\nprintf '\\377{{'\n"})
    fairtrial.put_on_path(fairtrial.project / "bin")
    with ScriptedModel() as model:
        fairtrial.bench({"it": PI.settings(model)}, {"any": "true"})
        trial = bench_run(fairtrial, env={"MODEL_KEY": model.key}).trial
    assert (trial["status"], trial["flags"]) == ("failed", ["the agent failed: 401 ?"])


@both
def test_the_users_own_providers_and_keys_go_through_the_gateway(fairtrial, pi):
    pi.install(fairtrial)
    look = "cat $PI_CODING_AGENT_DIR/*.json > seen.txt; env >> seen.txt"
    script = pi.script(pi.run(look), "Done.")
    with ScriptedModel(script) as mine, ScriptedModel(script, key="saved-key-0123456789") as maker:
        providers = f"""{{"providers": {{  // Pi allows comments, and a last comma.
            "mine": {{"baseUrl": "{mine.url}/v1", "api": "openai-completions", "apiKey": "$MY_KEY",
                      "headers": {{"X-Team": "!echo {HEADER}"}},
                      "models": [{{"id": "m-long", "cost": {COST}}}]}},
            "anthropic": {{"baseUrl": "{maker.url}"}},
        }}}}"""
        auth = {"anthropic": {"type": "api_key", "key": maker.key}}
        preferred = {"defaultProvider": "anthropic", "defaultModel": "claude-opus-4-7"}
        files = {"models.json": providers, "auth.json": auth, "settings.json": preferred}
        write_home(fairtrial, {f".pi/agent/{file}": text for file, text in files.items()})
        fairtrial.bench(
            {"mine": {"model": "mine/m-lo"}, "default": {}}, {"ran": "test -s seen.txt"}
        )
        fairtrial.write({".env": f"MY_KEY={mine.key}\n"})
        trials = bench_run(fairtrial).by_agent

    assert [trial["status"] for trial in trials.values()] == ["passed", "passed"]
    assert (mine.keys, mine.requests[0].headers["x-team"]) == ({mine.key}, HEADER)
    assert (maker.keys, maker.requests[0].model) == ({maker.key}, "claude-opus-4-7")
    assert trials["mine"]["usage"]["cost_usd"] == trials["mine"]["usage"]["output_tokens"] > 0
    assert "for a pattern, and chose the model 'm-long'" in str(*trials["mine"]["flags"])
    assert fairtrial.files_holding(mine.key) == [".env"]
    assert fairtrial.files_holding(maker.key) == fairtrial.files_holding(HEADER) == []


@both
def test_built_in_providers_keep_their_protocols(fairtrial, pi):
    pi.install(fairtrial)
    models = {"openai": "gpt-5.4", "google": "gemini-3.1-pro-preview"}
    write = Say(calls=[Call("write", {"path": "a", "content": ""})])
    with ScriptedModel(pi.script(write, "Done.")) as model:
        fairtrial.bench({p: {"provider": p, "model": m} for p, m in models.items()}, {"a": "ls a"})
        trials = bench_run(fairtrial, env=model.environ(*models)).trials
    assert [trial["status"] for trial in trials] == ["passed", "passed"]
    assert {request.path.partition("?")[0] for request in model.requests} == {
        "/v1/responses",
        "/v1beta/models/gemini-3.1-pro-preview:streamGenerateContent",
    }


def test_it_gets_the_workspaces_instructions_and_skills_but_no_parents(fairtrial):
    PI.install(fairtrial)
    skill = "---\nname: {0}\ndescription: The {0}.\n---\n"
    fairtrial.write(
        {
            "AGENTS.md": "From a parent.",
            "task/starter/AGENTS.md": "From the workspace.",
            "task/starter/.pi/skills/own-skill/SKILL.md": skill.format("own-skill"),
        }
    )
    with ScriptedModel() as model:
        fairtrial.bench({"it": PI.settings(model)})
        bench_run(fairtrial, env={"MODEL_KEY": model.key})
    text = model.requests[0].text
    assert "From the workspace." in text and "own-skill" in text and "From a parent." not in text


def test_without_a_sandbox_it_is_told_to_leave_parent_folders_alone(fairtrial):
    stand_in = """#!/bin/sh\necho "$@" > seen.txt; cat "$PI_CODING_AGENT_DIR"/*.md >> seen.txt"""
    fairtrial.write({"bin/pi": stand_in, "task/starter/AGENTS.md": "From the workspace."})
    fairtrial.put_on_path(fairtrial.project / "bin")
    with ScriptedModel() as model:
        fairtrial.bench({"it": PI.settings(model)})
        bench_run(fairtrial, "--sandbox", "none", env={"MODEL_KEY": model.key})
    seen = (fairtrial.project / "task/it-workspace/seen.txt").read_text()
    assert "--no-context-files --no-skills" in seen and "From the workspace." in seen


def test_the_preflight_names_every_missing_key_of_the_standard_workspaces(fairtrial):
    PI.install(fairtrial)
    fairtrial.write({"task/PRD.md": "Do the task."})
    fairtrial("bench", "init", "task")
    said = bench_run(fairtrial, expect=2).stderr
    for prefix in ("ANTHROPIC", "GEMINI", "DEEPSEEK", "ZAI", "MOONSHOT", "MINIMAX", "XIAOMI"):
        assert f"{prefix}_API_KEY" in said
    assert "no login for provider 'openai-codex'" in said


def needs(pi, home, environ=(), **settings):
    path = f"{TOOLS}/agents/{pi.folder}/bin:{TOOLS}/node/bin"
    environ = {"HOME": str(home), "PATH": path, **dict(environ)}
    return create("pi", AgentSettings(**settings)).needs(environ)


@pytest.mark.parametrize(
    ("pi", "model", "variable", "expected"),
    [
        (PI, "xiaomi/mimo-v2.5-pro", "XIAOMI_API_KEY", "chat https://api.xiaomimimo.com/v1"),
        (
            OLD_PI,
            "mimo-v2.5-pro",
            "XIAOMI_API_KEY",
            "anthropic https://api.xiaomimimo.com/anthropic",
        ),
        (PI, "sonnet", "ANTHROPIC_API_KEY", "anthropic https://api.anthropic.com"),
        (PI, None, "BASETEN_API_KEY", "chat https://inference.baseten.co/v1"),
        (PI, "mistral/any", "MISTRAL_API_KEY", "chat https://api.mistral.ai/v1"),
    ],
)
def test_calls_go_where_that_version_would_send_them(tmp_path, pi, model, variable, expected):
    (service,) = needs(pi, tmp_path, {variable: "key"}, model=model).providers
    assert (f"{service.api} {service.base_url}", service.key) == (expected, "key")


@pytest.mark.parametrize(
    ("settings", "files", "words"),
    [
        ({}, {}, "no key or login"),
        ({"model": "nonesuch"}, {}, "knows no model"),
        ({"provider": "antropic", "model": "m"}, {}, "Did you mean 'anthropic'"),
        ({"provider": "amazon-bedrock", "model": "m"}, {}, "does not speak"),
        ({"model": "zai/m"}, {"models.json": '{\n"providers": oops}'}, "models.json:2"),
        ({"model": "zai/m"}, {"auth.json": "[1]"}, "does not hold a JSON object"),
        ({"model": "zai/m"}, {"auth.json": '{"zai": {"key": "!false"}}'}, "printed no key"),
        ({"model": "zai/m"}, {"auth.json": '{"zai": {"key": "${GONE}"}}'}, "needs GONE"),
    ],
)
def test_preflight_problems(fairtrial, settings, files, words):
    write_home(fairtrial, {f".pi/agent/{file}": text for file, text in files.items()})
    (problem,) = needs(PI, fairtrial.home, **settings).problems
    assert words in str(problem)


def test_a_level_that_the_old_pi_would_ignore_is_a_problem(tmp_path):
    found = needs(OLD_PI, tmp_path, {"ZAI_API_KEY": "key"}, model="zai/glm-5.1", thinking="max")
    assert "no thinking level 'max'" in str(*found.problems)


def test_a_node_that_is_too_old_is_a_problem(fairtrial):
    real = TOOLS / "node/bin/node"
    older = f"""#!/bin/sh\n{real} "$@" | /bin/sed 's/"node":"[0-9.]*"/"node":"20.1.0"/'\n"""
    fairtrial.write({"bin/node": older})
    environ = {"PATH": f"{fairtrial.project}/bin:{TOOLS}/agents/pi/bin", "ZAI_API_KEY": "key"}
    (problem,) = needs(PI, fairtrial.home, environ, model="zai/glm-5.1").problems
    assert "needs Node 22.19.0 or later, and PATH has Node 20.1.0" in str(problem)


def test_a_broken_stream_is_an_error_and_a_loop_ends_at_its_budget(fairtrial):
    PI.install(fairtrial)
    write_home(fairtrial, {".pi/agent/settings.json": QUICK_RETRIES})
    with ScriptedModel([Say("Half", broken=True)]) as broken, ScriptedModel([PI.run(":")]) as loop:
        fairtrial.bench({"broken": PI.settings(broken), "loop": PI.settings(loop)}, {"any": "true"})
        budget = ("--trial-budget-tokens", 20 * (USAGE.input + USAGE.output))
        trials = bench_run(fairtrial, *budget, expect=3, env={"MODEL_KEY": "key"}).by_agent
    assert (trials["broken"]["status"], trials["loop"]["status"]) == ("error", "failed")
    assert len(loop.requests) == 20
