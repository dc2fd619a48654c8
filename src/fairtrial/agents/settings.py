"""What a door can ask of a named agent."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import force_setattr

from fairtrial.model import Api


class AgentSettings(Struct, frozen=True, omit_defaults=True):
    """A default leaves the matter to the agent. A setting that it cannot honour is an error."""

    provider: str | None = None
    model: str | None = None
    thinking: str | None = None
    """How hard the model reasons, such as `low` or `high`."""
    system_prompt: str | None = None
    """Text that replaces the agent's own system prompt. Never the name of a file."""
    append_system_prompt: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """The only tools that it gets, by Pi's names (`read`, `bash`, ...) or by its own."""
    skills: tuple[str, ...] = ()
    """Absolute paths of folders that each hold a `SKILL.md`."""
    base_url: str | None = None
    """An endpoint in place of the provider's own."""
    api_key_env: str | None = None
    """The variable that holds the key, if it is not the provider's usual one."""
    api: Api | None = None
    """The protocol at `base_url`, for an agent that speaks several."""
    command: tuple[str, ...] = ()
    """The program and its first arguments, in place of the agent's usual name."""
    cwd: str | None = None
    """A folder in the workspace to start in."""
    max_turns: int | None = None
    bypass_permissions: bool = True
    """`False` leaves Claude Code's own permission checks on."""
    sandbox_mode: str | None = None
    """Codex's own sandbox, inside fairtrial's."""
    approval_policy: str | None = None
    """When Codex asks for approval."""
    reads: tuple[str, ...] = ()
    """Further host paths that it may read."""
    pass_env: tuple[str, ...] = ()
    """Further variables to pass in."""

    def __post_init__(self) -> None:
        force_setattr(self, "thinking", self.thinking and self.thinking.strip().lower())
