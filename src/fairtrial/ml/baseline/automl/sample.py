"""The rows that a search works on."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from .encoders.blocks import Array
from .ensemble import shuffled
from .features import Features, Matrices, column_kinds
from .files import Unreadable
from .inputs import read_groups, read_split
from .models import Task
from .trials import FOLDS

CELLS_PER_SECOND = 150_000
"""The size of feature matrix, for each second and core, on which a portfolio can be tried."""
MOST_CELLS = 400_000_000
FEWEST_ROWS = 2000


class Sample:
    """All labelled rows, or as many as suit the time, drawn at random."""

    def __init__(
        self, data: Path, task: Task, ignored: list[str], deadline: float, rows: int | None
    ) -> None:
        started = time.monotonic()
        table, self.all_labels, groups = _labelled_rows(data)
        self.task, self.gaps = task, int(table.isna().to_numpy().sum())
        order, labels = shuffled(self.all_labels, task)
        table = table.iloc[order]
        self.columns = column_kinds(table.iloc[:50_000], ignored)
        self.unused = [name for name in table if name not in self.columns]
        self.features = Features(table, self.columns)
        self.set_up_seconds = time.monotonic() - started
        self.width = sum(n if part != "sparse" else 100 for _, part, n in self.features.summary)
        self.matrices = self._encode(table, deadline, rows)
        count = len(self.matrices.basic)
        self.table, self.labels = table.iloc[:count], labels[:count]
        self.groups = groups[order[:count]]

    def _encode(self, table: pd.DataFrame, deadline: float, rows: int | None) -> Matrices:
        started, batches = time.monotonic(), []
        seconds = max(deadline - started, 0)
        cells = min(seconds * CELLS_PER_SECOND * min(joblib.cpu_count(), 8), MOST_CELLS)
        wanted = rows or max(FEWEST_ROWS, int(cells / (self.width + 60)))
        for batch in self.features.batches(table.iloc[:wanted]):
            batches.append(batch)
            if time.monotonic() > started + seconds * (0.6 if rows else 0.25):
                break
        matrices = Matrices.stack(batches)
        self.seconds_per_row = (time.monotonic() - started) / len(matrices.basic)
        return matrices

    def summary(self) -> dict[str, Any]:
        labels = self.all_labels
        return {
            "rows": len(labels),
            "search_rows": len(self.labels),
            "groups": len(np.unique(self.groups)),
            "gaps": self.gaps,
            "labels": (
                {str(name): int((labels == name).sum()) for name in self.task.classes}
                or labels.agg(["min", "median", "max"]).astype(float).to_dict()
            ),
            "columns": self.columns,
            "unused": self.unused,
            "blocks": self.features.summary,
        }


def _labelled_rows(data: Path) -> tuple[pd.DataFrame, pd.Series, Array]:
    """Training and validation rows together, and each row's group."""
    folders = [data / name for name in ("train", "validation") if (data / name).is_dir()]
    tables, labels = zip(*map(read_split, folders), strict=True)
    # A column can look numeric in one split and not in the other.
    text = {name for table in tables for name in table.select_dtypes(exclude="number")}
    if any(text.intersection(table.select_dtypes("number")) for table in tables):
        tables, labels = zip(*(read_split(folder, text) for folder in folders), strict=True)
    table: pd.DataFrame = pd.concat(tables)
    if len(table) < FOLDS:
        raise Unreadable(f"labels.csv: it leaves {len(table)} rows, too few to cross-validate")
    return table, pd.concat(labels), read_groups(folders)
