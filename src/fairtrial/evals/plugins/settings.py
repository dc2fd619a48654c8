"""Merges plugins' MCP servers and hook declarations into the clients' settings files."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairtrial.evals.plugins.clients import CLIENTS
from fairtrial.evals.plugins.config import Config
from fairtrial.evals.plugins.content import Chosen
from fairtrial.evals.plugins.ledger import Ledger, pretty
from fairtrial.evals.plugins.sources import read_object
from fairtrial.formats import Findings, Map, map_strings, read_text, read_toml
from fairtrial.model import InputError, Problem

Hooks = dict[str, list[Any]]

_COPILOT_HOOKS, _CODEX_HOOKS = ".github/hooks/allagents.json", ".codex/hooks.json"
_USUAL_HOOKS, _CODEX_MANIFEST = "hooks/hooks.json", ".codex-plugin/plugin.json"
_PLUGIN_ROOT = re.compile(r"\$\{(?:CLAUDE_|COPILOT_)?PLUGIN_(ROOT|DATA)\}")


class Settings:
    """`seen_at` is the workspace's path as agents see it."""

    def __init__(self, ledger: Ledger, seen_at: str, found: Findings) -> None:
        self._ledger, self._seen_at, self._found = ledger, seen_at, found
        self._staged: set[str] = set()

    def merge(self, chosen: Sequence[Chosen], config: Config) -> None:
        def of(client: str) -> list[Chosen]:
            return [each for each in chosen if client in each.wanted.clients]

        for name, client in CLIENTS.items():
            if client.servers:
                servers: dict[str, Any] = {}
                for each in of(name):
                    servers = self._servers_of(each) | servers
                if name in config.every_client:
                    servers |= _for_client(config.servers, name)
                self._write_servers(name, client.servers, servers)
        self._write_copilot_hooks(of("copilot"))
        self._write_codex_hooks(of("codex"))

    def _stage(self, each: Chosen) -> str:
        """A copy of the plugin for its own programs to run from, as agents see no other folder."""
        folder = f".allagents/plugins/{each.plugin.name}"
        if folder not in self._staged:
            self._staged.add(folder)
            self._ledger.claim(folder, "plugins")
            for path in list(each.files(None, ".")):
                self._ledger.copy(each.plugin.folder / path, f"{folder}/{path}", "plugins")
        return f"{self._seen_at}/{folder}"

    def _rooted(self, each: Chosen, value: Any) -> Any:
        def place(match: re.Match[str]) -> str:
            if match[1] == "ROOT":
                return self._stage(each)
            folder = f".allagents/plugin-data/{each.plugin.name}"
            self._ledger.inside(folder).mkdir(parents=True, exist_ok=True)
            return f"{self._seen_at}/{folder}"

        return map_strings(value, lambda text, _: _PLUGIN_ROOT.sub(place, text))

    def _servers_of(self, each: Chosen) -> dict[str, Any]:
        if not each.has("mcpServers", ".mcp.json"):
            return {}
        node = read_object(each.plugin.folder / ".mcp.json")
        servers = self._found.mapping(node, "mcpServers") if "mcpServers" in node else node
        return {name: self._rooted(each, self._found.mapping(servers, name)) for name in servers}

    def _write_servers(self, client: str, path: str, servers: dict[str, Any]) -> None:
        ledger = self._ledger
        stale = ledger.earlier.mcp_servers.get(client, [])
        if not servers and not stale:
            return
        file, is_toml = ledger.inside(path), path.endswith(".toml")
        key = "mcp_servers" if is_toml else "servers" if client == "vscode" else "mcpServers"
        node = (read_toml if is_toml else read_object)(file) if file.exists() else Map()
        own = self._found.mapping(node, key).without(*stale)
        for name in own.keys() & servers.keys():
            if own[name] != servers[name]:
                self._found.warn(f"the server '{name}' stays, in place of a plugin's", node, key)
        added = {name: server for name, server in servers.items() if name not in own}
        ledger.now.mcp_servers[client] = list(added)
        if is_toml:
            text = _with_tables(read_text(file) if file.exists() else "", stale, added, str(file))
            ledger.rewrite(path, text.encode())
        else:
            ledger.rewrite(path, pretty(node | {key: own | added}))

    def _hooks_of(self, each: Chosen, node: Map) -> Hooks:
        """Those that `node` declares, unless the plugin lost part of `hooks/`."""
        folder = each.plugin.folder
        programs = (str(file.relative_to(folder)) for file in folder.glob("hooks/**/*"))
        if node.get("disableAllHooks") or any(map(each.excludes, programs)):
            return {}
        hooks = self._found.mapping(node, "hooks")
        return {event: self._rooted(each, self._found.items(hooks, event)) for event in hooks}

    def _write_copilot_hooks(self, chosen: Sequence[Chosen]) -> None:
        merged: Hooks = {}
        for each in chosen:
            node = _declared(each, "hooks.json") or _declared(each, _USUAL_HOOKS)
            for event, entries in self._hooks_of(each, node).items():
                for entry in entries:
                    if isinstance(entry, Map):
                        root = {"COPILOT_PLUGIN_ROOT": self._stage(each)}
                        entry["env"] = self._found.mapping(entry, "env") | root
                    merged.setdefault(event, []).append(entry)
        if merged:
            file = self._ledger.claim(_COPILOT_HOOKS, "copilot")
            file.write_bytes(pretty({"version": 1, "hooks": merged}))

    def _write_codex_hooks(self, chosen: Sequence[Chosen]) -> None:
        ledger, found = self._ledger, self._found
        added: Hooks = {}
        for each in chosen:
            for node in _codex_declarations(each, found):
                for event, entries in self._hooks_of(each, node).items():
                    added.setdefault(event, []).extend(entries)
        stale = ledger.earlier.codex_hooks.get("hooks", {})
        if not added and not stale:
            return
        file = ledger.inside(_CODEX_HOOKS)
        node = read_object(file) if file.exists() else Map()
        there = found.mapping(node, "hooks")
        merged = {}
        for event in dict.fromkeys((*there, *added)):
            ours = [*stale.get(event, ()), *added.get(event, ())]
            own = [entry for entry in found.items(there, event) if entry not in ours]
            if entries := own + added.get(event, []):
                merged[event] = entries
        ledger.now.codex_hooks = {"hooks": json.loads(pretty(added))}
        ledger.rewrite(_CODEX_HOOKS, pretty(node | {"hooks": merged}))


