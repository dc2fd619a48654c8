"""Two sequences in one row: how alike they are and, for DNA and RNA, how well they pair."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.preprocessing import normalize

from . import duplex
from .blocks import Array, Block, one_hot
from .duplex import KIND, UNKNOWN
from .sequences import NUCLEOTIDES, Letters, lengths_in

LONGEST_SHORT, LONGEST_LONG, LONGEST_SCAN = 40, 96, 5000
END = 8
"""How many bases at an end of the short strand are taken as a possible seed."""
CELLS_AT_ONCE = 300_000


class Pair:
    def __init__(self, table: pd.DataFrame, names: tuple[str, str], alphabet: str) -> None:
        self.alphabet = alphabet
        lengths = {name: lengths_in(table[name]) for name in names}
        self.names = sorted(names, key=lambda name: float(np.median(lengths[name])))
        short, long = (int(np.percentile(lengths[name], 98)) for name in self.names)
        self.short = int(np.clip(short, END, LONGEST_SHORT))
        # The start of a strand that is this long says little about the whole.
        self.is_aligned = short <= 3 * LONGEST_SHORT
        self.long = int(np.clip(long, self.short, LONGEST_SCAN))

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        short, long = (Letters(table[name], self.alphabet) for name in self.names)
        blocks = list(_shared_kmers(short, long))
        if self.is_aligned:
            blocks += self._alignments(short, long)
        if self.alphabet != NUCLEOTIDES:
            products = short.shares(1)[:, :, None] * long.shares(1)[:, None]
            blocks.append(Block("products of shares", "derived", products.reshape(len(table), -1)))
        for block in blocks:
            yield block._replace(name=f"{' with '.join(self.names)}: {block.name}")

    def _alignments(self, short: Letters, long: Letters) -> list[Block]:
        guides = short.head(self.short).T
        forwards, backwards = long.head(self.long).T, long.tail(self.long).T
        step = max(32, CELLS_AT_ONCE // (self.short * self.long))
        found: dict[str, list[Array]] = {}
        for start in range(0, guides.shape[1], step):
            rows = slice(start, start + step)
            columns = {"likeness": _likeness(guides[:, rows], forwards[:, rows], short.size)}
            if self.alphabet == NUCLEOTIDES:
                columns |= _pairing(guides[:, rows], backwards[:, rows])
            for name, values in columns.items():
                found.setdefault(name, []).append(np.vstack(values, dtype=np.float32).T)
        return [Block(name, "basic", np.vstack(pieces)) for name, pieces in found.items()]


def _shared_kmers(one: Letters, other: Letters) -> Iterator[Block]:
    """How many k-mers both have, on the same strand and on the opposite one, and which."""
    nucleic = one.size == len(NUCLEOTIDES)
    cosines = [(one.lengths - other.lengths)[:, None]]
    for k in (3, 4, 5, 6, 8) if nucleic else (1, 2, 3):
        ours = normalize(one.kmers(k))
        for flip in (False, True) if nucleic else (False,):
            shared = ours.multiply(normalize(other.kmers(k, other_strand=flip)))
            cosines.append(np.asarray(shared.sum(axis=1)))
            if flip and k < 8:
                yield Block(f"which {k}-mers can pair", "sparse", shared.sign())
    yield Block("shared k-mers", "basic", np.hstack(cosines))


def _facing(long: Array, width: int, padding: int) -> Array:
    """(position in the short strand, offset, sample): the letter that lies opposite."""
    overhang = width - END // 2
    padded = np.pad(long, ((overhang, overhang), (0, 0)), constant_values=padding)
    return sliding_window_view(padded, width, axis=0).transpose(2, 0, 1)


def _runs(matches: Array) -> Array:
    """The length of the unbroken run of matches that starts at each cell."""
    runs = matches.astype(np.int8)
    for i in range(len(runs) - 2, -1, -1):
        runs[i] *= runs[i + 1] + 1
    return runs


def _at(values: Array, offsets: Array) -> Array:
    return np.asarray(values[:, offsets, np.arange(len(offsets))])


def _likeness(short: Array, long: Array, unknown: int) -> list[Array]:
    same = (_facing(long, len(short), unknown) == short[:, None]) & (short[:, None] < unknown)
    totals = same.sum(axis=0, dtype=np.int8)
    columns = [totals.max(axis=0), _runs(same).max(axis=(0, 1))]
    if len(long) <= len(short) + END:  # as with a guide and an off-target site
        columns.append(_at(same, totals.argmax(axis=0)))
    return columns


def _pairing(short: Array, long: Array) -> dict[str, list[Array]]:
    """`long` is reversed, as strands pair head to tail."""
    if len(long) > LONGEST_LONG:
        long = _best_stretch(short, long)
    facing = _facing(long, len(short), UNKNOWN)
    kinds = KIND[short[:, None], facing]
    strict, loose = kinds < 4, kinds < 6
    # A G-U wobble counts for half a pair.
    sums = np.cumsum(strict.astype(np.int8) + loose, axis=0, dtype=np.int8)
    sums = np.pad(sums, ((1, 0), (0, 0), (0, 0)))
    return {
        "runs of pairs from each position": _run_features(strict, loose),
        "most pairs in each window, over all offsets": [
            *(
                (sums[size:] - sums[:-size]).max(axis=1)[::hop]
                for size, hop in ((7, 1), (12, 2))
                if size < len(sums)
            ),
            sums[-1].max(axis=0),
        ],
        "the best site for the 5' end": _site_features(strict, sums, facing),
        "G and C content": [
            np.isin(part, (duplex.G, duplex.C)).mean(axis=0)
            for part in (long, short[:1], short[1:END], short[END - 1 : 12], short[-END:])
        ],
        **_duplex_features(short, long),
    }


def _best_stretch(short: Array, long: Array) -> Array:
    """The part of a long strand around its best ungapped site."""
    runs = _runs(KIND[short[:, None], _facing(long, len(short), UNKNOWN)] < 4)
    offsets = runs.sum(axis=0).argmax(axis=0) - (len(short) - END // 2)
    starts = np.clip(offsets - (LONGEST_LONG - len(short)) // 2, 0, len(long) - LONGEST_LONG)
    return np.take_along_axis(long, starts + np.arange(LONGEST_LONG)[:, None], axis=0)


def _run_features(strict: Array, loose: Array) -> list[Array]:
    runs = _runs(strict)
    longest, with_wobble = runs.max(axis=1)[:-3], _runs(loose).max(axis=1)[:-3]
    sites = [(runs[:3] >= size).sum(axis=1) for size in (4, 6)]
    return [longest, with_wobble[::2], longest.max(axis=0), with_wobble.max(axis=0), *sites]


def _site_features(strict: Array, sums: Array, facing: Array) -> list[Array]:
    """Where the short strand's first bases pair best, and what the rest can do from there."""
    seed = sums[END] - sums[1]
    site = (seed * 32.0 + strict[1 : END - 1].sum(axis=0) * 8 + sums[-1]).argmax(axis=0)
    near = np.clip(site + np.arange(-4, 7)[:, None], 0, len(seed) - 1)
    rest = np.stack([_at(sums[END:], offsets) for offsets in near], axis=1)
    opposite = _at(facing, site)
    return [
        site,
        _at(np.diff(sums[: END + 3], axis=0), site),
        _at(seed[None], site),
        (rest[-1] - rest[0]).max(axis=0),
        _runs(np.stack([_at(strict[END - 1 :], offsets) for offsets in near], 1)).max(axis=(0, 1)),
        one_hot(opposite[[0, END - 1]].T, 4).T,
        np.isin(opposite, (duplex.A, duplex.U)).mean(axis=0),
    ]


