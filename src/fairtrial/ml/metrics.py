"""Scores of predictions, and how sure they are.

Each metric takes a weight for every row, so a bootstrap resample is one pass with no new sort.
The values are those of scikit-learn and SciPy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model said about some rows, beside the truth."""

    truth: Array
    predicted: Array
    probabilities: Array | None = None
    """One column for each of `classes`. `None` for regression."""
    classes: Sequence[int] = ()
    """All of the task's classes in rising order, whether or not these rows hold them."""
    groups: Array | None = None
    """Rows with the same value are not independent, and are resampled together."""

    @property
    def task_type(self) -> str:
        return "regression" if self.probabilities is None else "classification"

    @cached_property
    def truth_ranks(self) -> Array:
        return _dense_ranks(self.truth)

    @cached_property
    def predicted_ranks(self) -> Array:
        return _dense_ranks(self.predicted)

    @cached_property
    def rankings(self) -> dict[int, tuple[Array, Array]]:
        """For each class that is scored against the rest: its members, and the rows' ranks."""
        assert self.probabilities is not None
        columns = [1] if len(self.classes) == 2 else range(len(self.classes))
        return {
            self.classes[k]: (self.truth == self.classes[k], _dense_ranks(self.probabilities[:, k]))
            for k in columns
        }


@dataclass(frozen=True)
class Metric:
    name: str
    task_type: str
    higher_is_better: bool
    formula: Callable[[Predictions, Array], float]

    def of(self, rows: Predictions, weights: Array | None = None) -> float | None:
        """The score, or `None` where there is none, as for AUROC on rows of a single class."""
        with np.errstate(all="ignore"):
            value = self.formula(rows, np.ones(len(rows.truth)) if weights is None else weights)
        return float(value) if np.isfinite(value) else None

    def merit(self, value: float | None) -> float:
        """A sort key for scores: more is better, and no score is worst."""
        if value is None:
            return -np.inf
        return value if self.higher_is_better else -value


def scores(rows: Predictions) -> dict[str, float | None]:
    """Every metric of the rows' task type."""
    return {name: METRICS[name].of(rows) for name in names(rows.task_type)}


def names(task_type: str) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.task_type == task_type]


def intervals(rows: Predictions, seed: int = 0) -> dict[str, Interval | None]:
    """A 95% percentile bootstrap interval for every metric."""
    drawn: dict[str, list[float]] = {name: [] for name in names(rows.task_type)}
    for weights in _resamples(rows, seed):
        for name, values in drawn.items():
            if (value := METRICS[name].of(rows, weights)) is not None:
                values.append(value)
    return {name: _middle_95(values) if values else None for name, values in drawn.items()}


def clearly_beats(metric: str, one: Predictions, other: Predictions, seed: int = 0) -> bool:
    """Whether `one` is ahead of `other`, on the same rows, in over 95% of paired resamples."""
    measure = METRICS[metric]
    wins = []
    for weights in _resamples(one, seed):
        ours, theirs = measure.of(one, weights), measure.of(other, weights)
        if ours is not None or theirs is not None:
            wins.append(measure.merit(ours) > measure.merit(theirs))
    return bool(wins) and bool(np.mean(wins) > 0.95)


def coarse_score(metric: str, rows: Predictions) -> float | None:
    """The score, rounded to a step of 1, 2 or 5 that is at least its standard error.

    Finer digits say nothing of a model's worth, but a model can be made to spell labels in them.
    One that gives some rows great weight only widens its own step.
    """
    measure = METRICS[metric]
    if not (score := measure.of(rows)):
        return score
    drawn = (measure.of(rows, weights) for weights in islice(_resamples(rows, 0), 100))
    gaps = [each - score for each in drawn if each is not None]
    # A perfect score has no spread, and nor has any on a single group.
    error = math.hypot(*gaps) / math.sqrt(len(gaps) or 1) or abs(score) / 100
    if not 1e-300 < error < 1e300:
        return None
    unit = 10.0 ** math.floor(math.log10(error))
    step = next((n * unit for n in (1, 2, 5) if n * unit >= error), 10 * unit)
    return float(f"{round(score / step) * step:.12g}")


def trivial(train_labels: Array, rows: Predictions) -> Predictions:
    """The same rows, predicted without a look at the input: class shares, or the mean."""
    count = len(rows.truth)
    if rows.probabilities is None:
        return Predictions(rows.truth, np.full(count, np.mean(train_labels)), groups=rows.groups)
    shares = np.array([np.mean(train_labels == label) for label in rows.classes])
    commonest = np.full(count, rows.classes[int(shares.argmax())])
    return Predictions(
        rows.truth, commonest, np.tile(shares, (count, 1)), rows.classes, rows.groups
    )


