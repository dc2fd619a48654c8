"""Where everything lies in a 1ShotBench project."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from fairtrial.model import InputError, Problem
from fairtrial.store import write_atomically

CONFIG = "bench.toml"
SUFFIX = "-workspace"
_TASK_FILES = ("prd*.md", "task*.md", "prompt*.md")
FEATURES = ("features.yaml", "features.yml", "features.json")


def repository_around(folder: Path) -> Path | None:
    return next((at for at in (folder, *folder.parents) if (at / ".git").exists()), None)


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
        near = repository_around(here) or here
        self.path = next(
            (p for p in (here / path, near / path) if p.is_dir()), here / path
        ).resolve()
        if not self.path.is_dir():
            fix = "Name the folder that holds the task's PRD.md."
            raise InputError(Problem("is not a folder", os.fspath(path), fix=fix))
        in_reach = self.path.is_relative_to(near)
        self.root = root or (near if in_reach else repository_around(self.path) or near)
        """The project: `runs/`, `.env`, skills and relative paths start here."""
        self.name = self.path.name
        self.starter = self.path / "starter"
        self.solution = self.path / "solution"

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

    def env_files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(at / ".env") for at in (self.path, self.root)))

    def answers(self) -> tuple[str, ...]:
        """What graders use, in this task and in those beside it."""
        return tuple(path for task in self._tasks for path in answers_in(task))

    def private(self) -> tuple[str, ...]:
        """Other agents' work and earlier results."""
        workspaces = (path for task in self._tasks for path in task.glob(f"*{SUFFIX}"))
        notes = self.path / ".codex-private"
        return tuple(map(str, (*workspaces, notes, self.root / "runs", self.root / "evals")))

    def refresh(self, workspace: Path) -> Iterator[tuple[str, Path]]:
        """Copy the task files into a workspace, and say of each whether it had to be copied."""
        for source in self.task_files:
            target, content = workspace / source.name, source.read_bytes()
            is_plain = target.is_file() and not target.is_symlink()
            if (is_plain and target.read_bytes() == content) or (
                target.is_dir() and not target.is_symlink()
            ):
                yield "skip", target
            else:
                write_atomically(target, content)
                yield "copy", target

    @cached_property
    def _tasks(self) -> list[Path]:
        if not self.path.parent.is_relative_to(self.root):
            return [self.path]
        beside = {config.parent.parent for config in self.path.parent.glob(f"*/*{SUFFIX}/{CONFIG}")}
        return sorted({self.path, *beside})
