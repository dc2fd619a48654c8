"""From checks to a status and a score. Every door's trials are scored here."""

from __future__ import annotations

from collections.abc import Sequence

from fairtrial.model import Check, Reply, Status

_ROUNDING = 1e-9


def verdict(checks: Sequence[Check], threshold: float, reply: Reply) -> tuple[Status, float | None]:
    # An agent that crashed wrote no answer, and "does not contain" must not reward that.
    if reply.timed_out:
        return "timeout", 0.0
    if reply.failure or any(check.veto == "zero" for check in checks):
        return "failed", 0.0
    if not checks:
        return "ungraded", None
    score, best_case = _mean(checks, unknown=0.0), _mean(checks, unknown=1.0)
    if any(check.veto for check in checks) or best_case < threshold - _ROUNDING:
        return "failed", score
    if any(check.score is None for check in checks):
        return "ungraded", None
    return "passed", score


def _mean(checks: Sequence[Check], unknown: float) -> float:
    total = sum(check.weight for check in checks)
    earned = sum(c.weight * (unknown if c.score is None else c.score) for c in checks)
    return earned / total if total else 0.0
