"""Reads the assertions on fields of JSON, and on what a trial used."""

from __future__ import annotations

from typing import Any

from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS
from fairtrial.formats import Map
from fairtrial.grading.fields import Field, Fields
from fairtrial.grading.metrics import Bound, Bounds
from fairtrial.grading.verdict import Scorer

_TARGET, _TOLERANCE = "target_exploration_ratio", "exploration_tolerance"
_FIGURES = {
    "latency": {"threshold": "duration_ms"},
    "cost": {"budget": "cost_usd"},
    "token-usage": {
        "max_input": "input_tokens",
        "max_output": "output_tokens",
        "max_total": "tokens",
    },
    "execution-metrics": {
        "max_tool_calls": "tool_calls",
        "max_llm_calls": "llm_calls",
        "max_tokens": "tokens",
        "max_cost_usd": "cost_usd",
        "max_duration_ms": "duration_ms",
        _TARGET: "exploration_ratio",
    },
}


def bounds(entry: Map, context: Context) -> Scorer:
    found, figures = context.problems, _FIGURES[entry["type"]]
    entry = context.keys(entry, (*COMMON_KEYS, *figures, *[_TOLERANCE] * (_TARGET in figures)))
    limits = []
    for key, figure in figures.items():
        limit = found.number(entry, key, least=0)
        if limit is not None:
            slack = found.number(entry, _TOLERANCE, 0.2, least=0) if key == _TARGET else 0
            least = max(limit - slack, 0) if key == _TARGET else 0
            limits.append(Bound(figure, limit + slack, least))
    if all(entry.get(key) is None for key in figures):
        found.error(f"'{entry['type']}' sets no limit", entry, None, f"Add {' or '.join(figures)}.")
    return Bounds(tuple(limits), all_or_nothing=_TARGET not in figures)


def field_accuracy(entry: Map, context: Context) -> Scorer:
    found = context.problems
    context.keys(entry, (*COMMON_KEYS, "fields", "aggregation"))
    if not entry.get("fields"):
        fix = "Add 'fields', such as [{path: total, match: exact}]."
        found.error("'field-accuracy' has no fields", entry, "fields", fix)
    fields = tuple(_field(each, context) for each in found.mappings(entry, "fields"))
    aggregation = found.choice(entry, "aggregation", ("weighted_average", "all_or_nothing"))
    return Fields(fields, aggregation == "all_or_nothing")


def _field(node: Map, context: Context) -> Field:
    found = context.problems
    context.keys(node, Field.__struct_fields__)
    found.require(node, "path")
    match: Any = found.choice(node, "match", ("exact", "numeric_tolerance", "date"), "exact")
    return Field(
        found.text(node, "path", ""),
        match,
        found.number(node, "weight", 1.0, least=0),
        found.flag(node, "required", True),
        found.number(node, "tolerance", 0.0, least=0),
        found.flag(node, "relative"),
        tuple(found.texts(node, "formats")),
    )
