"""What every kind of wall offers."""

from __future__ import annotations

import socket
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from fairtrial.model import Paths
from fairtrial.sandbox.policy import View


class Loopback(Protocol):
    """The network that a stage's commands share."""

    private: bool
    """If so, it holds nothing else, and any port is free."""

    def new_socket(self) -> socket.socket:
        """A new TCP socket on this network."""

    def listener(self, port: int) -> socket.socket:
        """A socket that listens on `port`, or on any free one for 0. The loopback owns it."""


class Launch(Struct, frozen=True):
    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]
    """The whole environment."""
    stdin: int | None
    """An open file. `None` hands all three of the user's streams to the program."""
    folder: str
    """The host folder that holds `workspace`, `home` and `tmp`."""
    paths: Paths
    view: View | None
    """`None` for a trusted step, which sees the whole host and its network."""
    loopback: Loopback | None


class Process(Protocol):
    pipes: tuple[int, ...]
    """Its standard output and standard error."""
    leader: int | None
    """The ancestor of all its processes. `None` if a container runtime enforces the limits."""
    breach: str | None
    """After `wait`: the limit that the wall itself stopped it for."""

    def has_ended(self) -> bool: ...

    def kill(self) -> None: ...

    def wait(self) -> int | None:
        """The exit code, once every process that it started is dead too. `None`: it never ran."""


class Sandbox(Protocol):
    name: str
    seals: bool
    """False only for `--sandbox none`."""

    def paths(self, folder: str, workdir: str | None, *, trusted: bool) -> Paths:
        """Where programs find the parts of a lent folder."""

    def loopback(self, *, private: bool) -> AbstractContextManager[Loopback]:
        """A network of its own if `private` and the wall can give one, or else the host's."""

    def start(self, launch: Launch) -> Process: ...

    def close(self) -> None: ...
