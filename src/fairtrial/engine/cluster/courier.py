"""Carrying files between the client's store and a worker's."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import msgspec

from fairtrial.engine.cluster.messages import Done
from fairtrial.engine.cluster.parcels import Batch, Inbox, Item, batches, items_of
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.workshop import Workshop
from fairtrial.model import InputError, Problem, Snapshot
from fairtrial.workspace.tree import Entry

_EARLIER = re.compile(r"^earlier-(\d+)/")


class Courier:
    """For one worker. Only one thread may send at a time."""

    def __init__(self, shop: Workshop, call: Callable[..., Any]) -> None:
        self._shop, self._call, self._blobs = shop, call, shop.archive.blobs

    def send_luggage(self, listing: str) -> None:
        source = os.fsencode(self._blobs.path(listing))
        self._send_tree(Item.of(source), lambda _, e: os.fsencode(self._blobs.path(e.digest)), b"/")

    def send_snapshot(self, snapshot: Snapshot, listing: Item) -> None:
        tree = self._shop.archive.tree(snapshot)
        self._send_tree(listing, lambda path, _: tree.base.root + b"/" + path)
        lacking = self._call("lacking", list(snapshot.deltas)) if snapshot.deltas else ()
        for delta in tree.deltas:
            if delta.id in lacking:
                self.send(items_of(tree, delta))

    def send(self, items: Iterable[Item]) -> None:
        """Those that the worker does not have yet."""
        distinct = {item.digest: item for item in items}
        lacking = self._call("lacking", list(distinct))
        wanted = (item for item in distinct.values() if item.digest in lacking)
        for batch in self._without_keys(batches(wanted)):
            self._shop.raise_if_stopped()
            self._call("take", batch)

    def fetch(self, done: Done, files: TrialFolder) -> None:
        """Store what a trial left on the worker."""
        new = [item for item in done.blobs if not os.path.exists(self._blobs.path(item.digest))]
        blobs, logs = done.enclosed or (self._pull(done, new), self._pull(done, done.logs))
        tries = sum(bool(_EARLIER.match(f"{name}/")) for name in os.listdir(files.path))

        def place_of_log(item: Item) -> str:
            name = _EARLIER.sub(lambda n: f"earlier-{int(n[1]) + tries}/", os.fsdecode(item.name))
            return f"{files.path}/{name}"

        _receive(blobs, Inbox(lambda item: self._blobs.path(item.digest)))
        _receive(logs, Inbox(place_of_log, 0o666))
        if not done.enclosed:
            self._call("ask", "forget", done.parcel)

    def _pull(self, done: Done, items: list[Item]) -> Iterator[Batch]:
        self._call("ask", "offer", done.parcel, items)
        yield from iter(partial(self._call, "ask", "next_batch", done.parcel), None)

    def _send_tree(
        self, listing: Item, source: Callable[[bytes, Entry], bytes], top: bytes = b""
    ) -> None:
        if self._call("has_base", listing.digest):
            return
        with open(listing.source, "rb") as file:
            entries = msgspec.msgpack.decode(file.read(), type=dict[bytes, Entry])
        files = ((path, entry) for path, entry in entries.items() if entry.kind == "file")
        self.send([*(Item(e.digest, e.size, source(p, e), top + p) for p, e in files), listing])
        self._call("unpack", listing.digest)

    def _without_keys(self, stream: Iterable[Batch]) -> Iterator[Batch]:
        secrets, tail = self._shop.secrets, b""
        for batch in stream:
            for piece in batch if secrets.longest else ():
                window = tail + (piece.content or b"")
                if secrets.blank(window) != window:
                    name = os.fsdecode(piece.item.name or piece.item.source)
                    message = "holds one of this machine's keys, and keys are not sent to a worker"
                    fix = "Take it out, and pass the variable in from the workers' environment."
                    raise InputError(Problem(message, name, fix=fix))
                tail = window[-secrets.longest :] if piece.content else b""
            yield batch


def _receive(stream: Iterable[Batch], inbox: Inbox) -> None:
    with closing(inbox):
        for batch in stream:
            inbox.take(batch)
