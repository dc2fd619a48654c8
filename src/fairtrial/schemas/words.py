"""The few words that the schemas are written in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

Schema = dict[str, Any]

_VARIABLE = r"\{\{"
"""A suite may have `{{ env.NAME }}` in the place of any value."""

NO_EFFECT: Schema = {"description": "Accepted, but has no effect."}


def anything(about: str = "", **rules: Any) -> Schema:
    return ({"description": about} if about else {}) | rules


def text(about: str = "") -> Schema:
    return anything(about, type=["string", "number"])


def texts(about: str = "") -> Schema:
    """A list, or its one item."""
    return anything(about, type=["array", "string", "number"], items=text())


def flag(about: str = "") -> Schema:
    return anything(about, type=["boolean", "string"], pattern=_VARIABLE)


def number(about: str = "", least: float = 0, most: float | None = None) -> Schema:
    bounds = {"minimum": least} | ({} if most is None else {"maximum": most})
    return anything(about, type=["number", "string"], pattern=_VARIABLE, **bounds)


def count(about: str = "", least: int = 0, most: int | None = None) -> Schema:
    return number(about, least, most) | {"type": ["integer", "string"]}


def share(about: str = "") -> Schema:
    return number(about, 0, 1)


def choice(about: str, *choices: str) -> Schema:
    return either(about, {"enum": choices}, {"type": "string", "pattern": _VARIABLE})


def hints(about: str, names: Iterable[str]) -> Schema:
    """Any text, since users can add their own, with these to complete."""
    return anything(about, type="string", examples=list(names))


def either(about: str, *forms: Schema) -> Schema:
    return anything(about, anyOf=forms)


def listed(about: str, item: Schema) -> Schema:
    return anything(about, type="array", items=item)


def table(about: str, value: Schema | bool = True) -> Schema:
    """A mapping whose keys the user chooses."""
    return anything(about, type="object", additionalProperties=value)


def keys(about: str = "", needs: tuple[str, ...] = (), /, **properties: Schema) -> Schema:
    """A mapping with these keys and no others. `assert_` stands for `assert`."""
    named = {name.removesuffix("_"): value for name, value in properties.items()}
    required = {"required": needs} if needs else {}
    return anything(about, type="object", properties=named, additionalProperties=False, **required)


def or_text(form: Schema) -> Schema:
    """A list or mapping that may also be a name, a path or a short form."""
    return form | {"type": [form["type"], "string"]}


def spelled(mapping: Schema, *others: Mapping[str, str]) -> Schema:
    """With the keys that other versions of the format have for these."""
    also = {
        other: anything(f"Another spelling of `{usual}`.", deprecated=True)
        for names in others
        for other, usual in names.items()
    }
    return mapping | {"properties": also | mapping["properties"]}


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
