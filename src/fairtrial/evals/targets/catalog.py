"""Finding a target by its label, through aliases and overrides."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals import dialects
from fairtrial.evals.suites.environment import Environment, sole_reference
from fairtrial.evals.suites.files import Files
from fairtrial.formats import Findings, Map, Origin, did_you_mean, locate, place, read_yaml

FILE_NAMES = tuple(
    f"{folder}{name}.{kind}"
    for name in ("targets", "providers")
    for folder in ("", ".agentv/")
    for kind in ("yaml", "yml")
)
_POINTERS = ("use_target", "extends")


class Target(Struct, frozen=True, eq=False):
    name: str
    provider: str
    settings: Map
    """Flat, with variables filled in. A key whose variable is unset is `None`."""
    unset: dict[str, str]
    """Those keys, and their variables."""
    key_env: str | None
    hooks: Map | None
    files: Files
    """The suite from which its paths start."""

    def require(self, key: str, found: Findings) -> bool:
        if key in self.unset:
            _report_unset(f"'{key}'", self.unset[key], place(self.settings, key), found)
            return False
        return found.require(self.settings, key)

    def path(self, key: str, found: Findings) -> str:
        """The real path that a setting names. The default is the suite's folder."""
        path = self.files.folder / os.path.expanduser(found.text(self.settings, key, ""))
        return os.path.realpath(path) if os.path.exists(path) else os.path.normpath(path)


class Catalog:
    """The targets that one suite can name. An entry is read only when it is used."""

    def __init__(self, files: Files, given: str | None, found: Findings) -> None:
        self.files, self.found, self._given = files, found, given
        self._environment = Environment(files.project.environment.variables, found)
        self._targets: dict[str | int, tuple[object, Target | None]] = {}

    def target(self, reference: Any, at: Origin) -> Target | None:
        """The target for a label or a suite's own definition, or `None` once that is reported."""
        key = id(reference) if isinstance(reference, Map) else str(reference)
        if key not in self._targets:
            if isinstance(reference, Map):
                target = self._defined_in_suite(reference)
            else:
                entry = self._follow(self._entry(reference, at), ())
                target = None if entry is None else self._build(entry)
            self._targets[key] = reference, target
        return self._targets[key][1]

    def default(self, role: str) -> str | None:
        """The label that the file's `defaults` give for `provider` or `grader`."""
        return self.found.text(self.found.mapping(self._content, "defaults"), role)

    def reporting_to(self, found: Findings) -> Catalog:
        other = Catalog(self.files, self._given, found)
        other._entries = self._entries
        return other

    def labels(self) -> list[str]:
        return list(self._entries)

    def _defined_in_suite(self, written: Map) -> Target | None:
        own = dialects.target_identity(written, self.found)
        if own.keys().isdisjoint(("provider", *_POINTERS)) and "label" in own:
            own.put("extends", own["label"], place(own, "label"))
        entry = self._follow(own, ())
        target = None if entry is None else self._build(entry)
        label = self._environment.fill(self.found.text(own, "label"))
        return target and replace(target, name=str(label or target.name))

    def _follow(self, entry: Map | None, seen: tuple[int, ...]) -> Map | None:
        """An entry laid over all those that it points to, under the last one's label."""
        if entry is None:
            return None
        flat = self._flat(entry)
        pointer = next((key for key in _POINTERS if flat.get(key) is not None), None)
        if pointer is None:
            return flat
        if id(entry) in seen:
            self.found.error("these targets point at each other in a circle", flat, pointer)
            return None
        base = self._follow(self._entry(flat[pointer], place(flat, pointer)), (*seen, id(entry)))
        return None if base is None else flat.without("label", *_POINTERS).over(base)

    def _flat(self, entry: Map) -> Map:
        config = dialects.target(self.found.mapping(entry, "config"), self.found)
        return dialects.target(entry.without("config"), self.found).over(config)

    def _build(self, entry: Map) -> Target | None:
        found, variables = self.found, self._environment.variables
        key_env = sole_reference(entry.get("api_key"))
        if entry.get("api_key") is not None and not key_env:
            fix = "Write ${{ NAME }}, and set NAME in the environment or in .env."
            found.error("'api_key' must name a variable, not hold a key", entry, "api_key", fix)
        settings: Map = self._environment.fill(entry.without("api_key"))
        named = {key: sole_reference(entry[key]) for key in settings}
        unset = {key: name for key, name in named.items() if name and not variables.get(name)}
        settings = settings.copy()
        settings.update(dict.fromkeys(unset))
        if not found.require(settings, "provider"):
            return None
        provider = dialects.provider(found.text(settings, "provider", ""))
        hooks = dialects.hooks(settings, found) or None
        name = found.text(settings, "label", provider)
        return Target(name, provider, settings, unset, key_env, hooks, self.files)

    def _entry(self, written: Any, at: Origin) -> Map | None:
        if (variable := sole_reference(written)) and not self._environment.variables.get(variable):
            _report_unset("the target's label", variable, at, self.found)
            return None
        label = str(self._environment.fill(written, at))
        if label in self._entries:
            return self._entries[label]
        if not self._path:
            fix = "Put a targets.yaml beside the suite or above it, or give --targets."
            self.found.error(f"there is no targets file to define '{label}'", at, fix=fix)
        elif self._content:
            known = ", ".join(list(self._entries)[:20])
            fix = did_you_mean(label, self._entries) or f"Choose with --target from: {known}."
            shown = os.path.relpath(self._path)
            self.found.error(f"{shown} has no target '{label}'", at, fix=fix)
        return None

    @cached_property
    def _path(self) -> str | None:
        roots = self.files.roots
        if self._given:
            given = self.files.project.cwd / self._given
            if not given.is_dir():
                return os.path.normpath(given)
            roots = (given,)
        candidates = (os.path.join(root, name) for root in roots for name in FILE_NAMES)
        return next(filter(os.path.isfile, candidates), None)

    @cached_property
    def _content(self) -> Map:
        with self.found.catching():
            if self._path:
                self.files.project.hidden.add(Path(self._path))
                content = dialects.targets_file(read_yaml(self._path), self.found)
                if isinstance(content, Map) and content.get("targets"):
                    self.found.unknown(content, ("targets", "defaults", "$schema"))
                    return content
                fix = "List them under `targets`."
                self.found.error("holds no targets", Origin(self._path), fix=fix)
        return Map()

    @cached_property
    def _entries(self) -> dict[str, Map]:
        entries: dict[str, Map] = {}
        listed = self.found.items(self._content, "targets")
        for index, written in enumerate(listed):
            if not isinstance(written, Map):
                written = locate({"id": written}, place(listed, index))
            entry = dialects.target_identity(written, self.found)
            if self.found.require(entry, "label"):
                label = self.found.text(entry, "label", "")
                if entries.setdefault(label, entry) is not entry:
                    message = f"two targets have the label '{label}'"
                    self.found.error(message, entry, "label", "Rename one.")
        return entries


def _report_unset(what: str, variable: str, at: Origin, found: Findings) -> None:
    message = f"{what} needs the variable {variable}, which is not set"
    found.error(message, at, fix="Set it in the environment or in .env.")
