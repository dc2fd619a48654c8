"""A program to run, and how it ended."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from fairtrial.model.plan import Access


class Command(Struct, frozen=True):
    argv: tuple[str, ...]
    cwd: str | None = None
    """A path as the program sees it. The default is the workspace."""
    env: dict[str, str] = {}
    """Added to the allow-list, or to the whole environment for a trusted hook."""
    stdin: bytes = b""
    timeout: float | None = None
    access: Access = Access()
    network: bool = False
    """Whether it gets the run's network policy. An agent always does."""
    log: str = "command"
    """Its output goes to `<log>.stdout.log` and `<log>.stderr.log` in the store."""


def shell(line: str) -> tuple[str, ...]:
    """The `argv` that runs a shell line."""
    return ("/bin/sh", "-c", line)


class Outcome(Struct, frozen=True):
    exit_code: int | None
    """`None` if it ran out of time."""
    seconds: float
    stdout: str
    """With secrets blanked. Past the limit on output the middle is left out, and it says so."""
    stderr: str
    logs: tuple[Path, ...] = ()
    """The log files that it wrote. An empty stream leaves none."""

    @property
    def timed_out(self) -> bool:
        return self.exit_code is None


class Paths(Struct, frozen=True):
    """A trial's folders as its programs see them. They are fixed where a sandbox has mounts."""

    workspace: str = "/trial/workspace"
    home: str = "/trial/home"
    tmp: str = "/tmp"
    control: str = "/tmp/.fairtrial"
    """For prompts, settings, logins and replies. It is never stored, and is new for graders."""