def _duplex_features(short: Array, long: Array) -> dict[str, list[Array]]:
    kinds = KIND[short[:, None], long[None]]
    places, even = np.arange(len(short)), np.ones(len(short))
    head = np.where((places > 0) & (places < END), 1.5, 0.6)
    # Read the wrong way round, the long strand shows what its composition alone would give.
    control = kinds[:, ::-1]
    totals, columns = [], {}
    for name, rules, emphasis in (
        ("by stacking energy", duplex.THERMAL, even),
        ("by stacking energy, with the 5' end stressed", duplex.THERMAL, head),
        ("by count of pairs", duplex.COUNTING, (even + head) / 2),
    ):
        folded = duplex.fold(kinds, rules, emphasis)
        paired, sites = folded.paired.sum(axis=1), folded.paired.sum(axis=0)
        mass = sites.sum(axis=0) + 1e-9
        along = np.arange(len(long))[:, None]
        centre = (sites * along).sum(axis=0) / mass
        stacked = np.minimum(folded.paired[1:, 1:], folded.paired[:-1, :-1]).sum(axis=(0, 1))
        columns[f"gapped pairing {name}"] = [
            paired,
            folded.up_to[3::3],
            folded.onwards[:-3:3],
            mass,
            mass - stacked,
            centre,
            np.sqrt((sites * (along - centre) ** 2).sum(axis=0) / mass),
            folded.paired.max(axis=(0, 1)),
            (folded.paired * (kinds >= 4)).sum(axis=(0, 1)),
            (folded.paired[:END] * (kinds[:END] >= 4)).sum(axis=(0, 1)),
        ]
        perfect = _perfect_score(short, rules, emphasis)
        chance = duplex.log_total(control, rules, emphasis)
        totals += [folded.log_total, folded.log_total - chance, folded.log_total / perfect, perfect]
    return {"duplex scores": totals, **columns}


def _perfect_score(short: Array, rules: duplex.Rules, emphasis: Array) -> Array:
    """What the short strand would score against its own complement."""
    kinds = np.where(short < UNKNOWN, short, 6)  # the first four kinds of pair are in base order
    pairs = np.append(rules.pair, 0)[kinds] * emphasis[:, None]
    stacks = rules.stack[kinds[:-1], kinds[1:]] * emphasis[1:, None]
    return np.asarray(np.maximum(pairs.sum(axis=0) + stacks.sum(axis=0), 1))
