"""What comes out of a run."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from fairtrial.model.plan import FORMAT

Status = Literal["passed", "failed", "timeout", "error", "ungraded", "cancelled"]
GRADED: frozenset[Status] = frozenset({"passed", "failed", "timeout"})


class Usage(Struct, frozen=True):
    """Tokens and cost. A figure that is not known is `None`, never 0."""

    input_tokens: int | None = None
    """All prompt tokens, with those read from or written to a cache."""
    output_tokens: int | None = None
    """All generated tokens, with reasoning."""
    cost_usd: float | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    requests: int | None = None
    source: Literal["gateway", "agent"] | None = None
    """Who counted. `agent` means that the figures are the agent's own word."""

    def __add__(self, other: Usage) -> Usage:
        if self == Usage() or other == Usage():
            return other if self == Usage() else self
        counts: dict[str, Any] = {}
        for name in self.__struct_fields__:
            if name.endswith("_tokens") or name == "requests":
                mine, theirs = getattr(self, name), getattr(other, name)
                counts[name] = None if mine is theirs is None else (mine or 0) + (theirs or 0)
        # Part of a cost would pass for the whole, so one unknown price makes the sum unknown.
        known = self.cost_usd is not None and other.cost_usd is not None
        cost = (self.cost_usd or 0) + (other.cost_usd or 0) if known else None
        source = "agent" if other.source == "agent" else self.source or other.source
        return Usage(cost_usd=cost, source=source, **counts)


class Event(Struct, frozen=True, omit_defaults=True):
    """One entry in a transcript, in the same form for every agent."""

    kind: Literal["system", "user", "text", "thinking", "tool_call", "tool_result", "error"]
    text: str = ""
    tool: str | None = None
    call_id: str | None = None
    arguments: dict[str, Any] | None = None
    failed: bool = False
    usage: Usage | None = None
    """On the last event of a model's turn, what the agent reported for that turn."""
    at: float | None = None
    """Unix time, which the engine fills in."""


class Reply(Struct, frozen=True, omit_defaults=True):
    """How an agent's turn ended."""

    text: str = ""
    failure: str | None = None
    """Why it crashed or gave up. This fails the trial, unless the gateway saw an outage."""
    timed_out: bool = False
    exit_code: int | None = None
    usage: Usage = Usage()
    """The agent's own count, used only if the gateway saw no model call."""
    model: str | None = None
    version: str | None = None


class Check(Struct, frozen=True):
    """One grader's verdict. `passed` and `score` are `None` if it could not be graded."""

    name: str
    passed: bool | None
    score: float | None
    reason: str = ""
    weight: float = 1.0
    veto: Literal["fail", "zero"] | None = None
    """Fails the trial whatever the other checks say; `zero` also takes its whole score."""
    files: tuple[str, ...] = ()
    """Evidence such as logs and screenshots, as paths from the trial's folder in the store."""
    details: dict[str, Any] = {}


class Provenance(Struct, frozen=True):
    """What a trial really ran on."""

    sandbox: str | None = None
    agent_version: str | None = None
    command: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """The models that answered, by the provider's own word."""
    hosts: tuple[str, ...] = ()
    commits: dict[str, str] = {}
    definition: str | None = None
    """A hash of the task's prompt, starting files and graders, to tell when a task changed."""
    worker: str | None = None


class Snapshot(Struct, frozen=True):
    """A workspace in the store: a base and the deltas on it, oldest first."""

    base: str
    deltas: tuple[str, ...] = ()


class Record(Struct, frozen=True, kw_only=True):
    """A finished trial."""

    format: int = FORMAT
    id: str
    task: str
    agent: str
    attempt: int = 1
    position: int = 0
    """Its place in the plan, by which records are listed."""
    status: Status
    score: float | None = None
    output: str = ""
    checks: tuple[Check, ...] = ()
    flags: tuple[str, ...] = ()
    flags_before_grading: int = 0
    """So many of the flags outlast a `regrade`."""
    error: str | None = None
    seconds: float | None = None
    """The agent's own time."""
    usage: Usage = Usage()
    """The agent's model calls, over all tries."""
    judge_usage: Usage = Usage()
    started: float | None = None
    ended: float | None = None
    tries: int = 1
    reply: Reply | None = None
    """How the agent ended, less its text. `None` if it did not get to finish its work."""
    start: Snapshot | None = None
    """The workspace as the agent found it."""
    end: Snapshot | None = None
    """The workspace as the agent left it."""
    left_cache: bool = False
    """Whether it also left files in `~/.cache`, which only its first grading has."""
    provenance: Provenance = Provenance()
    notes: dict[str, Any] = {}
    """What hooks and the agent's adapter noted for the door."""


class RunInfo(Struct, frozen=True, kw_only=True):
    """A run at a glance, small enough to list thousands."""

    format: int = FORMAT
    id: str
    door: str
    title: str
    sandbox: str
    started: float
    ended: float | None = None
    regraded: float | None = None
    """When the latest `regrade` began. A trial that ended before then is still to be graded."""
    planned: int = 0
    counts: dict[Status, int] = {}
    agents: tuple[str, ...] = ()
    result: dict[str, Any] = {}
    """What the door adds to the run's JSON, such as `ml`."""
