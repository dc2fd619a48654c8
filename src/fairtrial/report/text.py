"""Figures and tables as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from fairtrial.model import printable
from fairtrial.report.intervals import Interval

UNKNOWN = "-"
Rows = list[list[str]]


def percent(value: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if value is None:
        return UNKNOWN
    if 0 < value < 0.01:
        return "<1%"
    return ">99%" if 0.99 < value < 1 else f"{value:.0%}"


def span(interval: Interval | None) -> str:
    return f"{interval[0] * 100:.0f}-{interval[1]:.0%}" if interval else UNKNOWN


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"${value:.4f}" if 0 < value < 0.1 else f"${value:,.2f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 59.95:
        return f"{seconds:.2f}s" if seconds < 1 else f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """A table whose first `left` columns are names and whose others are figures."""
    cells = [list(map(one_line, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def pad(column: int, cell: str) -> str:
        space = " " * (widths[column] - _width(cell))
        return cell + space if column < left else space + cell

    return "\n".join("  ".join(map(pad, range(len(row)), row)).rstrip() for row in cells)


def _width(text: str) -> int:
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)
