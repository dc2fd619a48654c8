"""The bench tasks that a run can be started on."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairtrial.bench.config import read_workspace
from fairtrial.bench.task_folder import SUFFIX, TaskFolder
from fairtrial.formats import Findings
from fairtrial.model import InputError

_DEEPEST = 3
_MOST_FOLDERS = 5000
_NOT_TASKS = {"evals", "hidden", "node_modules", "runs", "solution", "starter", "venv"}


def task_names() -> list[str]:
    """Folders near the working directory that hold task files or workspaces."""
    return sorted(_search())


def task_called(name: str) -> TaskFolder:
    """The page may name only a task that is offered to it."""
    if name not in _search():
        raise InputError(f"There is no task folder '{name}' here.")
    return TaskFolder(name)


def describe(task: TaskFolder) -> dict[str, Any]:
    return {
        "files": [file.name for file in task.task_files],
        "graded": task.features_file is not None,
        "workspaces": [_workspace(task, key, at) for key, at in task.workspaces().items()],
    }


def _workspace(task: TaskFolder, key: str, folder: Path) -> dict[str, Any]:
    found = Findings()
    read = read_workspace(task, key, folder, found)
    runs = read[0].model or read[0].agent if read else None
    return {"key": key, "runs": runs, "problems": list(map(str, found.problems))}


def _search() -> Iterator[str]:
    pending = deque([Path()])
    for _ in range(_MOST_FOLDERS):
        if not pending:
            return
        folder = pending.popleft()
        with suppress(OSError, InputError):
            task = TaskFolder(folder)
            if task.task_files or task.workspaces():
                yield str(folder)
            if len(folder.parts) < _DEEPEST:
                pending += (folder / e.name for e in os.scandir(folder) if _may_hold_tasks(e))


def _may_hold_tasks(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    set_apart = name.startswith(".") or name.endswith(SUFFIX) or name in _NOT_TASKS
    return not set_apart and entry.is_dir(follow_symlinks=False)
