"""JSON, with the line of each value."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from json.decoder import JSONArray, JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from fairtrial.formats.located import DEEPEST, Map, Origin, Seq
from fairtrial.model import InputError, Problem

_Scan = Callable[[str, int], tuple[Any, int]]


def parse_json(text: str, file: str, first_line: int = 1, where: str = "") -> Any:
    try:
        return _Decoder(text, file, first_line).decode(text)
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        message = f"is not valid JSON: {getattr(error, 'msg', error)}"
        fix = f"Write one whole JSON value{where}, with no comment, code fence or trailing comma."
        raise InputError(Problem(message, file, line, fix)) from None


class _Decoder(json.JSONDecoder):
    """The standard decoder, told to note where each value starts."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        super().__init__()
        self.file, self.first_line, self.depth = file, first_line, 0
        self.breaks = [found.start() for found in re.finditer("\n", text)]
        self.parse_object, self.parse_array = self._mapping, self._list
        self.scan_once = py_make_scanner(self)

    def _origin(self, offset: int) -> Origin:
        return Origin(self.file, self.first_line + bisect_left(self.breaks, offset))

    def _noting(self, scan: _Scan, origins: list[Origin]) -> _Scan:
        def scan_value(text: str, offset: int) -> tuple[Any, int]:
            origins.append(self._origin(offset))
            self.depth += 1
            if self.depth > DEEPEST:
                raise json.JSONDecodeError(f"nested more than {DEEPEST} deep", text, offset)
            found = scan(text, offset)
            self.depth -= 1
            return found

        return scan_value

    def _mapping(self, at: tuple[str, int], strict: bool, scan: _Scan, *_: Any) -> tuple[Map, int]:
        origins: list[Origin] = []
        pairs, end = JSONObject(at, strict, self._noting(scan, origins), None, list)
        mapping = Map(self._origin(at[1] - 1))
        for (key, value), origin in zip(pairs, origins, strict=True):
            if key in mapping:
                message = f"'{key}' is given twice"
                raise InputError(Problem(message, self.file, origin.line, "Keep one of them."))
            mapping.put(key, value, origin)
        return mapping, end

    def _list(self, at: tuple[str, int], scan: _Scan) -> tuple[Seq, int]:
        items = Seq(self._origin(at[1] - 1))
        values, end = JSONArray(at, self._noting(scan, items.origins))
        items.extend(values)
        return items, end
