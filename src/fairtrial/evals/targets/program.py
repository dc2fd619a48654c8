"""A `cli` target can read the program that it is: the files that it names, and their packages."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from os.path import dirname, isfile, join, realpath
from shlex import quote

from msgspec import Struct

from fairtrial.evals.targets.folder import FolderCopy, is_among, modules_in, packages_for
from fairtrial.model import Access, Mount
from fairtrial.sandbox.tools import SYSTEM, inside

_WORD = re.compile(
    r"""(?P<written>>\s*)?(?: '(?P<single>[^'\n]*\ [^'\n]*\.\w+)'
                            | "(?P<double>[^"\n]*\ [^"\n]*\.\w+)"
                            | ["']?(?P<bare>[^\s'"`=;&|<>(){}\[\]:,$*\\]+) )""",
    re.VERBOSE,
)
"""What could be a path: a run of plain characters, or a quoted file name with spaces."""
_FIRST_PROGRAM = re.compile(r"\s*([\w.+-]+)(?:\s|$)")
_SHELL_WORDS = {
    *("if", "for", "while", "until", "case", "cd", "exec", "exit", "export", "set", "unset", "."),
    *("read", "trap", "ulimit", "umask", "eval", "command", "source", "type", "wait", "time"),
}
_NO_FILES = ("/proc", "/sys", "/dev")


class Surroundings(Struct, frozen=True):
    """Where a target's program starts."""

    repo_root: str
    hidden: Collection[str]
    copy: FolderCopy | None = None
    """The folder whose copy is the workspace."""
    has_workspace: bool = False
    """Whether the suite declares one. Relative paths then mean its files."""
    shared: Collection[str] = ()
    """The files in the copy that both the program and a grader use."""


class Program:
    """A shell line, with absolute paths for the files that it names but would not find."""

    def __init__(self, line: str, cwd: str, around: Surroundings) -> None:
        self._written, self._cwd, self._around = line, cwd, around
        self.named: list[str] = []
        self.line = self._rewritten(line)
        starts = {cwd, *(dirname(p) for p in self.named if inside(p, around.repo_root))}
        found = {path for at in starts for path in packages_for(at, around.repo_root)}
        self.packages = sorted(found.union(around.copy.packages if around.copy else ()))

    def exposed(self) -> list[str]:
        """The hidden files that the line names."""
        return [path for path in self.named if is_among(path, self._around.hidden)]

    def access(self) -> Access:
        linked = (path for path in _linked_packages(self.packages) if not inside(self._cwd, path))
        has_venv = any(not path.endswith("/node_modules") for path in self.packages)
        return Access(
            reads=(*self.named, *self.packages, *linked),
            mounts=tuple(map(Mount, self.exposed())),
            # The copy's virtual environment is the project's own, and read-only.
            env={"UV_NO_SYNC": "1"} if has_venv and self._around.copy else {},
        )

    def programs(self) -> tuple[str, ...]:
        """Those that must be there. Each brings the install that it belongs to."""
        first = _FIRST_PROGRAM.match(self.line)
        paths = (*self.named, *(join(path, "bin/python") for path in self.packages))
        return (
            *([first[1]] if first and first[1] not in _SHELL_WORDS else ()),
            *(path for path in paths if os.access(path, os.X_OK) and path not in self.exposed()),
        )

    def _rewritten(self, line: str, offset: int = 0) -> str:
        return _WORD.sub(lambda word: self._word(word, offset), line)

    def _word(self, word: re.Match[str], offset: int) -> str:
        kind = word.lastgroup or "bare"
        text, start, end = (
            word[kind],
            word.start(kind) - word.start(),
            word.end(kind) - word.start(),
        )
        path = os.path.normpath(join(self._cwd, os.path.expanduser(text)))
        if kind != "bare" and not isfile(path):
            text = self._rewritten(text, offset + word.start(kind))
        elif not word["written"] and self._must_be_shown(text, path):
            self.named += [path] * (path not in self.named)
            is_quoted = _in_quotes(self._written[: offset + word.start(kind)])
            text = path if is_quoted or path == text else quote(path)
        return word[0][:start] + text + word[0][end:]

    def _must_be_shown(self, text: str, path: str) -> bool:
        if not isfile(path) or any(inside(path, folder) for folder in _NO_FILES):
            return False
        if text.startswith(("/", "~")):
            is_system = any(inside(path, folder) for folder in SYSTEM)
            return not is_system or inside(path, self._around.repo_root)
        copy = self._around.copy
        in_copy = copy and copy.folder == self._cwd and copy.holds(realpath(path))
        return not (in_copy or self._around.has_workspace)


def _in_quotes(before: str) -> bool:
    return bool(re.search("['\"]", re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", before)))


def _linked_packages(folders: Iterable[str]) -> Iterator[str]:
    """In a monorepo, `node_modules` links to the repository's own packages."""
    for modules in (folder for folder in folders if folder.endswith("/node_modules")):
        links = (path for _, path in modules_in(modules) if os.path.islink(path))
        yield from (real for real in map(realpath, links) if "/node_modules/" not in real)
