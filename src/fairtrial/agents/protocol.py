"""What the engine asks of an agent, and what it offers in return."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from fairtrial.model import Access, Event, Problem, Prompt, Provider, Reply, Trial
from fairtrial.sandbox.stage import Stage


class Needs(Struct, frozen=True):
    """What an agent needs from this machine. It is worked out once in each run, and not stored."""

    programs: tuple[str, ...] = ()
    """Names on PATH, or paths. The probe checks that they are there inside the sandbox."""
    providers: tuple[Provider, ...] = ()
    """The services that its token is good for."""
    models: tuple[tuple[str, str], ...] = ()
    """Provider and model names, where known, so that the preflight can check their prices."""
    access: Access = Access()
    hosts: tuple[str, ...] = ()
    """Hosts that stay reachable under any network policy, for a login that cannot be brokered."""
    secrets: tuple[str, ...] = ()
    """Values to blank from all that is stored, such as that login."""
    problems: tuple[Problem, ...] = ()
    """Anything here stops the run before it starts."""


class Seat(Stage, Protocol):
    """Where an agent works. Its commands get the trial's access, network and remaining time."""

    trial: Trial
    needs: Needs
    tries: int
    """1, or more after an `error`."""

    def emit(self, event: Event) -> None:
        """Add to the transcript, which is on disk at once."""

    def seconds_left(self) -> float | None:
        """For an agent that does its work without a command."""

    def allowance(self, seconds: float | None) -> AbstractContextManager[None]:
        """Within the block, this is the time limit, and the trial's own clock stands still."""

    def ask_afresh(self, agent: Agent, prompt: Prompt, timeout: float) -> Reply:
        """Ask in an empty workspace and home, in which the trial's model has had no hand."""

    def conceal(self, secret: str) -> None:
        """Blank one more value from now on, such as a login that was just refreshed."""


class Agent(Protocol):
    """A program to try: a frozen `msgspec.Struct` of its settings, so that it can be a `Part`."""

    def needs(self, environ: Mapping[str, str]) -> Needs: ...

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        """Work on one prompt. Raises `HarnessError` only for what the agent cannot cause."""
