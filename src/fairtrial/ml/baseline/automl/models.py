"""The model families. A model is described by plain settings: its family, its view and more."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model, neural_network
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from .encoders.blocks import Array
from .features import Matrices

Settings = dict[str, Any]

VIEWS = {
    "basic": ("basic",),
    "derived": ("derived",),
    "dense": ("basic", "derived"),
    "all": ("basic", "derived", "sparse"),
}
MOST_EXACT_KERNEL_ROWS = 6000
SPARSE_COLUMNS_KEPT = 96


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

    def fit(self, features: Matrices, labels: Array) -> Model:
        self.digest: SparseDigest | None = None
        self.weights: Array | None = None
        targets = self._targets(labels)
        with warnings.catch_warnings(action="ignore"):  # a search meets models that converge slowly
            dense, wide = self._view(features)
            if wide is not None and self.settings["family"] != "linear":
                self.digest = SparseDigest()
                dense, wide = np.hstack([dense, self.digest.fit_transform(wide, targets)]), None
            if focus := self.settings.get("focus"):
                self.weights = _relevance(dense, targets, self.task.seed) ** focus
                dense = dense * self.weights
            self.seen = np.unique(labels) if self.task.classes else None
            if self.seen is None or len(self.seen) > 1:
                self.estimator = _estimator(self.settings, self.task, dense)
                self.estimator.fit(_joined(dense, wide), targets if self.by_regression else labels)
        return self

    def scores(self, features: Matrices) -> Array:
        dense, wide = self._view(features)
        if self.digest:
            dense, wide = np.hstack([dense, self.digest.transform(wide)]), None
        inputs = _joined(dense if self.weights is None else dense * self.weights, wide)
        if self.seen is None:
            values = np.clip(self.estimator.predict(inputs), *self.bounds) * self.spread + self.mean
            return np.asarray(np.exp(values) if self.settings.get("log_target") else values)
        if len(self.seen) == 1:
            return np.tile(self.mean, (len(dense), 1))
        if self.by_regression:
            return np.asarray(5 * (self.estimator.predict(inputs) + self.mean))
        shares = np.zeros((len(dense), len(self.task.classes)))
        shares[:, self.seen] = self.estimator.predict_proba(inputs)
        return np.log(shares + (2e-3 if self.settings["family"] == "forest" else 1e-7))

    def _targets(self, labels: Array) -> Array:
        """The labels as centred numbers: one column for each class, or one standardised vector."""
        if self.task.classes:
            members = np.eye(len(self.task.classes), dtype=np.float32)[labels]
            self.mean = members.mean(axis=0)
            return np.asarray(members - self.mean)
        values = np.log(np.maximum(labels, 1e-12)) if self.settings.get("log_target") else labels
        self.mean, self.spread = values.mean(), values.std() or 1.0
        targets = (values - self.mean) / self.spread
        self.bounds = targets.min() - np.ptp(targets) / 2, targets.max() + np.ptp(targets) / 2
        return np.asarray(targets)

    def _view(self, features: Matrices) -> tuple[Array, Any]:
        parts = VIEWS[self.settings["view"]]
        dense = np.hstack([getattr(features, part) for part in parts if part != "sparse"])
        return dense, features.sparse if "sparse" in parts and features.sparse.shape[1] else None


class SparseDigest:
    """Many sparse columns as a few dense ones: the most telling, and a linear model of them all."""

    def fit_transform(self, wide: Any, targets: Array) -> Array:
        columns = targets.reshape(len(targets), -1)
        power = np.asarray(wide.power(2).mean(axis=0)) - np.asarray(wide.mean(axis=0)) ** 2
        self.spread = np.sqrt(np.maximum(power.ravel(), 1e-9))
        strength = np.abs(wide.T @ (columns / (columns.std(axis=0) + 1e-9))).max(axis=1)
        self.kept = np.argsort(-strength / self.spread)[:SPARSE_COLUMNS_KEPT]
        ridge = linear_model.Ridge(alpha=10, solver="sparse_cg", tol=1e-2)
        # Training rows get scores from models that never saw them, as new rows will.
        folds = KFold(min(4, len(columns)))
        held_out = cross_val_predict(ridge, wide, targets, cv=folds).reshape(len(columns), -1)
        self.ridge = ridge.fit(wide, targets)
        self.unit = held_out.std() + 1e-9
        return self._with(wide, held_out)

    def transform(self, wide: Any) -> Array:
        return self._with(wide, self.ridge.predict(wide).reshape(wide.shape[0], -1))

    def _with(self, wide: Any, linear: Array) -> Array:
        kept = wide[:, self.kept].toarray() / self.spread[self.kept] / 2
        return np.hstack([kept, 2 * linear / self.unit], dtype=np.float32)


def _joined(dense: Array, wide: Any) -> Any:
    return dense if wide is None else sparse.hstack([sparse.csr_matrix(dense), wide], format="csr")


def _relevance(dense: Array, targets: Array, seed: int) -> Array:
    """How much a small forest makes of each column, with a mean of 1."""
    forest = ensemble.ExtraTreesRegressor(
        40, max_features="sqrt", min_samples_leaf=3, random_state=seed
    )
    importance = forest.fit(dense[:3000], targets[:3000]).feature_importances_ + 1e-9
    return np.asarray(importance / importance.mean(), np.float32)


def _estimator(settings: Settings, task: Task, dense: Array) -> Any:
    return FAMILIES[settings["family"]](settings, task, dense)


def _linear(settings: Settings, task: Task, dense: Array) -> Any:
    if task.classes:
        return linear_model.LogisticRegression(C=1 / settings["penalty"], max_iter=150, tol=1e-3)
    return linear_model.Ridge(alpha=settings["penalty"])


def _kernel(settings: Settings, task: Task, dense: Array) -> Any:
    """Kernel ridge regression, which for classes is the least-squares support vector machine."""
    gamma = settings["gamma"] / max(float(dense.var(axis=0).sum()), 1e-9)
    if len(dense) <= MOST_EXACT_KERNEL_ROWS:
        return KernelRidge(alpha=settings["ridge"], kernel="rbf", gamma=gamma)
    landmarks = Nystroem(gamma=gamma, n_components=1000, random_state=task.seed)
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
        n_estimators=150,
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
