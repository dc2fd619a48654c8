"""What the engine asks of a grader, and what it offers in return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from fairtrial.agents.protocol import Agent
from fairtrial.model import Check, Event, Problem, Prompt, Reply, Trial, Usage
from fairtrial.sandbox.stage import Stage


class Work(Stage, Protocol):
    """A finished trial. Commands run sealed, on a throwaway copy of what the agent left.

    They see the plan's hidden material only where their `Access` names it, and then read-only.
    """

    trial: Trial
    reply: Reply
    usage: Usage
    seconds: float

    def events(self) -> Iterator[Event]:
        """The agent's transcript."""

    def changes(self) -> dict[str, str]:
        """Each workspace path that the agent changed, as `added`, `changed` or `removed`."""

    def diff(self) -> str:
        """Those changes as a unified diff."""

    def reset(self) -> None:
        """Undo what earlier graders' commands did to the workspace."""

    def put_back(self, path: str, why: str) -> None:
        """Until `reset`, show a workspace path as it was before the agent, and flag that."""

    def consult(self, agent: Agent, prompt: Prompt, timeout: float | None) -> Reply:
        """Ask an agent to judge, in an empty workspace of its own. It may read `prompt.files`."""


class Grader(Protocol):
    """A frozen `msgspec.Struct` of its settings, so that it can be a `Part`."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        """What would keep it from grading, for the preflight."""

    def grade(self, work: Work) -> Sequence[Check]:
        """Raises `HarnessError` if it cannot start, or if a judge gives no usable verdict."""
