"""The files that tell how an app is run. The agent wrote them, so any may hold anything."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Callable
from typing import Any

from fairtrial.model import Command
from fairtrial.sandbox.stage import Stage

PYTHON_ENTRIES = ("server.py", "app.py", "main.py", "run.py", "streamlit_app.py")
NODE_ENTRIES = ("server.js", "server.mjs", "server.cjs")
LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_SIGNS = (
    *("package.json", "pnpm-workspace.yaml", "requirements.txt", "pyproject.toml", "manage.py"),
    *("index.html", "readme*", *PYTHON_ENTRIES, *NODE_ENTRIES, *LOCKS),
)
_SKIPPED = ("node_modules", ".?*", "venv", "site-packages", "tests", "test", "coverage", "target")
_DEPENDENCIES = r"""(?m)^dependencies *= *\[(?:[\s,]|#.*|"[^"\n]*"|'[^'\n]*')*+\]"""
_DEEPEST, _MOST_FOLDERS, _LARGEST_FILE = 4, 200, 1 << 20


class Manifests:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        skipped = [word for name in _SKIPPED for word in ("-o", "-name", name)][1:]
        signs = [word for name in _SIGNS for word in ("-o", "-iname", name)][1:]
        argv = ("find", ".", "-maxdepth", str(_DEEPEST), "(", *skipped, ")", "-prune", "-o")
        listed = stage.run(Command((*argv, "-type", "f", "(", *signs, ")", "-print0"), log="files"))
        paths = (line[2:] for line in listed.stdout.split("\0") if line.startswith("./"))
        self.files = sorted(filter(_is_plain, paths), key=lambda path: (path.count("/"), path))
        """The shallowest first."""
        self._known = set(self.files)
        self.folders = list(dict.fromkeys(map(parent, self.files)))[:_MOST_FOLDERS]

    def has(self, folder: str, name: str) -> bool:
        return os.path.normpath(os.path.join(folder, name)) in self._known

    def text(self, folder: str, name: str = "") -> str:
        path = os.path.normpath(os.path.join(folder, name))
        content = self._stage.read(path, _LARGEST_FILE) if _is_plain(path) else None
        return (content or b"").decode("utf-8-sig", errors="replace")

    def package(self, folder: str) -> dict[str, Any]:
        return _mapping(json.loads, self.text(folder, "package.json"))

    def scripts(self, folder: str) -> dict[str, str]:
        scripts = self.package(folder).get("scripts")
        items = scripts.items() if isinstance(scripts, dict) else ()
        return {name: line[:2000] for name, line in items if isinstance(line, str)}

    def python_needs(self, folder: str) -> list[str]:
        """The dependencies in `pyproject.toml`."""
        # Only that list is parsed, as `tomllib` is quadratic in the parts of a dotted key.
        listed = re.search(_DEPENDENCIES, self.text(folder, "pyproject.toml"))
        needs = _mapping(tomllib.loads, listed[0] if listed else "").get("dependencies", [])
        return [need[:200] for need in needs[:100] if need.isprintable()]


def parent(path: str) -> str:
    return os.path.dirname(path) or "."


def _mapping(parse: Callable[[str], object], text: str) -> dict[str, Any]:
    try:
        parsed = parse(text)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _is_plain(path: str) -> bool:
    return path.isprintable() and not path.startswith("/") and ".." not in path.split("/")
