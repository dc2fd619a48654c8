"""JSON from an agent. A value that is missing or of the wrong type reads as empty."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

DEEPEST = 20
LONGEST_TEXT = 200_000
_LARGEST_COUNT = 10**9


class Json:
    __slots__ = ("value",)

    def __init__(self, value: object = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, content: bytes | None) -> Json:
        try:
            return cls(json.loads((content or b"").decode(errors="replace")))
        except (ValueError, RecursionError):
            return cls()

    def __getitem__(self, key: str) -> Json:
        return Json(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator[Json]:
        return map(Json, self.value if isinstance(self.value, list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    def items(self) -> list[tuple[str, Json]]:
        pairs = self.value.items() if isinstance(self.value, dict) else ()
        return [(_encodable(key), Json(value)) for key, value in pairs]

    @property
    def text(self) -> str:
        return _encodable(self.value) if isinstance(self.value, str) else ""

    @property
    def count(self) -> int:
        return self.value if type(self.value) is int and 0 <= self.value <= _LARGEST_COUNT else 0

    @property
    def content(self) -> str:
        """A message's words, given either as text or as a list of blocks."""
        return self.text or "\n".join(filter(None, (block["text"].text for block in self)))

    @property
    def arguments(self) -> dict[str, Any]:
        """A tool call's arguments, as data that can be stored."""
        plain = self._plain(DEEPEST)
        return plain if isinstance(plain, dict) else {} if plain is None else {"input": plain}

    def _plain(self, depth: int) -> Any:
        match self.value:
            case dict() | list() if depth == 0:
                return "[cut]"
            case dict():
                return {key: value._plain(depth - 1) for key, value in self.items()}
            case list():
                return [value._plain(depth - 1) for value in self]
            case str():
                return shorten(self.text)
            case int(number) if abs(number) >= 2**63:
                return str(number)
            case float(number) if not math.isfinite(number):
                return str(number)
        return self.value


def shorten(text: str, longest: int = LONGEST_TEXT) -> str:
    if len(text) <= longest:
        return text
    return f"{text[:longest]} [cut: {len(text) - longest} more characters]"


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
