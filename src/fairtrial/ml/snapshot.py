"""`best_iteration_snapshot/`: a model that needs nothing else in the workspace or the store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from fairtrial.ml.folders import Place, building, copy, link, link_tree
from fairtrial.ml.layout import (
    ARTIFACTS,
    ENVIRONMENT,
    MEMBERS,
    SNAPSHOTS_OWN,
    STATE,
    Iteration,
    read,
)
from fairtrial.ml.scripts import Model
from fairtrial.ml.study import Study


def keep_best(study: Study) -> None:
    """Make the snapshot that of the best iteration, unless it is."""
    ranked, file = study.ranked(), study.layout.best / STATE
    if ranked and not (file.exists() and read(file, Iteration).iteration == ranked[0].iteration):
        best = {ranked[0].iteration: study.model(ranked[0])}
        write_snapshot(study.layout.best, best)


def write_snapshot(folder: Path, members: Mapping[int, Model], place: Place = link) -> None:
    """The first member lies at the top, and any others in `ensemble/`.

    Code and notes are copied. Weights and environments, which can be large, go through `place`.
    """
    with building(folder) as draft:
        for rank, (number, model) in enumerate(members.items()):
            top = draft / MEMBERS / f"iteration_{number}" if rank else draft
            link_tree(model.folder, top, SNAPSHOTS_OWN, place=copy)
            link_tree(model.artifacts, top / ARTIFACTS, place=place)
            link_tree(model.environment, top / ENVIRONMENT, place=place)


def members_of(folder: Path) -> Sequence[Model]:
    places = [folder, *sorted(folder.glob(f"{MEMBERS}/iteration_*"))]
    return [Model.at(place, place / ENVIRONMENT) for place in places]
