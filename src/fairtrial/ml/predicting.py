"""`ml predict`."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fairtrial.formats import Findings
from fairtrial.ml import metrics
from fairtrial.ml.data import flat
from fairtrial.ml.data.inputs import ids_in
from fairtrial.ml.data.labels import Labels, as_numbers, read_labels
from fairtrial.ml.data.source import stamp
from fairtrial.ml.folders import copy, write_json
from fairtrial.ml.grader import figure
from fairtrial.ml.predictions import Answers, average
from fairtrial.ml.saved import Saved
from fairtrial.model import InputError, Problem


def predict(saved: Saved, source: Path, output: Path, artifacts: Path | None = None) -> None:
    """`source` is an `input/` folder, a split folder or a CSV file. Labels in it are scored."""
    if output.is_dir():
        raise InputError(Problem("is a folder", str(output), fix="Name a file for --output."))
    if output.exists() and output.resolve().is_relative_to(source.resolve()):
        fix = "Name another file for --output."
        raise InputError(Problem("is part of the input, and would be lost", str(output), fix=fix))
    inputs, labels = _read_input(saved, source.resolve())
    ids = ids_in(inputs, saved.metadata.input_kind)
    if artifacts:
        saved.members = [replace(saved.members[0], artifacts=artifacts.resolve())]
    first, *others = saved.ready()
    answers = saved.scripts.predict(first, inputs, ids)
    answers = average([answers, *(saved.scripts.predict(m, inputs, answers.ids) for m in others)])
    output.parent.mkdir(parents=True, exist_ok=True)
    answers.write(output)
    saved.say(f"Wrote {len(answers.ids):,} predictions to {output}")
    if labels:
        _score(saved, answers, labels, output.with_suffix(".metrics.json"))


def _read_input(saved: Saved, source: Path) -> tuple[Path, Labels | None]:
    metadata, found, labels = saved.metadata, Findings(), None
    inputs = saved.scratch / "input"
    if not source.exists():
        raise InputError(Problem("does not exist", str(source)))
    if source.is_file() and metadata.input_columns:
        labels = flat.convert(flat.open_flat(source, metadata), "row", metadata, inputs, found)
    elif source.is_file():
        inputs.mkdir()
        is_lone = len(metadata.input_structure) == 1 and metadata.input_structure[0][-1] != "/"
        copy(str(source), str(inputs / (metadata.input_structure[0] if is_lone else source.name)))
    elif (source / "input").is_dir() and "input/" not in metadata.input_structure:
        inputs = source / "input"
        if (source / "labels.csv").is_file():
            labels = read_labels(source / "labels.csv", metadata, found)
    else:
        inputs = source
    for warning in found.warnings:
        saved.say(f"Note: {warning}")
    saved.require_structure(inputs, source)
    stamp(inputs)  # It refuses links, which would lead nowhere in the sandbox.
    return inputs, labels


def _score(saved: Saved, answers: Answers, labels: Labels, file: Path) -> None:
    truth = np.array(as_numbers(labels, saved.metadata))
    rows = answers.of(labels.ids).beside(truth)
    scores = metrics.scores(rows)
    write_json(file, scores)
    saved.say(
        f"{saved.config.metric} is {figure(scores[saved.config.metric])}. All scores are in {file}"
    )