def _resamples(rows: Predictions, seed: int) -> Iterator[Array]:
    """How often each row is drawn, when whole groups are drawn with replacement."""
    count = len(rows.truth)
    groups = np.arange(count) if rows.groups is None else _dense_ranks(rows.groups)
    size = int(groups.max()) + 1
    random = np.random.default_rng(seed)
    # Many rows give a narrow interval, whose ends need fewer draws to settle.
    for _ in range(int(np.clip(10_000_000 // count, 200, 1000))):
        yield np.bincount(random.integers(size, size=size), minlength=size)[groups].astype(float)


def _middle_95(values: list[float]) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def _dense_ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _mean(values: Array, weights: Array) -> float:
    return float((values * weights).sum() / weights.sum())


def _class_totals(rows: Predictions, weights: Array) -> tuple[Array, Array, Array]:
    """For each class: the rows that are in it, that were put in it, and that are both."""
    truth, predicted = (np.searchsorted(rows.classes, x) for x in (rows.truth, rows.predicted))
    size = len(rows.classes)
    return (
        np.bincount(truth, weights, size),
        np.bincount(predicted, weights, size),
        np.bincount(truth, weights * (truth == predicted), size),
    )


def _f1(rows: Predictions, weights: Array) -> float:
    actual, predicted, hits = _class_totals(rows, weights)
    seen = actual + predicted > 0
    return float(np.mean(2 * hits[seen] / (actual + predicted)[seen]))


def _mcc(rows: Predictions, weights: Array) -> float:
    actual, predicted, hits = _class_totals(rows, weights)
    total = weights.sum()
    spread = (total**2 - actual @ actual) * (total**2 - predicted @ predicted)
    return float((hits.sum() * total - actual @ predicted) / np.sqrt(spread)) if spread else 0.0


def _log_loss(rows: Predictions, weights: Array) -> float:
    assert rows.probabilities is not None
    given = rows.probabilities[np.arange(len(weights)), np.searchsorted(rows.classes, rows.truth)]
    return _mean(-np.log(np.clip(given, 1e-15, 1 - 1e-15)), weights)


def _each_class(area: Callable[[Array, Array], float]) -> Callable[[Predictions, Array], float]:
    """The mean of an area over the classes that have both members and non-members."""

    def formula(rows: Predictions, weights: Array) -> float:
        areas = []
        for members, ranks in rows.rankings.values():
            positives = np.bincount(ranks, weights * members)
            negatives = np.bincount(ranks, weights * ~members)
            if positives.any() and negatives.any():
                areas.append(area(positives, negatives))
        return sum(areas) / len(areas) if areas else np.nan

    return formula


def _roc_area(positives: Array, negatives: Array) -> float:
    return _mean(_midranks(negatives) / negatives.sum(), positives)


def _average_precision(positives: Array, negatives: Array) -> float:
    found, flagged = np.cumsum(positives[::-1]), np.cumsum((positives + negatives)[::-1])
    return _mean(found / np.maximum(flagged, 1e-300), positives[::-1])


def _midranks(counts: Array) -> Array:
    return np.asarray(np.cumsum(counts) - counts / 2)


def _mse(rows: Predictions, weights: Array) -> float:
    return _mean((rows.truth - rows.predicted) ** 2.0, weights)


def _mape(rows: Predictions, weights: Array) -> float:
    size = np.maximum(np.abs(rows.truth), np.finfo(float).eps)
    return _mean(np.abs(rows.truth - rows.predicted) / size, weights)


def _r2(rows: Predictions, weights: Array) -> float:
    error = _mse(rows, weights)
    if np.ptp(rows.truth[weights > 0]) == 0:
        return float(error == 0)
    return 1 - error / _mean((rows.truth - _mean(rows.truth, weights)) ** 2, weights)


def _correlation(x: Array, y: Array, weights: Array) -> float:
    """Pearson's r, which counts as 0 where either side is constant."""
    if np.ptp(x[weights > 0]) == 0 or np.ptp(y[weights > 0]) == 0:
        return 0.0
    x, y = x - _mean(x, weights), y - _mean(y, weights)
    return float(_mean(x * y, weights) / np.sqrt(_mean(x * x, weights) * _mean(y * y, weights)))


def _spearman(rows: Predictions, weights: Array) -> float:
    x, y = (_midranks(np.bincount(r, weights))[r] for r in (rows.truth_ranks, rows.predicted_ranks))
    return _correlation(x, y, weights)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("ACC", "classification", True, lambda r, w: _mean(r.truth == r.predicted, w)),
        Metric("AUROC", "classification", True, _each_class(_roc_area)),
        Metric("AUPRC", "classification", True, _each_class(_average_precision)),
        Metric("F1", "classification", True, _f1),
        Metric("MCC", "classification", True, _mcc),
        Metric("LOG_LOSS", "classification", False, _log_loss),
        Metric("MAE", "regression", False, lambda r, w: _mean(np.abs(r.truth - r.predicted), w)),
        Metric("MSE", "regression", False, _mse),
        Metric("RMSE", "regression", False, lambda r, w: _mse(r, w) ** 0.5),
        Metric("MAPE", "regression", False, _mape),
        Metric("R2", "regression", True, _r2),
        Metric("PEARSON", "regression", True, lambda r, w: _correlation(r.truth, r.predicted, w)),
        Metric("SPEARMAN", "regression", True, _spearman),
    )
}
DEFAULT_METRIC = {"classification": "AUROC", "regression": "MAE"}
