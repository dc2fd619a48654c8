"""A run's part in a Dask worker's own process: its store, its guest and its watch."""

from __future__ import annotations

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from distributed import get_worker
from distributed.utils import sync

import fairtrial
from fairtrial.engine.cluster.graft import grafting
from fairtrial.engine.cluster.ledger import HANDLER, Action, News
from fairtrial.engine.cluster.line import Line, Lost, answer
from fairtrial.engine.cluster.messages import Demands, Done, Job, Visit
from fairtrial.engine.cluster.parcels import Batch, Inbox
from fairtrial.gateway.budget import Charge
from fairtrial.model import HarnessError, InputError, Problem, Snapshot
from fairtrial.store import Blobs, Store, remove
from fairtrial.store.files import scratch_name
from fairtrial.workspace.tree import Base, Changes, Delta, Tree
from fairtrial.workspace.writing import write_paths

_LOOK_EVERY = 0.5

_hosts: dict[tuple[str, str], Host] = {}
"""By worker and visit. One process can hold several workers."""


async def attempt(visit: str, job: bytes) -> bytes:
    """The Dask task. A worker that lacks something gives its address, and is sent the rest.

    As a coroutine it escapes Dask's profiler, which samples a waiting task 100 times a second.
    """
    worker = get_worker()
    host = _hosts.get((worker.address, visit))
    return await asyncio.get_running_loop().run_in_executor(
        worker.executor, answer, lambda: (host and host.live(pickle.loads(job))) or worker.address
    )


async def call(visit: str, method: str, arguments: bytes, dask_worker: Any) -> bytes:
    """For `Client.run`, so that it waits for no trial to end."""

    def on_host(*arguments: Any) -> object:
        if method == "greet" and (dask_worker.address, visit) not in _hosts:
            _hosts[dask_worker.address, visit] = Host(dask_worker, *arguments)
        if not (host := _hosts.get((dask_worker.address, visit))):
            raise Lost(f"the worker {dask_worker.address} has left the run")
        return getattr(host, method)(*arguments)

    return await asyncio.to_thread(answer, on_host, *pickle.loads(arguments))


class Host:
    def __init__(self, worker: Any, visit: Visit) -> None:
        self._worker, self._visit = worker, visit
        self._store = Store(os.environ.get("FAIRTRIAL_STORE") or f"{worker.local_directory}/store")
        self._store.create()
        self._blobs = Blobs(self._store.blobs)
        self._inbox = Inbox(lambda item: self._blobs.path(item.digest))
        self._line: Line | None = None
        self._socket: socket.socket | None = None
        self._is_fit = False
        threading.Thread(target=self._watch, name="fairtrial-watch", daemon=True).start()

    def greet(self, visit: Visit) -> tuple[bool, bool]:
        """Whether it has passed the preflight, and whether it has no need of the luggage."""
        try:
            is_shared = all(os.stat(root).st_ino == inode for root, inode in visit.roots.items())
        except OSError:
            is_shared = False
        is_empty = not (visit.roots or visit.links)
        return self._is_fit, is_empty or (is_shared and os.path.isdir(visit.landmark))

    def lacking(self, digests: list[str]) -> set[str]:
        self._inbox.close()
        return {digest for digest in digests if not os.path.exists(self._blobs.path(digest))}

    def has_base(self, base: str) -> bool:
        return (self._store.bases / base).is_dir()

    def take(self, batch: Batch) -> None:
        self._inbox.take(batch)

    def unpack(self, base: str) -> None:
        """Make a base of blobs. It is named after the one that lists its entries."""
        listing = self._blobs.read(base)
        entries = msgspec.msgpack.decode(listing, type=Changes)
        partial = Path(scratch_name(self._store.bases / "new"))
        root = os.fsencode(partial / "tree")
        try:
            os.makedirs(root)
            tree = Tree(self._blobs, Base("", root, {}), (Delta(base, entries),))
            write_paths(tree, entries, lambda path: root + b"/" + path)
            (partial / "entries").write_bytes(listing)
            with suppress(OSError):  # Another worker with the same store may have been faster.
                partial.rename(self._store.bases / base)
        finally:
            remove(partial)

    def check(self, luggage: str | None, demands: Demands) -> list[Problem]:
        """No trial runs here until this has found no problem."""
        try:
            if self._line is None:
                self._open(luggage)
            problems: list[Problem] = self.ask("check", demands)
        except InputError as error:
            problems = error.problems
        self._is_fit = not problems
        return problems

    def live(self, job: Job) -> Done | None:
        has_transcript = not job.transcript or os.path.exists(self._blobs.path(job.transcript))
        if self._is_fit and has_transcript and all(map(self._has, job.snapshots)):
            done: Done = self.ask("live", job)
            return done
        return None

    def ask(self, method: str, *arguments: object) -> Any:
        """Call the guest."""
        if self._line is None:
            raise Lost(f"the worker {self._worker.address} has left the run")
        try:
            return self._line.call(method, *arguments)
        except Lost:
            self._is_fit = False
            raise

    def consult(self, action: Action, charge: Charge) -> News:
        worker, name = self._worker, self._visit.ledger
        message = {"name": name, "action": action, "worker": worker.address}
        try:
            handler = getattr(worker.scheduler, HANDLER)
            return News(*sync(worker.loop, handler, **message, charge=tuple(charge)))
        except (OSError, RuntimeError):
            return News()

    def _has(self, snapshot: Snapshot) -> bool:
        deltas = map(self._blobs.path, snapshot.deltas)
        return self.has_base(snapshot.base) and all(map(os.path.exists, deltas))

    def _open(self, luggage: str | None) -> None:
        visit, store = self._visit, str(self._store.path)
        argv = [sys.executable, "-P", "-m", "fairtrial.engine.cluster.guest"]
        if luggage:
            kept = (store, sys.prefix, sys.base_prefix, *fairtrial.__path__)
            tree = f"{self._store.bases}/{luggage}/tree"
            argv = grafting(tree, list(visit.roots), visit.links, kept) + argv
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as said:
            guest = subprocess.Popen(
                [*argv, str(theirs.fileno())],
                cwd="/",
                stdin=subprocess.DEVNULL,
                stderr=said,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            theirs.close()
            line = Line(os.dup(ours.fileno()), self)
            threading.Thread(target=self._serve, args=(line, ours, guest), daemon=True).start()
            self._socket = ours
            try:
                line.call("open", visit, store, self._worker.address, self._worker.state.nthreads)
            except Lost:
                said.seek(0)
                reason = said.read()[-1000:].decode(errors="replace").strip()
                raise InputError(f"no process for the trials could start: {reason}") from None
            except (HarnessError, InputError):
                self._hang_up()
                raise
        self._line = line

    def _serve(self, line: Line, ours: socket.socket, guest: subprocess.Popen[bytes]) -> None:
        with ours:
            line.serve()
        if self._line is line:
            self.consult("leave", Charge())
            self._is_fit, self._line = False, None
        guest.wait()

    def _watch(self) -> None:
        """The guest ends with the run, with the client, and with the scheduler."""
        while (news := self.consult("look", Charge())).state != "over":
            with suppress(Lost):
                self.ask("hear", news)
            time.sleep(_LOOK_EVERY)
        _hosts.pop((self._worker.address, self._visit.id), None)
        self._hang_up()

    def _hang_up(self) -> None:
        with suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)
