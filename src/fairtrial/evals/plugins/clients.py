"""Where each client looks for each kind of content."""

from __future__ import annotations

from collections.abc import Collection

from msgspec import Struct


class Client(Struct, frozen=True):
    skills: str
    commands: str | None = None
    agents: str | None = None
    hooks: str | None = None
    servers: str | None = None
    """The file that lists MCP servers."""
    rules: str = "AGENTS.md"
    github: bool = False
    """Whether it gets a plugin's `.github/`."""


_SKILLS_ONLY = (
    *("cursor", "ampcode", "windsurf", "cline", "continue", "roo", "trae", "augment"),
    *("zencoder", "junie", "openhands", "kiro", "replit", "kimi"),
)
CLIENTS = {
    "claude": Client(
        ".claude/skills",
        commands=".claude/commands",
        agents=".claude/agents",
        hooks=".claude/hooks",
        servers=".mcp.json",
        rules="CLAUDE.md",
    ),
    "copilot": Client(
        ".github/skills",
        agents=".github/agents",
        hooks=".github/hooks",
        servers=".copilot/mcp-config.json",
        github=True,
    ),
    "codex": Client(".codex/skills", servers=".codex/config.toml"),
    "opencode": Client(".opencode/skills", commands=".opencode/commands"),
    "gemini": Client(".gemini/skills", rules="GEMINI.md"),
    "factory": Client(".factory/skills", hooks=".factory/hooks"),
    "vscode": Client(".agents/skills", servers=".vscode/mcp.json"),
    "universal": Client(".agents/skills"),
    "openclaw": Client("skills"),
    "kilo": Client(".kilocode/skills"),
    **{name: Client(f".{name}/skills") for name in _SKILLS_ONLY},
}


def layout(name: str, listed: Collection[str]) -> Client:
    """Beside `copilot`, `vscode` shares its folders, so that the editor shows no skill twice."""
    return CLIENTS["copilot" if name == "vscode" and "copilot" in listed else name]
