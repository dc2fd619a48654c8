"""Getting a study ready: for a new run, a fork, or a run that is taken up again."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from fairtrial.engine.run import Run
from fairtrial.ml import environment
from fairtrial.ml.config import Config
from fairtrial.ml.data.prepare import prepared
from fairtrial.ml.data.source import DESCRIPTION
from fairtrial.ml.folders import building, copier, copy, discard, link, link_tree, write_json
from fairtrial.ml.layout import OUTPUTS, PARTS, PINS, Layout, read
from fairtrial.ml.study import Study
from fairtrial.model import GRADED, InputError, Problem
from fairtrial.store import write_atomically


def set_up(run: Run, project: Path, study: Study, config: Config) -> None:
    """Every step can be cut off and done again. `config.json` is written last."""
    layout, exported = study.layout, Layout(project / OUTPUTS / run.id)
    if not (study.vault / "dataset").exists():
        _hold_dataset(project, study, config)
    if not (layout.config_file.exists() and layout.selection_rows.exists()):
        for part in PARTS:
            discard(layout.root / part)
            (layout.root / part).mkdir()
        if exported.config_file.exists():
            _continue_from(run, exported, layout, len(exported.iterations()))
        elif not run.records() and config.fork_from_run:
            _continue_from(run, Layout(Path(config.fork_from_run)), layout, config.first_iteration)
        elif not run.records():
            _begin(run, study, config)
        ended = sum(record.status in GRADED for record in run.records())
        is_behind = len(layout.iterations()) < config.first_iteration + ended
        if is_behind or not layout.selection_rows.exists():
            message = f"the files of run {run.id} were deleted, so it cannot go on"
            raise InputError(Problem(message, str(layout.root), fix="Start a new run."))
        write_json(layout.config_file, config)
    if not study.selection.folder.exists():
        with building(study.selection.folder) as draft:
            study.data.write_held_out(read(layout.selection_rows, dict[str, list[str]]), draft)


def _hold_dataset(project: Path, study: Study, config: Config) -> None:
    """From here on, the run is safe from changes to the dataset and to its prepared form."""
    with prepared(Path(config.dataset_dir), project, config.overrides) as dataset:
        if dataset.receipt.digest != config.dataset_digest:
            message = "has changed since the run was planned"
            raise InputError(Problem(message, config.dataset_dir, fix="Start a new run."))
        with building(study.vault / "dataset") as draft:
            link_tree(dataset.public, draft, place=copy)  # Its files end up in the output folder.
            if dataset.hidden.exists():
                link_tree(dataset.hidden, draft)


def _begin(run: Run, study: Study, config: Config) -> None:
    layout, data = study.layout, study.data
    selection = data.choose_selection(config.seed)
    train, validation = data.first_split(selection, config.seed)
    extras = (data.folder / side / "extras" for side in ("train", "validation"))
    study.write_split(0, train, validation, *extras)
    documents = layout.datasets / config.dataset
    documents.mkdir(parents=True)
    for name in (DESCRIPTION, "metadata.json"):
        link(f"{data.folder}/{name}", f"{documents}/{name}")
    if (data.folder / "supplementary").exists():
        link_tree(data.folder / "supplementary", documents / "supplementary")
    with run.stage("environment") as stage:
        environment.create(layout.environment, stage, [] if config.conda else None)
    environment.freeze(layout.environment, layout.environments)
    write_atomically(layout.shared / PINS, environment.pins(layout.environment))
    write_json(layout.selection_rows, selection)


def _continue_from(run: Run, source: Layout, layout: Layout, count: int) -> None:
    """Take over an output folder as it stood after its first `count` iterations."""
    kept, take = source.iterations()[:count], partial(link_tree, place=copier())
    working = [each for each in kept if each.status == "success"]
    for each in kept:
        take(source.iteration(each.iteration), layout.iteration(each.iteration))
    for version in range(working[-1].split_version + 1 if working else 1):
        take(source.split(version), layout.split(version))
    take(source.datasets, layout.datasets)
    versions = {0: source.shared / PINS}
    versions |= {each.environment or 0: source.iteration(each.iteration) / PINS for each in working}
    for name in map(str, versions):
        take(source.environments / name, layout.environments / name)
    for version, pins in versions.items():
        frozen = layout.environments / str(version)
        if not environment.is_usable(frozen):
            with run.stage("environment") as stage:
                environment.rebuild(frozen, pins, stage)
    environment.thaw(layout.environments / str(max(versions)), layout.environment)
    write_atomically(layout.shared / PINS, environment.pins(layout.environment))
    numbers = range(count, len(source.iterations()) + 1)
    later = tuple(f"iteration_{number}.{kind}" for number in numbers for kind in ("csv", "json"))
    take(source.selection, layout.selection, without=later)
