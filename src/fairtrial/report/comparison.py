"""Agents, or runs, set against each other task by task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, product
from math import comb
from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct

from fairtrial.model import Record
from fairtrial.report.difference import Difference, paired, unpaired
from fairtrial.report.statistics import AgentSummary, By, graded, group, passing, score
from fairtrial.report.text import plural

Verdict = Literal["better", "worse", "unclear", "no data"]


class Attempts(NamedTuple):
    """One agent's graded trials of one task."""

    values: dict[By, list[float]]
    mostly_passed: bool
    typical: str
    """The id of a trial that went as most did."""
    definitions: set[str]

    @classmethod
    def of(cls, trials: list[Record]) -> Attempts:
        passes = list(map(passing, trials))
        mostly_passed = sum(passes) * 2 > len(passes)
        return cls(
            {"pass": passes, "score": list(map(score, trials))},
            mostly_passed,
            trials[passes.index(mostly_passed)].id,
            {known for trial in trials if (known := trial.provenance.definition)},
        )


class Side:
    """One agent in one run."""

    def __init__(self, run: str, agent: str, records: list[Record]) -> None:
        self.run, self.agent, self._records = run, agent, records
        self.tasks = {record.task for record in records}

    @cached_property
    def graded(self) -> dict[str, Attempts]:
        by_task = group(graded(self._records), lambda record: record.task)
        return {task: Attempts.of(by_task[task]) for task in sorted(by_task)}


class Flip(Struct, frozen=True):
    """A task that most attempts passed on one side only, with a typical trial from each."""

    task: str
    baseline_trial: str
    candidate_trial: str


class Comparison(Struct, frozen=True, kw_only=True):
    """How the candidate did against the baseline, on the tasks that were graded for both."""

    baseline: str
    baseline_run: str
    candidate: str
    candidate_run: str
    by: By
    verdict: Verdict
    summary: str
    """The verdict in plain words."""
    tasks: int
    baseline_mean: float | None = None
    candidate_mean: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    trials_needed: int | None = None
    """For each side, if the verdict is `unclear`."""
    gained: tuple[Flip, ...] = ()
    lost: tuple[Flip, ...] = ()
    changed: tuple[str, ...] = ()
    """Tasks whose prompt, starting files or graders differ between the sides."""
    unpaired: tuple[str, ...] = ()
    """Tasks left out, as a side has no graded trial of them."""


def usual_measure(door: str) -> By:
    """A bench task passes only if all its features do, so its score says far more."""
    return "score" if door in ("bench", "judge") else "pass"


def sides(run: str, records: Sequence[Record], ranking: Iterable[AgentSummary]) -> list[Side]:
    """The agents that have a record, in the order of `ranking`."""
    by_agent = group(records, lambda record: record.agent)
    return [Side(run, each.agent, by_agent[each.agent]) for each in ranking if each.trials]


def within(agents: Sequence[Side], by: By) -> Iterator[Comparison]:
    """Every pair of agents, starting with the first against the second."""
    count = comb(len(agents), 2)
    return (_compare(behind, ahead, by, count) for ahead, behind in combinations(agents, 2))


def between(baseline: list[Side], later: Iterable[list[Side]], by: By) -> list[Comparison]:
    """Each agent against itself in the baseline. In a run that shares no name, against all."""
    pairs: list[tuple[Side, Side]] = []
    for agents in later:
        every = list(product(baseline, agents))
        pairs += [(old, new) for old, new in every if old.agent == new.agent] or every
    return [_compare(old, new, by, len(pairs)) for old, new in pairs]


def _compare(old: Side, new: Side, by: By, count: int) -> Comparison:
    shared = {task: (a, b) for task, a in old.graded.items() if (b := new.graded.get(task))}
    before = [a.values[by] for a, _ in shared.values()]
    after = [b.values[by] for _, b in shared.values()]
    gap = _difference(before, after, count)
    verdict = _verdict(gap)
    return Comparison(
        baseline=old.agent,
        baseline_run=old.run,
        candidate=new.agent,
        candidate_run=new.run,
        by=by,
        verdict=verdict,
        summary=_words(old, new, by, gap, before),
        tasks=len(shared),
        baseline_mean=fmean(map(_mean, before)) if gap else None,
        candidate_mean=fmean(map(_mean, after)) if gap else None,
        difference=gap.observed if gap else None,
        interval=gap.interval if gap else None,
        trials_needed=_trials_needed(gap, before) if gap and verdict == "unclear" else None,
        gained=tuple(_flips(shared, to=True)),
        lost=tuple(_flips(shared, to=False)),
        changed=tuple(task for task, both in shared.items() if _redefined(*both)),
        unpaired=tuple(sorted((old.tasks | new.tasks) - shared.keys())),
    )


def _difference(old: list[list[float]], new: list[list[float]], count: int) -> Difference | None:
    if len(old) > 1:
        return paired([_mean(b) - _mean(a) for a, b in zip(old, new, strict=True)], count)
    return unpaired(old[0], new[0], count) if old else None


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _verdict(gap: Difference | None) -> Verdict:
    if gap is None:
        return "no data"
    return "better" if gap.interval[0] > 0 else "worse" if gap.interval[1] < 0 else "unclear"


def _trials_needed(gap: Difference, tasks: list[list[float]]) -> int:
    return gap.needed * (round(fmean(map(len, tasks))) if len(tasks) > 1 else 1)


def _words(old: Side, new: Side, by: By, gap: Difference | None, tasks: list[list[float]]) -> str:
    first, second = new.agent, old.agent
    if old.run != new.run:
        second = "its baseline" if old.agent == new.agent else f"the baseline's {old.agent}"
    if gap is None:
        return f"No task was graded for both {first} and {second}."
    where = "this one task" if len(tasks) == 1 else plural(len(tasks), "task")
    measure = "score" if by == "score" else "pass rate"
    if (verdict := _verdict(gap)) != "unclear":
        points = _points(abs(gap.observed))
        return f"{first} is {verdict} than {second} on {where}, by {points} of {measure}."
    effort = plural(_trials_needed(gap, tasks), "trial") + " each"
    if len(tasks) > 1:
        effort += f", over {plural(gap.needed, 'task')}"
    return (
        f"The data cannot tell {first} from {second} by {measure} on {where}. "
        f"A true gap of {_points(gap.gap)} would take about {effort}."
    )


def _points(gap: float) -> str:
    return plural(points, "point") if (points := round(gap * 100)) else "under 1 point"


def _flips(shared: dict[str, tuple[Attempts, Attempts]], *, to: bool) -> Iterator[Flip]:
    for task, (old, new) in shared.items():
        if new.mostly_passed == to != old.mostly_passed:
            yield Flip(task, old.typical, new.typical)


def _redefined(old: Attempts, new: Attempts) -> bool:
    return bool(old.definitions and new.definitions and old.definitions != new.definitions)
