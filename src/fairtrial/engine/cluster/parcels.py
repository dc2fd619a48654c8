"""Files as a stream of small batches, checked against their hashes when they arrive."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256

from msgspec import Struct

from fairtrial.model import HarnessError
from fairtrial.store.blobs import CHUNK, chunks, digest_file, write_at
from fairtrial.store.files import scratch_name
from fairtrial.workspace.tree import Delta, Tree

LARGEST_BATCH, _MOST_PIECES = 4 * CHUNK, 2000


class Item(Struct, frozen=True, gc=False):
    digest: str
    size: int
    source: bytes
    """Where the sender has it."""
    name: bytes = b""
    """Its path in a workspace or in a trial's folder."""

    @classmethod
    def of(cls, source: bytes, name: bytes = b"") -> Item:
        with open(source, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return cls(digest_file(file.fileno(), size), size, source, name)


class Piece(Struct, frozen=True, gc=False):
    item: Item
    offset: int
    content: bytes | None
    """`None` ends the file."""


Batch = list[Piece]


def items_of(tree: Tree, delta: Delta) -> Iterator[Item]:
    """A delta's blobs. Its own comes last, so that whoever has that one has them all."""
    for path, entry in delta.changes.items():
        if entry and entry.kind == "file":
            source = tree.source(path, entry)
            if not source.startswith(tree.base.root + b"/"):
                yield Item(entry.digest, entry.size, source, path)
    source = os.fsencode(tree.blobs.path(delta.id))
    yield Item(delta.id, os.path.getsize(source), source)


def batches(items: Iterable[Item]) -> Iterator[Batch]:
    batch, size = [], 0
    for item in items:
        for piece in _pieces(item):
            batch.append(piece)
            size += len(piece.content or b"")
            if size >= LARGEST_BATCH or len(batch) >= _MOST_PIECES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _pieces(item: Item) -> Iterator[Piece]:
    with open(item.source, "rb") as file:
        # A copy can have holes where the file that was hashed had zeros.
        whole = ((at, file.read(CHUNK)) for at in range(0, item.size, CHUNK))
        had_holes = "-" in item.digest
        for offset, content in chunks(file.fileno(), item.size) if had_holes else whole:
            yield Piece(item, offset, content)
    yield Piece(item, item.size, None)


class Inbox:
    """Writes one stream's files. Each appears at `place(item)` whole and right, or not at all."""

    def __init__(self, place: Callable[[Item], str], mode: int = 0o444) -> None:
        self._place, self._mode = place, mode
        self._partial, self._file, self._hash = "", -1, sha256()

    def take(self, batch: Batch) -> None:
        for piece in batch:
            if not self._partial:
                self._begin(piece.item)
            if piece.content is None:
                self._finish(piece.item)
            else:
                self._hash.update(piece.content)
                write_at(self._file, piece.content, piece.offset)

    def close(self) -> None:
        """Drop a file that has not arrived whole."""
        if self._partial:
            os.close(self._file)
            os.unlink(self._partial)
            self._partial = ""

    def _begin(self, item: Item) -> None:
        folder = os.path.dirname(self._place(item))
        os.makedirs(folder, exist_ok=True)
        partial = scratch_name(f"{folder}/new")
        self._file = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, self._mode)
        self._partial, self._hash = partial, sha256()

    def _finish(self, item: Item) -> None:
        if self._hash.hexdigest() != item.digest.partition("-")[0]:
            self.close()
            raise HarnessError(f"{os.fsdecode(item.source)} does not match its hash")
        os.ftruncate(self._file, item.size)
        os.replace(self._partial, self._place(item))
        os.close(self._file)
        self._partial = ""
