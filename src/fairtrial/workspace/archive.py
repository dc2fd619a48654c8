"""Reading stored workspaces: as files, as changes, and as copies for the user."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from fairtrial.model import InputError, Problem, Snapshot
from fairtrial.store import Blobs, Store
from fairtrial.workspace.tree import WORKSPACE, Base, Changes, Delta, Entry, Tree, within
from fairtrial.workspace.writing import write_paths

_KEPT_IN_GIT_FOLDER = re.compile(
    rb"HEAD|index|packed-refs|shallow|sharedindex\.\w+|info(/(exclude|sparse-checkout))?"
    rb"|(refs|logs|objects)(/.*)?",
    re.DOTALL,
)


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.blobs = Blobs(store.blobs)
        self._base = lru_cache(16)(self._read_base)
        self._delta = lru_cache(16)(self._read_delta)

    def tree(self, snapshot: Snapshot) -> Tree:
        try:
            deltas = tuple(map(self._delta, snapshot.deltas))
            return Tree(self.blobs, self._base(snapshot.base), deltas)
        except FileNotFoundError as error:
            message = "is missing from the store, so this workspace cannot be restored"
            raise InputError(Problem(message, os.fsdecode(error.filename))) from error

    def read(self, snapshot: Snapshot, path: str, limit: int = -1) -> bytes | None:
        """A regular file in the workspace, or `None`."""
        return self.tree(snapshot).read(WORKSPACE + b"/" + os.fsencode(path), limit)

    def files(self, snapshot: Snapshot) -> dict[str, Entry]:
        """What is at each path in the workspace."""
        found = self.tree(snapshot).items()
        return {name_of(path): entry for path, entry in found if path.startswith(WORKSPACE + b"/")}

    def changes(self, start: Snapshot, end: Snapshot) -> dict[str, str]:
        return changes_between(self.tree(start), self.tree(end))

    def diff(self, start: Snapshot, end: Snapshot) -> str:
        from fairtrial.workspace.diff import unified_diff

        return unified_diff(self.tree(start), self.tree(end))

    def export(
        self,
        snapshot: Snapshot,
        destination: Path,
        *,
        under: str = "",
        exact: bool = False,
        skip: Callable[[str], bool] = lambda path: False,
    ) -> list[str]:
        """Copy the workspace, or its folder `under`, into `destination`, over what is there.

        Unless `exact`, what could act on the host stays behind: FIFOs, links that leave the
        copy, and git's settings and hooks. Gives the paths of those.
        """
        tree = self.tree(snapshot)
        top = os.path.normpath(WORKSPACE + b"/" + os.fsencode(under))
        paths, unsafe = [], []
        for path, entry in tree.items():
            name = path[len(top) + 1 :]
            if name and within(path, top) and not skip(os.fsdecode(name)):
                if exact or _is_harmless(tree, path, name, entry):
                    paths.append(path)
                elif entry.kind != "folder":
                    unsafe.append(os.fsdecode(name))
        destination.mkdir(parents=True, exist_ok=True)
        root = os.fsencode(destination)
        write_paths(tree, paths, lambda path: root + path[len(top) :], top=top)
        return sorted(unsafe)

    def _read_base(self, base: str) -> Base:
        folder = self._store.bases / base
        entries = msgspec.msgpack.decode((folder / "entries").read_bytes(), type=dict[bytes, Entry])
        return Base(base, os.fsencode(folder / "tree"), entries)

    def _read_delta(self, delta: str) -> Delta:
        return Delta(delta, msgspec.msgpack.decode(self.blobs.read(delta), type=Changes))


def name_of(path: bytes) -> str:
    """A tree's path as it is called within the workspace."""
    return os.fsdecode(path[len(WORKSPACE) + 1 :])


def changes_between(start: Tree, end: Tree) -> dict[str, str]:
    """The workspace's files and links that were added, changed or removed."""
    changes = {}
    for path in sorted(start.apart_from(end)):
        old, new = _content(start.get(path)), _content(end.get(path))
        if old != new and within(path, WORKSPACE):
            changes[name_of(path)] = "changed" if old and new else "added" if new else "removed"
    return changes


def _content(entry: Entry | None) -> object:
    if entry is None or entry.kind == "folder":
        return None
    return entry.kind, entry.mode & 0o100, entry.digest or entry.target


def link_destination(path: bytes, target: bytes) -> bytes | None:
    """Where a link in a real folder leads, or `None` if that depends on other links."""
    parts = [part for part in target.split(b"/") if part not in (b"", b".")]
    climbs = next((index for index, part in enumerate(parts) if part != b".."), len(parts))
    if b".." in parts[climbs:]:
        return None
    destination = os.path.normpath(os.path.join(os.path.dirname(path), target))
    return destination[1:] if destination.startswith(b"//") else destination


def _is_harmless(tree: Tree, path: bytes, name: bytes, entry: Entry) -> bool:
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
    if entry.kind == "link":
        destination = link_destination(name, entry.target)
        return destination is not None and not (destination + b"/").startswith((b"/", b"../"))
    return entry.kind != "fifo"
