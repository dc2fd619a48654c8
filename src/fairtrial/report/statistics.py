"""What each agent achieved. Every rate in fairtrial is computed here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import comb
from typing import Literal, TypeVar

from msgspec import Struct

from fairtrial.model import GRADED, Record, Usage
from fairtrial.report.intervals import Interval, clustered

K = TypeVar("K", bound=Hashable)
By = Literal["pass", "score"]
Measure = Callable[[Record], float]


class AgentSummary(Struct, frozen=True):
    """One agent's results. A figure that is not known is `None`, never 0."""

    agent: str
    graded: int
    passed: int
    errors: int
    pass_rate: float | None
    interval: Interval | None
    mean_score: float | None
    score_interval: Interval | None
    unit: Literal["task", "attempt"]
    """What the intervals take as independent. With `attempt`, they speak of one task alone."""
    trials: int
    tasks: int
    """Tasks with a graded trial."""
    timeouts: int
    ungraded: int
    cancelled: int
    k: int
    """The attempts at a task that the next two figures are for. It is the same for all agents."""
    pass_at_k: float | None
    """The chance that at least one of `k` attempts at a task passes."""
    pass_all_k: float | None
    """pass^k: the chance that all `k` do."""
    cost_usd: float | None
    """All that the agent spent, in trials of any status."""
    cost_per_trial: float | None
    cost_per_solved: float | None
    """The cost of all graded trials, failed ones too, for each one that passed."""
    seconds_per_trial: float | None
    seconds_per_solved: float | None
    input_tokens: int | None
    output_tokens: int | None


def summarize(records: Iterable[Record], agents: Iterable[str] = ()) -> list[AgentSummary]:
    """A summary for each agent, in order of appearance. `agents` may name some with no record."""
    records = list(records)
    cells = group(graded(records), lambda record: (record.agent, record.task))
    sizes = sorted(map(len, cells.values()))
    k = sizes[len(sizes) // 2] if sizes else 1
    one_task = len({record.task for record in records}) == 1
    by_agent: dict[str, list[Record]] = {agent: [] for agent in agents}
    by_agent |= group(records, lambda record: record.agent)
    return [_summary(agent, own, k, one_task) for agent, own in by_agent.items()]


def ranked(summaries: Iterable[AgentSummary], by: By = "pass") -> list[AgentSummary]:
    """Best first, by pass rate or by mean score. The other breaks ties."""

    def rank(s: AgentSummary) -> tuple[bool, list[float], str]:
        figures = [-(s.pass_rate or 0), -(s.mean_score or 0)]
        return not s.graded, figures if by == "pass" else figures[::-1], s.agent

    return sorted(summaries, key=rank)


def graded(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.status in GRADED]


def group(records: Iterable[Record], key: Callable[[Record], K]) -> dict[K, list[Record]]:
    groups: dict[K, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups


def passing(record: Record) -> float:
    return float(record.status == "passed")


def score(record: Record) -> float:
    """A graded trial with no score, such as one that ran out of time, earned nothing."""
    return min(1.0, max(0.0, passing(record) if record.score is None else record.score))


def _summary(agent: str, records: list[Record], k: int, one_task: bool) -> AgentSummary:
    counted = graded(records)
    statuses = [record.status for record in records]
    passed = statuses.count("passed")
    tasks = list(group(counted, lambda record: record.task).values())
    # Attempts at the only task are independent draws from that task, and say nothing of others.
    units = [[record] for record in counted] if one_task else tasks
    pass_rate, interval = _estimate(units, passing)
    mean_score, score_interval = _estimate(units, score)
    any_passes, all_pass = _pass_k(tasks, k)
    cost = _cost(counted)
    seconds = _total([record.seconds for record in counted])
    return AgentSummary(
        agent=agent,
        graded=len(counted),
        passed=passed,
        errors=statuses.count("error"),
        pass_rate=pass_rate,
        interval=interval,
        mean_score=mean_score,
        score_interval=score_interval,
        unit="attempt" if one_task else "task",
        trials=len(records),
        tasks=len(tasks),
        timeouts=statuses.count("timeout"),
        ungraded=statuses.count("ungraded"),
        cancelled=statuses.count("cancelled"),
        k=k,
        pass_at_k=any_passes,
        pass_all_k=all_pass,
        cost_usd=_cost(records),
        cost_per_trial=_per(cost, len(counted)),
        cost_per_solved=_per(cost, passed),
        seconds_per_trial=_per(seconds, len(counted)),
        seconds_per_solved=_per(seconds, passed),
        input_tokens=_tokens([record.usage.input_tokens for record in records]),
        output_tokens=_tokens([record.usage.output_tokens for record in records]),
    )


def _estimate(units: list[list[Record]], measure: Measure) -> tuple[float | None, Interval | None]:
    return clustered([list(map(measure, unit)) for unit in units]) if units else (None, None)


def _pass_k(tasks: list[list[Record]], k: int) -> tuple[float | None, float | None]:
    """Unbiased estimates of pass@k and pass^k, from the tasks with at least `k` graded attempts."""
    counts = [(len(task), int(sum(map(passing, task)))) for task in tasks if len(task) >= k]
    any_passes = sum(1 - comb(tried - won, k) / comb(tried, k) for tried, won in counts)
    all_pass = sum(comb(won, k) / comb(tried, k) for tried, won in counts)
    return _per(any_passes, len(counts)), _per(all_pass, len(counts))


def _cost(records: list[Record]) -> float | None:
    unused = Usage()
    return _total([record.usage.cost_usd for record in records if record.usage != unused])


def _total(values: Sequence[float | None]) -> float | None:
    """Part of a sum would pass for the whole, so one unknown value makes it unknown."""
    return None if not values or None in values else sum(filter(None, values), 0.0)


def _tokens(counts: Sequence[int | None]) -> int | None:
    return None if counts.count(None) == len(counts) else sum(filter(None, counts))


def _per(total: float | None, count: int) -> float | None:
    return total / count if total is not None and count else None
