"""The process on a worker in which one run's trials live."""

from __future__ import annotations

import os
import shutil
import socket
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fairtrial.engine.cluster.ledger import Action, News, SharedPurse
from fairtrial.engine.cluster.line import Line, Lost
from fairtrial.engine.cluster.messages import Demands, Done, Job, Order, Visit, with_keys
from fairtrial.engine.cluster.parcels import Batch, Item, batches, items_of
from fairtrial.engine.preflight import problems_of
from fairtrial.engine.progress import Progress
from fairtrial.engine.trial import Life
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.workshop import Workshop
from fairtrial.gateway.budget import Charge
from fairtrial.gateway.policy import LOOPBACK
from fairtrial.model import Budget, Paths, Plan, Problem, Record, Trial, Usage
from fairtrial.store import TRANSCRIPT, Secrets, Store, from_json, to_json
from fairtrial.store.runs import CHECKPOINT

_MOST_ENCLOSED = 256 << 10


def has_fixed_paths(shop: Workshop) -> bool:
    return shop.sandbox.paths(shop.scratch, None, trusted=True).workspace == Paths().workspace


class Guest(Progress):
    """Its public methods are called by the host, over the line."""

    _shop: Workshop

    def __init__(self, descriptor: int) -> None:
        self._line = Line(descriptor, self)
        self._is_cut_off = False
        self._said: deque[str] = deque()
        self._parcels: dict[str, Iterator[Batch]] = {}

    def stay(self) -> None:
        """Until the host hangs up or dies."""
        self._line.serve()
        if hasattr(self, "_shop"):
            self._shop.stop.set()
        for thread in threading.enumerate():
            if not (thread.daemon or thread is threading.current_thread()):
                thread.join()
        if hasattr(self, "_shop"):
            self._shop.close()

    def open(self, visit: Visit, store: str, worker: str, threads: int) -> None:
        plan = with_keys(visit.plan, Plan, Secrets(os.environ))
        plan = replace(plan, options=replace(plan.options, workers=threads))
        self._worker = worker
        self._shop = Workshop(Store(store), plan, visit.run_id, dict(os.environ), Usage())
        self._shop.progress = self
        if plan.options.budget != Budget():
            self._shop.gateway.purse = SharedPurse(plan.options.budget, self._consult)

    def check(self, demands: Demands) -> list[Problem]:
        shop = self._shop
        trials = with_keys(demands.trials, list[Trial], shop.secrets)
        found = [*self._unmet(demands), *problems_of(shop, trials, agents=demands.agents)]
        return from_json(shop.secrets.blank(to_json(found)), list[Problem], "the preflight")

    def live(self, job: Job) -> Done:
        shop, parcel = self._shop, os.urandom(8).hex()
        order = with_keys(job.order, Order, shop.secrets)
        files = TrialFolder(Path(shop.scratch, parcel), shop.secrets)
        if job.transcript:
            shutil.copyfile(shop.archive.blobs.path(job.transcript), files.path / TRANSCRIPT)
        if isinstance(shop.gateway.purse, SharedPurse):
            shop.gateway.purse.refresh()
        earlier = from_json(job.earlier, Record, "the trial's record")
        record = Life(shop, order.trial, order.start, files, earlier).live()
        if self._is_cut_off and record.status == "cancelled":
            raise Lost(f"the worker {self._worker} lost touch with the scheduler")
        record = replace(record, provenance=replace(record.provenance, worker=self._worker))
        blobs, logs = self._new_blobs(job, record), list(_files_in(files.path))
        stored = shop.secrets.blank(to_json(record))
        done = Done(self._worker, parcel, stored, blobs, logs, list(self._drain()))
        if sum(item.size + 200 for item in (*blobs, *logs)) <= _MOST_ENCLOSED:
            done = replace(done, enclosed=(list(batches(blobs)), list(batches(logs))))
            self.forget(parcel)
        return done

    def offer(self, parcel: str, items: list[Item]) -> None:
        self._parcels[parcel] = batches(items)

    def next_batch(self, parcel: str) -> Batch | None:
        return next(self._parcels[parcel], None)

    def forget(self, parcel: str) -> None:
        self._parcels.pop(parcel, None)
        shutil.rmtree(f"{self._shop.scratch}/{parcel}", ignore_errors=True)

    def hear(self, news: News) -> None:
        self._shop.gateway.purse.catch_up(news.spent)
        self._is_cut_off |= news.state == "over"
        if news.state != "running":
            self._shop.stop.set()

    def say(self, text: str) -> None:
        self._said.append(text)

    def _drain(self) -> Iterator[str]:
        with suppress(IndexError):
            while True:
                yield self._said.popleft()

    def _consult(self, action: Action, charge: Charge) -> News:
        try:
            news: News = self._line.call("consult", action, charge)
        except Lost:
            news = News()
        self.hear(news)
        return news

    def _new_blobs(self, job: Job, record: Record) -> list[Item]:
        known = {delta for snapshot in job.snapshots for delta in snapshot.deltas}
        items: dict[str, Item] = {}
        for snapshot in filter(None, (record.start, record.end)):
            tree = self._shop.archive.tree(snapshot)
            for delta in (delta for delta in tree.deltas if delta.id not in known):
                items |= {item.digest: item for item in items_of(tree, delta)}
        return list(items.values())

    def _unmet(self, demands: Demands) -> Iterator[Problem]:
        shop = self._shop
        for path in demands.installed:
            if not os.path.exists(path):
                message = "is not there, and the client's system and tools do not travel"
                yield Problem(message, path, fix="Install it, or move it into the project.")
        if demands.fixed_paths and not has_fixed_paths(shop):
            yield Problem(
                f"set-up hooks run on the client, and the sandbox '{shop.sandbox.name}' "
                "cannot show their result at the same path"
            )
        for host in shop.gateway.allowed:
            if host.name in LOOPBACK and demands.machine != socket.gethostname():
                message = f"--allow-host {host} means the client, which is another machine"
                yield Problem(message, fix="Name a host that the workers can reach.")


def _files_in(folder: Path) -> Iterator[Item]:
    """Evidence can come from an agent, so only plain files count."""
    top = os.fsencode(folder)
    for place, _, names in os.walk(top):
        for path in (os.path.join(place, name) for name in names):
            name = os.path.relpath(path, top)
            if os.path.isfile(path) and not os.path.islink(path) and name != CHECKPOINT.encode():
                yield Item.of(path, name)


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    Guest(int(sys.argv[1])).stay()
