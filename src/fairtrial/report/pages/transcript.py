"""A transcript, a page at a time. Pages are found by byte offset, so its size does not matter."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairtrial.model import Event
from fairtrial.report.text import clipped
from fairtrial.store import to_json

PAGE = 128 << 10
_LONGEST_LINE = 4 << 20
_LONGEST_TEXT = 20_000


class Page(Struct, frozen=True):
    events: list[Event]
    start: int
    end: int
    """Where the next page starts."""
    more: bool
    """Whether the page is full. If not, it holds all that has been written so far."""
    size: int


def page_from(path: Path, start: int = 0, length: int = PAGE) -> Page:
    """If no line starts at `start`, the transcript was begun afresh, and its top is given."""
    with _open(path) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(min(size, max(0, start - 1)))
        start = start if start > 0 and file.read(1) == b"\n" else 0
        return _page(file, start, start + length, size)


def page_before(path: Path, end: int | None = None) -> Page:
    """The page that ends at `end`, or the last one."""
    with _open(path) as file:
        size = file.seek(0, os.SEEK_END)
        end = size if end is None else max(0, min(end, size))
        return _page(file, _line_start(file, end - PAGE), end, size)


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        return io.BytesIO()


def _page(file: BinaryIO, start: int, stop: int, size: int) -> Page:
    events, end = [], file.seek(start)
    while end < stop and (event := _next_event(file)):
        events.append(event)
        end = file.tell()
    return Page(events, start, end, stop <= end < size, size)


def _next_event(file: BinaryIO) -> Event | None:
    """`None` at the end, or at a line that is still being written."""
    line = piece = file.readline(_LONGEST_LINE)
    while piece and not piece.endswith(b"\n"):
        piece = file.readline(_LONGEST_LINE)
    if not piece:
        return None
    if piece is not line:
        return Event("error", "This entry is too long to show. It is in transcript.jsonl.")
    try:
        event = msgspec.json.decode(line, type=Event)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Event("error", "This entry is damaged.")
    arguments = event.arguments and {k: _shortened(v) for k, v in event.arguments.items()}
    return replace(event, text=clipped(event.text, _LONGEST_TEXT), arguments=arguments)


def _shortened(value: Any) -> Any:
    text = value if isinstance(value, str) else to_json(value).decode()
    return value if len(text) <= _LONGEST_TEXT else clipped(text, _LONGEST_TEXT)


def _line_start(file: BinaryIO, offset: int) -> int:
    """Where the line that holds `offset` starts."""
    while offset > 0:
        start = file.seek(max(0, offset - PAGE))
        if (found := file.read(offset - start).rfind(b"\n")) >= 0:
            return start + found + 1
        offset = start
    return 0
