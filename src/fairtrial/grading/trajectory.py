"""Graders of the tools that the agent called."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, Literal

from msgspec import Struct

from fairtrial.grading.values import ABSENT, at_path, same
from fairtrial.grading.verdict import Aspect, Call, Scorer, Submission, Verdict


class Step(Struct, frozen=True, omit_defaults=True):
    """A call that is expected, or allowed."""

    tool: str
    arguments: dict[str, Any] | None = None
    """`None` matches any."""
    match: Literal["exact", "superset", "subset"] | tuple[str, ...] = "exact"
    """What the call's arguments are of these, or the paths at which they are the same."""
    max_duration_ms: float | None = None

    def accepts(self, call: Call) -> bool:
        wanted, given = self.arguments, call.input
        if call.tool != self.tool or wanted is None:
            return call.tool == self.tool
        if not isinstance(given, dict):
            return False
        if self.match == "exact":
            return same(wanted, given)
        if isinstance(self.match, tuple):
            pairs = [(at_path(wanted, path), at_path(given, path)) for path in self.match]
            return all(one is ABSENT or same(one, other) for one, other in pairs)
        keys = wanted if self.match == "superset" else given
        return all(same(wanted.get(key, ABSENT), given.get(key, ABSENT)) for key in keys)


class Minimums(Scorer, frozen=True):
    counts: dict[str, int]

    def score(self, submission: Submission) -> Verdict:
        made = Counter(call.tool for call in submission.calls)
        return Verdict.share(
            [
                Aspect(f"{tool} is called at least {least}x", made[tool] >= least, f"{made[tool]}x")
                for tool, least in self.counts.items()
            ]
        )


class Trajectory(Scorer, frozen=True):
    mode: Literal["in_order", "exact", "superset", "subset"]
    steps: tuple[Step, ...]

    def score(self, submission: Submission) -> Verdict:
        aspects = list(_MODES[self.mode](self.steps, submission.calls))
        return Verdict.share(aspects) if aspects else Verdict.of(True, "No call is out of place")


class SkillUse(Scorer, frozen=True):
    skill: str
    wanted: bool = True

    def score(self, submission: Submission) -> Verdict:
        used = any(map(self._is_used_by, submission.calls))
        text = f"The skill {self.skill} {'is' if used else 'is not'} used"
        return Verdict.of(used == self.wanted, text)

    def _is_used_by(self, call: Call) -> bool:
        folder = f"skills/{self.skill}/"
        given = call.input if isinstance(call.input, dict) else {}
        tool = call.tool.lower()
        return (
            (tool == "skill" and self.skill in str(given.get("skill", "")))
            or (tool == "read" and folder in str(given.get("file_path") or given.get("path")))
            or folder in json.dumps(call.output, ensure_ascii=False)
        )


def _in_order(steps: Sequence[Step], calls: Sequence[Call]) -> Iterator[Aspect]:
    later = iter(calls)
    for number, step in enumerate(steps, 1):
        yield from _compare(number, step, next((c for c in later if c.tool == step.tool), None))


def _exact(steps: Sequence[Step], calls: Sequence[Call]) -> Iterator[Aspect]:
    for number, (step, call) in enumerate(zip_longest(steps, calls), 1):
        if step is None:
            yield Aspect(f"Call {number} is one too many", False, call.tool)
        else:
            yield from _compare(number, step, call)


def _superset(steps: Sequence[Step], calls: Sequence[Call]) -> Iterator[Aspect]:
    fitting = [[at for at, call in enumerate(calls) if step.accepts(call)] for step in steps]
    holders: dict[int, int] = {}

    def claim(step: int, tried: set[int]) -> bool:
        """A loose step gives up its call to a stricter one, if another call will do for it."""
        for call in sorted(fitting[step], key=holders.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in holders or claim(holders[call], tried):
                    holders[call] = step
                    return True
        return False

    for at, step in enumerate(steps):
        yield Aspect(f"Step {at + 1}, {step.tool}, has a call of its own", claim(at, set()))


def _subset(steps: Sequence[Step], calls: Sequence[Call]) -> Iterator[Aspect]:
    for number, call in enumerate(calls, 1):
        allowed = any(step.accepts(call) for step in steps)
        yield Aspect(f"Call {number}, {call.tool}, is allowed", allowed)


def _compare(number: int, step: Step, call: Call | None) -> Iterator[Aspect]:
    name, limit = f"Step {number}, {step.tool},", step.max_duration_ms
    if call is None or not step.accepts(call):
        other = call and (call.tool if call.tool != step.tool else "other arguments")
        yield Aspect(f"{name} is called", False, f"found {other or 'no call'}")
        if limit is not None:
            yield Aspect(f"{name} takes at most {limit:g} ms", False)
        return
    yield Aspect(f"{name} is called", True)
    if limit is not None and (took := call.duration_ms) is not None:
        yield Aspect(f"{name} takes at most {limit:g} ms", took <= limit, f"{took:g} ms")


_MODES = {"in_order": _in_order, "exact": _exact, "superset": _superset, "subset": _subset}