def _declared(each: Chosen, path: str) -> Map:
    return read_object(each.plugin.folder / path) if each.has("hooks", path) else Map()


def _codex_declarations(each: Chosen, found: Findings) -> Iterator[Map]:
    """A Codex manifest may name files of hooks, or hold them, in place of the usual file."""
    manifest = _declared(each, _CODEX_MANIFEST)
    if "hooks" not in manifest:
        yield _declared(each, _USUAL_HOOKS)
    for entry in found.items(manifest, "hooks"):
        if isinstance(entry, Map):
            found.require(entry, "hooks")
            yield entry
        elif ".." not in Path(path := f"./{entry}").parts and (each.plugin.folder / path).is_file():
            yield _declared(each, os.path.normpath(path))
        else:
            fix = "Give its path from the plugin's folder, as in ./hooks/codex.json."
            found.error(f"the plugin has no file '{entry}'", manifest, "hooks", fix)


def _for_client(servers: dict[str, Any], client: str) -> dict[str, Any]:
    """The workspace's own servers. One may name the clients that it is for."""
    return {
        name: {key: value for key, value in server.items() if key != "clients"}
        for name, server in servers.items()
        if client in server.get("clients", (client,))
    }


def _with_tables(text: str, stale: Sequence[str], servers: dict[str, Any], file: str) -> str:
    """Codex's settings with other server tables. The user's own lines stay as they are."""
    for name in stale:
        header = rf'\[mcp_servers\."?{re.escape(name)}"?[.\]]'
        text = re.sub(rf"(?m)^{header}.*\n(?:(?!\[).*\n)*", "", text.rstrip() + "\n")
    tables = [text.strip()] if text.strip() else []
    for name, server in servers.items():
        keys = {"http_headers" if key == "headers" else key: server[key] for key in server}
        rows = _toml_rows({key: value for key, value in keys.items() if key != "type"})
        tables.append("\n".join([f"[mcp_servers.{_toml_key(name)}]", *rows]))
    text = "\n\n".join(tables) + "\n"
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        fix = "Write each server as a [mcp_servers.NAME] table."
        raise InputError(Problem(f"cannot take more servers: {error}", file, fix=fix)) from None
    return text


def _toml_rows(table: dict[str, Any]) -> list[str]:
    return [
        f"{_toml_key(key)} = {_toml(value)}" for key, value in table.items() if value is not None
    ]


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_rows(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
