"""What scripts, expressions and webhooks reply, as verdicts."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from fairtrial.evals.assertions.programs import failure
from fairtrial.grading.values import is_number, objects_in, storable
from fairtrial.grading.verdict import PASS_MARK, Aspect, Verdict, mean, reaches
from fairtrial.model import Outcome

_VERDICT_KEYS = frozenset({"score", "pass", "assertions", "checks"})
_VERDICT_START = re.compile(r"""^[ \t]*\{\s*["']?(score|pass|assertions|checks)\b""", re.MULTILINE)


def from_script(outcome: Outcome) -> Verdict:
    return replace(_of_outcome(outcome), files=tuple(log.name for log in outcome.logs))


def _of_outcome(outcome: Outcome) -> Verdict:
    """Only status 1, with no error output and no JSON, is a script's way to say no."""
    said = outcome.stdout.strip()
    if outcome.exit_code == 1 and not outcome.stderr.strip() and not said.startswith(("{", "[")):
        return Verdict.of(False, said or "exit 1")
    if outcome.exit_code != 0:
        return Verdict.crash(failure(outcome))
    # A build's chatter around the reply must not turn a score of 0 into a plain exit 0.
    verdicts = [
        from_object(value)
        for value, source in objects_in(said)
        if source == said or not _VERDICT_KEYS.isdisjoint(value)
    ]
    if verdicts:
        return min(verdicts, key=lambda verdict: verdict.score)
    if said == "{}" or _VERDICT_START.search(said):
        return Verdict.crash(f"The grader's reply has no score in valid JSON: {said}")
    return Verdict.of(True, said or "exit 0")


def from_value(value: Any, pass_mark: float) -> Verdict:
    """A boolean, a number or an object."""
    if isinstance(value, bool):
        return Verdict.of(value, f"The result is {str(value).lower()}")
    if is_number(value):
        value = {"score": value, "reason": f"The result is {value}"}
    if not isinstance(value, dict):
        return Verdict.crash(f"The result is not a boolean, a number or an object: {value!r}")
    return from_object(value, pass_mark)


def from_object(reply: dict[str, Any], pass_mark: float = PASS_MARK) -> Verdict:
    """`{score, assertions, details}`, or `{pass, score, reason, checks}`."""
    listed = reply.get("assertions") or reply.get("checks")
    rows = [row for row in listed if isinstance(row, dict)] if isinstance(listed, list) else []
    aspects = tuple(map(_aspect, rows))
    stated = {"pass": True, "fail": False}.get(str(reply.get("verdict")), reply.get("pass"))
    if is_number(reply.get("score")):
        score = _clamped(reply["score"])
    elif rows:
        scores = (
            row.get("score", aspect.passed) for row, aspect in zip(rows, aspects, strict=True)
        )
        score = mean((_clamped(each), 1) for each in scores)
    elif isinstance(stated, bool):
        score = float(stated)
    else:
        return Verdict.crash("The grader's reply has no 'score', 'pass' or 'assertions'")
    passed = stated if isinstance(stated, bool) else reaches(score, pass_mark)
    if isinstance(reply.get("reason"), str) and not aspects:
        aspects = (Aspect(reply["reason"], passed),)
    verdict = Verdict(score, passed, aspects, details=storable(reply.get("details"))).binding()
    return replace(verdict, broken=reply.get("score") != reply.get("score"))  # NaN


def _aspect(row: dict[str, Any]) -> Aspect:
    passed = row.get("passed", row.get("pass")) in (True, 1)
    return Aspect(
        str(row.get("text", "")), passed, str(row.get("evidence") or row.get("reason") or "")
    )


def _clamped(score: Any) -> float:
    is_usable = isinstance(score, int | float) and 0 < score < float("inf")
    return float(min(score, 1)) if is_usable else 0.0
