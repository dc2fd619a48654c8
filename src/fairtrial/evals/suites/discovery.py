"""Which suite files the command line names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fairtrial.evals.suites.patterns import expand, is_glob
from fairtrial.formats import Findings
from fairtrial.model import Problem

SUITE_NAME = re.compile(r"(suite|eval|.*\.eval)\.ya?ml", re.IGNORECASE)
_READABLE = (".yaml", ".yml", ".jsonl", ".json", ".csv")
_NOT_SEARCHED = {"node_modules", ".git", ".venv", ".fairtrial", ".agentv"}
_LISTS_TESTS = re.compile(rb"^(tests|imports|eval_?cases):", re.MULTILINE)
_LOOKED_AT = 1 << 16


def find_suites(paths: Sequence[str], cwd: str, found: Findings) -> list[str]:
    """Absolute paths, in the order given. A path that starts with `!` takes files away."""
    excluded = {file for path in paths if path.startswith("!") for file in _files(path[1:], cwd)}
    files: list[str] = []
    for path in paths:
        if not path.startswith("!"):
            named = list(_files(path, cwd))
            files += named
            if not named:
                found.add([_nothing_at(path, cwd)])
    return [file for file in dict.fromkeys(files) if file not in excluded]


def lists_tests(path: str) -> bool:
    if path.endswith((".yaml", ".yml")) and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return bool(_LISTS_TESTS.search(file.read(_LOOKED_AT)))
    return False


def _files(pattern: str, cwd: str) -> Iterator[str]:
    for path in expand(pattern, cwd):
        if os.path.isdir(path):
            yield from sorted(_suites_in(path))
        elif not is_glob(pattern) or _may_be_a_suite(path):
            yield path


def _may_be_a_suite(path: str) -> bool:
    name = os.path.basename(path).lower()
    return name.endswith(_READABLE) and not name.startswith(("targets.", "providers."))


def _suites_in(folder: str) -> Iterator[str]:
    for top, folders, names in os.walk(folder):
        folders[:] = set(folders) - _NOT_SEARCHED
        yield from (os.path.join(top, name) for name in names if SUITE_NAME.fullmatch(name))


def _nothing_at(path: str, cwd: str) -> Problem:
    if os.path.isdir(os.path.join(cwd, path)):
        fix = "Name a suite's file, or call it suite.yaml, eval.yaml or NAME.eval.yaml."
        return Problem("this folder holds no suite", path, fix=fix)
    return Problem("no suite matches this" if is_glob(path) else "there is no such file", path)
