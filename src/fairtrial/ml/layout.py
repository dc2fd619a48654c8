"""Where everything lies in a workspace. An output folder has the same layout."""

from __future__ import annotations

from itertools import count, takewhile
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.ml.config import Config
from fairtrial.store import from_json

T = TypeVar("T")

WORKSPACE = "workspace"
OUTPUTS = "outputs"
PARTS = ("run", "best_iteration_snapshot", "reports", "extras")

TRAIN = "model_training/train.py"
INFERENCE = "model_inference/inference.py"
ARTIFACTS = "model_training/training_artifacts"
STATE = "runtime_info/iteration_state.json"
ENVIRONMENT = ".conda"
PINS = "environment.yml"
MEMBERS = "ensemble"
TEST_SCORES = "test_metrics.json"
TEST_PREDICTIONS = "eval_predictions_test.csv"
SNAPSHOTS_OWN = (ARTIFACTS, ENVIRONMENT, MEMBERS, TEST_SCORES, TEST_PREDICTIONS)
"""What a snapshot does not take over with an iteration's other files."""

Scores = dict[str, float | None]


class Iteration(Struct, frozen=True, kw_only=True):
    """`runtime_info/iteration_state.json`. Later iterations read it, so it holds no secret."""

    iteration: int
    status: Literal["running", "success", "failed"] = "running"
    failure: str | None = None
    started_at: float
    ended_at: float | None = None
    agent: str
    split_version: int
    environment: int | None = None
    agent_seconds: float = 0
    train_seconds: float | None = None
    """Set once training is over, so that it is not repeated."""
    inference_seconds: float = 0
    """Of the slowest run of `inference.py`."""
    rows: dict[str, int] = {}
    scores: dict[str, Scores] = {}
    """For `train` and `validation`. `Layout.iterations` adds those for `selection`."""
    coarse_selection: float | None = None
    """All that agents learn of the selection scores: see `metrics.coarse_score`."""
    is_last: bool = False
    """The agent found nothing more to try."""

    def selection(self, metric: str) -> float | None:
        return self.scores.get("selection", {}).get(metric)


class FinalModel(Struct, frozen=True, kw_only=True):
    """`extras/final_model.json`: how the run ended."""

    members: tuple[int, ...] = ()
    """The iterations whose answers are averaged, best first. None if no iteration worked."""
    refitted: tuple[int, ...] = ()
    selection: float | None = None
    """The members' joint score, before the refit."""
    test: Scores | None = None
    intervals: dict[str, tuple[float, float] | None] = {}
    trivial: Scores = {}
    failure: str | None = None
    """Why the test split could not be scored."""
    notes: tuple[str, ...] = ()


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.run, self.best, self.reports, self.extras = (root / part for part in PARTS)
        self.shared = self.run / "shared"
        self.config_file = self.shared / "config.json"
        self.environment = self.shared / ENVIRONMENT
        """The one that the agent installs into."""
        self.environments = self.shared / "environments"
        """`<n>/`: how it stood after each iteration that changed it."""
        self.datasets = self.shared / "datasets"
        self.current = self.run / "current_iteration"
        self.step = self.current / "current_step"
        self.selection = self.extras / "selection"
        """The selection rows' ids, predictions and scores. Agents do not see `extras/`."""
        self.selection_rows = self.selection / "rows.json"
        self.final_file = self.extras / "final_model.json"
        self.exported = self.run / ".exported"
        """It marks a workspace whose run is over, and of which nothing is needed any more."""

    def config(self) -> Config:
        return read(self.config_file, Config)

    def iteration(self, number: int) -> Path:
        return self.run / f"iteration_{number}"

    def iterations(self) -> list[Iteration]:
        """Those that are archived."""
        files = (self.iteration(number) / STATE for number in count())
        return [self.with_selection(read(f, Iteration)) for f in takewhile(Path.exists, files)]

    def selection_scores(self, number: int) -> Path:
        return self.selection / f"iteration_{number}.json"

    def with_selection(self, state: Iteration) -> Iteration:
        """With its exact selection scores, which must never be written under `run/`."""
        if state.status != "success":
            return state
        exact = read(self.selection_scores(state.iteration), Scores)
        return replace(state, scores=state.scores | {"selection": exact})

    def final_model(self) -> FinalModel | None:
        return read(self.final_file, FinalModel) if self.final_file.exists() else None

    def split(self, version: int) -> Path:
        return self.shared / "splits" / f"split_{version}"

    def splits(self) -> list[Path]:
        return list(takewhile(Path.exists, map(self.split, count())))

    def frozen(self, iteration: Iteration) -> Path:
        """The environment that an iteration's scripts run in."""
        return self.environments / str(iteration.environment)


def read(file: Path, kind: type[T]) -> T:
    return from_json(file.read_bytes(), kind, file)
