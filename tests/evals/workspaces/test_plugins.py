"""The built-in allagents, through its command line."""

import json
import os
import shutil
import tomllib

import pytest

from fairtrial.evals.plugins.__main__ import main
from tests.support.git import commit

SERVER = {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/serve.js"], "env": {"A B": 'x"y'}}
PLUGIN = {
    "AGENTS.md": "the plugin's own rules",
    "skills/review/SKILL.md": "review",
    "skills/review/scripts/run.sh": "#!/bin/sh",
    "skills/deploy/SKILL.md": "deploy",
    "skills/notes/README.md": "no skill",
    "commands/ship.md": "ship",
    "agents/critic.md": "critic",
    "hooks/guard.sh": "#!/bin/sh",
    "hooks/hooks.json": {
        "version": 1,
        "hooks": {"Stop": [{"bash": "${PLUGIN_ROOT}/hooks/guard.sh"}]},
    },
    ".github/prompts/tour.prompt.md": "tour",
    ".github/plugin/plugin.json": {},
    ".mcp.json": {"mcpServers": {"tools": SERVER}},
    "serve.js": "serve",
}
OWN_HOOKS = {"hooks": {"SessionStart": [{"command": "${PLUGIN_ROOT}/serve.js"}]}}
SKILLS = ("review/SKILL.md", "review/scripts/run.sh", "deploy/SKILL.md")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def skills(folder):
    return {f"{folder}/skills/{name}" for name in SKILLS}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    write(tmp_path / "kit", PLUGIN)
    (tmp_path / "kit/hooks/guard.sh").chmod(0o755)
    manifest = {"name": "team", "plugins": [{"name": "kit", "source": "../kit"}]}
    write(tmp_path, {"market/.claude-plugin/marketplace.json": manifest})
    (tmp_path / "w").mkdir()
    monkeypatch.chdir(tmp_path / "w")
    return tmp_path / "w"


@pytest.fixture
def install(workspace):
    def install(clients, plugins=("kit@team",), **more):
        config = {"repositories": [], "plugins": plugins, "clients": clients} | more
        write(workspace.parent, {"template/.allagents/workspace.yaml": config})
        assert main(["workspace", "init", str(workspace), "--from", "../template", "--force"]) == 0
        assert main(["plugin", "marketplace", "add", "../market", "--scope", "project"]) == 0
        assert main(["workspace", "sync"]) == 0
        files = (
            str(file.relative_to(workspace)) for file in workspace.rglob("*") if file.is_file()
        )
        return {name for name in files if not name.startswith(".allagents/")}

    return install


def load(path):
    with open(path, "rb") as file:
        return (tomllib if path.endswith(".toml") else json).load(file)


COPILOT = skills(".github") | {
    ".github/agents/critic.md",
    ".github/hooks/guard.sh",
    ".github/hooks/allagents.json",
    ".github/prompts/tour.prompt.md",
    ".copilot/mcp-config.json",
}
CLAUDE = {"commands/ship.md", "agents/critic.md", "hooks/guard.sh", "hooks/hooks.json"}


@pytest.mark.parametrize(
    ("clients", "expected"),
    [
        ("claude", skills(".claude") | {f".claude/{name}" for name in CLAUDE} | {".mcp.json"}),
        ("copilot", COPILOT),
        ("codex", skills(".codex") | {".codex/hooks.json", ".codex/config.toml"}),
        ("gemini", skills(".gemini")),
        ("opencode", skills(".opencode") | {".opencode/commands/ship.md"}),
        ("vscode", skills(".agents") | {".vscode/mcp.json"}),
        ("universal", skills(".agents")),
        ("vscode copilot", COPILOT | {".vscode/mcp.json"}),
        ("kilo cursor", skills(".kilocode") | skills(".cursor")),
    ],
)
def test_each_client_gets_its_own_layout(install, clients, expected):
    assert install(clients.split()) == expected
    assert install(clients.split()) == expected


def test_rules_files_list_the_repositories_once(install, workspace):
    write(workspace.parent, {"template/AGENTS.md": "Be brief."})
    for description in ("Old", r"The \1 service"):
        install(["claude", "gemini"], repositories=[{"path": "./app", "description": description}])
    for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
        text = (workspace / name).read_text()
        assert text.count("WORKSPACE-RULES:START") == 1
        assert r"- ./app - The \1 service" in text
        assert text.startswith("Be brief.") == (name == "AGENTS.md")


def test_skills_are_linked_only_beside_universal(install, workspace):
    install(["universal", "claude"])
    assert os.readlink(".claude/skills/review") == "../../.agents/skills/review"
    install(["universal", "claude"], syncMode="copy")
    assert not os.path.islink(".claude/skills/review")
    assert (workspace / ".claude/skills/review/SKILL.md").read_text() == "review"


@pytest.mark.parametrize("clients", [["universal", "claude"], ["claude", "universal"]])
def test_a_clients_folder_may_be_a_link_to_the_shared_one(install, workspace, clients):
    (workspace / ".agents/skills").mkdir(parents=True)
    (workspace / ".claude").mkdir()
    (workspace / ".claude/skills").symlink_to("../.agents/skills")
    install(clients)
    install(clients)
    assert (workspace / ".claude/skills/review/SKILL.md").read_text() == "review"


def test_clashing_skills_take_their_plugins_names(install, workspace):
    write(workspace.parent, {"market/plugins/other/skills/review/SKILL.md": "other"})
    install(["gemini"], ["kit@team", "other@team"])
    assert sorted(os.listdir(".gemini/skills")) == ["deploy", "kit_review", "other_review"]


def test_an_entry_chooses_clients_skills_and_files(install):
    entry = {
        "source": "../kit",
        "clients": ["codex"],
        "exclude": ["hooks/**", "**/*.sh", ".mcp.json"],
    }
    assert install(["claude"], [entry | {"skills": ["review"]}]) == {
        ".codex/skills/review/SKILL.md"
    }
    without = entry | {"skills": {"exclude": ["review"]}}
    assert install(["claude"], [without]) == {".codex/skills/deploy/SKILL.md"}


def test_a_lax_entry_gives_only_the_kinds_that_it_names(install, workspace):
    entry = {"name": "kit", "source": "../kit", "strict": False, "commands": "./commands"}
    manifest = {"name": "team", "plugins": [entry]}
    write(workspace.parent, {"market/.github/plugin/marketplace.json": manifest})
    assert install(["claude", "copilot"]) == {".claude/commands/ship.md"}


def test_a_plugin_can_be_in_a_git_repository(install, workspace):
    commit(workspace.parent / "remote", "first", {"skills/far/SKILL.md": "far"})
    source = {"source": "url", "url": (workspace.parent / "remote").as_uri()}
    manifest = {"name": "team", "plugins": [{"name": "kit", "source": source}]}
    write(workspace.parent, {"market/.claude-plugin/marketplace.json": manifest})
    assert install(["gemini"]) == {".gemini/skills/far/SKILL.md"}


def test_a_sync_takes_away_only_what_the_last_one_wrote(install, workspace):
    own = {
        ".claude/skills/mine/SKILL.md": "mine",
        ".mcp.json": {"mcpServers": {"mine": {"url": "u"}}},
        ".codex/config.toml": '# Kept\nmodel = "m"\n\n[mcp_servers.mine]\nurl = "u"\n',
        ".codex/hooks.json": {"hooks": {"Stop": [{"bash": "mine"}]}},
    }
    write(workspace, own)
    install(["claude", "codex"])
    install(["claude", "codex"])
    assert list(load(".mcp.json")["mcpServers"]) == ["mine", "tools"]
    assert list(load(".codex/config.toml")["mcp_servers"]) == ["mine", "tools"]
    assert len(load(".codex/hooks.json")["hooks"]["Stop"]) == 2
    assert install(["claude", "codex"], []) == set(own)
    assert (workspace / ".codex/config.toml").read_text() == own[".codex/config.toml"]
    assert all(load(name) == own[name] for name in (".mcp.json", ".codex/hooks.json"))


def test_hooks_and_servers_run_from_a_copy_in_the_workspace(install, workspace):
    install(["copilot", "codex", "vscode"], mcpServers={"web": {"url": "u", "clients": ["vscode"]}})
    root = f"{workspace}/.allagents/plugins/kit"
    server = SERVER | {"args": [f"{root}/serve.js"]}
    assert load(".codex/config.toml")["mcp_servers"] == {"tools": server}
    assert load(".vscode/mcp.json")["servers"] == {"tools": server, "web": {"url": "u"}}
    [hook] = load(".github/hooks/allagents.json")["hooks"]["Stop"]
    assert hook == {"bash": f"{root}/hooks/guard.sh", "env": {"COPILOT_PLUGIN_ROOT": root}}
    assert os.access(hook["bash"], os.X_OK)


@pytest.mark.parametrize("written", ["./own.json", ["./own.json"], OWN_HOOKS, [OWN_HOOKS]])
def test_a_codex_manifest_names_its_own_hooks(install, workspace, written):
    files = {".codex-plugin/plugin.json": {"hooks": written}, "own.json": OWN_HOOKS}
    write(workspace.parent / "kit", files)
    install(["codex"])
    hooks = {"SessionStart": [{"command": f"{workspace}/.allagents/plugins/kit/serve.js"}]}
    assert load(".codex/hooks.json") == {"hooks": hooks}
    write(workspace.parent / "kit", {".codex-plugin/plugin.json": {"hooks": "./lost.json"}})
    assert main(["workspace", "sync"]) == 1


def test_a_marketplace_can_be_named_by_its_manifests_folder(install):
    install([], [])
    add = ["plugin", "marketplace", "add", "../market/.claude-plugin", "--scope", "project"]
    assert main([*add, "--name", "other"]) == 0
    assert install(["gemini"], ["kit@other"]) == skills(".gemini")


def test_workspace_files_come_from_beside_the_template(install, workspace):
    write(workspace.parent, {"template/shared/a.md": "a", "template/shared/docs/b.md": "b"})
    files = ["docs", {"dest": "a.md"}, {"source": "../kit/serve.js", "dest": "bin/s.js"}]
    installed = install([], [], workspace={"source": "./shared", "files": files})
    assert installed == {"a.md", "docs/b.md", "bin/s.js"}


def test_nothing_outside_the_workspace_is_written_or_deleted(install, workspace, capsys):
    outside = workspace.parent / "outside"
    write(outside, {"keep.md": "keep"})
    write(workspace, {".allagents/sync-state.json": {"files": {"x": ["../outside/keep.md", "."]}}})
    (workspace / "AGENTS.md").symlink_to(outside / "keep.md")
    install(["gemini"], repositories=[{"path": "app"}])
    shutil.rmtree(".gemini")
    (workspace / ".gemini").symlink_to(outside)
    assert main(["update"]) == 1
    assert "leads out of the workspace" in capsys.readouterr().err
    assert [file.read_text() for file in outside.iterdir()] == ["keep"]


def test_a_missing_plugin_fails_only_if_none_is_found(install, workspace, capsys):
    install(["gemini"], ["kit@team", "kitt@team"])
    assert "has no plugin 'kitt'. Did you mean 'kit'?" in capsys.readouterr().err
    shutil.rmtree(workspace.parent / "kit")
    assert main(["workspace", "sync"]) == 1


@pytest.mark.parametrize(
    ("command", "config", "message"),
    [
        ("workspace init", "", "already exists. Delete .allagents first"),
        ("workspace sync", "clients: [claude]\nplugins: []", "'repositories' is missing"),
        ("workspace sync", "plugins: []\nclients: [clade]", ":2: there is no client 'clade'. Did"),
        ("workspace sync", "clients: ['claude:native']", "your own home"),
        ("plugin marketplace add ../market --scope user", "", "leave out --builtin-allagents"),
        ("self update", "", "leave out --builtin-allagents"),
    ],
)
def test_refusals_say_what_to_do(workspace, capsys, command, config, message):
    write(workspace, {".allagents/workspace.yaml": config})
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
