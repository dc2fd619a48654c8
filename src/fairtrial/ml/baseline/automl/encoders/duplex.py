"""All the ways in which two strands can pair, with bulges and loops, weighted by their energy.

This is a sum over local alignments (the forward-backward algorithm). Arrays have the axes
(position in the short strand, position in the long strand, sample), and the long strand is
reversed, so that a helix runs along a diagonal.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .blocks import Array

A, C, G, U, UNKNOWN = range(5)
PAIRS = ((A, U), (C, G), (G, C), (U, A), (G, U), (U, G))
KIND = np.full((5, 5), len(PAIRS), np.uint8)
KIND[tuple(zip(*PAIRS, strict=True))] = range(len(PAIRS))
"""The index in `PAIRS` of two bases, or 6 if they do not pair."""

# Free energy released, in kcal/mol, when the column's pair stacks on the row's: nearest-neighbour
# values for RNA (the Turner 2004 rules), to one decimal.
STACKING = np.array(
    [
        [0.9, 2.2, 2.1, 1.1, 0.6, 1.4, 0],
        [2.1, 3.3, 2.4, 2.1, 1.4, 2.1, 0],
        [2.4, 3.4, 3.3, 2.2, 1.5, 2.5, 0],
        [1.3, 2.4, 2.1, 0.9, 1.0, 1.3, 0],
        [1.3, 2.5, 2.1, 1.4, 0.5, -1.3, 0],
        [1.0, 1.5, 1.4, 0.6, -0.3, 0.5, 0],
        [0, 0, 0, 0, 0, 0, 0],
    ]
)


class Rules(NamedTuple):
    """Scores on a log scale: more is likelier."""

    stack: Array
    pair: Array
    """For each of the six kinds of pair."""
    mismatch: float
    """For a single mismatch, beyond what any loop costs."""
    loop: float
    unpaired: float
    """For each base in a loop or bulge."""


THERMAL = Rules(STACKING, np.zeros(6), mismatch=1.5, loop=-3.0, unpaired=-0.35)
COUNTING = Rules(
    np.full((7, 7), 0.6), np.array([1, 1, 1, 1, -0.3, -0.3]), mismatch=1.8, loop=-3.0, unpaired=-0.4
)


class Duplex(NamedTuple):
    log_total: Array
    """The log of the summed weight of all pairings: a soft best score."""
    paired: Array
    """The probability of each pair."""
    up_to: Array
    """For each position in the short strand, the soft best score of pairings that end there."""
    onwards: Array
    """The same for pairings that start there."""


def fold(kinds: Array, rules: Rules, emphasis: Array) -> Duplex:
    """`emphasis` multiplies what each position of the short strand adds to the score."""
    between = (emphasis[1:] + emphasis[:-1]) / 2
    ending = _sweep(kinds, rules, emphasis, between)
    mirrored = rules._replace(stack=rules.stack.T)
    starting = _sweep(kinds[::-1, ::-1], mirrored, emphasis[::-1], between[::-1])[::-1, ::-1]
    up_to, onwards = ending.sum(axis=1), starting.sum(axis=1)
    total = 1 + up_to.sum(axis=0)
    ending /= total
    ending *= starting
    for row, row_kinds, weight in zip(ending, kinds, emphasis, strict=True):
        row *= np.append(np.exp(-weight * rules.pair), 0)[row_kinds]  # both sweeps counted it
    return Duplex(np.log(total), ending, np.log1p(up_to), np.log1p(onwards))


def log_total(kinds: Array, rules: Rules, emphasis: Array) -> Array:
    ending = _sweep(kinds, rules, emphasis, (emphasis[1:] + emphasis[:-1]) / 2)
    return np.asarray(np.log1p(ending.sum(axis=(0, 1))))


def _sweep(kinds: Array, rules: Rules, emphasis: Array, between: Array) -> Array:
    """The summed weight of the pairings whose last pair is each cell."""
    ending = np.zeros(kinds.shape)
    reach = np.zeros(kinds.shape[1:])  # all earlier cells, faded by the bases that lie between
    fade, loop = np.exp(rules.unpaired), np.exp(rules.loop)
    places = np.arange(kinds.shape[1])
    fading = np.tril(fade ** np.abs(places[:, None] - places))
    for i, row in enumerate(kinds):
        ending[i] = 1
        if i >= 1:
            stack = np.exp(between[i - 1] * rules.stack).ravel() - loop
            stacked = stack.take(kinds[i - 1, :-1] * 7 + row[1:])
            ending[i, 1:] += ending[i - 1, :-1] * stacked + loop * reach[:-1]
        if i >= 2:
            ending[i, 2:] += loop * fade**2 * np.expm1(rules.mismatch) * ending[i - 2, :-2]
        ending[i] *= np.append(np.exp(emphasis[i] * rules.pair), 0).take(row)
        reach *= fade
        reach += fading @ ending[i]
    return ending
