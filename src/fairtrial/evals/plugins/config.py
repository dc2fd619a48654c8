"""`.allagents/workspace.yaml`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from msgspec import Struct

from fairtrial.evals.plugins.clients import CLIENTS
from fairtrial.formats import Findings, Map, did_you_mean, place, read_yaml
from fairtrial.model import InputError, Problem

CONFIG = ".allagents/workspace.yaml"


class Wanted(Struct, frozen=True):
    """An entry of `plugins`."""

    source: str
    clients: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    skills: tuple[str, ...] | None = None
    """The only skills to install, if it is not `None`."""
    without_skills: tuple[str, ...] = ()


class Config(Struct, frozen=True):
    repositories: dict[str, str]
    """Each one's path and description."""
    plugins: tuple[Wanted, ...]
    clients: tuple[str, ...]
    files: dict[str, str]
    """`workspace.files`: each path in the workspace, and the file to copy there."""
    servers: dict[str, Any]
    links_skills: bool

    @property
    def every_client(self) -> list[str]:
        of_plugins = (name for plugin in self.plugins for name in plugin.clients)
        return list(dict.fromkeys((*self.clients, *of_plugins)))


def read_mapping(file: Path) -> Map:
    node = read_yaml(file)
    if not isinstance(node, Map):
        fix = "It needs the lists repositories, plugins and clients."
        raise InputError(Problem("is not a mapping", str(file), fix=fix))
    return node


def parse_config(node: Map, found: Findings) -> Config:
    for key in ("repositories", "plugins", "clients"):
        if key not in node:
            found.error(f"'{key}' is missing", node, fix=f"Add it, even as `{key}: []`.")
    for key in {"mcpProxy", "vscode"} & node.keys():
        found.warn(f"'{key}' has no effect without allagents itself", node, key)
    repositories = {}
    for entry in found.mappings(node, "repositories"):
        if found.require(entry, "path"):
            repositories[found.text(entry, "path", "")] = found.text(entry, "description", "")
        if entry.get("managed"):
            fix = "List it under the suite's workspace.repos."
            found.warn("a managed repository is not cloned", entry, "managed", fix)
    clients = _clients(node, found)
    entries, servers = found.items(node, "plugins"), found.mapping(node, "mcpServers")
    return Config(
        repositories,
        tuple(_wanted(entry, place(entries, n), clients, found) for n, entry in enumerate(entries)),
        clients,
        _files(found.mapping(node, "workspace"), found),
        {name: found.mapping(servers, name) for name in servers},
        found.choice(node, "syncMode", ("symlink", "copy"), "symlink") == "symlink",
    )


def _clients(node: Map, found: Findings) -> tuple[str, ...]:
    names = []
    entries = found.items(node, "clients")
    for index, entry in enumerate(entries):
        if isinstance(entry, Map):
            entry = f"{entry.get('name')}:{entry.get('install', 'file')}"
        name, _, install = str(entry).strip().lower().partition(":")
        if name not in CLIENTS:
            fix = did_you_mean(name, CLIENTS) or f"The clients are {', '.join(CLIENTS)}."
            found.error(f"there is no client '{name}'", entries, index, fix)
        elif install not in ("", "file"):
            message = f"'{entry}' would install into your own home, which no agent sees"
            found.error(message, entries, index, f"Write '{name}'.")
        else:
            names.append(name)
    return tuple(names)


def _wanted(entry: object, at: object, clients: tuple[str, ...], found: Findings) -> Wanted:
    if not isinstance(entry, Map):
        if not isinstance(entry, str):
            found.error("a plugin must be text or a mapping", at, fix="Write NAME@MARKETPLACE.")
        return Wanted(str(entry).strip(), clients)
    found.require(entry, "source")
    found.unknown(entry, ("source", "clients", "exclude", "skills"))
    skills = entry.get("skills")
    return Wanted(
        found.text(entry, "source", "").strip(),
        clients if entry.get("clients") is None else _clients(entry, found),
        tuple(found.texts(entry, "exclude")),
        None if skills is None or isinstance(skills, Map) else tuple(found.texts(entry, "skills")),
        tuple(found.texts(skills, "exclude")) if isinstance(skills, Map) else (),
    )


def _files(workspace: Map, found: Findings) -> dict[str, str]:
    folder = found.text(workspace, "source", "")
    files = {}
    entries = found.items(workspace, "files")
    for index, entry in enumerate(entries):
        source, destination = None, str(entry)
        if isinstance(entry, Map):
            source = found.text(entry, "source")
            destination = found.text(entry, "dest") or os.path.basename(source or "")
        if not destination or not (source or folder):
            fix = "Give it a 'source', or set workspace.source."
            found.error("it is not said where this file comes from", entries, index, fix)
        files[destination] = source or os.path.join(folder, destination)
    return files
