"""One run's folders, settings and data, as every part of the door needs them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from fairtrial.ml.config import Config
from fairtrial.ml.data.splits import Dataset, Rows, Split
from fairtrial.ml.folders import building, link_tree
from fairtrial.ml.layout import Iteration, Layout
from fairtrial.ml.metrics import METRICS
from fairtrial.ml.predictions import Answers, read_answers
from fairtrial.ml.scripts import Model, Scripts, Stages

MOST_SCORED_TRAINING_ROWS = 20_000


class Site(Struct, frozen=True):
    """Where a study lies, as plain data for an agent or a grader to carry."""

    workspace: str
    vault: str
    """A folder in the store for all that has a label which the agent must not see."""

    def open(self) -> Study:
        return Study(Layout(Path(self.workspace)), Path(self.vault))


class Study:
    def __init__(self, layout: Layout, vault: Path) -> None:
        self.layout = layout
        self.vault = vault
        self.site = Site(str(layout.root), str(vault))
        self.selection = Split(vault / "selection")

    @cached_property
    def config(self) -> Config:
        return self.layout.config()

    @cached_property
    def data(self) -> Dataset:
        return Dataset(self.vault / "dataset")

    def scripts(
        self, stages: Stages, seconds: float | None = None, say: Callable[[str], None] | None = None
    ) -> Scripts:
        config = self.config
        limit = min(config.run_python_tool_timeout, float("inf") if seconds is None else seconds)
        quiet = config.disable_training_reporting
        return Scripts(stages, self.data.metadata, config.cpu_only, limit, None if quiet else say)

    def ranked(self) -> list[Iteration]:
        """The successful iterations, best first. Of two that tie, the earlier is the better."""
        metric = METRICS[self.config.metric]
        working = [each for each in self.layout.iterations() if each.status == "success"]
        return sorted(working, key=lambda each: -metric.merit(each.selection(metric.name)))

    def model(self, iteration: Iteration) -> Model:
        return Model.at(self.layout.iteration(iteration.iteration), self.layout.frozen(iteration))

    def selection_file(self, number: int) -> Path:
        return self.layout.selection / f"iteration_{number}.csv"

    def stored_answers(self, file: Path, split: Split) -> Answers:
        return read_answers(file, self.data.metadata.classes, split.labels)

    def scored_splits(self, version: int) -> dict[str, Split]:
        """The agent's own rows on which it gets scores. A large training split is sampled."""
        folder = self.layout.split(version)
        train = "train_sample" if (folder / "train_sample").exists() else "train"
        return {"train": Split(folder / train), "validation": Split(folder / "validation")}

    def write_split(
        self, version: int, train: Rows, validation: Rows, extras: Path, other_extras: Path
    ) -> None:
        """`extras` go with the training rows, and `other_extras` with the validation rows."""
        data = self.data
        sides = {"train": train, "validation": validation, "mini_train": data.mini(train)}
        if sum(map(len, train.values())) > MOST_SCORED_TRAINING_ROWS:
            sides["train_sample"] = data.sample(train, MOST_SCORED_TRAINING_ROWS)
        with building(self.layout.split(version)) as draft:
            for name, rows in sides.items():
                data.write(rows, draft / name)
            add_extras(draft, extras, other_extras)


def add_extras(split: Path, extras: Path, other_extras: Path) -> None:
    for side, folder in (("train", extras), ("mini_train", extras), ("validation", other_extras)):
        if any(folder.glob("*")):
            link_tree(folder, split / side / "extras")
