"""The features as one model sees them. This uses labels, so it is fitted anew in every fold."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from .encoders.blocks import Array
from .features import Matrices

VIEWS = {
    "basic": ("basic",),
    "derived": ("derived",),
    "dense": ("basic", "derived"),
    "all": ("basic", "derived", "sparse"),
}
TREE_COLUMNS = {"basic": 600, "derived": 100}
"""Trees pay for each column in every split, so they get the most telling ones."""
SPARSE_COLUMNS = 64


class View:
    def __init__(self, settings: dict[str, Any], seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.digest: SparseDigest | None = None
        self.weights: Array | None = None

    def fit_transform(self, features: Matrices, targets: Array, groups: Array) -> Any:
        """`targets` are centred: a vector, or a column for each class."""
        # The view was chosen on other rows, and a part of it may have no columns on these.
        parts = [part for part in VIEWS[self.settings["view"]] if getattr(features, part).shape[1]]
        family, parts = self.settings["family"], parts or ["basic"]
        self.kept: dict[str, Array | slice] = {p: slice(None) for p in parts if p != "sparse"}
        if family in ("boosting", "forest"):
            for part in self.kept:
                order = np.argsort(-_correlations(getattr(features, part), targets))
                self.kept[part] = np.sort(order[: TREE_COLUMNS[part]])
        dense = self._dense(features)
        self.keeps_sparse = "sparse" in parts and family == "linear"
        if "sparse" in parts and not self.keeps_sparse:
            self.digest = SparseDigest()
            dense = np.hstack([dense, self.digest.fit_transform(features.sparse, targets, groups)])
        if focus := self.settings.get("focus"):
            self.weights = _relevance(dense, targets, self.seed) ** focus
            self.weights /= np.sqrt(np.mean(self.weights**2))
        return self._finish(dense, features)

    def transform(self, features: Matrices) -> Any:
        dense = self._dense(features)
        if self.digest:
            dense = np.hstack([dense, self.digest.transform(features.sparse)])
        return self._finish(dense, features)

    def _dense(self, features: Matrices) -> Array:
        return np.hstack([getattr(features, part)[:, kept] for part, kept in self.kept.items()])

    def _finish(self, dense: Array, features: Matrices) -> Any:
        if self.weights is not None:
            dense = dense * self.weights
        if self.keeps_sparse:
            return sparse.hstack([sparse.csr_matrix(dense), features.sparse], format="csr")
        return dense


class SparseDigest:
    """Many sparse columns as a few dense ones: the most telling, and a linear model of them all."""

    def fit_transform(self, wide: Any, targets: Array, groups: Array) -> Array:
        self.kept = np.argsort(-_correlations(wide, targets))[:SPARSE_COLUMNS]
        self.spread = np.maximum(wide[:, self.kept].toarray().std(axis=0), 0.01)
        ridge = Ridge(alpha=30, solver="sparse_cg", max_iter=15)
        # A training row is scored by a model that never saw its group, as a new row will be.
        places = np.unique(groups, return_inverse=True)[1]
        folds = PredefinedSplit((places if places.any() else np.arange(len(groups))) % 3)
        held_out = cross_val_predict(ridge, wide, targets, cv=folds).reshape(len(targets), -1)
        self.ridge = ridge.fit(wide, targets)
        self.unit = held_out.std() + 1e-6
        return self._beside(wide, held_out)

    def transform(self, wide: Any) -> Array:
        return self._beside(wide, self.ridge.predict(wide).reshape(wide.shape[0], -1))

    def _beside(self, wide: Any, linear: Array) -> Array:
        kept = wide[:, self.kept].toarray() / self.spread / 2
        return np.hstack([kept, 2 * linear / self.unit], dtype=np.float32)


def _correlations(matrix: Any, targets: Array) -> Array:
    """Each column's strongest absolute correlation with a target."""
    targets = targets.reshape(len(targets), -1).astype(np.float32)
    squares = matrix.power(2) if sparse.issparse(matrix) else matrix**2
    variance = np.asarray(squares.mean(axis=0)) - np.asarray(matrix.mean(axis=0)) ** 2
    together = matrix.T @ (targets / (targets.std(axis=0) + 1e-9)) / len(targets)
    return np.asarray(np.abs(together).max(axis=1) / np.sqrt(np.maximum(variance.ravel(), 1e-6)))


def _relevance(dense: Array, targets: Array, seed: int) -> Array:
    """How much each column says: by itself, and in a small forest, which sees interactions."""
    forest = ExtraTreesRegressor(30, max_features="sqrt", min_samples_leaf=3, random_state=seed)
    in_forest = forest.fit(dense[:3000], targets[:3000]).feature_importances_ + 1e-9
    alone = _correlations(dense, targets) ** 2 + 1e-9
    return np.asarray(2 * in_forest / in_forest.mean() + alone / alone.mean(), np.float32)
