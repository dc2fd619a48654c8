"""Tests from the rows of a CSV file."""

from __future__ import annotations

import os
import re
from typing import Any

from fairtrial.formats import Findings, Map, Origin, did_you_mean, locate
from fairtrial.formats.tables import Table, column_key

_PLAIN = {
    "__description": "criteria",
    "__provider_output": "expected_output",
    "__provideroutput": "expected_output",
}
_COLUMNS = ("id", "input", "__prefix", "__suffix", "__threshold", "__metric", "__expected", *_PLAIN)
_EXPECTED = re.compile(r"__expected_?\d*")
_CELL = re.compile(
    r"(?P<negate>not-)?(?P<type>[a-z][a-z-]*)(?:\((?P<limit>\d+(?:\.\d+)?)\))?(?::(?P<value>.*))?",
    re.DOTALL | re.IGNORECASE,
)
_TEXTS = ("contains", "icontains", "equals", "regex", "starts-with", "ends-with")
_LISTS = ("contains-any", "contains-all", "icontains-any", "icontains-all")
_LIMITS = {"latency": "threshold", "cost": "budget"}


def read_rows(path: str, found: Findings) -> list[Map]:
    table = Table(path, expect=(*_COLUMNS, "__expected1", "vars.input"))
    names = [_column(name, Origin(path, table.header_line), found) for name in table.header]
    return [
        _test(dict(zip(names, cells, strict=True)), number, Origin(path, line), found)
        for number, (line, cells) in enumerate(table.numbered(), 1)
    ]


def _column(name: str, at: Origin, found: Findings) -> str:
    """The usual spelling of a column with a meaning. A var's name stays as it is."""
    key = column_key(name)
    if key.startswith("__metadata:"):
        return "__metadata:" + name.partition(":")[2].strip()
    if key in _COLUMNS or _EXPECTED.fullmatch(key):
        return key
    if key.startswith("__"):
        found.error(f"the column '{name}' is not known", at, fix=did_you_mean(key, _COLUMNS))
    return name


def _test(row: dict[str, str], number: int, at: Origin, found: Findings) -> Map:
    test: dict[str, Any] = {"id": row.get("id", "").strip() or f"row-{number}"}
    if row.get("input"):
        test["input"] = row.get("__prefix", "") + row["input"] + row.get("__suffix", "")
    if threshold := row.get("__threshold", "").strip():
        test["execution"] = {"threshold": threshold.replace(",", ".")}
    for name, cell in row.items():
        if name and not name.startswith("__") and name not in ("id", "input"):
            _set(test.setdefault("vars", {}), name, cell.replace("\r\n", "\n"))
        elif not cell.strip():
            continue
        elif name in _PLAIN:
            test[_PLAIN[name]] = cell
        elif name.startswith("__metadata:"):
            key = name.partition(":")[2]
            value = _split(cell) if key.endswith("[]") else cell
            test.setdefault("metadata", {})[key.removesuffix("[]")] = value
        elif _EXPECTED.fullmatch(name):
            test.setdefault("assert", []).append(_assertion(cell.strip(), at, found))
    _name(test.get("assert", []), row.get("__metric", "").strip())
    return locate(test, at)  # type: ignore[no-any-return]


def _set(values: dict[str, Any], column: str, cell: str) -> None:
    """`vars.a.b` is the key `b` of the var `a`."""
    nested = column.lower().startswith("vars.")
    *parents, last = column.split(".")[1:] if nested else [column]
    for parent in parents:
        if not isinstance(values.get(parent), dict):
            values[parent] = {}
        values = values[parent]
    values[last] = cell


def _name(assertions: list[dict[str, Any]], metric: str) -> None:
    for number, assertion in enumerate(assertions if metric else (), 1):
        assertion["metric"] = f"{metric}-{number}" if len(assertions) > 1 else metric


def _split(cell: str) -> list[str]:
    items = (item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", cell))
    return [item for item in items if item]


def _assertion(cell: str, at: Origin, found: Findings) -> dict[str, Any]:
    if cell.startswith("file://"):
        script = os.path.join(os.path.dirname(at.file or ""), cell.removeprefix("file://"))
        if not cell.endswith(".py") or not os.path.isfile(script):
            found.error(f"'{cell}' is not a Python file", at, fix="Give its path from this file.")
        return {"type": "script", "command": ["python3", os.path.normpath(script)]}
    parts = _CELL.fullmatch(cell)
    settings = parts and _settings(parts["type"].lower(), parts["value"], parts["limit"])
    if parts and settings:
        return settings | ({"negate": True} if parts["negate"] else {})
    # `https://…` and `note: …` are answers, while `contians:x` is a slip.
    if parts and cell[0].islower() and not (parts["value"] or " ").startswith((" ", "//")):
        fix = did_you_mean(parts["type"], (*_TEXTS, *_LISTS)) or f"For text, write equals:{cell}."
        found.error(f"'{parts['type']}' is not an assertion that a cell can hold", at, fix=fix)
    return {"type": "equals", "value": cell}


def _settings(kind: str, value: str | None, limit: str | None) -> dict[str, Any] | None:
    if kind in _LIMITS and limit:
        return {"type": kind, _LIMITS[kind]: float(limit)}
    if kind == "is-json" and not value:
        return {"type": kind}
    if value is None:
        return None
    if kind in ("llm-rubric", "grade"):
        return {"type": "llm-rubric", "value": [{"id": "rubric", "outcome": value.strip()}]}
    if kind in ("javascript", "python"):
        return {"type": kind, "value": value.strip()}
    if kind in _LISTS:
        return {"type": kind, "value": _split(value)}
    return {"type": kind, "value": value.strip()} if kind in _TEXTS else None
