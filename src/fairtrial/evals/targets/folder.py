"""The throwaway copy of its folder in which a target runs when the suite has no workspace."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from os.path import isdir, isfile, join, realpath
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec import Struct

from fairtrial.evals.suites.discovery import SUITE_NAME, lists_tests
from fairtrial.model import Copy, Part, Problem
from fairtrial.sandbox.tools import inside

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site

_NEVER_COPIED = (".git", ".agentv", ".fairtrial", ".codex-private")
_PRIVATE_FILE = re.compile(r"\.env(\.(?!example|sample|template).+)?|.*\.baseline\.jsonl")


class Survey(Struct):
    """What a folder holds that is not simply shown to an agent."""

    secret: list[str] = []
    """Suites, results and `.env` files."""
    packages: list[str] = []
    """`node_modules` and virtual environments."""


def survey(folder: str, suite_folder: str) -> Survey:
    found = Survey()
    for top, folders, files in os.walk(folder):
        if top != folder and ("pyvenv.cfg" in files or _holds_results(top, folders, files)):
            (found.packages if "pyvenv.cfg" in files else found.secret).append(top)
            folders.clear()
            continue
        found.packages += [join(top, "node_modules")] * ("node_modules" in folders)
        found.secret += (join(top, name) for name in _NEVER_COPIED if name in folders)
        folders[:] = (name for name in folders if name not in (*_NEVER_COPIED, "node_modules"))
        for name in files:
            if is_private(name) or (top == suite_folder and lists_tests(join(top, name))):
                found.secret.append(join(top, name))
    return found


def is_private(name: str) -> bool:
    """Whether a file or folder of this name holds keys, history, results or tests."""
    return bool(
        name in _NEVER_COPIED or _PRIVATE_FILE.fullmatch(name) or SUITE_NAME.fullmatch(name)
    )


def _holds_results(top: str, folders: list[str], files: list[str]) -> bool:
    if ".internal" in folders:
        return isfile(join(top, ".internal", "index.jsonl"))
    return "index.jsonl" in files and "benchmark.json" in files


def packages_for(folder: str, repo_root: str) -> Iterator[str]:
    """Each `node_modules` and virtual environment from `folder` up to the root, nearest first."""
    while True:
        if isdir(modules := join(folder, "node_modules")):
            yield modules
        venvs = (join(folder, name) for name in (".venv", "venv", "env"))
        yield from (venv for venv in venvs if isfile(join(venv, "pyvenv.cfg")))
        if folder == repo_root or not inside(folder, repo_root):
            return
        folder = os.path.dirname(folder)


def is_among(path: str, hidden: Collection[str]) -> bool:
    """Whether a path is one of these real paths, or lies in one."""
    real = PurePath(realpath(path))
    return any(str(each) in hidden for each in (real, *real.parents))


def some_of(paths: Collection[str], start: str) -> str:
    names = [os.path.relpath(path, start) for path in paths]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def modules_in(folder: str) -> Iterator[tuple[str, str]]:
    """The name and path of each package in a `node_modules`."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith("@"):
                yield from ((f"{name}/{n}", path) for n, path in modules_in(join(folder, name)))
            else:
                yield name, join(folder, name)


class FolderCopy:
    """A folder less all that agents must not see. Packages are linked to, not copied."""

    def __init__(self, folder: str, suite_folder: str, root: str, hidden: Collection[str]) -> None:
        """All paths are real ones."""
        self.folder = folder
        found = survey(folder, suite_folder)
        self._left_out = {*found.secret, *found.packages, *(p for p in hidden if inside(p, folder))}
        if inside(home := realpath(os.path.expanduser("~")), folder) and isdir(home):
            # Logins and shell histories are no part of anybody's program.
            self._left_out |= {join(home, name) for name in os.listdir(home) if name[0] == "."}
        own = {os.path.relpath(path, folder): path for path in found.packages}
        around = list(packages_for(folder, root))
        self.packages = (*found.packages, *around)
        self._links = {os.path.basename(path): path for path in reversed(around)} | own
        modules = [path for path in around if path.endswith("/node_modules")]
        if len(modules) > 1:
            # Node would search each in turn, but the copy has no folders above it.
            del self._links["node_modules"]
            for name, path in (each for at in reversed(modules) for each in modules_in(at)):
                self._links[f"node_modules/{name}"] = path

    def holds(self, path: str) -> bool:
        while inside(path, self.folder) and path not in self._left_out:
            if path == self.folder:
                return True
            path = os.path.dirname(path)
        return False

    def copy(self) -> Copy:
        without = (f"/{os.path.relpath(path, self.folder)}" for path in self._left_out)
        # By name too, as a first run makes some of these only after the survey.
        return Copy(self.folder, without=(*_NEVER_COPIED, *sorted(without)))

    def hooks(self) -> tuple[Part, ...]:
        return (Part.of(Links(self._links)),) if self._links else ()


class Links(Struct, frozen=True):
    """A set-up hook that links paths in the workspace to folders on the host."""

    targets: dict[str, str]

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def run(self, site: Site) -> None:
        assert site.folder
        for name, target in self.targets.items():
            (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                (site.folder / name).symlink_to(target)
