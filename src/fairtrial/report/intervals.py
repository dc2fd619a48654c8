"""95% intervals for a mean of values between 0 and 1, which come in correlated groups."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

Interval = tuple[float, float]

Z_95 = 1.959963984540054
_DOUBT = 6
"""How many imagined all-or-nothing groups stand against the spread that the real ones show."""


def wilson(mean: float, size: float) -> Interval:
    pull = Z_95**2 / size
    centre = (mean + pull / 2) / (1 + pull)
    half = sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    # Rounding must not push an end past the mean, or out of [0, 1].
    return max(0.0, min(centre - half, mean)), min(1.0, max(centre + half, mean))


def clustered(groups: Sequence[Sequence[float]]) -> tuple[float, Interval]:
    """The mean of all values, and Wilson's interval at the sample's effective size.

    If every group is all 0 or all 1, each counts once, however large it is. The closer the
    groups' means lie together, the more each counts. A few groups can agree by luck, so their
    spread is pulled towards the worst case.
    """
    count = sum(map(len, groups))
    mean = sum(map(sum, groups)) / count
    squares = sum(len(group) ** 2 for group in groups)
    effective_groups = count**2 / squares
    worst = mean * (1 - mean) * squares
    seen = sum((sum(group) - mean * len(group)) ** 2 for group in groups)
    spread = min(1.0, seen / worst) if worst > 0 else 1.0
    spread = ((effective_groups - 1) * spread + _DOUBT) / (effective_groups - 1 + _DOUBT)
    size = effective_groups / spread
    if all(value in (0, 1) for group in groups for value in group):
        size = min(size, count)
    return mean, wilson(mean, size)
