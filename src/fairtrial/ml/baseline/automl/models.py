"""The model families. A model is described by plain settings: its family, its view and more."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, linear_model, neural_network
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline

from .encoders.blocks import Array
from .features import Matrices
from .views import View

Settings = dict[str, Any]

MOST_EXACT_KERNEL_ROWS = 12_000


class Task(NamedTuple):
    metric: str
    classes: tuple[int, ...] = ()
    """Empty for regression."""
    seed: int = 0


class Model:
    """One estimator on one view of the features.

    For classification it learns from positions in `task.classes`, and gives a score for each
    class, which `ensemble.calibrated` turns into probabilities.
    """

    def __init__(self, settings: Settings, task: Task) -> None:
        self.settings, self.task = settings, task
        self.by_regression = not task.classes or settings["family"] == "kernel"

    def fit(self, features: Matrices, labels: Array, groups: Array) -> Model:
        targets = self._targets(labels)
        self.seen = np.unique(labels) if self.task.classes else None
        self.view = View(self.settings, self.task.seed)
        inputs = self.view.fit_transform(features, targets, groups)
        self.estimator = FAMILIES[self.settings["family"]](self.settings, self.task, inputs)
        if self.seen is None or len(self.seen) > 1:
            self.estimator.fit(inputs, targets if self.by_regression else labels)
        return self

    def scores(self, features: Matrices) -> Array:
        inputs = self.view.transform(features)
        if self.seen is None:
            values = np.clip(self.estimator.predict(inputs), *self.bounds) * self.spread + self.mean
            return np.asarray(np.exp(values) if self.takes_logs else values)
        if len(self.seen) == 1:
            return np.tile(self.mean, (inputs.shape[0], 1))
        if self.by_regression:
            return np.asarray(5 * (self.estimator.predict(inputs) + self.mean))
        shares = np.zeros((inputs.shape[0], len(self.task.classes)))
        shares[:, self.seen] = self.estimator.predict_proba(inputs)
        return np.log(shares + (2e-3 if self.settings["family"] == "forest" else 1e-7))

    def _targets(self, labels: Array) -> Array:
        """The labels as centred numbers: one column for each class, or one standardised vector."""
        if self.task.classes:
            members = np.eye(len(self.task.classes), dtype=np.float32)[labels]
            self.mean = members.mean(axis=0)
            return np.asarray(members - self.mean)
        self.takes_logs = self.settings.get("log_target") and labels.min() > 0
        values = np.log(labels) if self.takes_logs else labels
        self.mean, self.spread = values.mean(), values.std() or 1.0
        targets = (values - self.mean) / self.spread
        self.bounds = targets.min() - np.ptp(targets) / 2, targets.max() + np.ptp(targets) / 2
        return np.asarray(targets)


def _linear(settings: Settings, task: Task, dense: Array) -> Any:
    if task.classes:
        return linear_model.LogisticRegression(C=1 / settings["penalty"], max_iter=150, tol=1e-3)
    return linear_model.Ridge(alpha=settings["penalty"])


def _kernel(settings: Settings, task: Task, dense: Array) -> Any:
    """Kernel ridge regression, which for classes is the least-squares support vector machine."""
    size = dense.var(axis=0) if settings["shape"] == "rbf" else dense.std(axis=0)
    kernel = {"kernel": settings["shape"], "gamma": settings["gamma"] / (float(size.sum()) + 1e-9)}
    if not settings["landmarks"] and len(dense) <= MOST_EXACT_KERNEL_ROWS:
        ridge = max(settings["ridge"], 2e-6 * len(dense))  # less is singular in 32 bits
        return KernelRidge(alpha=ridge, **kernel)
    landmarks = Nystroem(
        n_components=settings["landmarks"] or 2000, random_state=task.seed, **kernel
    )
    return make_pipeline(landmarks, linear_model.Ridge(alpha=settings["ridge"]))


def _boosting(settings: Settings, task: Task, dense: Array) -> Any:
    shared = {
        "learning_rate": settings["rate"],
        "max_iter": round(settings["length"] / settings["rate"]),
        "max_leaf_nodes": settings["leaves"],
        "min_samples_leaf": min(settings["leaf_rows"], max(len(dense) // 10, 1)),
        "max_features": max(settings["columns"], min(2.5 / dense.shape[1], 1.0)),
        "l2_regularization": settings["l2"],
        "max_bins": 255 if dense.shape[1] < 100 else 48,
        "early_stopping": False,
        "random_state": task.seed,
    }
    if task.classes:
        return ensemble.HistGradientBoostingClassifier(**shared)
    return ensemble.HistGradientBoostingRegressor(loss=settings["loss"], **shared)


def _forest(settings: Settings, task: Task, dense: Array) -> Any:
    kind = ensemble.ExtraTreesClassifier if task.classes else ensemble.ExtraTreesRegressor
    return kind(
        n_estimators=100,
        max_features=max(1, round(dense.shape[1] ** settings["breadth"])),
        min_samples_leaf=max(settings["leaf_rows"], len(dense) // 5000),
        random_state=task.seed,
    )


def _network(settings: Settings, task: Task, dense: Array) -> Any:
    kind = neural_network.MLPClassifier if task.classes else neural_network.MLPRegressor
    return kind(
        hidden_layer_sizes=(settings["width"],) * settings["layers"],
        alpha=settings["decay"],
        max_iter=settings["epochs"],
        batch_size=int(np.clip(len(dense) // 10, 1, 256)),
        learning_rate_init=settings["step"],
        n_iter_no_change=30,
        random_state=task.seed,
    )


FAMILIES = {
    "linear": _linear,
    "kernel": _kernel,
    "boosting": _boosting,
    "forest": _forest,
    "network": _network,
}
