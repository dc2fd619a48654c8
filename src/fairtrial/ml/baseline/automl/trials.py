"""Scoring models on held-out rows, and blending them there."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import f1_score, matthews_corrcoef

from .encoders.blocks import Array
from .ensemble import calibrated, tilted
from .features import Matrices
from .models import Model, Settings, Task

FOLDS = 5
ENOUGH_HELD_OUT = 1600
MOST_MEMBERS = 6


class Trial(NamedTuple):
    settings: Settings
    seconds: float
    """For one fit, on the rows of all folds but one."""
    loss: float | None = None
    """`None` if it was dropped early."""
    held_out: Array | None = None
    calibration: tuple[float, ...] = ()
    out_of_time: bool = False


def shortlist(trials: list[Trial]) -> list[int]:
    """The trials that may join a blend, best first: the few best of each family."""
    ranked = sorted((t.loss, n) for n, t in enumerate(trials) if t.loss is not None)
    families = [trials[n].settings["family"] for _, n in ranked]
    return [n for at, (_, n) in enumerate(ranked) if families[:at].count(families[at]) < 4]


@dataclass
class Problem:
    task: Task
    features: Matrices
    labels: Array
    groups: Array

    def __post_init__(self) -> None:
        fold_of = _deal(self.groups, self.labels, self.task)
        self.folds: list[Array] = []
        # With plenty of rows, one or two folds are as telling as five.
        for fold in np.unique(fold_of):
            if not self.folds or self._evidence(np.concatenate(self.folds)) < ENOUGH_HELD_OUT:
                self.folds.append(np.flatnonzero(fold_of == fold))
        self.held_out = np.concatenate(self.folds)
        self.truth = self.labels[self.held_out]

    def attempt(self, settings: Settings, rival: Array | None, deadline: float) -> Trial:
        """Cross-validate a model. It is dropped if it is far behind `rival`, or cannot finish."""
        pieces, started = [], time.monotonic()
        for done, fold in enumerate(self.folds, 1):
            rest = np.setdiff1d(np.arange(len(self.labels)), fold)
            model = Model(settings, self.task)
            model.fit(self.features.rows(rest), self.labels[rest], self.groups[rest])
            pieces.append(model.scores(self.features.rows(fold)))
            seconds = (time.monotonic() - started) / done
            scores = np.concatenate(pieces)
            if not np.isfinite(scores).all():
                return Trial(settings, seconds)
            calibration = self._calibration(scores)
            values = calibrated(scores, calibration)
            if rival is not None and done < len(self.folds):
                if self._far_behind(values, rival[: len(values)]):
                    return Trial(settings, seconds)
                if started + seconds * len(self.folds) > deadline:
                    return Trial(settings, seconds, out_of_time=True)
        return Trial(settings, seconds, self.loss(values), values.astype(np.float32), calibration)

    def loss(self, values: Array) -> float:
        return float(self._losses(values).mean())

    def blend(self, trials: list[Trial]) -> tuple[dict[int, float], Array]:
        """Forward selection with replacement: each chosen trial's weight, and the blend."""
        pool = {n: np.asarray(trials[n].held_out) for n in shortlist(trials)}
        chosen: list[int] = []
        total, steps = np.zeros(next(iter(pool.values())).shape), []
        for size in range(1, 16):
            allowed = pool if len(set(chosen)) < MOST_MEMBERS else set(chosen)
            loss, best = min((self.loss((total + pool[n]) / size), n) for n in allowed)
            chosen.append(best)
            total = total + pool[best]
            steps.append((loss, size, total / size))
        _, size, values = min(steps, key=lambda step: step[:2])
        return {n: chosen[:size].count(n) / size for n in chosen[:size]}, values

    def class_weights(self, values: Array) -> tuple[float, ...]:
        """F1 and MCC reward naming a rare class before it is the likeliest. Find by how much."""
        if self.task.metric not in ("F1", "MCC"):
            return ()
        shares = (np.bincount(self.labels, minlength=values.shape[1]) + 1) / len(self.labels)

        def score(weights: tuple[float, ...]) -> float:
            named = tilted(values, weights).argmax(axis=1)
            if self.task.metric == "F1":
                return float(f1_score(self.truth, named, average="macro"))
            return float(matthews_corrcoef(self.truth, named))

        return max((tuple((shares**-p).round(3).tolist()) for p in np.linspace(0, 1, 7)), key=score)

    def _losses(self, values: Array) -> Array:
        """Log loss stands in for every class metric: it tells models apart on far fewer rows."""
        truth = self.truth[: len(values)]
        if self.task.classes:
            given = values[np.arange(len(truth)), truth]
            return np.asarray(-np.log(np.minimum(given + 1e-4, 1)))
        errors = np.abs(values - truth)
        if self.task.metric == "MAPE":
            return np.asarray(errors / np.maximum(np.abs(truth), np.finfo(float).eps))
        return np.asarray(errors if self.task.metric in ("MAE", "SPEARMAN") else errors**2)

    def _far_behind(self, values: Array, rival: Array) -> bool:
        theirs = self._losses(rival)
        gaps = self._losses(values) - theirs
        return bool(gaps.mean() - 1.5 * gaps.std() / np.sqrt(len(gaps)) > 0.3 * theirs.mean())

    def _calibration(self, scores: Array) -> tuple[float, ...]:
        if not self.task.classes:
            return ()
        members = np.eye(scores.shape[1])[self.truth[: len(scores)]]
        neutral = np.append(1.0, np.zeros(scores.shape[1]))
        pull = np.append(0.3, np.full(scores.shape[1], 0.5 * scores.shape[1]))  # for small samples

        def objective(point: Array) -> tuple[float, Array]:
            shares = calibrated(scores, tuple(point))
            slope = np.append(((shares - members) * scores).sum(), (shares - members).sum(axis=0))
            loss = -np.log((shares * members).sum(axis=1) + 1e-300).sum()
            return loss + pull @ (point - neutral) ** 2 / 2, slope + pull * (point - neutral)

        bounds = [(0.05, 20.0)] + [(-20.0, 20.0)] * scores.shape[1]
        found = minimize(objective, neutral, jac=True, bounds=bounds, options={"maxiter": 30})
        return tuple(found.x.round(3).tolist())

    def _evidence(self, rows: Array) -> int:
        """Rows, unless few of them lie outside the commonest class."""
        if not self.task.classes:
            return len(rows)
        return min(len(rows), 5 * int(len(rows) - np.bincount(self.labels[rows]).max()))


def _deal(groups: Array, labels: Array, task: Task) -> Array:
    """Each row's fold. Groups are dealt out whole, in order of label, so that folds are alike."""
    _, first, member_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) < 2:
        return np.arange(len(labels)) % FOLDS
    luck = np.random.default_rng(task.seed).random(len(first))
    order = np.lexsort((luck, labels[first], np.log2(sizes).astype(int)))
    return np.asarray((np.argsort(order) % FOLDS)[member_of])
