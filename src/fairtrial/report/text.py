"""Figures and tables as text, made safe for a terminal, a spreadsheet or Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from fairtrial.model import printable
from fairtrial.report.intervals import Interval

UNKNOWN = "-"
Rows = list[list[str]]

_LONGEST_CELL = 32_000
"""Excel spills a cell of more than 32,767 characters into new rows, which nothing has escaped."""
_FORMULA_START = r'(?:^|(?<=;))(?=[\s"]*+[=+\-@])'
_LONGEST_SPAN = 160
_LOOK_ALIKES = str.maketrans("`|", "\u02cb\u00a6")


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


def clipped(text: str, longest: int) -> str:
    note = " [cut]"
    return text if len(text) <= longest else text[: longest - len(note)] + note


def csv_cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula, even one that splits cells at `;`."""
    return clipped(re.sub(_FORMULA_START, "'", printable(text)), _LONGEST_CELL)


def code_span(text: str) -> str:
    """A code span, the one place where GitHub makes no link, mention or image of text."""
    # Look-alikes stand in for what would end the span or the cell: renderers differ on escapes.
    return f"`{clipped(one_line(text), _LONGEST_SPAN).translate(_LOOK_ALIKES) or ' '}`"


def markdown_table(rows: Rows, *, figures: bool = False) -> str:
    header, *body = rows
    rule = ["---", *["---:" if figures else "---"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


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
