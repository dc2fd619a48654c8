"""Reads a grader's command: what it starts, what it may read, and which files it names."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.programs import Program
from fairtrial.formats import Map
from fairtrial.model import Access, shell
from fairtrial.sandbox.tools import inside

_LAUNCHER = re.compile(
    r"(.*/)?(python[\d.]*|node|bun|deno|npx|tsx|uv|run|(ba)?sh|ruby)"
    r"|--yes|--no-sync|--isolated|--quiet|-[quy]"
)
_SCRIPT = re.compile(r"[^$]+\.(py|[cm]?[jt]s|sh|rb)")
_PLAIN_LINE = re.compile(r"[\w./@+-]+( [\w./@=:,+ -]+)?")
_TOOL_FOLDERS = frozenset({"node_modules", ".venv", "venv"})


def program(words: Sequence[str], node: Map, context: Context, cwd: Path | None = None) -> Program:
    """A program that sees the repository, and the variables in the node's `pass_env`."""
    cwd = cwd or context.folder
    starts = _from(cwd, words[0]) if "/" in words[0] else words[0]
    first = next((word for word in words if not _LAUNCHER.fullmatch(word)), "")
    script = _from(cwd, first) if _SCRIPT.fullmatch(first) and first != starts else None
    reads = [str(context.repo_root), str(context.folder), str(cwd)]
    if script and os.path.isfile(script):
        context.files.add(Path(script))
        reads.append(script)
    context.programs.add(("\n".join(map(str, node.values())), str(cwd)))
    pass_env = tuple(context.problems.texts(node, "pass_env"))
    access = Access(tuple(dict.fromkeys(reads)), pass_env=pass_env) | context.access
    return Program(_for_uv(words, cwd, context), str(cwd), access, starts, script)


def read_command(node: Map, key: str, context: Context) -> Program | None:
    """The list of words, or the shell line, at `node[key]`, to be run in the node's `cwd`."""
    found = context.problems
    words, folder = found.texts(node, key), found.text(node, "cwd")
    cwd = context.find(folder, node, "cwd") if folder else context.folder
    if not words or not words[0].strip():
        found.error(f"'{key}' is missing", node, key, "Give one, such as [python3, check.py].")
        return None
    if cwd is None:
        return None
    context.files.update(_named_files(words, cwd, context))
    if isinstance(node[key], list):
        result = program(words, node, context, cwd)
    else:
        # Not a login shell, which would run the profile in the agent's home.
        result = program(words[0].strip().split(" "), node, context, cwd)
        if not _PLAIN_LINE.fullmatch(words[0].strip()):
            result = replace(result, starts=None, script=None)
        result = replace(result, argv=shell(" ".join(result.argv)))
    if result.script and not os.path.exists(result.script):
        found.warn(f"there is no file {result.script}, so the grader cannot start", node, key)
    return result


def read_located_command(node: Map, context: Context) -> Program | None:
    """A `command` whose last word is a file in the search roots. It runs in that file's folder."""
    words = context.problems.texts(node, "command")
    if not isinstance(node.get("command"), list):
        words = "".join(words).split()
    if not words:
        fix = "Give one, such as [node, convert.js]."
        context.problems.error("'command' is missing", node, "command", fix)
        return None
    file = context.find(words[-1], node, "command")
    if file is None:
        return None
    context.files.add(file)
    return program([*words[:-1], str(file)], node, context, file.parent)


def _for_uv(words: Sequence[str], cwd: Path, context: Context) -> tuple[str, ...]:
    """`uv run` writes a lock file and an environment into its project, which is read-only here."""
    chooses = any(word.startswith(("--project", "--directory", "--no-project")) for word in words)
    if list(words[:2]) != ["uv", "run"] or chooses:
        return tuple(words)
    folders = [each for each in (cwd, *cwd.parents) if each.is_relative_to(context.repo_root)]
    project = next((each for each in folders if (each / "pyproject.toml").is_file()), None)
    flag = "--no-sync" if project and (project / ".venv").is_dir() else "--isolated"
    return ("uv", "run", *([flag] if project and flag not in words else []), *words[2:])


def _named_files(words: Sequence[str], cwd: Path, context: Context) -> list[Path]:
    """The files and folders of the project that a command names, less the tools that run it."""
    names = set(words)
    for word in words:
        with suppress(ValueError):
            inner = shlex.split(word) if " " in word else [word]
            names.update(each.rpartition("=")[2].rstrip(";") for each in inner)
    paths = (_from(cwd, name) for name in names)
    return [
        Path(path)
        for path in filter(os.path.exists, paths)
        if (inside(path, str(context.repo_root)) or inside(path, str(context.folder)))
        and not (inside(str(context.folder), path) or inside(str(cwd), path))
        and _TOOL_FOLDERS.isdisjoint(path.split("/"))
    ]


def _from(folder: Path, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))
