"""Signs that a score on this dataset would flatter a model. No message quotes the test split."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairtrial.ml.data.features import Features
from fairtrial.ml.data.metadata import Metadata

_FEWEST_ROWS = 20
_MOST_ROWS = 20_000


def shared_values(
    values: NDArray[Any], ids: Mapping[str, list[str]], what: str, fix: str
) -> Iterator[str]:
    """A sentence for each two splits in which some rows have the same value."""
    ends = np.cumsum([len(of) for of in ids.values()])
    parts = dict(zip(ids, map(pd.Series, np.split(values, ends[:-1])), strict=True))
    for earlier, later in combinations(ids, 2):
        count = parts[later].isin(parts[earlier]).sum()
        if count:
            example = ids[earlier][parts[earlier].isin(parts[later]).to_numpy().argmax()]
            yield (
                f"{count:,} of {len(ids[later]):,} {later} rows have {what} a row of {earlier}, "
                f"such as '{example}'. {fix}"
            )


def giveaways(
    features: Features, ids: list[str] | None, labels: list[float], metadata: Metadata
) -> Iterator[str]:
    """A sentence for each column that alone tells the labels of the first rows.

    `ids` is `None` where a model is not shown the true ones.
    """
    if len(labels) < _FEWEST_ROWS:
        return
    # In random order, so that the order of the file breaks no ties.
    rows = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
    truth = pd.Series(np.array(labels)[rows])
    suspects = {f"the column '{name}'": features.columns[name] for name in features.columns}
    suspects = {name: column.iloc[rows].reset_index(drop=True) for name, column in suspects.items()}
    places = [features.places[row] for row in rows]
    suspects["the folder that a sample's file is in"] = pd.Series(places)
    if ids:
        suspects["the id"] = pd.Series([_in_counting_order(ids[row]) for row in rows])
    tells = _tells_number if metadata.task_type == "regression" else _tells_class
    for name, column in suspects.items():
        if tells(column, truth):
            yield (
                f"{name} alone gives the label away. If it would not be known for a new sample, "
                "remove or scramble it: scores would say nothing of real use."
            )
    if metadata.input_kind == "opaque" and tells(pd.Series(rows), truth):
        yield (
            "the rows are sorted by label, and fairtrial cannot reorder this input. Shuffle them: "
            "a model could use a row's place, and scores would say nothing of real use."
        )


def _in_counting_order(name: str) -> str:
    """So that `a9` sorts before `a10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _ranks(column: pd.Series) -> pd.Series:
    return (column.astype(str) if column.dtype == object else column).rank(na_option="top")


def _tells_class(column: pd.Series, truth: pd.Series) -> bool:
    """Whether sorting by the column puts each class in one stretch, or nearly."""
    changes = np.count_nonzero(np.diff(truth.to_numpy()[np.argsort(_ranks(column), kind="stable")]))
    shares = truth.value_counts(normalize=True)
    by_chance, fewest = len(truth) * (1 - (shares**2).sum()), len(shares) - 1
    return bool(by_chance > 3 * fewest + 5 and changes <= fewest + 0.02 * by_chance)


def _tells_number(column: pd.Series, truth: pd.Series) -> bool:
    ranks = _ranks(column)
    return ranks.nunique() > 1 and truth.nunique() > 1 and abs(ranks.corr(truth.rank())) >= 0.995
