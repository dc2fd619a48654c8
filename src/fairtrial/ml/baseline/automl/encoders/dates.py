"""Dates, in the spellings that people use. A whole column is read in one order of day and month."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from .blocks import Block, strings
from .tables import Numbers

_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)[日일.]?(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_PACKED = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0$|$|(?=T))")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_OTHER = re.compile(
    rf"([a-z]+,? )?({_DAY}[-/. ]*{_MONTH}|{_MONTH}[-/ ]*{_DAY})[-/, ]*\d\d"
    rf"|({_MONTH}[- ]|\d\d?/)\d{{4}}$|\d{{4}}[-/]\d\d$",
    re.IGNORECASE,
)
_ZONE_NAME = re.compile(r" [A-Z]{2,3}T$")
"""Such as EST, which pandas refuses. The time stays as it was written."""
_LONGEST = 60


def are_dates(cells: Sequence[str]) -> bool:
    sample = cells[:: len(cells) // 200 + 1]
    return bool(as_times(sample, is_day_first(sample)).notna().mean() > 0.9)


def is_day_first(cells: Sequence[str]) -> bool:
    """As most of the cells that leave no doubt are written. With none, only `03.04.2020` is."""
    found = list(filter(None, map(_YEAR_LAST.match, cells)))
    lead = sum((int(each[1]) > 12) - (int(each[3]) > 12) for each in found)
    return lead > 0 if lead else any(each[2] == "." for each in found)


def as_times(cells: Sequence[str], day_first: bool) -> pd.Series:
    """Anything that is not a date becomes a gap."""
    plain = pd.Series([_year_first(cell, day_first) for cell in cells], dtype=object)
    return pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)


def _year_first(cell: str, day_first: bool) -> str:
    """Left to itself, pandas would choose the order for each cell, and see dates in much else."""
    if len(cell) > _LONGEST:
        return ""
    cell = _ZONE_NAME.sub("", cell) if ":" in cell else cell
    if found := _YEAR_FIRST.match(cell) or _PACKED.match(cell):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.match(cell):
        month, day, year = map(int, found.group(3, 1, 4) if day_first else found.group(1, 3, 4))
        if year < 100:
            year += 2000 if year < 69 else 1900  # as POSIX has it
    else:
        return cell if _OTHER.match(cell) else ""
    is_date = 1 <= month <= 12 and 1700 <= year <= 2200
    return f"{year}-{month:02}-{day:02}{cell[found.end() :]}" if is_date else ""


class Dates:
    def __init__(self, table: pd.DataFrame, name: str) -> None:
        self.name = name
        self.day_first = is_day_first(strings(table[name]))
        parts = self._parts(table)
        self.numbers = Numbers(parts, list(parts.columns))

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        for block in self.numbers(self._parts(table)):
            if block.part == "basic":
                yield block._replace(name=f"{self.name}: day, month, weekday and hour")

    def _parts(self, table: pd.DataFrame) -> pd.DataFrame:
        times = as_times(strings(table[self.name]), self.day_first)
        days = (times - pd.Timestamp(0, tz="UTC", unit="s")).dt.days
        clock = times.dt
        return pd.DataFrame(
            {"day": days, "month": clock.month, "weekday": clock.day_of_week, "hour": clock.hour}
        )
