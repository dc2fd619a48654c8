"""Fitting a blend into the time that its training may take."""

from __future__ import annotations

import joblib
import numpy as np

from .ensemble import Member
from .sample import FEWEST_ROWS, MOST_CELLS, Sample
from .trials import FOLDS, Trial

START_UP_SECONDS = 2
LIGHT = 0.2
"""A member of less weight is given up before any other loses rows."""


def affordable(blend: list[tuple[float, Trial]], sample: Sample, seconds: float) -> list[Member]:
    """The blend's members, each held to the rows on which it can be trained in the time."""
    total = len(sample.all_labels)
    seconds = max(0.9 * seconds - START_UP_SECONDS - sample.set_up_seconds, 1)
    # A few thousand rows cost little beside the start-up, and every one of them counts.
    fewest = min(total, 1.5 * FEWEST_ROWS)
    most = np.clip(
        min(0.6 * seconds / sample.seconds_per_row, MOST_CELLS / sample.width), fewest, total
    )
    seconds = max(seconds - most * sample.seconds_per_row, 1)
    blend = sorted(blend, key=lambda pair: -pair[0])
    measured_on = len(sample.labels) * (1 - 1 / FOLDS)
    while True:
        measured = np.array([max(trial.seconds, 1e-3) for _, trial in blend])
        power = np.array([2.3 if t.settings.get("landmarks") == 0 else 1.1 for _, t in blend])
        needs = (measured * (most / measured_on) ** power).tolist()
        share = min(seconds, _fair_share(needs, seconds * joblib.cpu_count()))
        if share == seconds or blend[-1][0] >= LIGHT or len(blend) == 1:
            break
        blend.pop()
    limits = np.clip(measured_on * (share / measured) ** (1 / power), fewest, most)
    weights = sum(weight for weight, _ in blend)
    return [
        Member(
            round(weight / weights, 3),
            trial.settings,
            int(limit) if limit < total else None,
            trial.calibration,
        )
        for (weight, trial), limit in zip(blend, limits, strict=True)
    ]


def _fair_share(needs: list[float], total: float) -> float:
    """The most that any one may have, when those who need less leave the rest to the others."""
    for served, need in enumerate(sorted(needs)):
        if need > total / (len(needs) - served):
            return total / (len(needs) - served)
        total -= need
    return np.inf
