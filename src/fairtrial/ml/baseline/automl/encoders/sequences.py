"""One DNA, RNA or protein sequence: its letters by position, and its k-mers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from .blocks import Array, Block, Part, one_hot, strings

NUCLEOTIDES = "ACGT"
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
# Hydrophobic, aliphatic, aromatic, positive, negative, polar and tiny residues.
RESIDUE_KINDS = ("AVILMFWC", "ILV", "FWYH", "KRH", "DE", "STNQ", "AGS")
MOST_ONE_HOT = 1200
REGIONS = 4


class Letters:
    """Sequences as codes from 0. The alphabet's size stands for padding and unknown letters."""

    def __init__(self, column: pd.Series, alphabet: str) -> None:
        self.size = len(alphabet)
        self.cells = ["".join(cell.upper().split()) for cell in strings(column)]
        self.lengths = np.array([len(cell) for cell in self.cells])
        self._table = np.full(256, self.size, np.uint8)
        self._table[list(alphabet.encode())] = range(self.size)
        if alphabet == NUCLEOTIDES:
            self._table[ord("U")] = alphabet.index("T")

    def head(self, width: int) -> Array:
        return self._codes([cell[:width].ljust(width) for cell in self.cells]).reshape(-1, width)

    def tail(self, width: int) -> Array:
        """The last letters, last first."""
        backwards = [cell[: -width - 1 : -1].ljust(width) for cell in self.cells]
        return self._codes(backwards).reshape(-1, width)

    def kmers(self, k: int, regions: int = 1, *, other_strand: bool = False) -> Any:
        """A sparse matrix of how often each k-mer occurs, in each equal stretch of a sequence."""
        codes = self._codes([cell + " " for cell in self.cells] + [" " * (k - 1)])
        windows = np.lib.stride_tricks.sliding_window_view(codes, k)
        kinds, known = np.zeros(len(windows), np.int64), np.ones(len(windows), bool)
        for letter in windows.T[::-1] if other_strand else windows.T:
            known &= letter < self.size
            kinds = kinds * self.size + (self.size - 1 - letter if other_strand else letter)
        spans = self.lengths + 1
        rows = np.repeat(np.arange(len(spans)), spans)
        if regions > 1:
            places = np.arange(len(rows)) - (np.cumsum(spans) - spans)[rows] + k // 2
            kinds += places * regions // spans[rows] * self.size**k
        cells = np.ones(known.sum(), np.float32), (rows[known], kinds[known])
        return sparse.csr_matrix(cells, shape=(len(spans), regions * self.size**k))

    def shares(self, k: int, regions: int = 1) -> Array:
        return np.asarray(normalize(self.kmers(k, regions), "l1").toarray())

    def _codes(self, cells: list[str]) -> Array:
        return self._table[np.frombuffer("".join(cells).encode("ascii", "replace"), np.uint8)]


def lengths_in(column: pd.Series) -> Array:
    """Of the sequences that are there."""
    lengths = Letters(column, NUCLEOTIDES).lengths
    return np.asarray(lengths[lengths > 0])


class Sequence:
    def __init__(self, table: pd.DataFrame, name: str, alphabet: str, *, paired: bool) -> None:
        self.name, self.alphabet = name, alphabet
        # Beside pairing features, what a sequence is by itself comes second.
        self.part: Part = "derived" if paired else "basic"
        lengths = lengths_in(table[name])
        usual, most = int(np.median(lengths)), MOST_ONE_HOT // len(alphabet)
        self.aligned = usual <= most and np.mean(lengths == usual) > 0.9
        self.width = max(usual if self.aligned else min(int(lengths.max()), most // 10 + 6), 2)

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        letters = Letters(table[self.name], self.alphabet)
        is_protein = self.alphabet == AMINO_ACIDS
        blocks = [*self._positions(letters), *(_protein if is_protein else _nucleic)(letters)]
        for block in blocks:
            part = self.part if block.part == "basic" else block.part
            yield block._replace(name=f"{self.name}: {block.name}", part=part)

    def _positions(self, letters: Letters) -> Iterator[Block]:
        size, codes = letters.size, letters.head(self.width)
        if self.aligned:
            yield Block("letter at each position", "basic", one_hot(codes, size), "none")
        else:
            codes = np.hstack([codes, letters.tail(self.width)])
            yield Block("letters at both ends", "derived", one_hot(codes, size), "none")
            yield Block("length", "basic", np.log1p(letters.lengths)[:, None])
        if self.aligned and self.alphabet == NUCLEOTIDES:
            kinds = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [0.5, 0.5]], np.float32)[codes]
            flat = kinds.reshape(len(codes), -1)
            yield Block("purine and G or C at each position", "derived", flat, "none")
        # Numbered with room for the unknown letter, so that no two pairs share a column.
        pairs = codes[:, :-1].astype(int) * (size + 1) + codes[:, 1:]
        columns = pairs + np.arange(pairs.shape[1]) * (size + 1) ** 2
        starts = np.arange(len(pairs) + 1) * pairs.shape[1]
        shape = len(pairs), pairs.shape[1] * (size + 1) ** 2
        flags = sparse.csr_matrix((np.full(pairs.size, 0.5), columns.ravel(), starts), shape)
        yield Block("two letters at each position", "sparse", flags)


def _nucleic(letters: Letters) -> Iterator[Block]:
    short = np.hstack([letters.shares(1), letters.shares(2)])
    yield Block("shares of 1-mers and 2-mers", "basic", short, "none")
    yield Block("shares of 3-mers", "derived", letters.shares(3), "together")
    by_region = np.hstack([letters.shares(1, 2 * REGIONS), letters.shares(2, REGIONS)])
    yield Block("shares of 1-mers and 2-mers by region", "derived", by_region, "together")
    yield Block("3-mers by half", "sparse", _damped(letters.kmers(3, 2)))
    for k in (4, 5, 6, 7):
        yield Block(f"{k}-mers", "sparse", _damped(letters.kmers(k)))
    both = letters.kmers(6) + letters.kmers(6, other_strand=True)
    yield Block("6-mers on either strand", "sparse", _damped(both))


def _protein(letters: Letters) -> Iterator[Block]:
    kinds = np.array([[acid in kind for kind in RESIDUE_KINDS] for acid in AMINO_ACIDS], np.float32)
    shares = letters.shares(1)
    yield Block("shares of residues", "basic", np.hstack([shares, shares @ kinds]))
    by_region = letters.shares(1, REGIONS).reshape(len(shares), REGIONS, -1) @ kinds
    yield Block("kinds of residue by region", "derived", by_region.reshape(len(shares), -1))
    neighbours = letters.shares(2) @ np.kron(kinds, kinds)
    yield Block("kinds of neighbouring residues", "derived", neighbours)
    for k in (2, 3):
        yield Block(f"{k}-mers", "sparse", _damped(letters.kmers(k)))


def _damped(counts: Any) -> Any:
    return normalize(counts.log1p()) * 3
