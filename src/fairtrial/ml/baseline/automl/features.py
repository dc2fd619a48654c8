"""From a table of inputs to scaled matrices. No label is used."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from itertools import combinations, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .encoders.blocks import Array, Block, Encoder, strings
from .encoders.dates import Dates, are_dates
from .encoders.images import Images
from .encoders.pairs import Pair
from .encoders.sequences import AMINO_ACIDS, NUCLEOTIDES, Sequence
from .encoders.tables import Category, Numbers, Text, as_numbers, with_thousands
from .files import Unreadable, listed

ALPHABETS = {"nucleotides": NUCLEOTIDES, "protein": AMINO_ACIDS}
SINGLE: dict[str, Callable[[pd.DataFrame, str], Encoder]] = {
    "date": Dates,
    "category": Category,
    "text": Text,
    "image": Images,
}
BATCH = 500
ROWS_TO_LEARN_FROM = 100_000
BLOCK_VARIANCE = 50
"""No block gets more in total, so that a wide one does not drown the others."""


class Matrices(NamedTuple):
    basic: Array
    derived: Array
    sparse: Any

    def rows(self, index: Array | slice) -> Matrices:
        return Matrices(*(part[index] for part in self))

    @staticmethod
    def stack(batches: list[Matrices]) -> Matrices:
        basic, derived, wide = zip(*batches, strict=True)
        return Matrices(np.vstack(basic), np.vstack(derived), sparse.vstack(wide, format="csr"))


def column_kinds(table: pd.DataFrame, ignored: Collection[str] = ()) -> dict[str, str]:
    """What each column holds. Those that never vary are left out."""
    numbers = table.select_dtypes("number")
    kinds = dict.fromkeys(numbers.columns[numbers.nunique(dropna=False) > 1], "number")
    for name in numbers.columns[(numbers.min() > 19e6) & (numbers.max() < 21e6)]:
        if name in kinds and are_dates(strings(numbers[name].dropna().iloc[:5000])):  # 20200304
            kinds[name] = "date"
    for name in table.columns.difference(numbers.columns, sort=False):
        if table[name].nunique(dropna=False) > 1 and any(strings(table[name].dropna())):
            kinds[name] = _kind(table[name].dropna().iloc[:5000])
    kinds = {name: kind for name, kind in kinds.items() if not _is_among(name, ignored)}
    if not kinds:
        raise Unreadable("the input: nothing in it varies from row to row")
    return kinds


def _is_among(column: str, names: Collection[str]) -> bool:
    """With several tables, a column's name starts with that of its file."""
    return any(f":{column}".casefold().endswith(f":{name}".casefold()) for name in names)


def _kind(column: pd.Series) -> str:
    if isinstance(column.iloc[0], Path):
        return "image"
    cells = sorted(set(strings(column)) - {""}) or [""]
    if are_dates(cells):
        return "date"
    distinct = pd.DataFrame({"cells": cells})
    are_numbers = np.isfinite(as_numbers(distinct, with_thousands(distinct))).sum()
    if are_numbers >= max(0.8 * len(cells), 1) or len(cells) - are_numbers <= 2 < are_numbers:
        return "number"

    def mostly(pattern: str) -> bool:
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > 0.9 * len(cells)

    letters = "".join(cell[:200] for cell in cells).upper()
    is_long = np.median([len(cell) for cell in cells]) >= 6
    if is_long and mostly(r"[A-Za-z*.\s-]+"):
        if sum(map(letters.count, "ACGTUN-.\n ")) > 0.95 * len(letters):
            return "nucleotides"
        # Words are rich in O and U, which are not among the twenty amino acids.
        if len(cells) > 10 and sum(map(letters.count, "BJOUZ ")) < 0.01 * len(letters):
            return "protein"
    words = np.mean([cell.count(" ") + 1 for cell in cells])
    repeats = len(cells) <= len(column) / 2 and words < 4
    return "category" if len(cells) <= 12 or repeats else "text"


class Features:
    def __init__(self, table: pd.DataFrame, kinds: dict[str, str]) -> None:
        self.kinds = kinds
        table = self._columns(table).iloc[:ROWS_TO_LEARN_FROM]
        # The kinds were found on other rows, so a column may be empty in these.
        filled = {n: k for n, k in kinds.items() if k == "number" or any(strings(table[n]))}
        if not filled:
            raise Unreadable("the input: its training rows are empty")
        self.encoders = list(_encoders(table, filled))
        blocks = self._blocks(table.iloc[:BATCH])
        self.scales = [None if block.part == "sparse" else _scale(block) for block in blocks]
        self.summary = [(block.name, block.part, block.values.shape[1]) for block in blocks]

    def __call__(self, table: pd.DataFrame) -> Matrices:
        return Matrices.stack(list(self.batches(table)))

    def batches(self, table: pd.DataFrame) -> Iterator[Matrices]:
        table = self._columns(table)
        size = BATCH * (10 if set(self.kinds.values()) <= {"number", "category", "date"} else 1)
        for start in range(0, len(table), size):
            yield self._encode(table.iloc[start : start + size])

    def _columns(self, table: pd.DataFrame) -> pd.DataFrame:
        if missing := [name for name in self.kinds if name not in table]:
            raise Unreadable(f"the input: it lacks {listed(missing)}, which the model needs")
        if table.empty:
            raise Unreadable("the input: it has no rows")
        return table[list(self.kinds)]

    def _blocks(self, table: pd.DataFrame) -> list[Block]:
        return [
            block for encode in self.encoders for block in encode(table) if block.values.shape[1]
        ]

    def _encode(self, table: pd.DataFrame) -> Matrices:
        nothing = np.empty((len(table), 0), np.float32)
        parts = {"basic": [nothing], "derived": [nothing], "sparse": [sparse.csr_matrix(nothing)]}
        for block, scale in zip(self._blocks(table), self.scales, strict=True):
            values = block.values
            if scale is not None:
                values = np.clip((values - scale[0]) * scale[1], -50, 50)
            parts[block.part].append(values.astype(np.float32))
        wide = sparse.hstack(parts["sparse"], format="csr")
        return Matrices(np.hstack(parts["basic"]), np.hstack(parts["derived"]), wide)


def _encoders(table: pd.DataFrame, kinds: dict[str, str]) -> Iterator[Encoder]:
    if numbers := [name for name, kind in kinds.items() if kind == "number"]:
        yield Numbers(table, numbers)
    for name, kind in kinds.items():
        if kind in SINGLE:
            yield SINGLE[kind](table, name)
    for wanted, alphabet in ALPHABETS.items():
        names = [name for name, kind in kinds.items() if kind == wanted]
        paired = len(names) > 1 and alphabet == NUCLEOTIDES
        yield from (Sequence(table, name, alphabet, paired=paired) for name in names)
        yield from (Pair(table, two, alphabet) for two in islice(combinations(names, 2), 3))


def _scale(block: Block) -> tuple[Array, Array]:
    """What to take from each column, and what to multiply it by."""
    values = np.asarray(block.values, float)
    spread = values.std(axis=0)
    factor = np.ones(len(spread))
    if block.scaling == "each":
        factor /= np.where(spread > 1e-9, spread, 1)
    total = max(((spread * factor) ** 2).sum(), 1e-9)
    if block.scaling == "together" or total > BLOCK_VARIANCE:
        factor *= np.sqrt(min(BLOCK_VARIANCE, len(spread)) / total)
    return values.mean(axis=0), factor
