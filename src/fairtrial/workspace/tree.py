"""A workspace as data: what is at each path, in a base and the deltas on it.

Paths are bytes, as on disk, and start with `workspace`, `home` or `tmp`.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct

from fairtrial.model import Snapshot
from fairtrial.store import Blobs
from fairtrial.store.starring import Mark

WORKSPACE, HOME, TMP, CACHE = b"workspace", b"home", b"tmp", b"home/.cache"
LONGEST_PATH = 3000
"""With the path of the store in front, this stays under the system's limit of 4096 bytes."""


class Entry(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    kind: Literal["file", "folder", "link", "fifo"]
    mode: int
    mtime_ns: int
    size: int = 0
    digest: str = ""
    target: bytes = b""
    """Where a link points, or the path of another hard link to a file."""
    starred: tuple[Mark, ...] = ()
    """The secrets in a file. The store has stars there."""

    @classmethod
    def of(cls, path: bytes, info: os.stat_result, digest: str = "") -> Entry | None:
        """`None` for sockets and devices, which mean nothing without their process or host."""
        # Set-id bits are dropped: a checkout by root must not hand out root.
        mode, mtime = info.st_mode & 0o1777, max(-(2**63), min(info.st_mtime_ns, 2**63 - 1))
        if stat.S_ISREG(info.st_mode):
            return cls("file", mode, mtime, info.st_size, digest)
        if stat.S_ISDIR(info.st_mode):
            return cls("folder", mode, mtime)
        if stat.S_ISLNK(info.st_mode):
            return cls("link", 0o777, mtime, target=os.readlink(path))
        return cls("fifo", mode, mtime) if stat.S_ISFIFO(info.st_mode) else None


Changes = dict[bytes, Entry | None]
"""`None` marks a path that was removed."""


class Base(Struct, frozen=True, eq=False):
    id: str
    root: bytes
    entries: dict[bytes, Entry]


class Delta(Struct, frozen=True, eq=False):
    id: str
    changes: Changes


class Tree:
    def __init__(self, blobs: Blobs, base: Base, deltas: tuple[Delta, ...] = ()) -> None:
        self.blobs, self.base, self.deltas = blobs, base, deltas

    @cached_property
    def _changes(self) -> Changes:
        merged: Changes = {}
        for delta in self.deltas:
            merged.update(delta.changes)
        return merged

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.base.id, tuple(delta.id for delta in self.deltas))

    def plus(self, delta: Delta) -> Tree:
        return Tree(self.blobs, self.base, (*self.deltas, delta)) if delta.changes else self

    def get(self, path: bytes) -> Entry | None:
        return self._changes.get(path, self.base.entries.get(path))

    def items(self) -> Iterator[tuple[bytes, Entry]]:
        merged = self.base.entries | self._changes
        return ((path, entry) for path, entry in merged.items() if entry)

    def size_on_disk(self) -> int:
        """Roughly, in blocks of the usual size."""
        return sum((entry.size // 4096 + 1) * 4096 for _, entry in self.items())

    def source(self, path: bytes, entry: Entry) -> bytes:
        """Where the store keeps a file's contents."""
        original = self.base.entries.get(path)
        if original and original.digest == entry.digest:
            return self.base.root + b"/" + path
        return os.fsencode(self.blobs.path(entry.digest))

    def read(self, path: bytes, limit: int = -1) -> bytes | None:
        entry = self.get(path)
        if entry is None or entry.kind != "file":
            return None
        with open(self.source(path, entry), "rb", buffering=0) as file:
            return file.read(limit if limit < entry.size else -1)

    def apart_from(self, other: Tree) -> set[bytes]:
        """Every path at which two trees may differ."""
        if self.base.id != other.base.id:
            return {path for tree in (self, other) for path, _ in tree.items()}
        shared = 0
        for mine, theirs in zip(self.deltas, other.deltas, strict=False):
            if mine.id != theirs.id:
                break
            shared += 1
        unshared = self.deltas[shared:] + other.deltas[shared:]
        return {path for delta in unshared for path in delta.changes}


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def within(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder + b"/")


def with_ancestors(paths: set[bytes]) -> set[bytes]:
    found = set(paths)
    for path in paths:
        while (path := parent_of(path)) and path not in found:
            found.add(path)
    return found
