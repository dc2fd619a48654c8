"""Whether two sets of results differ by more than luck.

Each sample is padded with one imagined result at either extreme, as in the intervals of Bonett
and Price (paired) and of Agresti and Caffo (unpaired). So a few results that happen to agree
never look certain.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import NormalDist, fmean

from msgspec import Struct

from fairtrial.report.intervals import Interval

_FALSE_ALARMS = 0.05
_POWER = 0.8
_USUAL_GAP = 0.1
_NO_GAP = 0.005


class Difference(Struct, frozen=True):
    observed: float
    interval: Interval
    """It leaves out 0 exactly when the difference is taken to be real."""
    gap: float
    """The observed difference, or a usual one if there is none to speak of."""
    needed: int
    """About how many tasks, or attempts at the only task, would show a true `gap`."""


def paired(differences: Sequence[float], comparisons: int = 1) -> Difference:
    """From one difference for each task. `comparisons` share the chance of a false alarm."""
    centre, variance = _padded(differences, -1)
    size = len(differences)
    return _judge(fmean(differences), centre, variance / (size + 2), variance, size, comparisons)


def unpaired(before: Sequence[float], after: Sequence[float], comparisons: int = 1) -> Difference:
    """From independent attempts at a single task."""
    (old, old_variance), (new, new_variance) = _padded(before, 0), _padded(after, 0)
    noise = old_variance / (len(before) + 2) + new_variance / (len(after) + 2)
    observed, size = fmean(after) - fmean(before), min(len(before), len(after))
    return _judge(observed, new - old, noise, old_variance + new_variance, size, comparisons)


def _padded(values: Sequence[float], lowest: float) -> tuple[float, float]:
    padded = [*values, lowest, 1]
    mean = fmean(padded)
    return mean, sum((value - mean) ** 2 for value in padded) / (len(padded) - 1)


def _judge(
    observed: float, centre: float, noise: float, variance: float, size: int, comparisons: int
) -> Difference:
    z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / comparisons)
    half = z * sqrt(noise)
    interval = max(-1.0, min(centre - half, observed)), min(1.0, max(centre + half, observed))
    gap = abs(observed) if abs(observed) >= _NO_GAP else _USUAL_GAP
    needed = max(size + 1, ceil(variance * ((z + NormalDist().inv_cdf(_POWER)) / gap) ** 2))
    step = 10 ** max(0, len(str(needed)) - 2)  # A guess deserves two digits at most.
    return Difference(observed, interval, gap, ceil(needed / step) * step)
