"""The one way in which hooks, agents and graders act. The engine provides it."""

from __future__ import annotations

import socket
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from fairtrial.gateway import Ticket
from fairtrial.model import Command, Outcome, Paths, Problem

OnLine = Callable[[bytes], None]
"""Gets each line of standard output as it comes, with secrets blanked."""


class Service(Protocol):
    """A command that runs in the background."""

    def outcome(self) -> Outcome | None:
        """How it ended, or `None` while it runs."""

    def stop(self) -> Outcome:
        """End it, and all that it started."""


class Stage(Protocol):
    """A workspace, and the means to run programs on it. All its commands share one loopback."""

    run_id: str
    paths: Paths
    environ: Mapping[str, str]
    """The harness's variables with the plan's `.env` files. Sealed commands do not get them."""
    notes: dict[str, Any]
    """Plain data that passes from set-up to hooks, agent and graders, and into the record."""
    logs: Path
    """The folder in the store for this stage's logs and evidence."""

    @property
    def ticket(self) -> Ticket:
        """This stage's way out: model routes, the proxy, and what went through them."""

    def run(self, command: Command, on_line: OnLine | None = None) -> Outcome:
        """Run a command until it ends or runs out of time. None of its processes outlives this.

        Raises `HarnessError` if it cannot start, and `Cancelled` if the run is interrupted.
        """

    def start(self, command: Command) -> AbstractContextManager[Service]:
        """Run a command in the background, in a sandbox of its own, until the block ends."""

    def connect(self, port: int) -> socket.socket:
        """Connect to a port on the stage's loopback. Raises `OSError` if nothing listens."""

    def listen(self, serve: Callable[[socket.socket], None]) -> int:
        """Open a port on the stage's loopback, and give its number. `serve` must not block."""

    def put(self, name: str, content: str | bytes, *, executable: bool = False) -> str:
        """Write a file under `paths.control`, and give its path as programs see it."""

    def read(self, path: str, limit: int = ...) -> bytes | None:
        """Up to `limit` bytes of a file under one of `paths`; a relative path is in the workspace.

        Gives `None` unless it is a regular file that is reached through no link.
        """

    def remove(self, path: str) -> None:
        """Delete what is at a path as for `read`, if anything is."""

    def export(self, destination: Path) -> None:
        """Copy the workspace as it is now to a host folder, less what could act on the host."""

    def aside(self, name: str, *, same_network: bool = False) -> AbstractContextManager[Stage]:
        """A new sealed stage, with an empty workspace and none of this one's access."""

    def say(self, text: str) -> None:
        """Show the user a line of progress."""

    def redact(self, text: str) -> str:
        """Blank the run's secrets, for text that is written to `logs`."""

    def flag(self, text: str) -> None:
        """Tell whoever reads the result about something unusual."""


class Site(Stage, Protocol):
    """Where a hook acts."""

    folder: Path | None
    """The workspace on the host. `None` once an agent has touched it: commands are then sealed."""


class Hook(Protocol):
    """A set-up or clean-up step: a frozen `msgspec.Struct`, so that it can be a `Part`."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        """What would keep it from running, for the preflight."""

    def run(self, site: Site) -> None:
        """Raises `HarnessError` if it fails."""
