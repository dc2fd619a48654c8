"""A list of assertions: the keys that all of them share, and the table of types."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from fairtrial.evals.assertions.attempt import Attempt
from fairtrial.evals.assertions.context import Context
from fairtrial.formats import Map, Seq, as_text, locate, place
from fairtrial.grading.combine import Criterion
from fairtrial.grading.protocol import Work
from fairtrial.grading.verdict import Verdict
from fairtrial.model import Check, Part, load

COMMON_KEYS = ("type", "metric", "weight", "required", "min_score", "negate")

_LISTS = ("contains-any", "contains-all", "icontains-any", "icontains-all")
TYPES = {
    **dict.fromkeys(("contains", "icontains", *_LISTS), "text:contains"),
    **dict.fromkeys(("equals", "starts-with", "ends-with"), "text:compare"),
    "is-json": "text:is_json",
    "regex": "text:regex",
    "field-accuracy": "measures:field_accuracy",
    **dict.fromkeys(("latency", "cost", "token-usage", "execution-metrics"), "measures:bounds"),
    "tool-trajectory": "tools:trajectory",
    "skill-trigger": "tools:skill_trigger",
    **dict.fromkeys(("llm-rubric", "llm-grader"), "rubrics:rubric"),
    "script": "scripts:script",
    **dict.fromkeys(("javascript", "python"), "inline:inline"),
    "webhook": "remote:webhook",
    "similar": "remote:similar",
    "composite": "groups:composite",
    "assert-set": "groups:assert_set",
}
"""The function that reads each type. Its module is loaded when a suite first uses it."""


class Assertion(Criterion, frozen=True):
    def grade(self, work: Work) -> Sequence[Check]:
        return [self.apply(Attempt.at(work)).check()]

    def apply(self, submission: Any) -> Verdict:
        try:
            return super().apply(submission)
        except RecursionError:
            return self.named(Verdict.crash("What the agent wrote nests too deeply to be graded"))


def read_entries(entries: Sequence[Any], context: Context) -> tuple[Assertion, ...]:
    """The assertions that are valid. Each of the others leaves a problem."""
    located = entries if isinstance(entries, Seq) else Seq.joined([list(entries)])
    read = (_read(entry, context) for entry in _mappings(located, context))
    return tuple(assertion for assertion in read if assertion)


def _mappings(entries: Seq, context: Context) -> list[Map]:
    """The entries, with the bare strings as one checklist in the place of the first."""
    mappings: list[Map] = []
    checklist = Map()
    for index, entry in enumerate(entries):
        origin = place(entries, index)
        if isinstance(entry, dict):
            mappings.append(entry if isinstance(entry, Map) else locate(entry, origin))
        elif isinstance(entry, str) and entry.strip():
            if not checklist:
                checklist = locate({"type": "llm-rubric", "metric": "rubrics", "value": []}, origin)
                mappings.append(checklist)
            checklist["value"].put(entry.strip(), origin)
            checklist["weight"] = len(checklist["value"])
        else:
            fix = "Write a sentence for the judge, or a mapping such as {type: contains, value: 4}."
            context.problems.error(f"{entry!r:.60} is not an assertion", entries, index, fix)
    return mappings


def _read(entry: Map, context: Context) -> Assertion | None:
    found = context.problems
    if entry.get("type") is None:
        fix = "Add one. If this is a sentence with a colon in it, put it in quotes."
        found.error("the assertion has no 'type'", entry, None, fix)
    kind = found.text(entry, "type")
    if kind is None:
        return None
    scorer = _reader_of(kind)(entry, context)
    name = found.text(entry, "metric") or _default_name(kind, entry)
    weight = found.number(entry, "weight", 1.0, least=0)
    negate, gate = found.flag(entry, "negate"), _gate(entry, context)
    return scorer and Assertion(name, kind, Part.of(scorer), weight, negate, gate)


@cache
def _reader_of(kind: str) -> Any:
    return load(f"{__package__}.{TYPES.get(kind, 'scripts:custom')}")


def _gate(entry: Map, context: Context) -> float | None:
    found = context.problems
    min_score = found.number(entry, "min_score", least=0, most=1)
    if type(entry.get("required")) in (int, float):
        gate = found.number(entry, "required", least=0, most=1) or None
    else:
        gate = context.threshold if found.flag(entry, "required") else None
    if gate is None and min_score is not None:
        found.warn(
            "'min_score' has no effect by itself", entry, "min_score", "Add 'required: true'."
        )
    return gate if gate is None or min_score is None else min_score


def _default_name(kind: str, entry: Map) -> str:
    key = "skill" if kind == "skill-trigger" else "value"
    if kind in _LISTS and isinstance(entry.get(key), list):
        return f"{kind}-{len(entry[key])}"
    is_named = key == "skill" or TYPES.get(kind, "").startswith("text:")
    value = as_text(entry, key) if is_named and key in entry else None
    return f"{kind}-{value[:30] if kind == 'regex' else value}" if value else kind
