"""From `current_iteration/` to `iteration_<n>/`, with an `output.json` for each of the steps."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fairtrial.ml import environment
from fairtrial.ml.config import EVALUATION, STEPS
from fairtrial.ml.folders import building, copy, discard, link_tree, walk, write_json
from fairtrial.ml.layout import ARTIFACTS, INFERENCE, PINS, STATE, TRAIN, Iteration, Layout, read
from fairtrial.ml.metrics import METRICS
from fairtrial.ml.study import Study
from fairtrial.ml.submission import read_notes
from fairtrial.model import Record
from fairtrial.store import remove, write_atomically

_MOST_FILES_NAMED = 200


def archive(study: Study, record: Record, logs: Path, given_split: int) -> Iteration:
    """The iteration's folder appears whole or not at all, and last, so this can be done again."""
    layout = study.layout
    state = _ended(read(layout.current / STATE, Iteration), record)
    if state.status == "success":
        pins = environment.pins(layout.frozen(state))
        write_atomically(layout.shared / PINS, pins)
    else:
        state = replace(state, split_version=given_split, environment=None)
        _undo(layout, given_split)
        pins = (layout.shared / PINS).read_text()
    _keep_logs(logs, layout.extras / "logs" / f"iteration_{state.iteration}")
    with building(layout.iteration(state.iteration)) as draft:
        if layout.step.exists():
            link_tree(layout.step, draft)
        for file in layout.current.glob("eval_predictions_*.csv"):
            remove(draft / file.name)
            copy(str(file), str(draft / file.name))
        link_tree(layout.current / "runtime_info", draft / "runtime_info")
        for name in (PINS, f"runtime_info/{PINS}"):
            write_atomically(draft / name, pins)
        write_json(draft / STATE, state)
        _write_steps(study, draft, state, given_split)
    with building(layout.current) as draft:
        for name in (layout.step.name, "runtime_info"):
            (draft / name).mkdir()
    return layout.with_selection(state)


def _ended(state: Iteration, record: Record) -> Iteration:
    if state.status == "running":
        why = "; ".join(record.flags) or f"the trial ended as '{record.status}'"
        state = replace(state, status="failed", failure=why)
    if state.failure and record.status == "timeout":
        state = replace(state, failure=f"the agent ran out of time, and {state.failure}")
    is_last = bool(record.notes.get("baseline", {}).get("finished"))
    return replace(state, ended_at=time.time(), is_last=is_last)


def _undo(layout: Layout, given_split: int) -> None:
    """A failed iteration leaves no split, and no mark on the environment."""
    discard(layout.split(given_split + 1))
    good = max((each.environment or 0 for each in layout.iterations()), default=0)
    discard(layout.environments / str(good + 1))
    environment.thaw(layout.environments / str(good), layout.environment)


def _keep_logs(logs: Path, folder: Path) -> None:
    with building(folder) as draft, suppress(FileNotFoundError):
        link_tree(logs, draft)


def _write_steps(study: Study, folder: Path, state: Iteration, given_split: int) -> None:
    def path(name: str) -> str | None:
        return f"run/iteration_{state.iteration}/{name}" if (folder / name).exists() else None

    split = study.layout.split(state.split_version).relative_to(study.layout.root)
    artifacts = sorted((folder / ARTIFACTS).glob("*"), key=lambda file: -file.stat().st_size)
    facts: dict[str, dict[str, Any]] = {
        "data_split": {
            "train_path": f"{split}/train",
            "val_path": f"{split}/validation",
            "mini_train_path": f"{split}/mini_train",
            "split_changed": state.split_version != given_split,
            "split_version": state.split_version,
        },
        "model_training": {
            "path_to_train_file": path(TRAIN),
            "path_to_model_file": path(f"{ARTIFACTS}/{artifacts[0].name}") if artifacts else None,
            "path_to_artifacts_dir": path(ARTIFACTS),
        },
        "model_inference": {"path_to_inference_file": path(INFERENCE)},
    }
    for step in STEPS:
        if not (folder / step).is_dir():
            remove(folder / step)
            (folder / step).mkdir()
        files = [name for name, entry in walk(folder / step) if entry.is_file()]
        files.sort(key=lambda name: name.count("/"))
        created = [name for name in files if name != "output.json"][:_MOST_FILES_NAMED]
        payload = read_notes(folder / step) | facts.get(step, {}) | {"files_created": created}
        _write_step(folder, step, payload)
    _write_step(folder, EVALUATION, _evaluation(study, state))


def _evaluation(study: Study, state: Iteration) -> dict[str, Any]:
    metric = METRICS[study.config.metric]
    merit = metric.merit(study.layout.with_selection(state).selection(metric.name))
    is_best = all(merit > metric.merit(each.selection(metric.name)) for each in study.ranked())
    selection = {"selection": {metric.name: state.coarse_selection}} if state.scores else {}
    return {
        "metrics": {
            f"{split}/{name}": value
            for split, scores in (state.scores | selection).items()
            for name, value in scores.items()
        },
        "is_new_best": state.status == "success" and is_best,
        "status": state.status,
    }


def _write_step(folder: Path, step: str, payload: dict[str, Any]) -> None:
    file, kind = folder / step / "output.json", f"{step.title().replace('_', '')}Output"
    remove(file)
    write_json(file, {"step_id": step, "model_type": kind, "payload": payload})
