"""Which rows are not independent, and must stay on one side of any split.

Rows are linked by hashing, never by comparing all pairs, so the time grows with the data.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fairtrial.ml.data.features import Features, Hashes, hashes
from fairtrial.ml.data.marks import short_hash

Groups = NDArray[np.intp]
"""For each row, the first row of its group."""
Links = NDArray[np.intp]
"""Pairs of rows that belong together, a column for each pair."""

_MOST_IDENTICAL, _MOST_ALIKE = 0.25, 0.05
"""The largest share of all rows that one group may hold."""
_MOST_IN_CHAINS = 0.3
_FINE_CELL, _CELL = 0.002, 0.25
"""Numbers are close if they share a cell of this many standard deviations, on one of some grids."""
_GRIDS = 8
_GAP = 2.0**53 - 1
"""The cell of a missing or infinite value."""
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
    identities = features.identities()
    if not identities.any():
        return groups
    groups, _ = _merge(groups, [_same(identities)], _MOST_IDENTICAL)
    for links in _likenesses(features):
        merged, share_in_chains = _merge(groups, links, _MOST_ALIKE)
        groups = merged if share_in_chains <= _MOST_IN_CHAINS else groups
    return groups


def _likenesses(features: Features) -> Iterator[Iterable[Links]]:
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


def _merge(groups: Groups, links: Iterable[Links], largest_share: float) -> tuple[Groups, float]:
    """Join the linked rows, but not into too large a group. Also gives the share left as it was."""
    joined = _join(chain([_links_to(groups)], links), len(groups))
    too_large = np.bincount(joined)[joined] > max(largest_share * len(groups), 4)
    return np.where(too_large, groups, joined), float(np.mean(too_large & (joined != groups)))


def first_alike(keys: NDArray[np.generic]) -> Groups:
    """For each row, the first row with the same key."""
    codes, distinct = pd.factorize(keys)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[codes]


def _links_to(partners: Groups) -> Links:
    rows = np.flatnonzero(partners != np.arange(len(partners)))
    return np.stack([rows, partners[rows]])


def _same(keys: Hashes) -> Links:
    """Rows with the same hash. With the row in place of the last bits, a plain sort finds them."""
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64))
    at = np.flatnonzero(packed[1:] ^ packed[:-1] <= low)
    pairs = (np.stack([packed[at], packed[at + 1]]) & low).astype(np.intp)
    return np.asarray(pairs[:, keys[pairs[0]] == keys[pairs[1]]])


def _join(links: Iterable[Links], count: int) -> Groups:
    pairs = np.hstack(list(links))
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return first_alike(connected_components(graph, directed=False)[1])


def _close_rows(features: Features, width: float, *, spare_one: bool = False) -> Iterator[Links]:
    """Rows that are close in every column, or in all but one, as a specimen measured twice is."""
    columns = features.columns
    numeric = [name for name in columns if columns[name].dtype.kind in "iuf"]
    exact = [hashes(columns[name], name) for name in columns if name not in numeric]
    widths = {name: width * _spread(columns[name]) for name in numeric}
    random = np.random.default_rng(0)
    for _ in range(1 if not numeric else _GRIDS if spare_one else 2):
        cells = exact + [_cells(columns[name], widths[name], random.random()) for name in numeric]
        whole = sum(cells, features.looks)
        for key in (whole - cell for cell in cells) if spare_one else [whole]:
            yield _same(key)


def _spread(column: pd.Series) -> float:
    spread = column[np.isfinite(column)].std()
    return float(spread) if spread > 0 else 1.0


def _cells(column: pd.Series, width: float, shift: float) -> Hashes:
    """Each value's cell, times a random odd number, so that sums over columns are hashes too."""
    cells = np.floor(column.to_numpy(float) / width + shift)
    cells[~(np.abs(cells) < _GAP)] = _GAP
    factor = np.uint64(short_hash(str(column.name).encode()) | 1)
    return np.asarray(cells.astype(np.int64).view(np.uint64) * factor)


def _is_long_text(column: pd.Series) -> bool:
    sample = column.head(1000).dropna()
    return column.dtype.kind == "O" and bool(sample.astype(str).str.len().mean() >= _LONG_TEXT)


def _similar_texts(columns: pd.DataFrame) -> Iterator[Links]:
    """Texts or sequences that share many of their words of eight letters, by MinHash."""
    texts = [
        " ".join(str(cell)[:_LONGEST_TEXT] for cell in row).upper().encode().ljust(_WORD)
        for row in zip(*(columns[name].tolist() for name in columns), strict=True)
    ]
    sketches = np.vstack([_sketch(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)])
    for band in sketches.view(np.uint64).T:
        pairs = _links_to(first_alike(band))
        shared = (sketches[pairs[0]] == sketches[pairs[1]]).mean(axis=1)
        yield pairs[:, shared >= _SHARED_WORDS]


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
