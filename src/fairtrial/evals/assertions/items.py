"""Reads the items of a rubric."""

from __future__ import annotations

from collections import Counter

from fairtrial.evals.assertions.context import Context
from fairtrial.formats import Map, locate, place
from fairtrial.grading.rubric import Item, Range

_KEYS = (
    *("id", "outcome", "criteria", "weight", "required", "operator"),
    *("score_ranges", "min_score", "required_min_score"),
)


def read_items(entry: Map, key: str, context: Context) -> tuple[Item, ...]:
    found, listed = context.problems, context.problems.items(entry, key)
    if not listed:
        found.error(f"'{key}' has no items", entry, key, "List what the judge is to check.")
    items = []
    for index, node in enumerate(listed):
        if not isinstance(node, Map):
            node = locate(
                node if isinstance(node, dict) else {"outcome": node}, place(listed, index)
            )
        items.append(_item(context.keys(node, _KEYS), f"rubric-{index + 1}", context))
    for name, count in Counter(item.id for item in items).items():
        if count > 1:
            found.error(f"{count} items have the id '{name}'", entry, key, "Give each its own.")
    return tuple(items)


def _item(node: Map, default_id: str, context: Context) -> Item:
    found = context.problems
    outcome = (found.text(node, "outcome") or found.text(node, "criteria", "")).strip()
    ranges = _ranges(node, context)
    if not outcome and node.get("score_ranges") is None:
        fix = "Say what the answer must do. If this is a sentence with a colon, put it in quotes."
        found.error("the rubric item has no 'outcome'", node, None, fix)
    min_score = found.number(node, "min_score", least=0, most=1)
    of_ten = found.integer(node, "required_min_score", least=0, most=10)
    if min_score is None and of_ten is not None:
        min_score = of_ten / 10
    if min_score is None and found.flag(node, "required", not ranges):
        min_score = 1.0
    return Item(
        found.text(node, "id", default_id),
        outcome,
        found.number(node, "weight", 1.0, least=0),
        min_score,
        found.choice(node, "operator", ("correctness", "contradiction")),
        ranges,
    )


def _ranges(node: Map, context: Context) -> tuple[Range, ...]:
    found, written = context.problems, node.get("score_ranges")
    if written is None:
        return ()
    if isinstance(written, dict):
        texts = {int(key): found.text(written, key, "") for key in written if key.isdecimal()}
        starts = sorted(texts) if len(texts) == len(written) else []
        ends = [start - 1 for start in starts[1:]] + [10]
        ranges = [Range(span, texts[span[0]]) for span in zip(starts, ends, strict=False)]
    else:
        ranges = [_range(each, context) for each in found.mappings(node, "score_ranges")]
    spans = sorted(each.score_range for each in ranges)
    starts = [0, *(high + 1 for _, high in spans)]
    if [*(low for low, _ in spans), 11] != starts or any(low > high for low, high in spans):
        fix = "Write [{score_range: [0, 4], outcome: ...}, ...], or map each lowest score to text."
        message = "'score_ranges' must cover each score from 0 to 10 once"
        found.error(message, node, "score_ranges", fix)
    return tuple(ranges)


def _range(node: Map, context: Context) -> Range:
    node = context.keys(node, Range.__struct_fields__)
    context.problems.require(node, "outcome")
    span = node.get("score_range")
    if not isinstance(span, list) or [type(bound) for bound in span] != [int, int]:
        span = [1, 0]
    return Range((span[0], span[1]), context.problems.text(node, "outcome", ""))
