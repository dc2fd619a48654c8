"""Targets that are one of the built-in coding agents."""

from __future__ import annotations

import shlex

from fairtrial.agents import Agent, AgentSettings, create
from fairtrial.evals.targets.catalog import Target
from fairtrial.evals.targets.models import api_of
from fairtrial.formats import Findings

KEYS = (
    *("command", "args", "model", "system_prompt", "cwd", "reads", "pass_env", "subprovider"),
    *("base_url", "api_format", "tools", "reasoning_effort", "max_turns", "bypass_permissions"),
    *("sandbox_mode", "approval_policy"),
)
_SERVER_WORDS = ("app-server", "--acp", "--stdio")
"""They start a protocol that only AgentV speaks."""


def coding_agent(name: str, target: Target, reads: tuple[str, ...], found: Findings) -> Agent:
    written = target.settings
    command = _command(name, target, found)
    system_prompt = found.text(written, "system_prompt")
    can_replace_prompt = name != "copilot"
    tools = (tool.strip() for listed in found.texts(written, "tools") for tool in listed.split(","))
    settings = AgentSettings(
        provider=found.text(written, "subprovider"),
        model=found.text(written, "model"),
        thinking=found.text(written, "reasoning_effort"),
        system_prompt=system_prompt if can_replace_prompt else None,
        append_system_prompt=(system_prompt,) if system_prompt and not can_replace_prompt else (),
        tools=tuple(filter(None, tools)),
        base_url=found.text(written, "base_url"),
        api_key_env=target.key_env,
        api=api_of(target, found),
        command=command,
        max_turns=found.integer(written, "max_turns", least=1),
        bypass_permissions=found.flag(written, "bypass_permissions", True),
        sandbox_mode=found.text(written, "sandbox_mode"),
        approval_policy=found.text(written, "approval_policy"),
        reads=(*reads, *(word for word in command if word.startswith("/"))),
        pass_env=tuple(found.texts(written, "pass_env")),
    )
    return create(name, settings)


def _command(name: str, target: Target, found: Findings) -> tuple[str, ...]:
    written = target.settings
    words = found.texts(written, "command")
    if isinstance(written.get("command"), str) and not target.files.look_for(words[0]):
        try:
            words = shlex.split(words[0])
        except ValueError:
            found.wrong(written, "command", "a list of words")
    if arguments := found.texts(written, "args"):
        words = (words or [name]) + arguments
    words = [word for word in words if word not in _SERVER_WORDS]
    return tuple(("/" in word and target.files.look_for(word)) or word for word in words)
