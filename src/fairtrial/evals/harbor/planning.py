"""From Harbor task folders to a plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents import Agent, AgentSettings, create
from fairtrial.agents.command import CommandAgent
from fairtrial.agents.reference import Nop
from fairtrial.evals.harbor import SETTINGS, task_folders
from fairtrial.evals.harbor.task import TaskFolder
from fairtrial.formats import Findings
from fairtrial.model import Entrant, InputError, Options, Part, Plan, Problem, Task, Trial, trial_id


class Request(Struct, frozen=True, omit_defaults=True):
    """It is stored with the plan, so that `regrade` can read the same tasks again."""

    paths: tuple[str, ...]
    cwd: str
    agents: tuple[str, ...] = ()
    model: str | None = None
    command: str | None = None
    """A shell line, as a further agent."""
    test_ids: tuple[str, ...] = ()
    threshold: float | None = None


def plan_run(request: Request, options: Options, found: Findings) -> Plan:
    """Warnings go to `found`. Problems are raised, all at once."""
    agents = _agents(request, found)
    entries = [
        (task, Entrant(name, Part.of(agent or folder.oracle())))
        for folder, task in read_tasks(request, options, found)
        for name, agent in agents.items()
    ]
    found.raise_problems()
    if not entries:
        raise InputError(Problem("no task is selected", fix="Check --test-id."))
    trials = tuple(
        Trial(trial_id(task.id, entrant.name, attempt), task, entrant, attempt)
        for attempt in range(1, options.repeat + 1)
        for task, entrant in entries
    )
    return Plan(
        "harbor",
        ", ".join(Path(request.cwd, path).resolve().name for path in request.paths[:3]),
        trials,
        replace(options, sandbox="container") if options.sandbox == "auto" else options,
        request.cwd,
        hidden=tuple(map(str, _folders(request, found))),
        env_files=(f"{request.cwd}/.env",),
        data=msgspec.to_builtins(request),
    )


def read_tasks(
    request: Request, options: Options | None, found: Findings
) -> Iterator[tuple[TaskFolder, Task]]:
    """With no `options`, the tasks are only checked."""
    seen: dict[str, Path] = {}
    for path in _folders(request, found):
        with found.catching():
            folder = TaskFolder(path, found, options)
            if not _is_selected(folder, request.test_ids):
                continue
            if (twin := seen.setdefault(folder.name, path)) != path:
                message = f"has the name '{folder.name}', as {twin} has"
                raise InputError(Problem(message, str(path), fix="Give one another [task] name."))
            yield folder, folder.task(1.0 if request.threshold is None else request.threshold)


def _folders(request: Request, found: Findings) -> list[Path]:
    folders: list[Path] = []
    for path in request.paths:
        if not (more := task_folders(Path(request.cwd, path))):
            fix = f"Name a folder with a {SETTINGS}, or a folder of such. Suites take --target."
            found.add([Problem("is not a Harbor task or dataset", path, fix=fix)])
        folders += more
    return list(dict.fromkeys(folders))


def _is_selected(folder: TaskFolder, globs: Sequence[str]) -> bool:
    names = (folder.name, folder.path.name)
    return not globs or any(fnmatchcase(name, glob) for name in names for glob in globs)


def _agents(request: Request, found: Findings) -> dict[str, Agent | None]:
    """The oracle is `None`, as each task has its own."""
    agents: dict[str, Agent | None] = {}
    for name in request.agents:
        if name in ("oracle", "nop"):
            agents[name] = Nop() if name == "nop" else None
            continue
        try:
            agents[name] = create(name, AgentSettings(model=request.model))
        except InputError as error:
            found.add(error.problems)
    if request.command:
        agents["command"] = CommandAgent(request.command)
    if not (request.agents or request.command):
        found.add([Problem("Harbor tasks need an agent", fix="Add --agent NAME, such as oracle.")])
    return agents
