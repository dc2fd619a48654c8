"""Reads the assertions on the answer's text."""

from __future__ import annotations

from typing import Any

from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS
from fairtrial.formats import Map
from fairtrial.grading.text import Compare, Contains, IsJson
from fairtrial.grading.verdict import Scorer

_KEYS = (*COMMON_KEYS, "value")
_COMPARISONS: dict[str, Any] = {
    "equals": "equal",
    "starts-with": "start with",
    "ends-with": "end with",
}


def contains(entry: Map, context: Context) -> Scorer | None:
    kind, found = entry["type"], context.problems
    context.keys(entry, _KEYS)
    if not found.require(entry, "value"):
        return None
    if "-" in kind:
        values = found.texts(entry, "value")
    elif isinstance(entry["value"], list):
        found.wrong(entry, "value", "text", f"For a list, use '{kind}-any' or '{kind}-all'.")
        return None
    else:
        values = [found.text(entry, "value", "?")]
    if not values or "" in values:
        _empty(entry, context)
    return Contains(tuple(values), kind.endswith("any"), kind.startswith("i"))


def compare(entry: Map, context: Context) -> Scorer | None:
    context.keys(entry, _KEYS)
    context.problems.require(entry, "value")
    value = context.problems.text(entry, "value")
    if value is None:
        return None
    if not value.strip() and entry["type"] != "equals":
        _empty(entry, context)
    return Compare(value, _COMPARISONS[entry["type"]])


def is_json(entry: Map, context: Context) -> Scorer:
    context.keys(entry, COMMON_KEYS)
    return IsJson()


def regex(entry: Map, context: Context) -> Scorer | None:
    from fairtrial.grading.pattern import Pattern

    found = context.problems
    context.keys(entry, (*_KEYS, "flags"))
    found.require(entry, "value")
    source = found.text(entry, "value")
    if source is None:
        return None
    pattern = Pattern(source, found.text(entry, "flags", ""))
    if not source:
        _empty(entry, context)
    elif fault := pattern.fault():
        fix = "Write it as in JavaScript, with options such as 'i' under 'flags'."
        found.error(f"the regular expression is not valid: {fault}", entry, "value", fix)
    return pattern


def _empty(entry: Map, context: Context) -> None:
    fix = "Give the text to look for, and check that any variable in it is set."
    context.problems.error("'value' is empty, so any answer would match", entry, "value", fix)
