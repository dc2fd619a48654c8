"""Where a suite's references lead, and the files that it has read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from fairtrial.evals.suites.environment import Environment
from fairtrial.formats import (
    Findings,
    Map,
    place,
    read_env,
    read_json,
    read_jsonl,
    read_yaml,
)
from fairtrial.formats.located import Key
from fairtrial.store import Secrets

_READERS = {".json": read_json, ".jsonl": read_jsonl}


class Project:
    """What all the suites of one command share."""

    def __init__(self, cwd: str, found: Findings, *, checking: bool = False) -> None:
        here = Path(cwd)
        self.cwd, self.found = here, found
        self.root = next((at for at in (here, *here.parents) if (at / ".git").exists()), here)
        self.environment = Environment(dict(os.environ), found, keep_unset=checking)
        self._secrets = Secrets(os.environ)
        found.redact = lambda text: self._secrets.blank_text(text)
        self.env_files: list[str] = []
        self.hidden: set[Path] = set()
        """Files that hold tests, answers or graders."""
        self.programs: set[tuple[str, str]] = set()
        """The settings of each grader that runs code, as text, with its folder."""

    def roots(self, suite: str) -> tuple[Path, ...]:
        """The suite's folder, each parent up to the repo root, and the current folder."""
        folder = Path(suite).parent
        parents = [at for at in folder.parents if at.is_relative_to(self.root)]
        return tuple(dict.fromkeys((folder, *parents, self.root, self.cwd)))

    def load_env(self, roots: Iterable[Path]) -> None:
        """A variable that is already set wins, and so the nearest file does."""
        for file in (str(root / ".env") for root in roots):
            if file not in self.env_files and os.path.isfile(file):
                self.env_files.append(file)
                with self.found.catching():
                    for name, value in read_env(file, self.found).items():
                        self.environment.variables.setdefault(name, value)
                self._secrets = Secrets(self.environment.variables)

    def read_config(self, path: str) -> Map:
        if not isinstance(config := read_yaml(path), Map):
            return Map()
        self._warn_of_unused(config, ("$schema", "refs", "git_cache", "execution"))
        self._warn_of_unused(self.found.mapping(config, "execution"), ("max_concurrency",))
        return config

    def _warn_of_unused(self, settings: Map, used: tuple[str, ...]) -> None:
        for key in settings.keys() - used:
            self.found.warn(f"fairtrial does not use the setting '{key}'", settings, key)


class Files:
    """The surroundings of one suite."""

    def __init__(self, project: Project, suite: str) -> None:
        self.project, self.found = project, project.found
        self.suite = Path(suite)
        self.folder = self.suite.parent
        self.name = os.path.relpath(suite, project.root)
        self.roots = project.roots(suite)
        self._paths: dict[str, str | None] = {}
        self._contents: dict[str, Any] = {}
        project.load_env(self.roots)

    def look_for(self, reference: str) -> str | None:
        """The first file with this path in the search roots."""
        if reference not in self._paths:
            path = os.path.expanduser(reference.strip().removeprefix("file://"))
            candidates = [path] if os.path.isabs(path) else []
            candidates += [os.path.join(root, path.lstrip("/")) for root in self.roots]
            first = next(filter(os.path.isfile, candidates), None)
            self._paths[reference] = first and os.path.normpath(first)
        return self._paths[reference]

    def find(self, reference: str, node: object, key: Key = None) -> str | None:
        """As `look_for`, but a file that is not there is a problem at `node[key]`."""
        path = self.look_for(reference)
        if path is None:
            fix = "Give its path from the suite's folder, or from one above it in the repository."
            self.found.error(f"there is no file '{reference}'", node, key, fix)
        return path

    def folder_of(self, node: object, key: Key = None) -> str:
        """The folder of the file in which `node[key]` was written."""
        return os.path.dirname(place(node, key).file or self.suite)

    def read(self, path: str) -> Any:
        """A YAML or JSON file with its variables filled in. Agents are kept from it."""
        if path not in self._contents:
            self._contents[path] = self.project.environment.fill(self.read_as_written(path))
        return self._contents[path]

    def read_as_written(self, path: str) -> Any:
        if os.path.exists(path):
            self.project.hidden.add(Path(path))
        return _READERS.get(os.path.splitext(path)[1].lower(), read_yaml)(path)

    def read_mapping(self, path: str | None, node: object, key: Key = None) -> Map:
        """The mapping in a file that `node[key]` names. It is empty if anything is wrong."""
        with self.found.catching(node, key):
            if path and isinstance(content := self.read(path), Map):
                return content
            if path:
                self.found.error(f"{os.path.basename(path)} must hold a mapping", node, key)
        return Map(place(node, key))

    @cached_property
    def config(self) -> Map:
        """The nearest `.agentv/config.yaml`."""
        with self.found.catching():
            if path := self.look_for(".agentv/config.yaml"):
                return self.project.read_config(path)
        return Map()
