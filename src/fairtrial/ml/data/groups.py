"""Which rows are not independent, and must stay on one side of any split.

Rows are linked by hashing, never by comparing all pairs, so the time grows with the data.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fairtrial.ml.data.features import Features, Hashes, hashes

Groups = NDArray[np.intp]
"""For each row, the first row of its group."""

_MOST_IDENTICAL, _MOST_ALIKE = 0.25, 0.05
"""The largest share of all rows that one group may hold."""
_MOST_IN_CHAINS = 0.3
_FINE_CELL, _CELL = 0.002, 0.25
"""Numbers are close if they share a cell of this many standard deviations, on one of some grids."""
_GRIDS = 8
_FEWEST_TO_SPARE_ONE = 5
_MOST_TO_SPARE_ONE = 100
_LONG_TEXT = 20
_WORD = 8
_SKETCH = 32
_SHARED_WORDS = 1 / 3
_LONGEST_TEXT = 2000
_BATCH = 2000


def find_groups(features: Features, declared: NDArray[np.object_] | None) -> Groups:
    """Join rows that share a declared group, are identical, or are nearly so.

    Where likeness chains much of the data together, it says nothing about copies: those rows fall
    back on a stricter test.
    """
    count = len(features.contents)
    groups = np.arange(count)
    if declared is not None:
        groups = np.where(declared == "", groups, first_alike(declared))
    if not features.identities().any():
        return groups
    groups, _ = _merge(groups, [first_alike(features.identities())], _MOST_IDENTICAL)
    for links in _likenesses(features):
        merged, share_in_chains = _merge(groups, links, _MOST_ALIKE)
        groups = merged if share_in_chains <= _MOST_IN_CHAINS else groups
    return groups


def _likenesses(features: Features) -> Iterator[Iterable[Groups]]:
    """Ways in which rows can be alike, the strictest first."""
    columns = features.columns
    yield _close_rows(features, _FINE_CELL)
    yield _close_rows(features, _CELL)
    if _FEWEST_TO_SPARE_ONE <= len(columns.columns) <= _MOST_TO_SPARE_ONE:
        yield _close_rows(features, _CELL, spare_one=True)
    if long := [name for name in columns if _is_long_text(columns[name])]:
        yield _similar_texts(columns[long])
    # In paired data, one target may come with several partners.
    for name in long if len(long) > 1 else ():
        if columns[name].nunique() > len(columns) / 2:
            yield _similar_texts(columns[[name]])


def _merge(groups: Groups, links: Iterable[Groups], largest_share: float) -> tuple[Groups, float]:
    """Join the linked rows, but not into too large a group. Also gives the share left as it was."""
    joined = _join(chain([groups], links), len(groups))
    too_large = np.bincount(joined)[joined] > max(largest_share * len(groups), 4)
    return np.where(too_large, groups, joined), float(np.mean(too_large & (joined != groups)))


def first_alike(keys: NDArray[np.generic]) -> Groups:
    """For each row, the first row with the same key."""
    codes, distinct = pd.factorize(keys)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[codes]


def _join(links: Iterable[Groups], count: int) -> Groups:
    rows = np.arange(count)
    pairs = np.hstack([np.stack([rows, partners])[:, partners != rows] for partners in links])
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return first_alike(connected_components(graph, directed=False)[1])


def _close_rows(features: Features, width: float, *, spare_one: bool = False) -> Iterator[Groups]:
    """Rows that are close in every column, or in all but one, as a specimen measured twice is."""
    columns = features.columns
    numeric = [name for name in columns if columns[name].dtype.kind in "iuf"]
    exact = [hashes(columns[name], name) for name in columns if name not in numeric]
    random = np.random.default_rng(0)
    for _ in range(1 if not numeric else _GRIDS if spare_one else 2):
        cells = exact + [_cells(columns[name], name, width, random.random()) for name in numeric]
        whole = sum(cells, features.looks)
        for key in (whole - cell for cell in cells) if spare_one else [whole]:
            yield first_alike(key)


def _cells(column: pd.Series, name: Hashable, width: float, shift: float) -> Hashes:
    values = np.nan_to_num(column.to_numpy(float), nan=np.nan, posinf=np.nan, neginf=np.nan)
    spread = pd.Series(values).std()
    return hashes(np.floor(values / (width * spread if spread > 0 else 1) + shift), name)


def _is_long_text(column: pd.Series) -> bool:
    sample = column.head(1000).dropna()
    return column.dtype.kind == "O" and bool(sample.astype(str).str.len().mean() >= _LONG_TEXT)


def _similar_texts(columns: pd.DataFrame) -> Iterator[Groups]:
    """Texts or sequences that share many of their words of eight letters, by MinHash."""
    texts = [
        " ".join(str(cell)[:_LONGEST_TEXT] for cell in row).upper().encode().ljust(_WORD)
        for row in zip(*(columns[name].tolist() for name in columns), strict=True)
    ]
    sketches = np.vstack([_sketch(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)])
    rows = np.arange(len(texts))
    for band in sketches.view(np.uint64).T:
        partners = first_alike(band)
        paired = rows[partners != rows]
        shared = (sketches[paired] == sketches[partners[paired]]).mean(axis=1)
        apart = paired[shared < _SHARED_WORDS]
        partners[apart] = apart
        yield partners


def _sketch(texts: list[bytes]) -> NDArray[np.uint32]:
    lengths = np.array([len(text) for text in texts])
    letters = b"".join(texts)
    words = np.ndarray(len(letters) - _WORD + 1, np.uint64, letters, strides=(1,))
    starts = np.cumsum(lengths) - lengths
    inside = np.ones(len(words), bool)
    inside[(starts[1:, None] - np.arange(1, _WORD)).ravel()] = False
    codes = pd.util.hash_array(words[inside]).astype(np.uint32)
    firsts = starts - np.arange(len(texts)) * (_WORD - 1)
    factors = np.random.default_rng(0).integers(1 << 32, size=_SKETCH, dtype=np.uint32) | 1
    return np.stack([np.minimum.reduceat(codes * factor, firsts) for factor in factors], axis=1)
