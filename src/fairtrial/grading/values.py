"""JSON values: finding them in text, looking into them and comparing them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

ABSENT: Any = object()
_MOST_FALSE_STARTS = 200


def objects_in(text: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each outermost JSON object that is in `text`, with its source."""
    decoder = json.JSONDecoder(strict=False)
    opening = re.compile(r'\{\s*"')
    position = false_starts = 0
    while (found := opening.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        try:
            value, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            # Resuming at the fault keeps a part of a broken object from passing for a whole one.
            position = max(found.end(), getattr(error, "pos", 0))
            false_starts += 1
        else:
            yield value, text[found.start() : position]


def at_path(value: Any, path: str) -> Any:
    """The value at a path like `a.b[0]`, or `ABSENT`."""
    for step in re.findall(r"[^.\[\]]+", path):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            return ABSENT
    return value


def same(one: Any, other: Any) -> bool:
    """Equality as in JSON, where `true` is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def storable(value: Any) -> dict[str, Any]:
    """A grader's own details, if they are a mapping of a size that a record can hold."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(value, dict) or len(text) > 1_000_000:
        return {}
    details: dict[str, Any] = json.loads(text.encode(errors="replace"))
    return details
