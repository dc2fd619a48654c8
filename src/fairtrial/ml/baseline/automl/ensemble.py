"""Training and prediction for a recipe: a weighted list of models."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from .encoders.blocks import Array
from .features import Features, Matrices
from .models import Model, Settings, Task


class Member(NamedTuple):
    weight: float
    settings: Settings
    most_rows: int | None = None
    """Set where training on more rows would take too long."""
    calibration: tuple[float, ...] = ()
    """A factor for the class scores, then an offset for each class, fitted on held-out rows."""


def calibrated(scores: Array, calibration: tuple[float, ...]) -> Array:
    """Class scores as probabilities. Predicted numbers stay as they are."""
    if calibration:
        scores = calibration[0] * scores + calibration[1:]
    return scores if scores.ndim == 1 else np.asarray(softmax(scores, axis=1))


def tilted(values: Array, class_weights: tuple[float, ...]) -> Array:
    if not class_weights:
        return values
    values = values * class_weights
    return np.asarray(values / values.sum(axis=1, keepdims=True))


def shuffled(labels: pd.Series, task: Task) -> tuple[Array, Array]:
    """A random order of rows whose start holds every class, and the labels as models take them."""
    order = np.random.default_rng(task.seed).permutation(len(labels))
    if not task.classes:
        return order, labels.to_numpy(float)[order]
    codes = np.searchsorted(task.classes, labels.to_numpy())
    is_late = pd.Series(codes[order]).groupby(codes[order]).cumcount().to_numpy() >= 5
    order = order[np.argsort(is_late, kind="stable")]
    return order, codes[order]


def text_columns(kinds: dict[str, str]) -> list[str]:
    return [name for name, kind in kinds.items() if kind != "number"]


class Ensemble:
    def __init__(
        self,
        task: Task,
        columns: dict[str, str],
        members: list[Member],
        class_weights: tuple[float, ...] = (),
    ) -> None:
        self.task, self.columns, self.members = task, columns, members
        self.class_weights = class_weights

    def fit(self, table: pd.DataFrame, labels: pd.Series, groups: Array) -> Iterator[Member]:
        """Train the members side by side, and give each one when it is done."""
        order, targets = shuffled(labels, self.task)
        table = table.iloc[order[: max(m.most_rows or len(order) for m in self.members)]]

        def fit_one(member: Member) -> Model:
            rows = slice(min(member.most_rows or len(table), len(table)))
            with threadpool_limits(1, "openmp"):  # this limit holds for one thread only
                model = Model(member.settings, self.task)
                return model.fit(matrices.rows(rows), targets[rows], groups[order[rows]])

        self.models: list[Model] = []
        with (
            warnings.catch_warnings(action="ignore"),  # stopping short of convergence is meant
            threadpool_limits(1),
            ThreadPoolExecutor(joblib.cpu_count()) as pool,
        ):
            self.features = Features(table, self.columns)
            matrices = self.features(table)
            for member, model in zip(self.members, pool.map(fit_one, self.members), strict=True):
                self.models.append(model)
                yield member

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """A row for each id: `prediction` and, for classes, each `probability_<class>`."""
        with threadpool_limits(1):
            values = np.concatenate([self._blend(batch) for batch in self.features.batches(table)])
        columns: dict[str, Any] = {"id": table.index, "prediction": values}
        if classes := self.task.classes:
            values = tilted(values, self.class_weights)
            columns["prediction"] = np.array(classes)[values.argmax(axis=1)]
            columns |= {f"probability_{name}": values[:, k] for k, name in enumerate(classes)}
        return pd.DataFrame(columns)

    def _blend(self, batch: Matrices) -> Array:
        each = [
            calibrated(model.scores(batch), member.calibration)
            for member, model in zip(self.members, self.models, strict=True)
        ]
        return np.asarray(np.average(each, axis=0, weights=[m.weight for m in self.members]))
