"""Copies plugins' skills, commands, agents, hooks and `.github/` to each client's folders."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from msgspec import Struct

from fairtrial.evals.plugins.clients import CLIENTS, layout
from fairtrial.evals.plugins.config import Config, Wanted
from fairtrial.evals.plugins.ledger import Ledger
from fairtrial.evals.plugins.sources import Plugin
from fairtrial.formats import Findings, did_you_mean
from fairtrial.model import Problem


class Chosen(Struct, frozen=True):
    """A plugin, with what the workspace wants of it."""

    plugin: Plugin
    wanted: Wanted

    def has(self, kind: str | None, path: str) -> bool:
        is_offered = kind in (None, *self.plugin.kinds) and (self.plugin.folder / path).exists()
        return is_offered and not self.excludes(path)

    def excludes(self, path: str) -> bool:
        names = [path, *map(str, PurePosixPath(path).parents[:-1])]
        return any(
            fnmatchcase(name, spelling.removeprefix("./").rstrip("/"))
            for pattern in self.wanted.exclude
            for spelling in (pattern, pattern.replace("**/", ""))
            for name in names
        )

    def files(self, kind: str | None, folder: str) -> Iterator[str]:
        """Paths from one of the plugin's folders. Links are followed: agents could not."""
        top = self.plugin.folder / folder
        for parent, folders, names in os.walk(top, followlinks=True):
            above = {each.resolve() for each in (Path(parent), *Path(parent).parents)}
            loops = {name for name in folders if Path(parent, name).resolve() in above}
            folders[:] = sorted(set(folders) - loops - {".git"})
            for name in sorted(names):
                path = os.path.relpath(f"{parent}/{name}", top)
                if self.has(kind, os.path.normpath(f"{folder}/{path}")):
                    yield path

    def skills(self) -> list[str]:
        wanted = self.wanted
        names = sorted(file.parent.name for file in self.plugin.folder.glob("skills/*/SKILL.md"))
        return [
            name
            for name in names
            if self.has("skills", f"skills/{name}/SKILL.md")
            and (wanted.skills is None or name in wanted.skills)
            and name not in wanted.without_skills
        ]


def copy_content(chosen: Sequence[Chosen], config: Config, ledger: Ledger, found: Findings) -> None:
    uses = Counter(name for each in chosen for name in each.skills())
    taken: set[str] = set()
    for each in chosen:
        for name in each.skills():
            installed = name if uses[name] == 1 else f"{each.plugin.name}_{name}"
            while installed in taken:  # Two plugins of one name.
                installed += "_"
            taken.add(installed)
            _copy_skill(each, name, installed, config, ledger)
        for name in set(each.wanted.skills or ()) - set(each.skills()):
            message = f"the plugin '{each.plugin.name}' offers no skill '{name}'"
            found.add([Problem(message, fix=did_you_mean(name, uses))], as_warnings=True)
        for client in each.wanted.clients:
            for source, target in _files(each, client, config.every_client):
                ledger.copy(each.plugin.folder / source, target, client)


def _copy_skill(each: Chosen, name: str, installed: str, config: Config, ledger: Ledger) -> None:
    clients, source = each.wanted.clients, f"skills/{name}"
    shared = f"{CLIENTS['universal'].skills}/{installed}"
    is_linked = config.links_skills and "universal" in clients
    targets = {f"{layout(one, config.every_client).skills}/{installed}": one for one in clients}
    for target, client in targets.items():
        place = ledger.inside(target)
        if place.resolve() == (each.plugin.folder / source).resolve():
            continue
        if is_linked and target != shared:
            # One client's whole folder is often a link to the shared one.
            way = os.path.relpath(ledger.inside(shared).resolve(), place.parent.resolve())
            if way != installed:
                ledger.claim(target, client).symlink_to(way)
        else:
            ledger.claim(target, client)
            for path in each.files("skills", source):
                ledger.copy(each.plugin.folder / source / path, f"{target}/{path}", client)


def _files(each: Chosen, name: str, listed: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file's path in the plugin and in the workspace, for all but skills."""
    client = layout(name, listed)
    for kind, target in (("commands", client.commands), ("agents", client.agents)):
        for path in each.files(kind, kind) if target else ():
            if path.endswith(".md"):
                yield f"{kind}/{path}", f"{target}/{path}"
    for path in each.files("hooks", "hooks") if client.hooks else ():
        # Copilot runs each JSON file there, and this one is merged into a file of its own.
        if not (client.github and path == "hooks.json"):
            yield f"hooks/{path}", f"{client.hooks}/{path}"
    for path in each.files("github", ".github") if client.github else ():
        if not path.startswith("plugin/"):
            yield f".github/{path}", f".github/{path}"
