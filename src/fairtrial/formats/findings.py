"""Typed access to what a user wrote, which collects every problem instead of stopping at one."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

from msgspec.structs import replace

from fairtrial.formats.located import Key, Map, Seq, locate, place, problem_at
from fairtrial.model import InputError, Problem

T = TypeVar("T")
Node = Mapping[str, Any]

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A fix that names the closest of `known`, if one is close."""
    return _closest(word, tuple(known))


@lru_cache(64)
def _closest(word: str, known: tuple[str, ...]) -> str | None:
    """Cached, as a generated file has the same slip on every row."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"Did you mean '{by_lower_case[close[0]]}'?" if close else None


def as_text(node: Any, key: str | int) -> str | None:
    """`node[key]` if it is text, a number or a boolean, spelled as it was typed."""
    value = node[key]
    if isinstance(value, str):
        return value
    is_scalar = isinstance(value, int | float)
    return place(node, key).spelling or str(value).lower() if is_scalar else None


class Findings:
    """Problems and warnings, each once. A getter gives its default for a null or bad value."""

    def __init__(self) -> None:
        self._problems: dict[Problem, None] = {}
        self._warnings: dict[Problem, None] = {}
        self.redact: Callable[[str], str] = str
        """Messages quote values, which may have come from a secret variable."""

    @property
    def problems(self) -> list[Problem]:
        return list(self._problems)

    @property
    def warnings(self) -> list[Problem]:
        return list(self._warnings)

    def add(self, problems: Iterable[Problem], *, as_warnings: bool = False) -> None:
        blanked = (replace(each, message=self.redact(each.message)) for each in problems)
        (self._warnings if as_warnings else self._problems).update(dict.fromkeys(blanked))

    def error(self, message: str, node: object, key: Key = None, fix: str | None = None) -> None:
        self.add([problem_at(message, node, key, fix)])

    def warn(self, message: str, node: object, key: Key = None, fix: str | None = None) -> None:
        self.add([problem_at(message, node, key, fix)], as_warnings=True)

    @contextmanager
    def catching(self, node: object = None, key: Key = None) -> Iterator[None]:
        """Collect an `InputError` from the block. Problems with no file are placed at `node`."""
        try:
            yield
        except InputError as error:
            for each in error.problems:
                self.add([each if each.file else problem_at(each.message, node, key, each.fix)])

    def raise_problems(self) -> None:
        if self._problems:
            raise InputError(*self._problems)

    def unknown(self, node: Node, known: Collection[str]) -> None:
        """Warn of each key that is not known."""
        for key in node:
            if key not in known:
                self.warn(f"unknown key '{key}' has no effect", node, key, did_you_mean(key, known))

    def require(self, node: Node, *keys: str) -> bool:
        missing = [key for key in keys if node.get(key) is None]
        for key in missing:
            typed = did_you_mean(key, [other for other in node if other != key])
            fix = f"Is {typed.removeprefix('Did you mean ')[:-1]} meant for it?" if typed else None
            self.error(f"'{key}' is missing", node, key, fix or "Add it.")
        return not missing

    def wrong(self, node: Node, key: str, wanted: str, fix: str | None = None) -> None:
        value = node[key]
        kind = "a mapping" if isinstance(value, dict) else "a list"
        found = kind if isinstance(value, dict | list) else self.redact(repr(value))[:60]
        self.error(f"'{key}' must be {wanted}, not {found}", node, key, fix)

    def text(self, node: Node, key: str, default: T = None) -> str | T:  # type: ignore[assignment]
        if node.get(key) is None:
            return default
        text = as_text(node, key)
        if text is None:
            self.wrong(node, key, "text", "Put it in quotes if it is meant as text.")
        return default if text is None else text

    def texts(self, node: Node, key: str) -> list[str]:
        """A list of texts. One text counts as a list of one."""
        if key not in node:
            return []
        items = self.items(node, key)
        texts = [as_text(items, index) for index in range(len(items))]
        if None in texts:
            self.error(f"each item of '{key}' must be text", items, texts.index(None))
        return [text for text in texts if text is not None]

    def number(
        self,
        node: Node,
        key: str,
        default: T = None,  # type: ignore[assignment]
        *,
        least: float = -math.inf,
        most: float = math.inf,
    ) -> float | T:
        value = node.get(key)
        if value is None:
            return default
        with suppress(ValueError, TypeError):
            number = float(value)
            if math.isfinite(number) and least <= number <= most and not isinstance(value, bool):
                return number
        self.wrong(node, key, f"a number{_bounds(least, most)}")
        return default

    def integer(
        self,
        node: Node,
        key: str,
        default: T = None,  # type: ignore[assignment]
        *,
        least: float = -math.inf,
        most: float = math.inf,
    ) -> int | T:
        number = self.number(node, key, least=least, most=most)
        if number is not None and not number.is_integer():
            self.wrong(node, key, "a whole number")
        return int(number) if number is not None and number.is_integer() else default

    def flag(self, node: Node, key: str, default: T = False) -> bool | T:  # type: ignore[assignment]
        if node.get(key) is None:
            return default
        flag = _FLAGS.get(str(node[key]).strip().lower())
        if flag is None:
            self.wrong(node, key, "true or false")
        return default if flag is None else flag

    def choice(
        self,
        node: Node,
        key: str,
        choices: Collection[str],
        default: T = None,  # type: ignore[assignment]
    ) -> str | T:
        """One of `choices`, in any letter case."""
        text = self.text(node, key)
        if text is None:
            return default
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        self.wrong(node, key, f"one of {', '.join(choices)}", did_you_mean(text, choices))
        return default

    def mapping(self, node: Node, key: str) -> Map:
        """An empty one by default."""
        value = node.get(key)
        if isinstance(value, dict):
            return value if isinstance(value, Map) else locate(value, place(node, key))
        if value is not None:
            self.wrong(node, key, "a mapping")
        return Map(place(node, key))

    def items(self, node: Node, key: str) -> Seq:
        """An empty list by default. Any other value counts as a list of one."""
        value, origin = node.get(key), place(node, key)
        if isinstance(value, list):
            return value if isinstance(value, Seq) else locate(value, origin)
        items = Seq(origin)
        if value is not None:
            items.put(value, origin)
        return items

    def mappings(self, node: Node, key: str) -> list[Map]:
        """The items of a list that are mappings. Any other item is a problem."""
        items = self.items(node, key)
        for index, item in enumerate(items):
            if not isinstance(item, Map):
                self.error(f"each item of '{key}' must be a mapping", items, index)
        return [item for item in items if isinstance(item, Map)]


def _bounds(least: float, most: float) -> str:
    if most < math.inf:
        return f" from {least:g} to {most:g}" if least > -math.inf else f" up to {most:g}"
    return f" of at least {least:g}" if least > -math.inf else ""
