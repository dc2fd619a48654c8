"""Fields of the JSON in the answer, compared with those of the reference."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any, Literal

from msgspec import Struct

from fairtrial.grading.values import ABSENT, at_path, same
from fairtrial.grading.verdict import Aspect, Scorer, Submission, Verdict, mean
from fairtrial.model import HarnessError

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DATE_PARTS = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DD": "%d"}
_USUAL_DATES = (
    *("YYYY-MM-DD", "MM-DD-YYYY", "DD-MM-YYYY"),
    *("DD-MMM-YYYY", "DD-MMMM-YYYY", "MMM-DD-YYYY", "MMMM-DD-YYYY"),
)


class Field(Struct, frozen=True, omit_defaults=True):
    path: str
    match: Literal["exact", "numeric_tolerance", "date"] = "exact"
    weight: float = 1.0
    required: bool = True
    tolerance: float = 0.0
    relative: bool = False
    formats: tuple[str, ...] = ()

    def matches(self, found: Any, wanted: Any) -> bool:
        if self.match == "date":
            day = _date(found, self.formats)
            return day is not None and day == _date(wanted, self.formats)
        if self.match == "numeric_tolerance":
            scale = abs(_number(wanted)) if self.relative else 1
            return abs(_number(found) - _number(wanted)) / (scale or 1) <= self.tolerance + 1e-12
        return same(found, wanted)


class Fields(Scorer, frozen=True):
    fields: tuple[Field, ...]
    all_or_nothing: bool = False

    def score(self, submission: Submission) -> Verdict:
        reference, answer = _json_in(submission.reference), _json_in(submission.answer)
        if reference is ABSENT:
            raise HarnessError("the expected output holds no JSON to compare the fields with")
        if all(at_path(reference, field.path) is ABSENT for field in self.fields):
            # A suite's check is also given to tests that are about other fields.
            fault = "a check of fields names none that the expected output has"
            if len(submission.work.trial.task.graders) == 1:
                raise HarnessError(f"{fault}, so any answer would pass")
            submission.work.flag(fault)
        if answer is ABSENT:
            return Verdict.crash("The answer holds no JSON")
        results = [_compare(field, answer, reference) for field in self.fields]
        aspects = [aspect for aspect, _ in results]
        if self.all_or_nothing:
            return Verdict.scored(float(all(aspect.passed for aspect in aspects)), aspects)
        return Verdict.scored(mean((aspect.passed, weight) for aspect, weight in results), aspects)


def _compare(field: Field, answer: Any, reference: Any) -> tuple[Aspect, float]:
    """How a field compares, and its weight."""
    found, wanted = at_path(answer, field.path), at_path(reference, field.path)
    if wanted is ABSENT:
        return Aspect(field.path, True, "no value is expected"), field.weight
    if found is ABSENT:
        return Aspect(field.path, not field.required, "missing"), field.weight * field.required
    if field.matches(found, wanted):
        return Aspect(field.path, True), field.weight
    return Aspect(field.path, False, f"expected {json.dumps(wanted)}"), field.weight


def _json_in(text: str) -> Any:
    """The whole text as JSON, or else its part from the first `{` to the last `}`."""
    for candidate in (text, text[max(text.find("{"), 0) : text.rfind("}") + 1]):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(candidate), dict | list):
                return value
    return ABSENT


def _number(value: Any) -> float:
    """A number, or the one that a text starts with, as in `12.5 USD`."""
    start = _NUMBER.match(str(value)) if isinstance(value, str | int | float) else None
    return float(start[0]) if start else math.nan


def _date(value: Any, formats: tuple[str, ...]) -> date | None:
    """The day as it is written. `formats` come first, to settle the order of day and month."""
    if not isinstance(value, str):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(value.strip()).date()
    for form in (*formats, *_USUAL_DATES):
        codes = re.sub("|".join(_DATE_PARTS), lambda part: _DATE_PARTS[part[0]], _dashed(form))
        with suppress(ValueError, re.error):
            return datetime.strptime(_dashed(value), codes).date()
    return None


def _dashed(text: str) -> str:
    return re.sub(r"[\s/.,-]+", "-", text.strip())
