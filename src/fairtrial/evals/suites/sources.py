"""Tests as they are written, from a suite's own list and from the files that it names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairtrial.evals.suites.files import Files
from fairtrial.evals.suites.patterns import expand, is_glob
from fairtrial.formats import Map, Origin, locate, place

_GENERATOR = re.compile(r"(?P<file>.+\.(?P<kind>[mc]?[jt]s|py))(?::(?P<function>\w+))?")
_DATA = (".yaml", ".yml", ".json", ".jsonl")
_CASE_FILES = ("case.yaml", "case.yml")


def listed_rows(owner: Map, files: Files) -> Iterator[Map]:
    """The tests under `tests`, which is a path or a list of tests and paths."""
    entries = files.found.items(owner, "tests")
    for index, entry in enumerate(entries):
        if isinstance(entry, Map):
            yield entry
        elif isinstance(entry, str):
            yield from rows_at(entry, place(entries, index), files)
        else:
            files.found.error("a test must be a mapping, or the path of a file", entries, index)


def paths_at(reference: str, at: Origin, files: Files) -> list[str]:
    """What a path or a glob names, from the file where it was written."""
    pattern = reference.strip().removeprefix("file://")
    paths = expand(pattern, files.folder_of(at)) if pattern else []
    if not paths:
        trouble = "no file matches" if is_glob(pattern) else "there is no file"
        files.found.error(f"{trouble} '{pattern}'", at, fix="Give its path from this file.")
    return paths


def rows_at(reference: str, at: Origin, files: Files) -> list[Map]:
    generator = _GENERATOR.fullmatch(reference.strip())
    rows: list[Map] = []
    for path in paths_at(generator["file"] if generator else reference, at, files):
        with files.found.catching(at):
            if generator:
                rows += _mappings(_generated(path, generator["function"], files), path, files)
            elif os.path.isdir(path):
                rows += _case_folders(path, files)
            elif path != str(files.suite) or not is_glob(reference):
                rows += _file(path, at, files)
    return rows


def _file(path: str, at: Origin, files: Files) -> list[Map]:
    if path.lower().endswith(_DATA):
        return _mappings(files.read(path), path, files)
    if not path.lower().endswith((".csv", ".tsv")):
        fix = "Use YAML, JSON, JSONL, CSV, JavaScript or Python."
        files.found.error(f"tests cannot be read from {os.path.basename(path)}", at, fix=fix)
        return []
    from fairtrial.evals.suites.spreadsheet import read_rows

    files.project.hidden.add(Path(path))
    return _mappings(files.project.environment.fill(read_rows(path, files.found)), path, files)


def _mappings(content: Any, path: str, files: Files) -> list[Map]:
    if isinstance(content, Map) and "tests" in content:
        files.found.unknown(content, ("tests", "$schema"))
        content = content["tests"]
    if not content:
        files.found.warn("holds no test", Origin(path))
    elif not isinstance(content, list):
        fix = "Start each test with '- '."
        files.found.error("must hold a list of tests", Origin(path, place(content).line), fix=fix)
        return []
    return files.found.mappings(locate({"tests": content}, Origin(path)), "tests")


def _generated(path: str, function: str | None, files: Files) -> Any:
    from fairtrial.evals.workspaces.bridge import Function, call_now

    usual = ("create_tests",) if path.endswith(".py") else ("default", "createTests")
    files.project.hidden.add(Path(path))
    called = Function(path, (function,) if function else usual)
    [tests] = call_now(called, [[]], files.project.environment.variables)
    return locate(tests, Origin(path))


def _case_folders(folder: str, files: Files) -> Iterator[Map]:
    for child in sorted(Path(folder).iterdir()):
        file = next((str(child / name) for name in _CASE_FILES if (child / name).is_file()), None)
        if file:
            yield _case(files.read_mapping(file, Origin(file)), child, Origin(file, 1))
        elif child.is_dir() and not child.name.startswith("."):
            files.found.warn("this folder is no test, as it has no case.yaml", Origin(str(child)))


def _case(written: Map, folder: Path, at: Origin) -> Map:
    case = written.over(locate({"id": folder.name}, at))
    workspace = written.get("workspace") or Map(at)
    if (folder / "workspace").is_dir() and isinstance(workspace, Map):
        case["workspace"] = workspace.over(locate({"template": "workspace"}, at))
    return case
