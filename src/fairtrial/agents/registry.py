"""Agents by name."""

from __future__ import annotations

from collections.abc import Callable

from fairtrial.agents.protocol import Agent
from fairtrial.agents.settings import AgentSettings
from fairtrial.model import InputError, Problem, load

BUILT_IN = {
    "pi": "fairtrial.agents.pi:Pi",
    "claude": "fairtrial.agents.claude:Claude",
    "codex": "fairtrial.agents.codex:Codex",
    "gemini": "fairtrial.agents.gemini:Gemini",
    "opencode": "fairtrial.agents.opencode:OpenCode",
    "copilot": "fairtrial.agents.copilot:Copilot",
    "mini-swe-agent": "fairtrial.agents.mini:MiniSweAgent",
}
_PACKAGES = {
    "pi": "npm install -g @earendil-works/pi-coding-agent",
    "claude": "npm install -g @anthropic-ai/claude-code",
    "codex": "npm install -g @openai/codex",
    "gemini": "npm install -g @google/gemini-cli",
    "opencode": "npm install -g opencode-ai",
    "copilot": "npm install -g @github/copilot",
    "mini": "uv tool install mini-swe-agent",
}
ENTRY_POINTS = "fairtrial.agents"


def create(name: str, settings: AgentSettings) -> Agent:
    """Raises `InputError` for an unknown name, or a setting that the agent cannot honour."""
    make: Callable[[AgentSettings], Agent] = load(BUILT_IN.get(name) or _registered(name))
    return make(settings)


def not_installed(program: str) -> Problem:
    fix = f"Install it: {_PACKAGES[program]}" if program in _PACKAGES else "Install it."
    return Problem(f"`{program}` is not on PATH", fix=fix)


def _registered(name: str) -> str:
    from importlib.metadata import entry_points

    found = {
        point.name: f"{point.module}:{point.attr}" for point in entry_points(group=ENTRY_POINTS)
    }
    if name not in found:
        fix = f"Use one of: {', '.join(BUILT_IN | found)}."
        raise InputError(Problem(f"unknown agent {name!r}", fix=fix))
    return found[name]
