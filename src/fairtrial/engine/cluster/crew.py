"""The workers of one run: each is checked before its first trial, and sent what it lacks."""

from __future__ import annotations

import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec.structs import replace

from fairtrial.engine.cluster.courier import Courier
from fairtrial.engine.cluster.line import Lost
from fairtrial.engine.cluster.link import Link
from fairtrial.engine.cluster.luggage import Luggage, named_paths
from fairtrial.engine.cluster.messages import Demands, Visit, without_keys
from fairtrial.engine.workshop import Workshop
from fairtrial.model import HarnessError, InputError, Problem, Trial

_AT_ONCE = 8
"""Workers that are being sent files, each of which takes a batch of the client's memory."""


class Crew:
    visit: Visit

    def __init__(self, shop: Workshop, link: Link) -> None:
        self._shop, self._link = shop, link
        self._known: set[str] = set()
        self._named: set[str] | None = None
        self._latest: dict[str, tuple[object, float]] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._packing, self._sending = threading.Lock(), threading.Semaphore(_AT_ONCE)

    def check(self, trials: Sequence[Trial], *, agents: bool, set_up: bool) -> list[Problem]:
        """The preflight on every worker that is there. `set_up`: whether trusted hooks run."""
        shop = self._shop
        named = named_paths(trials, shop.plan.project) | set(filter(None, [shop.options.prices]))
        if named != self._named:
            self._named = named
            self._begin_visit(Luggage(shop, named))
        content = without_keys(trials, shop.secrets)
        machine = socket.gethostname()
        self._demands = Demands(content, agents, self._luggage.installed, set_up, machine)
        while not (workers := list(self._link.threads())):
            shop.progress.say("Waiting for a worker to join the cluster.")
            self._link.wait_for_a_worker()
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                return _named(dict(zip(workers, pool.map(self._vet, workers), strict=True)))
            except BaseException:
                shop.stop.set()
                raise

    def supply(
        self, worker: str, wanted: object, send: Callable[[Courier], None], asked_at: float
    ) -> None:
        """A worker that joins late and cannot run the trials stops the run, as at the preflight."""
        with self._locks.setdefault(worker, threading.Lock()), self._sending:
            sent, sent_at = self._latest.get(worker, (None, 0))
            if sent == wanted and sent_at > asked_at:
                return  # Many trials miss the same base at once.
            if found := self._admit(worker, anew=False):
                raise InputError(*_named({worker: found}))
            send(self.courier(worker))
            self._latest[worker] = wanted, time.monotonic()

    def courier(self, worker: str) -> Courier:
        return Courier(self._shop, partial(self._link.call, worker, self.visit.id))

    def _begin_visit(self, luggage: Luggage) -> None:
        shop, self._luggage = self._shop, luggage
        plan = replace(
            shop.plan,
            trials=(),
            data={},
            options=replace(shop.options, caches=()),
            private=tuple(sorted(luggage.private)),
            hidden=tuple(map(os.path.realpath, shop.plan.hidden)),
        )
        self.visit = Visit(
            os.urandom(8).hex(),
            self._link.ledger,
            shop.run_id,
            without_keys(plan, shop.secrets),
            {root: os.stat(root).st_ino for root in luggage.roots},
            luggage.links,
            shop.scratch,
        )

    def _vet(self, worker: str) -> list[Problem]:
        try:
            return self._admit(worker, anew=True)
        except Lost:
            return []
        except HarnessError as error:
            return [Problem(str(error))]

    def _admit(self, worker: str, *, anew: bool) -> list[Problem]:
        self._shop.raise_if_stopped()
        if worker not in self._known:
            self._link.require_version([worker])
            self._known.add(worker)
        call = partial(self._link.call, worker, self.visit.id)
        is_fit, has_the_files = call("greet", self.visit)
        if is_fit and not anew:
            return []
        listing = None
        if not has_the_files:
            with self._packing:
                listing = self._luggage.packed
            self.courier(worker).send_luggage(listing)
        problems: list[Problem] = call("check", listing, self._demands)
        return problems


def _named(found: dict[str, list[Problem]]) -> list[Problem]:
    """Each problem once, with the workers that have it."""
    workers: dict[Problem, list[str]] = defaultdict(list)
    for worker, problems in found.items():
        for problem in problems:
            workers[problem].append(worker)
    return [
        Problem(f"on the worker {first}{f' and {len(rest)} more' if rest else ''}: {problem}")
        for problem, (first, *rest) in workers.items()
    ]
