"""What became of each test on each target, over all its attempts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import sqrt

from msgspec import Struct

from fairtrial.evals.suites.nouns import Repeat
from fairtrial.model import GRADED, Record, Trial

_ROUNDING = 1e-9
_STUDENT_95 = (
    *(12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160),
    *(2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086, 2.080, 2.074, 2.069, 2.064, 2.060, 2.056),
    *(2.052, 2.048, 2.045),
)
"""By degrees of freedom, from 1. Past these, AgentV uses the normal distribution."""


class Outcome(Struct, frozen=True):
    first: Trial
    repeat: Repeat
    records: list[Record]
    """In the order of the attempts."""

    @property
    def score(self) -> float | None:
        return self._combined([r.score or 0.0 for r in self.records if r.status in GRADED])

    @property
    def status(self) -> str:
        """AgentV's `execution_status`, or `ungraded`."""
        statuses = {record.status for record in self.records}
        if self._is_decided():
            return "ok" if self.repeat.strategy == "pass_any" else "quality_failure"
        if statuses & {"error", "cancelled"} or self.wants_another() or not statuses:
            return "execution_error"
        if "ungraded" in statuses:
            return "ungraded"
        return "ok" if self._passes() else "quality_failure"

    @property
    def shown(self) -> Record:
        """The attempt that best explains the status."""
        ranks = {"ok": ("passed",), "execution_error": ("error", "cancelled")}
        telling = ranks.get(self.status, ("failed", "timeout", "ungraded"))
        candidates = [record for record in self.records if record.status in telling] or self.records
        pick = max if self.repeat.strategy == "pass_any" else min
        return pick(candidates, key=lambda record: record.score or 0.0)

    def wants_another(self) -> bool:
        limit = self.repeat.cost_limit_usd
        spent = sum(record.usage.cost_usd or 0.0 for record in self.records)
        stops = (self.repeat.early_exit and self._is_decided()) or (
            limit is not None and spent >= limit
        )
        return len(self.records) < self.repeat.count and not stops

    def _is_decided(self) -> bool:
        deciding = {"pass_any": ("passed",), "pass_all": ("failed", "timeout")}
        return any(r.status in deciding.get(self.repeat.strategy, ()) for r in self.records)

    def _passes(self) -> bool:
        if self.repeat.strategy in ("pass_any", "pass_all"):
            return all(record.status == "passed" for record in self.records)
        bar = self.first.task.threshold - _ROUNDING
        # An attempt that failed on a required item, whatever its score, must not help the rest.
        scores = [r.score or 0.0 for r in self.records]
        failed = (record.status != "passed" for record in self.records)
        fair = [0.0 if f and s >= bar else s for s, f in zip(scores, failed, strict=True)]
        return (self._combined(fair) or 0.0) >= bar and any(
            r.status == "passed" for r in self.records
        )

    def _combined(self, scores: list[float]) -> float | None:
        if not scores or self.repeat.strategy in ("pass_any", "pass_all"):
            return (max if self.repeat.strategy == "pass_any" else min)(scores, default=None)
        mean, freedom = sum(scores) / len(scores), len(scores) - 1
        if self.repeat.strategy == "mean" or not freedom:
            return mean
        error = sqrt(sum((score - mean) ** 2 for score in scores) / freedom / len(scores))
        return max(0.0, mean - error * (_STUDENT_95[freedom - 1 :] or (1.96,))[0])


def outcomes_of(
    trials: Iterable[Trial], records: Iterable[Record], repeats: Mapping[str, Repeat]
) -> list[Outcome]:
    once = Repeat()
    outcomes = {
        (trial.task.id, trial.entrant.name): Outcome(trial, repeats.get(trial.task.id, once), [])
        for trial in trials
        if trial.attempt == 1
    }
    for record in sorted(records, key=lambda record: record.attempt):
        outcomes[record.task, record.agent].records.append(record)
    return list(outcomes.values())
