"""Mappings and lists that know where they were written."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fairtrial.model import Problem

DEEPEST = 100
"""How deep a file's mappings and lists may nest."""

Key = str | int | None


class Origin(NamedTuple):
    """Where a value was written."""

    file: str | None = None
    line: int | None = None
    spelling: str | None = None
    """A number or a boolean as it was typed, for `007` or `1.10` where text is meant."""


NOWHERE = Origin()


class Map(dict[str, Any]):
    """A dict with text keys, each of which keeps its origin, even when merged from another file."""

    __slots__ = ("origin", "origins")

    def __init__(self, origin: Origin = NOWHERE) -> None:
        self.origin = origin
        self.origins: dict[str, Origin] = {}

    def put(self, key: str, value: Any, origin: Origin) -> None:
        self[key] = value
        self.origins[key] = origin

    def copy(self) -> Map:
        twin = Map(self.origin)
        twin.update(self)
        twin.origins.update(self.origins)
        return twin

    def over(self, base: Map) -> Map:
        """`base` with this mapping's keys in place of its own."""
        merged = base.copy()
        merged.origin = self.origin
        for key, value in self.items():
            merged.put(key, value, place(self, key))
        return merged

    def without(self, *keys: str) -> Map:
        twin = self.copy()
        for key in keys:
            twin.pop(key, None)
        return twin


class Seq(list[Any]):
    """A list whose items keep their origins."""

    __slots__ = ("origin", "origins")

    def __init__(self, origin: Origin = NOWHERE) -> None:
        self.origin = origin
        self.origins: list[Origin] = []

    def put(self, value: Any, origin: Origin) -> None:
        self.append(value)
        self.origins.append(origin)

    @classmethod
    def joined(cls, lists: Iterable[list[Any]]) -> Seq:
        whole = cls()
        for part in lists:
            if whole.origin is NOWHERE:
                whole.origin = place(part)
            for index, item in enumerate(part):
                whole.put(item, place(part, index))
        return whole


def place(node: object, key: Key = None) -> Origin:
    """Where `node[key]` was written, or else `node` itself."""
    if isinstance(node, Map):
        return node.origins.get(key, node.origin) if isinstance(key, str) else node.origin
    if isinstance(node, Seq):
        known = isinstance(key, int) and key < len(node.origins)
        return node.origins[key] if known else node.origin  # type: ignore[index]
    return node if isinstance(node, Origin) else NOWHERE


def problem_at(message: str, node: object, key: Key = None, fix: str | None = None) -> Problem:
    origin = place(node, key)
    return Problem(message, origin.file, origin.line, fix)


def locate(value: Any, origin: Origin) -> Any:
    """Plain data as `Map`s and `Seq`s, all from one place. What has a place keeps it."""
    if isinstance(value, (str, Map, Seq)):
        return value
    if isinstance(value, dict):
        mapping = Map(origin)
        mapping.update({str(key): locate(item, origin) for key, item in value.items()})
        return mapping
    if isinstance(value, list | tuple):
        items = Seq(origin)
        items.extend(locate(item, origin) for item in value)
        return items
    return value


def map_strings(value: Any, change: Callable[[str, Origin], Any], at: Origin = NOWHERE) -> Any:
    """A copy with `change(text, origin)` in place of each string value. Origins are kept."""
    if isinstance(value, str):
        return change(value, at)
    if isinstance(value, dict):
        mapping = Map(place(value) if isinstance(value, Map) else at)
        for key, item in value.items():
            origin = place(value, key) if isinstance(value, Map) else at
            mapping.put(key, map_strings(item, change, origin), origin)
        return mapping
    if isinstance(value, list):
        items = Seq(place(value) if isinstance(value, Seq) else at)
        for index, item in enumerate(value):
            origin = place(value, index) if isinstance(value, Seq) else at
            items.put(map_strings(item, change, origin), origin)
        return items
    return value
