"""Scorers under a name, with weights, gates and negation, and ways to join several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.grading.verdict import (
    PASS_MARK,
    Aspect,
    Scorer,
    Submission,
    Verdict,
    mean,
    reaches,
)
from fairtrial.model import Part, Problem


class Criterion(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: str
    scorer: Part
    weight: float = 1.0
    negate: bool = False
    gate: float | None = None
    """A score under this takes the whole score of what the criterion is part of."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        scorer: Scorer = self.scorer.build()
        return scorer.problems(environ)

    def apply(self, submission: Submission) -> Verdict:
        verdict: Verdict = self.scorer.build().score(submission)
        if self.negate:
            verdict = _negated(verdict)
        if self.gate is not None and not reaches(verdict.score, self.gate):
            verdict = replace(verdict, passed=False, veto="zero")
        return self.named(verdict)

    def named(self, verdict: Verdict) -> Verdict:
        return replace(verdict, name=self.name, kind=self.kind, weight=self.weight)


class Group(Scorer, frozen=True):
    """Applies its members in order. A subclass says what their verdicts come to."""

    members: tuple[Criterion, ...]

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return [problem for member in self.members for problem in member.problems(environ)]

    def score(self, submission: Submission) -> Verdict:
        parts = tuple(member.apply(submission) for member in self.members)
        whole = self.join(parts, submission)
        broken = whole.broken or any(part.broken for part in parts)
        if any(part.veto == "zero" for part in parts):
            whole = replace(whole, score=0.0, passed=False, veto="zero")
        return replace(
            whole, parts=parts, broken=broken, aspects=whole.aspects or aspects_of(parts)
        )

    def join(self, parts: Sequence[Verdict], submission: Submission) -> Verdict:
        raise NotImplementedError


class Mean(Group, frozen=True):
    pass_mark: float = PASS_MARK

    def join(self, parts: Sequence[Verdict], submission: Submission) -> Verdict:
        score = mean((part.score, part.weight) for part in parts)
        if any(part.veto for part in parts):
            return Verdict(score, False, veto="fail")
        return Verdict(score, reaches(score, self.pass_mark))


class Vote(Group, frozen=True):
    """The score is the fraction of members that pass."""

    pass_mark: float

    def join(self, parts: Sequence[Verdict], submission: Submission) -> Verdict:
        score = mean((part.passed, 1) for part in parts)
        return Verdict(score, reaches(score, self.pass_mark)).binding()


def aspects_of(parts: Sequence[Verdict]) -> tuple[Aspect, ...]:
    return tuple(
        replace(aspect, text=f"[{part.name}] {aspect.text}")
        for part in parts
        for aspect in part.aspects
    )


def _negated(verdict: Verdict) -> Verdict:
    if verdict.broken:
        return replace(verdict, score=0.0, passed=False)
    aspects = tuple(
        Aspect(f"{aspect.text} (negated)", not aspect.passed, aspect.evidence)
        for aspect in verdict.aspects
    )
    score, passed = 1 - verdict.score, not verdict.passed
    return replace(verdict, score=score, passed=passed, aspects=aspects, veto=None)
