"""Freeing a store of what no kept run needs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from fairtrial.engine.starts import PINNED
from fairtrial.model import InputError, Problem, Record, Snapshot
from fairtrial.store import RunFolder, Store, from_json, locked, remove
from fairtrial.store.runs import CHECKPOINT, RECORD
from fairtrial.workspace import Archive, Built


class Cleaned(Struct, frozen=True):
    runs: int = 0
    bases: int = 0
    files: int = 0


def clean(store: Store, runs: Sequence[str] = ()) -> Cleaned:
    """Delete these runs, the caches, and the bases and files that no other run refers to."""
    if not store.lock_file.exists():
        return Cleaned()
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(store.lock_file, wait=False))
        except BlockingIOError:
            fix = "Nothing was removed. Try again when it has ended."
            raise InputError(
                Problem("a run is using the store", str(store.path), fix=fix)
            ) from None
        kept = set(store.run_ids()) - set(runs)
        # Reading comes first: a record that cannot be read stops this before anything is lost.
        needed = _needed(store, [RunFolder(store.runs / name) for name in kept])
        for name in runs:
            remove(store.runs / name / "run.json")
        _remove_but(store.runs, kept)
        _remove_but(store.cache, set())
        shards = [path for path in store.blobs.iterdir() if path.is_dir()]
        _remove_but(store.blobs, {shard.name for shard in shards})
        files = sum(_remove_but(shard, needed) for shard in shards)
        return Cleaned(len(runs), _remove_but(store.bases, needed), files)


def _needed(store: Store, runs: Sequence[RunFolder]) -> set[str]:
    archive, needed = Archive(store), set()
    for snapshot in {snapshot for run in runs for snapshot in _snapshots(run)}:
        needed.add(snapshot.base)
        for delta in set(snapshot.deltas) - needed:
            needed.add(delta)
            needed.update(e.digest for e in archive.delta(delta).changes.values() if e)
    return needed


def _snapshots(run: RunFolder) -> Iterator[Snapshot]:
    for file in run.setups.glob(f"*/{PINNED}"):
        yield Snapshot(from_json(file.read_bytes(), Built, file).base)
    for folder, _, names in os.walk(run.trials):
        for name in {RECORD, CHECKPOINT}.intersection(names):
            file = Path(folder, name)
            if content := file.read_bytes():
                record = from_json(content, Record, file)
                yield from filter(None, (record.start, record.end))


def _remove_but(folder: Path, kept: set[str]) -> int:
    unwanted = [name for name in os.listdir(folder) if name not in kept]
    for name in unwanted:
        remove(f"{folder}/{name}")
    return len(unwanted)
