"""Reading stored workspaces: as files, as changes, and as copies for the user."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from fairtrial.model import InputError, Problem, Snapshot
from fairtrial.store import Blobs, Store
from fairtrial.workspace.export import Care, export
from fairtrial.workspace.tree import WORKSPACE, Base, Changes, Delta, Entry, Tree, within


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.blobs = Blobs(store.blobs)
        self._base = lru_cache(16)(self._read_base)
        self.delta = lru_cache(16)(self._read_delta)

    def tree(self, snapshot: Snapshot) -> Tree:
        try:
            deltas = tuple(map(self.delta, snapshot.deltas))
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
        care: Care = "safe",
        skip: Callable[[str], bool] = lambda path: False,
    ) -> list[str]:
        """Copy the workspace, or its folder `under`, into `destination`, over what is there.

        A `safe` copy lacks what could act on the host: the agent's git settings and hooks, FIFOs,
        and links that leave the copy. Gives the paths that were left behind.
        """
        return export(self.tree(snapshot), destination, under, care, skip)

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
