"""What an iteration's report is written from."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from fairtrial.ml.metrics import Interval, Predictions


class SplitScores(Struct, frozen=True):
    """One column of the table of metrics."""

    name: str
    """`train`, `validation`, `selection` or `test`."""
    rows: int
    scores: dict[str, float | None]
    intervals: dict[str, Interval | None] = {}
    trivial: dict[str, float | None] = {}
    """The trivial predictor's scores on the same rows."""
    predictions: Predictions | None = None
    """For the plots."""


class IterationReport(Struct, frozen=True, kw_only=True):
    run_id: str
    dataset: str
    agent: str
    model: str | None = None
    """The agent's language model, if it has one."""
    task_type: str
    metric: str
    class_names: dict[int, str] = {}
    iteration: int
    is_best: bool = False
    seconds: float | None = None
    split_version: int | None = None
    failure: str | None = None
    """Why the iteration failed, if it did."""
    steps: dict[str, dict[str, Any]] = {}
    """Each step's id and the payload of its `output.json`, in order. The text is hostile input."""
    splits: tuple[SplitScores, ...] = ()
    history: dict[int, float | None] = {}
    """Each iteration's selection score; `None` for one that failed."""
    final_model: str | None = None
    """With test scores: a sentence on the model that earned them, such as a refitted ensemble."""
    notes: tuple[str, ...] = ()
    """What a reader must know about the scores, such as `--sandbox none` or duplicated rows."""
