"""Tells a grader's helper files from a target's own, in a folder that they share.

Nothing is run. A file belongs to whichever side's source names it more exactly.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from os.path import basename, dirname, isdir, isfile, join, realpath
from pathlib import Path
from typing import NamedTuple

from fairtrial.evals.assertions.shadow import STEERS_A_LAUNCHER
from fairtrial.evals.targets.folder import is_among
from fairtrial.sandbox.tools import inside

_BY_PATTERN, _BY_NAME = 1, 2
_CODE = re.compile(r".*\.(py|[cm]?[jt]sx?|(ba)?sh|rb)")
_SETTINGS = (".json", ".yaml", ".yml", ".toml")
_MODULE_ENDINGS = (
    *("", ".py", ".rb", ".js", ".ts", ".mjs", ".mts", ".cjs"),
    *("/__main__.py", "/index.js", "/index.ts"),
)
_LONGEST_READ = 1 << 18
_WORD = re.compile(r"[\w@./*-]+")
_QUOTED = re.compile(r"""(["'`])([\w@./* -]{1,200})\1""")
_VARIABLE = re.compile(r"\$?\{[^{}\s\"']*(?:\[[\"']\w+[\"']\])*\}|\$\w+|%[sd]")
_IMPORT = re.compile(r"\b(?:from +([\w.]+) +)?import +(\([^()]*\)|[\w., ]+)|-m +([\w.]+)")

Source = tuple[str, str]
"""A command or other text, and the folder in which it runs."""


class Split(NamedTuple):
    withheld: list[str]
    """Files that only graders use."""
    shared: list[str]
    """Files that the target's program uses too."""


class Helpers:
    def __init__(self, folder: str, suite_folder: str, root: str, hidden: Collection[str]) -> None:
        """`folder` is the target's. All paths are real ones."""
        self._folder = folder
        self._root = root if inside(folder, root) else folder
        # A hidden repository is one to clone, and holds no grader.
        places = (path for path in hidden if not os.path.exists(join(path, ".git")))
        self._scripts = [file for path in places for file in _files(path) if _is_code(file)]
        self._homes = {suite_folder, *map(dirname, self._scripts)}
        self._entries, self._listed = cache(_entries), set[str]()
        self._is_hidden = cache(lambda path: is_among(path, hidden))
        self._matches = cache(self._match)

    def split(
        self,
        graders: Collection[Source],
        command: str,
        prompts: Iterable[str],
        reads: Iterable[str],
    ) -> Split:
        if not any(inside(home, self._folder) for home in self._homes):
            return Split([], [])  # The target was given a folder of its own.
        folders = {folder for _, folder in graders}
        used = self._reach([*graders, *_sources(self._scripts)], folders, by_grader=True)
        used = {path: how for path, how in used.items() if inside(path, self._folder)}
        if not used:
            return Split([], [])
        words = {word.rstrip(".") for text in prompts for word in _WORD.findall(text)}
        # A file that a prompt names is the work itself, and so is all that it imports.
        named = [path for path in used if self._is_named(path, words)]
        tasks = self._reach(_sources(named), {self._folder}) | dict.fromkeys(named, _BY_NAME)
        given = {path for path in reads if not any(inside(home, path) for home in self._homes)}
        left = [p for p in sorted(used) if tasks.get(p, 0) < used[p] and not is_among(p, given)]
        own = self._reach([(command, self._folder)], {self._folder})
        return Split(
            [path for path in left if own.get(path, 0) < used[path]],
            [path for path in left if own.get(path, 0) == used[path]],
        )

    def _is_named(self, path: str, words: Collection[str]) -> bool:
        name = os.path.relpath(path, self._folder)
        forms = (name, f"./{name}", basename(name), *(f"{at}/" for at in Path(name).parents[:-1]))
        return any(form in words for form in forms if not form.islower() or not form.isalpha())

    def _reach(
        self, sources: list[Source], folders: Collection[str], *, by_grader: bool = False
    ) -> dict[str, int]:
        """The files that the sources name, and that those name in turn, with how exactly."""
        found: dict[str, int] = {}
        pending = list(sources)
        self._listed.clear()
        while pending:
            text, folder = pending.pop()
            above = (str(at) for at in Path(folder).parents if at.is_relative_to(self._root))
            for path, how in self._named_in(text, {folder, *above, *folders}):
                if how <= found.get(path, 0) or self._is_hidden(path):
                    continue
                if basename(path) in STEERS_A_LAUNCHER or (by_grader and self._is_work(path, how)):
                    continue
                is_settings = not by_grader and path.endswith(_SETTINGS)
                if how == _BY_NAME and (is_settings or _is_code(path)):
                    pending.append((_text(path), dirname(path)))
                found[path] = how
        return found

    def _is_work(self, path: str, how: int) -> bool:
        """Code and folders away from the suite and its graders are the project under test."""
        is_near = any(inside(path, home) for home in self._homes)
        return not is_near and (how == _BY_PATTERN or _is_code(path))

    def _named_in(self, text: str, starts: set[str]) -> Iterator[tuple[str, int]]:
        names = _names(text)
        named = {path for path, _ in self._paths(names, starts)}
        folders = {at for at in filter(isdir, named) if not any(inside(s, at) for s in starts)}
        for folder in folders - self._listed:
            if inside(folder, self._folder):
                self._listed.add(folder)
                yield from ((path, _BY_PATTERN) for path in _files(folder))
        yield from (each for each in self._paths(names, starts | folders) if isfile(each[0]))

    def _paths(self, names: set[str], folders: set[str]) -> Iterator[tuple[str, int]]:
        stems = {name: name.partition("/")[0].partition(".")[0] for name in names}
        for at in folders:
            entries = self._entries(at)
            for name in (name for name, stem in stems.items() if stem in entries or "*" in stem):
                how = _BY_PATTERN if "*" in name else _BY_NAME
                yield from ((path, how) for path in self._matches(at, name))

    def _match(self, at: str, name: str) -> tuple[str, ...]:
        """The paths in the project that a name could stand for in one folder."""
        if "*" in name:
            paths = (join(at, each) for each in glob.iglob(name, root_dir=at))
        else:
            paths = (join(at, name + ending) for ending in _MODULE_ENDINGS)
        real = map(realpath, filter(os.path.exists, paths))
        return tuple(p for p in real if inside(p, self._root) and "/node_modules/" not in f"{p}/")


def _entries(folder: str) -> set[str]:
    """The names in a folder, each up to its first dot. `""` lets `..` and `/` through."""
    with suppress(OSError):
        return {"", *(name.partition(".")[0] for name in os.listdir(folder))}
    return set()


def _names(text: str) -> set[str]:
    """What could be a path, a pattern or a module. A variable's place becomes `*`."""
    text = _VARIABLE.sub("*", text)
    words = {word for word in _WORD.findall(text) if "." in word or "/" in word}
    words.update(quoted[2] for quoted in _QUOTED.finditer(text))
    for package, listed, run in _IMPORT.findall(text):
        for module in re.findall(r"[\w.]+", listed or run):
            path = Path(*f"{package}.{module}".split("."))
            for each in (path, *path.parents[:-1]):
                words.update((f"{each}.py", f"{each}/__init__.py", f"{each}/__main__.py"))
    # `$HERE/x` and `"$(pwd)"/x` start in a known folder, and TypeScript imports x.ts as x.js.
    words |= {word.removeprefix("*/").lstrip("/").removesuffix(".js") for word in words}
    return {w for w in words if re.search(r"\w", w) and not (w.startswith("/") and "*" in w)}


def _files(path: str) -> Iterator[str]:
    if isfile(path):
        yield path
    for top, folders, files in os.walk(path):
        is_packages = "pyvenv.cfg" in files or basename(top) in ("node_modules", ".git")
        if is_packages or basename(top) == "__pycache__":
            folders.clear()
        else:
            yield from (join(top, name) for name in files)


def _is_code(path: str) -> bool:
    return bool(_CODE.fullmatch(path)) or ("." not in basename(path) and os.access(path, os.X_OK))


def _sources(paths: Iterable[str]) -> list[Source]:
    return [(_text(path), dirname(path)) for path in paths if _is_code(path)]


def _text(path: str) -> str:
    with suppress(OSError):
        if isfile(path):
            with open(path, errors="replace") as file:
                return file.read(_LONGEST_READ)
    return ""


def compiled(paths: Iterable[str]) -> Iterator[str]:
    """What Python has cached of these files."""
    for file in (Path(path) for path in paths if path.endswith(".py")):
        yield from map(str, file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*"))
