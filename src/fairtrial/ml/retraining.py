"""`ml retrain`. The output folder that it starts from is never changed."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from fairtrial.ml.data.metadata import Overrides
from fairtrial.ml.data.prepare import locate, prepared
from fairtrial.ml.data.splits import Dataset
from fairtrial.ml.ending import held_test, score_test
from fairtrial.ml.folders import building, copier, copy, link_tree, walk, write_json
from fairtrial.ml.layout import STATE, FinalModel, Iteration, Layout, read
from fairtrial.ml.outputs import verdict
from fairtrial.ml.predictions import Breach
from fairtrial.ml.saved import Saved
from fairtrial.ml.scripts import Model
from fairtrial.ml.snapshot import write_snapshot
from fairtrial.ml.submission import EXTRAS
from fairtrial.model import InputError, Problem
from fairtrial.store import remove


def retrain(saved: Saved, dataset: Path, artifacts: Path | None = None) -> None:
    """Train every member on another dataset, into a new output folder beside the old one."""
    data, train, validation = _new_data(saved, dataset)
    if artifacts:
        train_into(saved, train(saved.members[0]), validation, artifacts)
        return
    models = {}
    for model in saved.ready():
        number = read(model.folder / STATE, Iteration).iteration
        saved.say(f"Training iteration {number}")
        models[number] = replace(model, artifacts=saved.scratch / f"iteration_{number}")
        saved.scripts.train(models[number], train(model), validation)
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    folder = saved.layout.root.with_name(f"{saved.config.agent_id}-retrained-{stamp}")
    final = FinalModel(members=tuple(models), refitted=tuple(models) if saved.config.refit else ())
    with building(folder) as draft:
        layout, place = Layout(draft), copier()
        write_snapshot(layout.best, models, copier())
        write_json(layout.config_file, replace(saved.config, dataset_dir=str(dataset.resolve())))
        link_tree(saved.layout.datasets, layout.datasets, place=place)
        for extras in saved.layout.shared.glob(f"splits/*/train/{EXTRAS}"):
            link_tree(extras, layout.shared / extras.relative_to(saved.layout.shared), place=place)
        if "test" in data.splits:
            test = held_test(data, saved.scratch / "test")
            final = score_test(final, layout.best, saved.scripts, data, test)
        if final.failure:
            raise Breach(final.failure)
        write_json(layout.final_file, final)
        lines = list(verdict(final, saved.config.metric))
        title = f"# Run {saved.config.agent_id}, retrained\n"
        (draft / "README.md").write_text("\n".join([title, *lines, ""]), encoding="utf-8")
    saved.say("\n".join([*lines, f"Output: {folder}"]))


def train_into(saved: Saved, train: Path, validation: Path, artifacts: Path) -> None:
    """Run the best iteration's `train.py` on two split folders, as Agentomics does."""
    for split in (train, validation):
        if not (split / "input").is_dir() or not (split / "labels.csv").is_file():
            raise InputError(Problem("must hold input/ and labels.csv", str(split)))
    if artifacts.is_file() or any(artifacts.glob("*")):
        raise InputError(Problem("is not empty", str(artifacts), fix="Name a new folder."))
    saved.members = saved.members[:1]
    model = replace(saved.ready()[0], artifacts=artifacts.resolve())
    saved.scripts.train(model, train.resolve(), validation.resolve())
    saved.say(f"Wrote {artifacts}. Use it with `fairtrial ml predict --artifacts-dir`.")


def _new_data(saved: Saved, dataset: Path) -> tuple[Dataset, Callable[[Model], Path], Path]:
    """The dataset, a way to get a model's training folder, and the validation folder."""
    old, scratch = saved.metadata, saved.scratch
    overrides = Overrides(old.task_type, old.label_column, old.label_to_scalar)
    with prepared(locate(dataset), scratch, overrides) as new:
        for folder in filter(Path.exists, (new.public, new.hidden)):
            link_tree(folder, scratch / "dataset")
    for note in new.receipt.notes:
        saved.say(f"Note: {note}")
    data = Dataset(scratch / "dataset")
    saved.require_structure(data.splits["train"].input, dataset)
    train, validation = data.first_split({}, saved.config.seed)
    data.write(data.trainable_rows() if saved.config.refit else train, scratch / "train")
    data.write(validation, scratch / "validation")
    if (data.folder / "validation" / EXTRAS).exists():
        link_tree(data.folder / "validation" / EXTRAS, scratch / "validation" / EXTRAS)

    def training_folder(model: Model) -> Path:
        """With the `extras/` that the model was made with, under those of the new dataset."""
        version = read(model.folder / STATE, Iteration).split_version
        remove(scratch / "train" / EXTRAS)
        for extras in (data.folder, saved.layout.split(version)):
            _fill(scratch / "train" / EXTRAS, extras / "train" / EXTRAS)
        return scratch / "train"

    return data, training_folder, scratch / "validation"


def _fill(folder: Path, source: Path) -> None:
    for path, entry in walk(source) if source.is_dir() else ():
        if entry.is_file(follow_symlinks=False) and not (folder / path).exists():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            copy(entry.path, str(folder / path))
