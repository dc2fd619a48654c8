"""What a model call costs."""

from __future__ import annotations


class Prices:
    def __init__(self, path: str | None) -> None:
        self._path = path
