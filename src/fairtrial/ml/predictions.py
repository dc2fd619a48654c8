"""What `inference.py` wrote: checked, combined, and set beside the truth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from fairtrial.formats.tables import Table, write_table
from fairtrial.ml.data.splits import Split
from fairtrial.ml.metrics import Array, Predictions
from fairtrial.model import FairtrialError, InputError

_ROUNDING = 1e-6


class Breach(FairtrialError):
    """The agent's work breaks the contract. The text says how, to the agent."""


class Answers(Struct, frozen=True):
    ids: list[str]
    values: Array
    """A row for each id: the prediction, and then the probability of each of `classes`."""
    classes: tuple[int, ...]

    def of(self, ids: Collection[str]) -> Answers:
        """Those for some ids, in their order."""
        rows = {name: row for row, name in enumerate(self.ids)}
        if missing := [name for name in ids if name not in rows]:
            raise Breach(
                f"there are predictions for {len(ids) - len(missing):,} of {len(ids):,} rows. "
                f"Missing: {_some(missing)}. Ids are text, so 007 is not 7"
            )
        return Answers(list(ids), self.values[[rows[name] for name in ids]], self.classes)

    def against(self, split: Split) -> Predictions:
        """The answers must be in the split's order."""
        groups = np.array(list(split.groups.values()), int) if split.groups else None
        return self.beside(split.truth(), groups)

    def beside(self, truth: Array, groups: Array | None = None) -> Predictions:
        if not self.classes:
            return Predictions(truth, self.values[:, 0], groups=groups)
        predicted, probabilities = self.values[:, 0].astype(int), self.values[:, 1:]
        return Predictions(truth.astype(int), predicted, probabilities, self.classes, groups)

    def write(self, file: Path) -> None:
        predicted = self.values[:, 0].astype(int if self.classes else float)
        rows = zip(self.ids, predicted.tolist(), *self.values[:, 1:].T.tolist(), strict=True)
        write_table(file, ["id", *_columns(self.classes)], rows)


def read_answers(
    file: Path, classes: tuple[int, ...], ids: Collection[str] | None, *, allow_others: bool = False
) -> Answers:
    """The rows for `ids` in their order, or all. Raises `Breach` unless each is there once."""
    try:
        table = Table(file, ["id", "prediction"])
        names = ["id", *_columns(classes)]
        positions = [at for at in map(table.find, names) if at is not None]
        if len(positions) < len(names):
            missing = [name for name in names if table.find(name) is None]
            raise Breach(f"the predictions lack the columns {_some(missing)}")
        given, *cells = table.columns(*positions)
        values = np.array(list(map(table.numbers, cells, positions[1:]))).T
    except InputError as error:
        problem = error.problems[0]
        line = f", line {problem.line}" if problem.line else ""
        raise Breach(f"the predictions cannot be used{line}: {problem.message}") from None
    if not given:
        raise Breach("the predictions have no rows")
    if len(set(given)) < len(given):
        repeated = [name for name, count in Counter(given).items() if count > 1]
        raise Breach(f"the predictions repeat the ids {_some(repeated)}")
    answers = Answers(given, _checked(values, classes) if classes else values, classes)
    if ids is None:
        return answers
    answers = answers.of(ids)
    if len(given) > len(ids) and not allow_others:
        unknown = sorted(set(given).difference(ids))
        raise Breach(f"the predictions have ids that are not in the input: {_some(unknown)}")
    return answers


def average(members: Sequence[Answers]) -> Answers:
    """An ensemble's answers: the mean value, or the class with the highest mean probability."""
    first, mean = members[0], np.mean([each.values for each in members], axis=0)
    if first.classes and len(members) > 1:
        mean[:, 0] = np.array(first.classes)[mean[:, 1:].argmax(axis=1)]
    return Answers(first.ids, mean, first.classes)


def _columns(classes: Sequence[int]) -> list[str]:
    return ["prediction", *(f"probability_{each}" for each in classes)]


def _checked(values: Array, classes: tuple[int, ...]) -> Array:
    if len(strays := np.setdiff1d(values[:, 0], classes)):
        raise Breach(f"the prediction {strays[0]:g} is none of the classes {_some(classes)}")
    shares = values[:, 1:]
    totals = shares.sum(axis=1, keepdims=True)
    if shares.min() < -_ROUNDING or shares.max() > 1 + _ROUNDING or totals.min() <= 0:
        raise Breach("probabilities must lie between 0 and 1, and add up to 1 in each row")
    # Otherwise a probability of 1 for every class would have a perfect log loss.
    shares /= np.where(np.abs(totals - 1) > _ROUNDING, totals, 1)
    return values


def _some(items: Sequence[object]) -> str:
    return ", ".join(str(item)[:60] for item in items[:5]) + (", ..." if len(items) > 5 else "")
