"""One search, which goes on from an earlier one: `python -m automl REQUEST_AS_JSON`.

It reads `$FAIRTRIAL_DATA`, and writes `summary.json` and `held_out.npz` to `search_state/`.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .budget import affordable
from .files import UNREADABLE_STATUS, Unreadable
from .models import Task
from .sample import Sample
from .search import PATIENCE, Search
from .trials import Problem, Trial, shortlist

STATE = Path("search_state")
QUICK_TRIALS = 4


class Request(NamedTuple):
    metric: str
    classes: list[int]
    seed: int
    until: float
    """Unix time."""
    train_seconds: float
    ignored: list[str]
    earlier: str | None
    """The folder in which an earlier search ran."""
    quick: bool


def main(request: Request) -> None:
    deadline = time.monotonic() + request.until - time.time()
    task = Task(request.metric, tuple(request.classes), request.seed)
    folder = Path(request.earlier or "") / STATE
    earlier = json.loads((folder / "summary.json").read_text()) if request.earlier else {}
    data = Path(os.environ["FAIRTRIAL_DATA"])
    sample = Sample(data, task, request.ignored, deadline, earlier.get("search_rows"))
    problem = Problem(task, sample.matrices, sample.labels, sample.groups)
    rows = task, sample.table.index.tolist(), problem.held_out.tolist(), problem.truth.tolist()
    fingerprint = hashlib.sha256(repr(rows).encode()).hexdigest()
    trials = _load(folder, earlier) if earlier.get("fingerprint") == fingerprint else []
    # What was cut off before gets another go, if there is clearly time for it now.
    seconds = (deadline - time.monotonic()) / len(problem.folds)
    trials = [trial for trial in trials if not trial.out_of_time or trial.seconds > seconds / 2]
    search = Search(problem, list(trials))
    start = search.mark
    search.run(deadline, QUICK_TRIALS if request.quick else np.inf)
    exhausted = search.mark == start and search.stale >= PATIENCE
    summary = {"fingerprint": fingerprint, "inherited": len(trials), "exhausted": exhausted}
    _save(search, summary | sample.summary() | _recipe(search, sample, request.train_seconds))


def _recipe(search: Search, sample: Sample, train_seconds: float) -> dict[str, Any]:
    weighted = [(weight, search.trials[n]) for n, weight in search.weights.items()]
    return {
        "members": [member._asdict() for member in affordable(weighted, sample, train_seconds)],
        "class_weights": search.problem.class_weights(np.asarray(search.blend)),
    }


def _save(search: Search, summary: dict[str, Any]) -> None:
    STATE.mkdir(exist_ok=True)
    summary["folds"] = len(search.problem.folds)
    summary["trials"] = [trial._replace(held_out=None)._asdict() for trial in search.trials]
    (STATE / "summary.json").write_text(json.dumps(summary, indent=1))
    arrays: dict[str, Any] = {str(n): search.trials[n].held_out for n in shortlist(search.trials)}
    arrays |= {"truth": search.problem.truth, "blend": search.blend}
    np.savez(STATE / "held_out.npz", **arrays)


def _load(folder: Path, summary: dict[str, Any]) -> list[Trial]:
    with np.load(folder / "held_out.npz") as arrays:
        return [
            Trial(**fields | {"held_out": arrays.get(str(n))})
            for n, fields in enumerate(summary["trials"])
        ]


if __name__ == "__main__":
    try:
        main(Request(**json.loads(sys.argv[1])))
    except Unreadable as error:
        print(error, file=sys.stderr)
        sys.exit(UNREADABLE_STATUS)
