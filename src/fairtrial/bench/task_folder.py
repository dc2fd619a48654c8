"""Where everything lies in a 1ShotBench project."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from fairtrial.model import Copy, InputError, Problem, Recipe
from fairtrial.store import write_atomically
from fairtrial.store.store import MARKER

CONFIG = "bench.toml"
SUFFIX = "-workspace"
_TASK_FILES = ("prd*.md", "task*.md", "prompt*.md")
FEATURES = ("features.yaml", "features.yml", "features.json")


def _repository_around(folder: Path) -> Path | None:
    return next((at for at in (folder, *folder.parents) if (at / ".git").exists()), None)


def project_here() -> Path:
    """In a workspace, an agent's `.env` would steer the run, and its result replace the store."""
    here = Path.cwd()
    for at in (here, *here.parents):
        if at.name.endswith(SUFFIX) and (at / CONFIG).is_file():
            fix = "Run this from the project's folder."
            raise InputError(Problem("is an agent's workspace", str(at), fix=fix))
    return _repository_around(here) or here


def answers_in(task: Path) -> tuple[str, ...]:
    folders = filter(Path.exists, (task / "hidden", task / "solution"))
    return tuple(map(str, (*_features_in(task), *folders)))


def _features_in(task: Path) -> list[Path]:
    children = sorted(task.iterdir(), reverse=True)
    return [f for name in FEATURES for f in children if f.name.lower() == name and f.is_file()]


def task_files_in(folder: Path) -> list[Path]:
    children = sorted(filter(Path.is_file, folder.iterdir()))
    return [f for f in children if any(fnmatchcase(f.name.lower(), g) for g in _TASK_FILES)]


class TaskFolder:
    def __init__(self, path: str | os.PathLike[str], root: Path | None = None) -> None:
        here = Path.cwd()
        near = root or project_here()
        self.path = next(
            (p for p in (here / path, near / path) if p.is_dir()), here / path
        ).resolve()
        if not self.path.is_dir():
            fix = "Name the folder that holds the task's PRD.md."
            raise InputError(Problem("is not a folder", os.fspath(path), fix=fix))
        in_reach = self.path.is_relative_to(near)
        self.root = root or (near if in_reach else _repository_around(self.path) or near)
        """The project: `runs/`, `.env`, skills and relative paths start here."""
        self.name = self.path.name
        self.starter = self.path / "starter"
        self.solution = self.path / "solution"
        self._stores: set[Path] = set()

    @cached_property
    def task_files(self) -> list[Path]:
        return task_files_in(self.path)

    @property
    def features_file(self) -> Path | None:
        return next(iter(_features_in(self.path)), None)

    def workspaces(self) -> dict[str, Path]:
        """Each workspace, by its key."""
        configs = sorted(self.path.glob(f"?*{SUFFIX}/{CONFIG}"))
        return {config.parent.name.removesuffix(SUFFIX): config.parent for config in configs}

    def recipe(self, start: Copy | None = None) -> Recipe:
        """The task files, on top of `start` or else of `starter/`."""
        if start is None and self.starter.is_dir():
            start = Copy(str(self.starter), without=(f"/{CONFIG}",))
        task_files = (Copy(str(file), file.name) for file in self.task_files)
        return Recipe((*filter(None, [start]), *task_files))

    def env_files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(at / ".env") for at in (self.path, self.root)))

    def answers(self) -> tuple[str, ...]:
        """What graders use, in this task and in those beside it."""
        return tuple(path for task in sorted(self._tasks) for path in answers_in(task))

    def private(self) -> tuple[str, ...]:
        """Other agents' work and earlier results."""
        workspaces = (path for task in self._tasks for path in task.glob(f"*{SUFFIX}"))
        results = [self.root / "runs", self.root / "evals"]
        for folder in list(results):
            if self.path.is_relative_to(folder):  # Here it holds tasks too.
                results.remove(folder)
                results += (summary.parent for summary in folder.glob("*/summary.json"))
        return tuple(map(str, (*workspaces, *results, *self._stores, self.path / ".codex-private")))

    def look_into(self, shown: Path) -> None:
        """Find the other tasks and stores in a part of the project that an agent may read."""
        shown = self.root if self.root.is_relative_to(shown) else shown
        for top, folders, files in os.walk(shown) if shown.is_relative_to(self.root) else ():
            if top.endswith(SUFFIX) and CONFIG in files:
                self._tasks.add(Path(top).parent)
            elif MARKER in files:
                self._stores.add(Path(top))
            elif "pyvenv.cfg" not in files:
                folders[:] = (name for name in folders if name not in (".git", "node_modules"))
                continue
            folders.clear()

    def refresh(self, workspace: Path, previous: Path | None = None) -> Iterator[tuple[str, Path]]:
        """Copy the task files into a workspace, and say of each whether it had to be copied.

        A file that differs is first copied to `previous`, if that is given.
        """
        for source in self.task_files:
            target, content = workspace / source.name, source.read_bytes()
            old = target.read_bytes() if target.is_file() and not target.is_symlink() else None
            if old == content or (target.is_dir() and not target.is_symlink()):
                yield "skip", target
                continue
            if previous and old is not None:
                previous.mkdir(parents=True, exist_ok=True)
                write_atomically(previous / source.name, old)
            write_atomically(target, content)
            yield "copy", target

    @cached_property
    def _tasks(self) -> set[Path]:
        if not self.path.parent.is_relative_to(self.root):
            return {self.path}
        beside = self.path.parent.glob(f"*/*{SUFFIX}/{CONFIG}")
        return {self.path, *(config.parent.parent for config in beside)}
