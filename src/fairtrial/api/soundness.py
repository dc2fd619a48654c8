"""Showing that a task is sound: its own solution passes, and doing nothing fails."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from fairtrial.agents.reference import SOLVER, Nop, Oracle
from fairtrial.api.runs import start
from fairtrial.bench.features import read_grading
from fairtrial.bench.planning import DEFAULT_TIMEOUT
from fairtrial.bench.task_folder import TaskFolder
from fairtrial.engine import Progress
from fairtrial.evals import harbor
from fairtrial.evals.harbor import planning
from fairtrial.formats import Findings
from fairtrial.model import (
    Cancelled,
    Entrant,
    InputError,
    Mount,
    Options,
    Part,
    Plan,
    Problem,
    Prompt,
    Record,
    Task,
    Trial,
    trial_id,
)

_EXPECTED = {"oracle": "passed", "nop": "failed"}


class Verdict(Struct, frozen=True):
    task: str
    run_id: str
    faults: tuple[str, ...]
    """None, for a sound task."""


def plans_for(paths: Sequence[str], options: Options, found: Findings) -> list[Plan]:
    """One for all Harbor tasks, and one for each bench task. Warnings go to `found`."""
    of_harbor = tuple(filter(harbor.task_folders, paths))
    plans = []
    for path in paths:
        if path not in of_harbor:
            with found.catching():
                plans.append(_bench_plan(path, options, found))
    if of_harbor:
        request = planning.Request(of_harbor, os.getcwd(), tuple(_EXPECTED))
        plans.append(planning.plan_run(request, options, found))
    found.raise_problems()
    return plans


def verdicts(plan: Plan, progress: Progress | None = None) -> list[Verdict]:
    result = start(plan, progress=progress)
    if result.interrupted:
        raise Cancelled("the run was interrupted")
    faults: dict[str, list[str]] = {}
    for record in result.trials:
        faults.setdefault(record.task, []).extend(_faults(record))
    return [Verdict(task, result.run_id, tuple(dict.fromkeys(f))) for task, f in faults.items()]


def _faults(record: Record) -> Iterator[str]:
    if record.status == _EXPECTED[record.agent]:
        return
    if record.status == "passed":
        yield "it passes with no work done"
    elif record.status == "failed":
        failed = (check for check in record.checks if check.passed is False)
        yield from (f"its solution fails '{check.name}': {check.reason}" for check in failed)
        yield from record.flags
    else:
        ungraded = (check.reason for check in record.checks if check.passed is None)
        yield f"{record.agent}: {record.status}: {record.error or next(ungraded, 'no verdict')}"


def _bench_plan(path: str, options: Options, found: Findings) -> Plan:
    if not Path(path, "solution").is_dir():
        fix = f"--run takes Harbor tasks, and bench tasks whose solution/ holds {SOLVER} or files."
        raise InputError(Problem("has no solution to try", path, fix=fix))
    folder = TaskFolder(path)
    grading = read_grading(folder, found)
    solution = folder.path / "solution"
    recipe = folder.recipe()
    task = Task(
        folder.name,
        Prompt(""),
        recipe,
        grading.graders,
        timeout=DEFAULT_TIMEOUT,
        protect=grading.protect,
    )
    oracle = Oracle(Mount(str(solution)), (solution / SOLVER).is_file())
    entrants = (Entrant("oracle", Part.of(oracle)), Entrant("nop", Part.of(Nop())))
    trials = tuple(
        Trial(trial_id(task.id, entrant.name, attempt), task, entrant, attempt)
        for attempt in range(1, options.repeat + 1)
        for entrant in entrants
    )
    return Plan(
        "api",
        folder.name,
        trials,
        options,
        project=str(folder.root),
        hidden=folder.answers(),
        private=folder.private(),
        env_files=folder.env_files(),
        env_files_win=True,
    )
