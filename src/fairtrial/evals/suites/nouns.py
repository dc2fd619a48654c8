"""A suite and its tests, once they are read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import astuple

from fairtrial.formats import Map, Seq

if TYPE_CHECKING:
    from fairtrial.evals.suites.files import Files

Messages = list[dict[str, Any]]


class Repeat(Struct, frozen=True, omit_defaults=True):
    count: int = 1
    strategy: str = "pass_any"
    early_exit: bool = False
    cost_limit_usd: float | None = None


class Allowance(Struct, frozen=True, eq=False):
    """One `budget_usd`, which all the tests under it share."""

    usd: float
    written_in: Map


class Rules(Struct, frozen=True):
    """How a test is run and judged. `None` leaves the matter to a wider setting."""

    threshold: float | None = None
    repeat: Repeat | None = None
    timeout: float | None = None
    budget: Allowance | None = None

    def over(self, wider: Rules) -> Rules:
        if self is NO_RULES or wider is NO_RULES:
            return wider if self is NO_RULES else self
        pairs = zip(astuple(self), astuple(wider), strict=True)
        return Rules(*(theirs if mine is None else mine for mine, theirs in pairs))


NO_RULES = Rules()


class Turn(Struct, frozen=True):
    input: str
    expected_output: Messages
    assertions: Seq


class Conversation(Struct, frozen=True):
    turns: list[Turn]
    window_size: int | None
    aggregation: str
    stop_on_failure: bool


class Test(Struct, frozen=True):
    id: str
    suite: Suite
    """The suite whose settings it has, which may be one that the running suite imports."""
    source: Map
    input: Messages
    expected_output: Messages
    criteria: str
    assertions: Seq
    vars: dict[str, Any]
    metadata: dict[str, Any]
    workspace: Map | None
    rules: Rules
    """Its own, which beat the command line's."""
    inherited: Rules
    """Its suites', which yield to the command line's."""
    depends_on: tuple[str, ...]
    despite_errors: bool
    conversation: Conversation | None
    only_targets: tuple[str, ...]


class Suite(Struct, eq=False):
    name: str
    files: Files
    source: Map
    tags: list[str]
    labels: dict[str, str]
    metadata: dict[str, Any]
    defaults: Map
    """`default_test`."""
    assertions: Seq
    """Those that each of its tests gets after its own."""
    rubric_prompt: Any
    workspace: Map | None
    rules: Rules
    workers: int | None
    tests: list[Test] = []
