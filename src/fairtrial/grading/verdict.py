"""What the families of graders look at, and what they find."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairtrial.grading.protocol import Work
from fairtrial.model import Check, Problem

PASS_MARK = 0.8
"""The score from which one grader's verdict is a pass, unless it has a rule of its own."""

_LONGEST_TEXT = 2_000
_MOST_REASONS = 5


class Call(Struct, frozen=True, omit_defaults=True):
    """One use of a tool."""

    tool: str
    input: Any = None
    output: Any = None
    id: str | None = None
    duration_ms: float | None = None


class Submission(Protocol):
    """What is graded: a whole trial, or one turn of a conversation."""

    work: Work
    answer: str

    @property
    def reference(self) -> str:
        """The answer that the task's author expects."""

    @property
    def calls(self) -> Sequence[Call]: ...

    @property
    def figures(self) -> Mapping[str, float | None]:
        """Such as `duration_ms`, `cost_usd` and `tool_calls`. `None` is not known."""


class Aspect(Struct, frozen=True, omit_defaults=True):
    """One thing that a grader looked at."""

    text: str
    passed: bool
    evidence: str = ""


class Verdict(Struct, frozen=True):
    score: float
    passed: bool
    aspects: tuple[Aspect, ...] = ()
    broken: bool = False
    """The grader could not tell, as when it crashed on the work. Negation cannot make it pass."""
    veto: Literal["fail", "zero"] | None = None
    parts: tuple[Verdict, ...] = ()
    details: dict[str, Any] = {}
    files: tuple[str, ...] = ()
    name: str = ""
    kind: str = ""
    weight: float = 1.0

    @classmethod
    def of(cls, passed: bool, text: str) -> Verdict:
        return cls(float(passed), passed, (Aspect(text, passed),))

    @classmethod
    def scored(cls, score: float, aspects: Iterable[Aspect], **more: Any) -> Verdict:
        return cls(score, reaches(score, PASS_MARK), tuple(aspects), **more)

    @classmethod
    def share(cls, aspects: Sequence[Aspect], **more: Any) -> Verdict:
        """The fraction of `aspects` that passed."""
        return cls.scored(mean((aspect.passed, 1) for aspect in aspects), aspects, **more)

    @classmethod
    def crash(cls, text: str) -> Verdict:
        return cls(0.0, False, (Aspect(text, False),), broken=True)

    def binding(self) -> Verdict:
        """A grader's own "no" fails the test, where its score alone would read as a pass."""
        is_masked = not self.passed and reaches(self.score, PASS_MARK)
        return replace(self, veto="fail") if is_masked else self

    def check(self) -> Check:
        aspects = [Aspect(_short(a.text), a.passed, _short(a.evidence)) for a in self.aspects]
        telling = [each for each in aspects if not each.passed] or aspects
        reason = "; ".join(
            f"{each.text}: {each.evidence}" if each.evidence else each.text
            for each in telling[:_MOST_REASONS]
        )
        reason = reason or f"The score is {self.score:g}"
        details = {"type": self.kind, "assertions": msgspec.to_builtins(aspects)}
        files = tuple(dict.fromkeys(sum((part.files for part in self.parts), self.files)))
        if self.parts:
            details["scores"] = msgspec.to_builtins([part.check() for part in self.parts])
        if self.details:
            details["details"] = self.details
        return Check(
            self.name, self.passed, self.score, reason, self.weight, self.veto, files, details
        )


class Scorer(Struct, frozen=True, omit_defaults=True):
    """One way to score a submission. A subclass is plain data, so that it can be a `Part`."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def score(self, submission: Any) -> Verdict:
        """Takes a `Submission`, or a door's richer kind of one."""
        raise NotImplementedError


def reaches(score: float, mark: float) -> bool:
    """Whether `score` is at least `mark`, whatever rounding did to a sum of weights."""
    return score >= mark - 1e-9


def mean(scores: Iterable[tuple[float, float]]) -> float:
    """The mean of scores with their weights, or 0 if there is no weight."""
    pairs = list(scores)
    total = sum(weight for _, weight in pairs)
    return sum(score * weight for score, weight in pairs) / total if total else 0.0


def shorten(text: str, limit: int) -> str:
    """The start and the end of a long text, with a note of what is left out."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return (
        f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[len(text) - half :]}"
    )


def _short(text: str) -> str:
    return shorten(text, _LONGEST_TEXT).encode(errors="replace").decode()
