"""CSV files as people save them, with errors that name file and line."""

from __future__ import annotations

import csv
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

from fairtrial.model import InputError, Problem

StrPath = str | os.PathLike[str]

_SEPARATORS = ",;\t"
_HEADER_WITHIN = 30
_LONGEST_CELL = 1 << 28
_SPACES = " \u00a0\u202f'"
_STYLES = ((",", "."), (".", ","), (_SPACES, "."), (_SPACES, ","))
"""What may part thousands, and the decimal mark that goes with it."""


def column_key(name: str) -> str:
    """What stays of a column's name whatever its letter case and spacing."""
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


class Table:
    """A CSV file's header, and its rows, which are read from disk each time they are asked for.

    The separator is a comma, a semicolon or a tab. A title above the header and empty rows are
    passed over. `expect` names columns that the header may have, to tell it from such a title.
    """

    def __init__(self, path: StrPath, expect: Iterable[str] = ()) -> None:
        csv.field_size_limit(_LONGEST_CELL)
        self.path = os.fspath(path)
        with self._open() as file:
            top = list(islice(file, _HEADER_WITHIN))
        known = set(map(column_key, expect))
        try:
            readings = {each: _find_header(top, each, known) for each in _SEPARATORS}
        except csv.Error as error:
            raise InputError(Problem(f"is not a table: {error}", self.path)) from None
        self.separator = max(readings, key=lambda each: _merit(readings[each][1], known))
        self.header_line, cells = readings[self.separator]
        self.header = [cell.strip() for cell in cells[: _width(cells)]]
        if not self.header:
            raise InputError(Problem("is empty", self.path, fix="It needs a header and rows."))
        if top[0].startswith("```"):
            raise self._error(1, "starts with a code fence", "Delete it, and the one at the end.")
        for name, count in Counter(filter(None, self.header)).items():
            if count > 1:
                message = f"the header has {count} columns called '{name}'"
                raise self._error(self.header_line, message, "Rename or delete one.")

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that there is, in any letter case."""
        keys = list(map(column_key, self.header))
        for name in names:
            if name in self.header:
                return self.header.index(name)
            if column_key(name) in keys:
                return keys.index(column_key(name))
        return None

    def numbered(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, as wide as the header, with the line where it starts."""
        width = len(self.header)
        with self._open() as file:
            lines = islice(file, self.header_line - 1, None)
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            line = self.header_line
            try:
                next(reader)
                line = self.header_line + reader.line_num
                for cells in reader:
                    if any(cells):
                        yield line, cells if len(cells) == width else self._fit(cells, line)
                    line = self.header_line + reader.line_num
            except csv.Error as error:
                fix = 'Close each quoted cell, and write a quote inside one as "".'
                raise self._error(line, f"the row cannot be read: {error}", fix) from None

    def __iter__(self) -> Iterator[list[str]]:
        return (cells for _, cells in self.numbered())

    def columns(self, *positions: int) -> list[list[str]]:
        """Whole columns, without the spaces around their cells."""
        found: list[list[str]] = [[] for _ in positions]
        takers = [(column.append, at) for column, at in zip(found, positions, strict=True)]
        for _, cells in self.numbered():
            for take, at in takers:
                take(cells[at].strip())
        return found

    def numbers(self, cells: Sequence[str], position: int) -> list[float]:
        """The cells of the column at `position` as finite numbers."""
        numbers = []
        for row, cell in enumerate(plain_numbers(cells)):
            try:
                number = float(cell)
            except ValueError:
                number = math.nan
            if not math.isfinite(number):
                what = f"'{cell[:40]}', not a finite number" if cell else "blank"
                fix = "Write it like 1234.5, or delete the row."
                raise self.error(row, f"{self.header[position]} is {what}", fix)
            numbers.append(number)
        return numbers

    def error(self, row: int, message: str, fix: str | None = None) -> InputError:
        """An error at a row, counted from 0 as iteration gives them."""
        line, _ = next(islice(self.numbered(), row, None))
        return self._error(line, message, fix)

    def _error(self, line: int, message: str, fix: str | None) -> InputError:
        return InputError(Problem(message, self.path, line, fix))

    def _fit(self, cells: list[str], line: int) -> list[str]:
        width = len(self.header)
        if _width(cells) > width:
            message = f"the row has {_width(cells)} cells, and the header has {width}"
            fix = f"Name every column, and put a cell that holds {self.separator!r} in quotes."
            raise self._error(line, message, fix)
        return cells[:width] + [""] * (width - len(cells))

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with open(self.path, encoding="utf-8-sig", newline="") as file:
                yield file
        except UnicodeDecodeError:
            fix = "Save it as 'CSV UTF-8'."
            raise InputError(Problem("is not UTF-8 text", self.path, fix=fix)) from None
        except OSError as error:
            raise InputError(Problem(f"cannot be read: {error.strerror}", self.path)) from None


def plain_numbers(cells: Sequence[str]) -> Sequence[str]:
    """A column with 1250.5 for 1,250.5 or 1.250,5, if all of it can be read in only one way."""
    together = "".join(cells)
    if not any(mark in together for mark in f",{_SPACES}"):
        return cells
    readings = []
    for thousands, decimal in _STYLES:
        whole = rf"(\d*|[1-9]\d?\d?([{thousands}]\d{{3}})+)"
        fits = re.compile(rf"[-+]?{whole}([{decimal}]\d+)?([eE][-+]?\d+)?|(?i:n/?a|nan|null)")
        if all(map(fits.fullmatch, cells)):
            plain = {ord(decimal): ".", **dict.fromkeys(map(ord, thousands))}
            readings.append([cell.translate(plain) for cell in cells])
    return readings[0] if readings and all(each == readings[0] for each in readings) else cells


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write plain CSV, for programs to read: UTF-8, commas and Unix line ends."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(cells) - back for back, cell in enumerate(cells[::-1]) if cell.strip()), 0)


def _merit(header: Sequence[str], known: set[str]) -> tuple[int, int]:
    return len(known.intersection(map(column_key, header))), _width(header)


def _find_header(top: list[str], separator: str, known: set[str]) -> tuple[int, list[str]]:
    """The header's line and cells, if the file has this separator."""
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        rows.append((line, cells))
        line = reader.line_num + 1
    filled = [(line, cells) for line, cells in rows if _width(cells)]
    if not filled:
        return 1, []
    widest_above = 0
    for at, (line, cells) in enumerate(rows):
        stands_apart = _width(cells) > widest_above or not _width(rows[at - 1][1])
        if _merit(cells, known)[0] >= (1 if stands_apart else 2):
            return line, cells
        widest_above = max(widest_above, _width(cells))
    # With no known name to go by, a title is a lone cell above rows that all have more.
    below = next((at for at, (_, cells) in enumerate(filled) if _width(cells) > 1), 0)
    is_table = len(filled) > below + 1 and all(len(cells) > 1 for _, cells in filled[below:])
    return filled[below if is_table else 0]
