"""Numbers, categories and free text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from .blocks import Array, Block, one_hot, strings

COMMON_LEVELS = 32
MOST_COLUMNS_TO_CROSS = 12
VOCABULARY_SAMPLE = 2_000_000
"""Characters of text from which a vocabulary is learned."""
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_GROUPED_BY_POINTS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+,\d+")
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f'](?=\d{3}(?!\d))")


def as_numbers(table: pd.DataFrame, thousands: Mapping[str, str]) -> Array:
    """Anything that is not a finite number, such as `?`, becomes a gap."""
    table = table.copy()
    for name in table.select_dtypes(exclude="number").columns:
        cells = [_plain(cell, thousands.get(name, ",")) for cell in strings(table[name])]
        table[name] = pd.to_numeric(pd.Series(cells, table.index), errors="coerce")
    values = table.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _plain(cell: str, thousands: str) -> str:
    """A comma is a decimal point, unless it can be the column's mark for thousands."""
    cell = _SPACED.sub("", cell).replace("\N{MINUS SIGN}", "-")
    if thousands == "." or (thousands and _GROUPED.fullmatch(cell)):
        cell = cell.replace(thousands, "")
    return cell.replace(",", ".")


def with_thousands(table: pd.DataFrame) -> dict[str, str]:
    """The mark that parts thousands, if any, in the columns that have decimal commas."""
    marks = {}
    for name in table.select_dtypes(exclude="number").columns:
        cells = [cell for cell in strings(table[name]) if "," in cell]
        if not all(_GROUPED.fullmatch(cell.lstrip("\N{MINUS SIGN}")) for cell in cells):
            marks[name] = "." if any(map(_GROUPED_BY_POINTS.fullmatch, cells)) else ""
    return marks


class Numbers:
    def __init__(self, table: pd.DataFrame, names: list[str]) -> None:
        self.names = names
        self.thousands = with_thousands(table[names])
        values = as_numbers(table[names], self.thousands)
        self.gappy = np.isnan(values).any(axis=0)
        self.median = pd.DataFrame(values).median().fillna(0).to_numpy()
        values = np.where(np.isnan(values), self.median, values)
        self.unit = _or_one(pd.DataFrame(np.abs(values)).replace(0, np.nan).quantile(0.1))
        self.skewed = (pd.DataFrame(values).skew().abs() > 2).to_numpy()
        self.positive: Array = values.min(axis=0) >= 0
        tamed = self._tamed(values)
        self.centre, self.spread = tamed.mean(axis=0), _or_one(tamed.std(axis=0))

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        values = as_numbers(table[self.names], self.thousands)
        gaps = np.isnan(values)
        values = np.where(gaps, self.median, values)
        standard = np.clip((self._tamed(values) - self.centre) / self.spread, -20, 20)
        yield Block("standardised numbers, long tails on a log scale", "basic", standard, "none")
        yield Block("flags for gaps", "basic", gaps[:, self.gappy], "none")
        yield Block("long-tailed numbers as given", "derived", values[:, self.skewed])
        if len(self.names) <= MOST_COLUMNS_TO_CROSS:
            one, other = np.triu_indices(len(self.names), 1)
            logs = np.arcsinh(values / self.unit)
            both = self.positive[one] & self.positive[other]
            ratios = logs[:, one[both]] - logs[:, other[both]]
            yield Block("log ratios of numbers", "derived", ratios)
            yield Block("sums of numbers", "derived", standard[:, one] + standard[:, other])

    def _tamed(self, values: Array) -> Array:
        return np.where(self.skewed, np.arcsinh(values / self.unit), values)


class Category:
    def __init__(self, table: pd.DataFrame, name: str) -> None:
        self.name = name
        levels = Counter(self._cells(table)).most_common()
        self.codes = {level: code for code, (level, _) in enumerate(levels)}
        self.counts = np.array([count for _, count in levels] + [1])

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        levels = len(self.codes)
        codes = np.array([self.codes.get(cell, levels) for cell in self._cells(table)])
        common = one_hot(codes, min(levels, COMMON_LEVELS))
        yield Block(f"{self.name}: one-hot", "basic", common, "none")
        if levels > COMMON_LEVELS:
            yield Block(f"{self.name}: frequency", "basic", np.log(self.counts[codes])[:, None])
            every = sparse.eye(levels + 1, levels, format="csr")[codes]
            yield Block(f"{self.name}: one-hot of all levels", "sparse", every)

    def _cells(self, table: pd.DataFrame) -> list[str]:
        return [cell.casefold() for cell in strings(table[self.name])]


class Text:
    def __init__(self, table: pd.DataFrame, name: str) -> None:
        self.name = name
        cells = [cell for cell in strings(table[name]) if cell]
        length = np.mean([len(cell) for cell in cells])
        cells = cells[: max(200, int(VOCABULARY_SAMPLE / length))]
        has_words = np.mean([" " in cell for cell in cells]) > 0.5
        shared: dict[str, Any] = {"sublinear_tf": True, "max_features": 50_000, "dtype": np.float32}
        self.readers = {}
        if has_words:
            words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", **shared)
            self.readers["words"] = words.fit(cells)
        if length < 300 or not has_words:
            # Without spaces it is a code, such as SMILES, where case and single letters count.
            sizes = (3, 4) if has_words else (1, 4)
            letters = TfidfVectorizer(
                analyzer="char_wb", ngram_range=sizes, lowercase=bool(has_words), **shared
            )
            self.readers["letters"] = letters.fit(cells[: max(200, len(cells) // 4)])
        self.first = next(iter(self.readers))
        weights = self.readers[self.first].transform(cells[:3000])
        self.topics = randomized_svd(weights, 48, n_iter=2, random_state=0)[2].T

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        cells = strings(table[self.name])
        yield Block(f"{self.name}: length", "basic", np.log1p([[len(cell)] for cell in cells]))
        for unit, reader in self.readers.items():
            weights = reader.transform(cells)
            yield Block(f"{self.name}: TF-IDF of {unit}", "sparse", weights * 3)
            if unit == self.first:
                yield Block(f"{self.name}: topics", "derived", weights @ self.topics, "together")


def _or_one(values: Any) -> Array:
    return np.where(np.asarray(values) > 0, values, 1.0)
