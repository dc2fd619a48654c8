"""Copying an agent's work out to the host, where the user's own tools will touch it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from fairtrial.workspace.tree import WORKSPACE, Changes, Delta, Entry, Tree, within
from fairtrial.workspace.writing import write_paths

Care = Literal["safe", "no-git-settings", "exact"]

_KEPT_IN_GIT_FOLDER = re.compile(
    rb"HEAD|index|packed-refs|shallow|sharedindex\.\w+|info(/(exclude|sparse-checkout))?"
    rb"|(refs|logs|objects)(/.*)?",
    re.DOTALL,
)
_USABLE = {"folder": 0o700, "file": 0o400, "link": 0}


def export(
    tree: Tree,
    destination: Path,
    under: str = "",
    care: Care = "safe",
    skip: Callable[[str], bool] = lambda path: False,
) -> list[str]:
    """See `Archive.export`."""
    top = os.path.normpath(WORKSPACE + b"/" + os.fsencode(under))
    paths, left_behind = [], []
    amended: Changes = {}
    for path, entry in tree.items():
        name = path[len(top) + 1 :]
        if not name or not within(path, top) or skip(os.fsdecode(name)):
            continue
        # What the base holds is the user's own.
        original = tree.base.entries.get(path)
        if entry != original and not _may_leave(tree, path, name, entry, care):
            amended[path] = original
            left_behind += [os.fsdecode(name)] if entry.kind != "folder" else []
        elif care == "safe" and entry.mode & (usable := _USABLE[entry.kind]) != usable:
            amended[path] = replace(entry, mode=entry.mode | usable)
        if amended.get(path, entry):
            paths.append(path)
    destination.mkdir(parents=True, exist_ok=True)
    root = os.fsencode(destination)
    safe = tree.plus(Delta("", amended))
    write_paths(safe, paths, lambda path: root + path[len(top) :], top=top)
    return sorted(left_behind)


def link_destination(path: bytes, target: bytes) -> bytes | None:
    """Where a link in a real folder leads, or `None` if that depends on other links."""
    parts = [part for part in target.split(b"/") if part not in (b"", b".")]
    climbs = next((index for index, part in enumerate(parts) if part != b".."), len(parts))
    if b".." in parts[climbs:]:
        return None
    destination = os.path.normpath(os.path.join(os.path.dirname(path), target))
    return destination[1:] if destination.startswith(b"//") else destination


def _may_leave(tree: Tree, path: bytes, name: bytes, entry: Entry, care: Care) -> bool:
    if care == "exact":
        return True
    parts = name.split(b"/")
    lowered = name.lower().split(b"/")
    if b".git" in lowered:
        inner = b"/".join(parts[lowered.index(b".git") + 1 :])
        if not inner:
            return entry.kind == "folder"
        known = _KEPT_IN_GIT_FOLDER.fullmatch(inner) and not inner.startswith(b"objects/info/")
        return bool(known) and entry.kind in ("file", "folder")
    if lowered[-1] in (b"config", b"hooks", b"commondir"):
        # Git takes any folder with these files for a repository, whatever its name.
        folder = os.path.dirname(path)
        if tree.get(folder + b"/HEAD") and (
            tree.get(folder + b"/refs") or tree.get(folder + b"/commondir")
        ):
            return False
    if care == "no-git-settings":
        return True
    if entry.kind == "link":
        destination = link_destination(name, entry.target)
        return destination is not None and not (destination + b"/").startswith((b"/", b"../"))
    return entry.kind != "fifo"
