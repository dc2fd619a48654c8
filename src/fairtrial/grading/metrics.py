"""Limits on what a trial used: time, money, tokens and calls."""

from __future__ import annotations

from msgspec import Struct

from fairtrial.grading.verdict import Aspect, Scorer, Submission, Verdict, reaches


class Bound(Struct, frozen=True, omit_defaults=True):
    figure: str
    """A key of `Submission.figures`."""
    most: float
    least: float = 0.0

    def aspect(self, value: float | None) -> Aspect:
        span = f"from {self.least:g} to" if self.least else "at most"
        text = f"{self.figure} is {span} {self.most:g}"
        if value is None:
            return Aspect(text, False, "it is not known")
        return Aspect(text, reaches(value, self.least) and reaches(self.most, value), f"{value:g}")


class Bounds(Scorer, frozen=True):
    bounds: tuple[Bound, ...]
    all_or_nothing: bool = False

    def score(self, submission: Submission) -> Verdict:
        values = [submission.figures[bound.figure] for bound in self.bounds]
        aspects = list(map(Bound.aspect, self.bounds, values))
        if self.all_or_nothing:
            score = float(all(aspect.passed for aspect in aspects))
            return Verdict.scored(score, aspects, broken=None in values)
        return Verdict.share(aspects, broken=None in values)
