"""From a task folder to a plan."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from fairtrial.bench.config import Workspace, read_workspace
from fairtrial.bench.features import read_grading
from fairtrial.bench.judging import Judging
from fairtrial.bench.landing import has_landed_before, leftovers
from fairtrial.bench.rewrite import Rewriting
from fairtrial.bench.task_folder import FEATURES, SUFFIX, TaskFolder
from fairtrial.formats import Findings, did_you_mean
from fairtrial.model import (
    Access,
    Copy,
    Entrant,
    Options,
    Part,
    Plan,
    Problem,
    Prompt,
    Recipe,
    Task,
    Trial,
    trial_id,
)
from fairtrial.store import Store

DEFAULT_TIMEOUT = 1800.0


class Request(Struct, frozen=True):
    """What the user asked of `bench run`."""

    models: tuple[str, ...] = ()
    prompt: str | None = None
    start: Literal["fresh", "continue"] | None = None
    label: str = "benchmark"
    rewrite_timeout: float | None = None
    """Given only if the task files are to be rewritten."""
    judging: Judging = Judging()


class Facts(Struct, frozen=True):
    """What a run keeps in `Plan.data`."""

    task_dir: str
    label: str
    prompt: str
    workspaces: tuple[Workspace, ...]
    judging: Judging = Judging()
    derive: bool = False

    @classmethod
    def of(cls, plan: Plan) -> Facts:
        return msgspec.convert(plan.data, cls)


def task_of(plan: Plan) -> TaskFolder:
    return TaskFolder(Facts.of(plan).task_dir, Path(plan.project or ""))


def plan_run(task: TaskFolder, request: Request, options: Options, found: Findings) -> Plan:
    """The plan holds the workspaces that have no problem, so that the engine can check those."""
    prompt, grading = _prompt(task, request, found), read_grading(task, found, request.judging)
    where = {"FAIRTRIAL_PROJECT": str(task.root), "FAIRTRIAL_TASK": str(task.path)}
    workspaces, entries = [], []
    for key, folder in _selected(task, request.models, found).items():
        if read := read_workspace(task, key, folder, found):
            workspace, agent = read
            if request.rewrite_timeout is not None and task.task_files:
                names = tuple(file.name for file in task.task_files)
                agent = Rewriting(Part.of(agent), names, request.rewrite_timeout)
            work = Task(
                task.name,
                Prompt(prompt),
                _recipe(task, workspace, request, found),
                grading.graders,
                timeout=DEFAULT_TIMEOUT,
                access=Access(env=where if workspace.agent == "command" else {}),
                protect=grading.protect,
            )
            workspaces.append(workspace)
            entries.append((work, Entrant(key, Part.of(agent))))
    # Attempt by attempt, so that a slow hour at a provider or a spent budget hits all alike.
    trials = tuple(
        Trial(trial_id(task.name, entrant.name, attempt), work, entrant, attempt)
        for attempt in range(1, options.repeat + 1)
        for work, entrant in entries
    )
    facts = Facts(
        str(task.path), request.label, prompt, tuple(workspaces), request.judging, grading.derive
    )
    return Plan(
        "bench",
        task.name,
        trials,
        options,
        project=str(task.root),
        hidden=task.answers() + (str(task.path / FEATURES[0]),) * grading.derive,
        private=task.private(),
        env_files=task.env_files(),
        env_files_win=True,
        data=msgspec.to_builtins(facts),
    )


def _selected(task: TaskFolder, models: Sequence[str], found: Findings) -> dict[str, Path]:
    known = task.workspaces()
    if not known:
        fix = f"Run: fairtrial bench init {task.path}"
        found.add([Problem(f"holds no <key>{SUFFIX}/bench.toml", str(task.path), fix=fix)])
        return {}
    for key in models:
        if key not in known:
            fix = did_you_mean(key, known) or f"Choose from: {', '.join(known)}"
            found.add([Problem(f"has no {key}{SUFFIX}/bench.toml", str(task.path), fix=fix)])
    return {key: known[key] for key in models or known if key in known}


def _prompt(task: TaskFolder, request: Request, found: Findings) -> str:
    if request.prompt is not None:
        if not request.prompt.strip():
            found.add([Problem("the prompt is empty", fix="Give one, or leave the flag out.")])
        return request.prompt
    if not task.task_files:
        fix = "Add a PRD.md, or give --prompt."
        found.add([Problem("holds no PRD*.md, TASK*.md or prompt*.md", str(task.path), fix=fix)])
    names = " and ".join(f"./{file.name}" for file in task.task_files)
    return f"Read {names}, and implement all that is asked there, in the current folder."


def _recipe(task: TaskFolder, workspace: Workspace, request: Request, found: Findings) -> Recipe:
    extra = leftovers(task, workspace)
    if extra and request.start == "continue":
        return task.recipe(Copy(workspace.path, without=tuple(f"/{n}" for n in workspace.kept)))
    if extra and request.start is None and not has_landed_before(Store(), workspace):
        listed = ", ".join(extra[:3]) + (", ..." if extra[3:] else "")
        fix = (
            "Add --fresh to start clean (they are moved to runs/<id>/<key>/previous/), "
            "or --continue to start from them."
        )
        found.add([Problem(f"already holds other files: {listed}", workspace.path, fix=fix)])
    return task.recipe()
