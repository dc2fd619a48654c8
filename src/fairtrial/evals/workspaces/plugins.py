"""`workspace.plugins`: what a set-up script would ask of allagents, declared."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fairtrial.evals.plugins.config import CONFIG, parse_config, read_mapping
from fairtrial.evals.plugins.workspace import Workspace, find_config, opened
from fairtrial.evals.workspaces.hooks import Upkeep
from fairtrial.evals.workspaces.repos import path_at
from fairtrial.formats import Findings, Map, Seq, locate, place
from fairtrial.model import HarnessError, InputError, Repository

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site


class Plugins(Upkeep, frozen=True):
    template: str | None
    """The workspace.yaml to start from."""
    changes: dict[str, Any]
    marketplaces: tuple[tuple[str, str | None], ...]
    """Each one's source, and the name to give it."""
    required_files: tuple[str, ...]

    def run(self, site: Site) -> None:
        assert site.folder, "set-up comes before any agent"
        found = Findings()
        try:
            with opened(site.folder, found, site.paths.workspace) as workspace:
                self._install(workspace)
        except InputError as error:
            reason = str(error).replace(str(site.folder), site.paths.workspace)
            raise HarnessError(f"workspace.plugins: {reason}") from error
        for warning in found.warnings:
            site.flag(f"workspace.plugins: {warning}".replace(f"{site.folder}/", ""))

    def _install(self, workspace: Workspace) -> None:
        workspace.init(Path(self.template) if self.template else None, self.changes)
        workspace.sources.forget_marketplaces()
        for source, name in self.marketplaces:
            workspace.sources.add_marketplace(source, name, workspace.folder)
        workspace.sync(strict=True)
        missing = [path for path in self.required_files if not (workspace.folder / path).exists()]
        if missing:
            raise InputError(f"required files are missing after the sync: {', '.join(missing)}")


def read_plugins(
    node: Map, template: str | None, repos: Sequence[Repository], folder: Path, found: Findings
) -> Plugins:
    found.unknown(node, ("from", "marketplaces", "install", "clients", "required_files"))
    file, settings = None, Map()
    with found.catching(node, "from"):
        if text := found.text(node, "from"):
            file = find_config(path_at(text, node, "from", folder))
        elif template and os.path.isfile(f"{template}/{CONFIG}"):
            file = Path(template, CONFIG)
        settings = read_mapping(file) if file else settings
    listed = [{"path": f"./{repo.path}"} for repo in repos if repo.path != "."]
    changes = locate({} if file else {"repositories": listed, "plugins": []}, place(node))
    if "clients" in node:
        changes.put("clients", node["clients"], place(node, "clients"))
    if "install" in node:
        changes["plugins"] = _sources(node, "install", folder, found)
    parse_config(changes.over(settings), found)
    marketplaces = []
    for entry in _sources(node, "marketplaces", folder, found):
        found.unknown(entry, ("source", "name"))
        if found.require(entry, "source"):
            marketplaces.append((found.text(entry, "source", ""), found.text(entry, "name")))
    return Plugins(
        str(file) if file else None,
        msgspec.to_builtins(changes),
        tuple(marketplaces),
        tuple(found.texts(node, "required_files")),
    )


def _sources(node: Map, key: str, folder: Path, found: Findings) -> Seq:
    """Each entry as a mapping. A `source` that is a path is made absolute."""
    entries, whole = found.items(node, key), Seq(place(node, key))
    for index, entry in enumerate(entries):
        at = place(entries, index)
        entry = entry.copy() if isinstance(entry, Map) else locate({"source": entry}, at)
        if text := found.text(entry, "source"):
            path = path_at(text, entry, "source", folder)
            if os.path.exists(path):
                entry["source"] = str(path)
            elif text.startswith((".", "/", "~")):
                found.error(f"{path} does not exist", at, fix="Give its path from this file.")
        whole.put(entry, at)
    return whole
