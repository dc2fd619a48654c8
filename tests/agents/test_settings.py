"""Settings that are refused, and where each agent's calls would go. No CLI runs here."""

import json

import pytest

from fairtrial.agents import BUILT_IN, AgentSettings, create
from fairtrial.agents.command import CommandAgent
from fairtrial.agents.skills import repaired
from fairtrial.model import InputError, Part

KEYS = {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a", "GEMINI_API_KEY": "g"}
LOCAL = "http://localhost:8000/v1"


@pytest.fixture
def needs(tmp_path):
    def of(name, environ=(), **settings):
        environ = {"HOME": str(tmp_path), "PATH": "", **dict(environ)}
        return create(name, AgentSettings(**settings)).needs(environ)

    return of


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_agent_can_be_stored_and_built_again(name):
    agent = create(name, AgentSettings(model="m", thinking="high", tools=("bash", "edit")))
    assert Part.of(agent).build() == agent


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("clod", {}, "Use one of: pi, claude"),
        ("pi", {"thinking": "hard"}, "off, minimal"),
        ("pi", {"tools": ("Bash",)}, "Did you mean 'bash'"),
        ("pi", {"tools": ("bash",), "skills": ("/a",)}, "Add read"),
        ("pi", {"max_turns": 3}, "cannot honour 'max_turns'"),
        ("pi", {"skills": ("/a/tidy", "/b/tidy")}, "two skills are called 'tidy'"),
        ("claude", {"api": "chat"}, "Use one of: anthropic"),
        ("claude", {"max_turns": 0}, "1 or more"),
        ("codex", {"tools": ("read",)}, "always has a shell"),
        ("codex", {"sandbox_mode": "loose"}, "read-only"),
        ("gemini", {"bypass_permissions": False}, "cannot honour"),
        ("copilot", {"system_prompt": "Be brief."}, "append_system_prompt"),
        ("mini-swe-agent", {"tools": ("read",)}, "only tool is bash"),
    ],
)
def test_refusals_say_what_to_do(name, settings, words):
    with pytest.raises(InputError, match=words):
        create(name, AgentSettings(**settings))


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("claude", {}, "ANTHROPIC_API_KEY"),
        ("claude", {"provider": "deepseek"}, "does not speak"),
        ("codex", {}, "OPENAI_API_KEY"),
        ("gemini", {}, "GEMINI_API_KEY"),
        ("opencode", {"model": "deepseek/deepseek-chat"}, "DEEPSEEK_API_KEY"),
        ("copilot", {}, "needs a model"),
        ("mini-swe-agent", {"model": "m", "base_url": LOCAL, "api_key_env": "MINE"}, "MINE"),
    ],
)
def test_what_is_missing_is_a_preflight_problem(needs, name, settings, words):
    (problem,) = needs(name, **settings).problems
    assert words in str(problem)


@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [
        ("opencode", "anthropic/claude-x", ("anthropic", "anthropic", "a", "claude-x")),
        ("opencode", "gpt-x", ("openai", "responses", "o", "gpt-x")),
        ("copilot", "claude-x", ("anthropic", "anthropic", "a", "claude-x")),
        ("mini-swe-agent", "gemini/gemini-x", ("google", "gemini", "g", "gemini-x")),
        ("mini-swe-agent", "gpt-x", ("openai", "chat", "o", "gpt-x")),
    ],
)
def test_the_model_names_its_provider(needs, name, model, expected):
    found = needs(name, KEYS, model=model)
    (service,) = found.providers
    assert (service.name, service.api, service.key, found.models[0][1]) == expected


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_address_alone_is_sent_no_key(needs, name):
    (service,) = needs(name, KEYS, model="m", base_url=LOCAL).providers
    assert service.key is None and LOCAL.startswith(service.base_url)


def test_a_commands_own_address_is_sent_no_key():
    services = {p.name: p for p in CommandAgent("true", base_url=LOCAL).needs(KEYS).providers}
    assert (services["openai"].key, services["anthropic"].key) == (None, "a")


def test_keys_saved_in_a_cli_are_brokered(needs, tmp_path):
    saved = {
        "codex": (".codex", {"OPENAI_API_KEY": "saved"}),
        "opencode": (".local/share/opencode", {"openai": {"type": "api", "key": "saved"}}),
    }
    for name, (folder, content) in saved.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "auth.json").write_text(json.dumps(content))
        assert needs(name, model="gpt-x").providers[0].key == "saved"


def test_a_token_that_can_write_to_repositories_is_not_given_to_copilot(needs):
    found = needs("copilot", {"GH_TOKEN": "made-up-token-0123456789"}, model="gpt-x")
    assert found.problems and not found.secrets


def test_a_skill_that_is_not_there_is_a_problem(needs, tmp_path):
    (problem,) = needs("claude", KEYS, skills=(str(tmp_path),)).problems
    assert problem.file == str(tmp_path / "SKILL.md")


@pytest.mark.parametrize(
    "text",
    [
        "# Use: a broom\n",
        "---\nname: tidy\n---\n# Use: a broom\n",
        "---\ndescription: 'Use: a broom'\n---\n# Use: a broom\n",
        "---\nname: tidy\ndescription: Use: a broom\n---\n# Use: a broom\n",
        "\ufeff---\r\nname: tidy\r\ndescription: 'Use: a broom'\r\n---\r\n# Use: a broom\r\n",
    ],
)
def test_a_skill_that_some_agent_would_skip_is_repaired(tmp_path, text):
    file = tmp_path / "tidy/SKILL.md"
    file.parent.mkdir()
    file.write_text(text)
    clean = '---\nname: "tidy"\ndescription: "Use: a broom"\n---\n# Use: a broom\n'
    assert repaired(str(file.parent)) == clean
    file.write_text(clean)
    assert repaired(str(file.parent)) is None
