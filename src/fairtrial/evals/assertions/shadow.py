"""With no workspace, a `cli` target works in a copy of a folder. Scripts see that in its place.

A script runs in a tree of links to the project, with copies of what the agent changed. So its
relative paths lead where they do in the project, and the agent cannot replace a grader.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from fairtrial.grading.protocol import Work
from fairtrial.model import Command

_STEERS_A_LAUNCHER = frozenset(
    {"bunfig.toml", "package.json", "node_modules", "tsconfig.json", ".npmrc", ".env"}
    | {"pyproject.toml", "uv.toml", "uv.lock", ".python-version", ".venv"}
)
_SECONDS = 600

Layout = dict[str, "Layout"]
"""The names in a folder that differ from the project's. An empty one is a changed file."""


def shadowed(work: Work, cwd: Path, root: Path, *, launches_file: bool) -> str:
    """The folder to run in. If the command starts a file, its launcher keeps its own settings."""
    copied = work.trial.task.data.get("copy_of")
    changes = work.changes() if copied else {}
    if not copied or not changes:
        return str(cwd)
    copied = Path(copied)
    root = root if copied.is_relative_to(root) else copied
    if not cwd.is_relative_to(root):
        return str(cwd)
    layout: Layout = {}
    _add(layout, cwd.relative_to(root))
    for name, change in changes.items():
        path = copied / name
        if change == "added" and os.path.isfile(path):
            work.flag(f"graders see the project's {name}, not the one that the agent wrote")
        elif not (launches_file and _steers(path, cwd)):
            _add(layout, path.relative_to(root))
    top = Path(work.paths.control, "project" if launches_file else "whole-project")
    builder = _Builder(root, top, copied, Path(work.paths.workspace), cwd)
    script = "\n".join([f"[ -d {shlex.quote(str(top))} ] && exit", *builder.folder(root, layout)])
    work.run(Command(("/bin/sh",), stdin=os.fsencode(script), timeout=_SECONDS, log="shadow"))
    return str(top / cwd.relative_to(root))


def _steers(path: Path, cwd: Path) -> bool:
    return any(
        each.name in _STEERS_A_LAUNCHER and cwd.is_relative_to(each.parent)
        for each in (path, *path.parents)
    )


def _add(layout: Layout, path: Path) -> None:
    for name in path.parts:
        layout = layout.setdefault(name, {})


class _Builder:
    def __init__(self, root: Path, top: Path, copied: Path, workspace: Path, cwd: Path) -> None:
        self._root, self._top, self._cwd = root, top, cwd
        self._copied, self._workspace = copied, workspace

    def folder(self, folder: Path, layout: Layout) -> Iterator[str]:
        """Shell lines that make the shadow of a folder of the project."""
        shadow = self._top / folder.relative_to(self._root)
        yield shlex.join(["mkdir", "-p", str(shadow)])
        if unchanged := [str(folder / name) for name in os.listdir(folder) if name not in layout]:
            yield shlex.join(["ln", "-s", *unchanged, f"{shadow}/"])
        for name, inside in layout.items():
            path = folder / name
            if os.path.isdir(path) and (inside or self._cwd == path):
                yield from self.folder(path, inside)
            else:
                source = shlex.quote(str(self._workspace / path.relative_to(self._copied)))
                yield f"[ ! -e {source} ] || cp -RPp {source} {shlex.quote(str(shadow))}/"
