"""Finds a plugin's folder: by its path, through a marketplace, or in a git repository."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import Any

from msgspec import Struct

from fairtrial.evals.plugins.ledger import pretty
from fairtrial.formats import Findings, Map, did_you_mean, problem_at, read_json
from fairtrial.model import InputError, Problem, Repository, slug
from fairtrial.workspace.repositories import clone, host_of, resolve, without_login

KINDS = frozenset({"skills", "commands", "agents", "hooks", "mcpServers", "github"})

_REGISTRY = ".allagents/marketplaces.json"
_MANIFESTS = (".github/plugin/marketplace.json", ".claude-plugin/marketplace.json")
_GITHUB = re.compile(
    r"(?:gh:|(?:https://)?(?:www\.)?github\.com/)?(?P<name>\w[\w-]*/[\w.-]+?)(?:\.git)?"
    r"(?:/(?:tree|blob)/(?P<commit>[^/]+))?(?:/(?P<folder>.*))?"
)


class Plugin(Struct, frozen=True):
    name: str
    folder: Path
    kinds: frozenset[str] = KINDS
    """The kinds of content to take from it."""


class Sources:
    """A workspace's marketplaces. Clones are made in `scratch`."""

    def __init__(self, workspace: Path, scratch: Path) -> None:
        self._workspace, self._scratch = workspace, scratch
        self._registry = workspace / _REGISTRY

    def add_marketplace(self, source: str, name: str | None, start: Path) -> str:
        """Register a marketplace in place of any other of its name, and give that name."""
        folder = self.find(source, start)
        if folder.name == ".claude-plugin":
            folder, source = folder.parent, source.rstrip("/").removesuffix("/.claude-plugin")
        name = name or Findings().text(_manifest(folder), "name") or folder.name
        is_local = not folder.is_relative_to(self._scratch)
        location = str(folder) if is_local else without_login(source)
        entry = {
            "name": name,
            "source": {"type": "local" if is_local else "git", "location": location},
            "path": location,
            "lastUpdated": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime()),
        }
        marketplaces = self._marketplaces() | {name: entry}
        self._registry.write_bytes(pretty({"version": 1, "marketplaces": marketplaces}))
        return name

    def forget_marketplaces(self) -> None:
        self._registry.unlink(missing_ok=True)

    def plugin(self, source: str) -> Plugin:
        listed = re.fullmatch(r"([^/@:]+)@([^:]+)", source)
        if not listed:
            folder = self.find(source, self._workspace)
            return Plugin(folder.name, folder)
        name, market = listed.groups()
        known = self._marketplaces()
        if market in known:
            market = known[market]["source"]["location"]
        elif "/" not in market:
            fix = did_you_mean(market, known) or "Add the marketplace first."
            raise InputError(Problem(f"the marketplace of '{source}' is not known", fix=fix))
        return self._listed(name, self.find(market, self._workspace))

    def find(self, source: str, start: Path) -> Path:
        """A path from `start` if there is one, or else a place in a new clone."""
        local = Path(os.path.abspath(start / os.path.expanduser(source)))
        if os.path.exists(local):
            return local
        if github := _GITHUB.fullmatch(source):
            url = f"https://github.com/{github['name']}.git"
            found = self._clone(url, github["commit"]) / (github["folder"] or "")
        else:
            found = self._clone(source) if host_of(source) or "://" in source else local
        if not os.path.exists(found):
            fix = f"Check the path. A relative one starts at {start}."
            raise InputError(Problem(f"'{without_login(source)}' does not exist", fix=fix))
        return found

    def _clone(self, url: str, commit: str | None = None) -> Path:
        repository = Repository(".", url, commit or "HEAD")
        name = url.rstrip("/").rpartition("/")[2].removesuffix(".git")
        folder = self._scratch / slug(f"{without_login(url)} {commit}") / slug(name)
        if not folder.exists():
            clone(repository, resolve(repository, self._scratch), folder)
        return folder

    def _listed(self, name: str, market: Path) -> Plugin:
        found = Findings()
        manifest = _manifest(market)
        entries = {str(each.get("name")): each for each in found.mappings(manifest, "plugins")}
        entry = entries.get(name)
        if entry is None:
            if (market / "plugins" / name).is_dir():
                return Plugin(name, market / "plugins" / name)
            fix = did_you_mean(name, entries) or f"List it, or put it at plugins/{name}."
            raise InputError(Problem(f"has no plugin '{name}'", str(market), fix=fix))
        source = entry.get("source")
        if isinstance(source, Map) and isinstance(source.get("url") or source.get("repo"), str):
            folder = self.find(source.get("url") or source["repo"], self._scratch)
        elif isinstance(source, str) and (market / source).is_dir():
            folder = Path(os.path.normpath(market / source))
        else:
            fix = f"Give a folder, as a path from {market}; or a url or a repo."
            raise InputError(problem_at(f"the source of '{name}' is missing", entry, "source", fix))
        is_strict = found.flag(entry, "strict", True)
        return Plugin(name, folder, KINDS if is_strict else KINDS & entry.keys())

    def _marketplaces(self) -> dict[str, Any]:
        if not self._registry.exists():
            return {}
        registry = read_json(self._registry)
        try:
            entries = dict(registry["marketplaces"])
            if all(isinstance(each["source"]["location"], str) for each in entries.values()):
                return entries
        except (KeyError, TypeError, ValueError):
            pass
        fix = "Delete it, and add the marketplaces again."
        raise InputError(Problem("is not a list of marketplaces", str(self._registry), fix=fix))


def read_object(file: Path) -> Map:
    node = read_json(file)
    if not isinstance(node, Map):
        raise InputError(Problem("must hold a JSON object", str(file)))
    return node


def _manifest(market: Path) -> Map:
    for name in _MANIFESTS:
        if os.path.isfile(market / name):
            return read_object(market / name)
    if os.path.isdir(market / "plugins"):
        return Map()
    fix = f"It needs {' or '.join(_MANIFESTS)}."
    raise InputError(Problem("is not a marketplace", str(market), fix=fix))
