"""With no workspace, a `cli` target works in a copy of a folder. Scripts see that in its place.

A script runs in a tree of links to the project, with copies of what the agent changed. So its
relative paths lead where they do in the project, and the agent cannot replace a grader.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from fairtrial.grading.protocol import Work
from fairtrial.model import Access, Command

STEERS_A_LAUNCHER = frozenset(
    {"bunfig.toml", "package.json", "node_modules", "tsconfig.json", ".npmrc", ".env"}
    | {"pyproject.toml", "uv.toml", "uv.lock", ".python-version", ".venv"}
)
_SECONDS = 600

Layout = dict[str, "Layout"]
"""The names in a folder that differ from the project's. An empty one is a changed file."""


def shadowed(work: Work, cwd: Path, root: Path, script: Path | None) -> str:
    """The folder to run in. If the command starts a script, its launcher keeps its own settings."""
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
        elif not (script and _steers(path, cwd)):
            _add(layout, path.relative_to(root))
    top = Path(work.paths.control, "project" if script else "whole-project")
    builder = _Builder(root, top, copied, Path(work.paths.workspace), cwd)
    lines = [f"if [ ! -d {shlex.quote(str(top))} ]; then", *builder.folder(root, layout), "fi"]
    if script and script.is_relative_to(root) and _imports_the_work(script, work):
        lines += _unlinked(script, root, top)
    stdin = os.fsencode("\n".join(lines))
    access = Access(reads=(str(script),) if script else ())
    work.run(Command(("/bin/sh",), stdin=stdin, timeout=_SECONDS, access=access, log="shadow"))
    return str(top / cwd.relative_to(root))


def _imports_the_work(script: Path, work: Work) -> bool:
    """Whether it names a module that the prompt asks for, and that the agent wrote.

    Any other script stays a link, and so imports from the project, where no agent has written.
    """
    asked = set(re.findall(r"[\w-]+\.(?:py|[cm]?[jt]s)\b", work.trial.task.prompt.text))
    stems = {Path(name).stem for name in work.changes() if os.path.basename(name) in asked}
    return not stems.isdisjoint(re.findall(r"[\w-]+", script.read_text(errors="replace")))


def _unlinked(script: Path, root: Path, top: Path) -> Iterator[str]:
    """Shell lines that put a copy of the script in place of the link that leads to it."""
    for part in reversed(script.relative_to(root).parents[:-1]):
        real, shadow = root / part, shlex.quote(str(top / part))
        links = shlex.join(str(real / name) for name in os.listdir(real))
        yield f"if [ -L {shadow} ]; then rm {shadow}; mkdir {shadow}; ln -s {links} {shadow}/; fi"
    yield shlex.join(["rm", "-f", str(top / script.relative_to(root))])
    yield shlex.join(["cp", "-p", str(script), str(top / script.relative_to(root))])


def _steers(path: Path, cwd: Path) -> bool:
    return any(
        each.name in STEERS_A_LAUNCHER and cwd.is_relative_to(each.parent)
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
