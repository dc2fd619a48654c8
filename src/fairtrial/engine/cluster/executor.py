"""The executor for `--scheduler`."""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial

from msgspec.structs import replace

from fairtrial.engine.cluster.courier import Courier
from fairtrial.engine.cluster.crew import Crew
from fairtrial.engine.cluster.guest import has_fixed_paths
from fairtrial.engine.cluster.line import Lost
from fairtrial.engine.cluster.link import Link
from fairtrial.engine.cluster.messages import Done, Job, Order, without_keys
from fairtrial.engine.cluster.parcels import Item
from fairtrial.engine.preflight import problems_of_starts
from fairtrial.engine.starts import Start
from fairtrial.engine.trial import Life, blank_record
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.workshop import Workshop
from fairtrial.model import Access, Budget, InputError, Problem, Recipe, Record, Snapshot, Trial
from fairtrial.sandbox.tools import inside
from fairtrial.store import TRANSCRIPT, from_json

MOST_SLOTS = 4096
_COUNT_EVERY = 2.0
_STAY_HOME = "Run it without --scheduler."


class _SetUp(Life):
    """The first phase alone. Trusted hooks are promised the client's host and variables."""

    def _phases(self) -> None:
        self.shop.raise_if_stopped()
        self._set_up()


class Cluster:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._slots, self._counted_at = 1, 0.0
        self._setting_up = threading.Semaphore(shop.options.workers)
        self._distinct: dict[tuple[int, int, bool], Trial] = {}
        """One attempt of each kind so far. A worker that joins late is checked for them all."""
        self._listing = cache(self._read_listing)

    def problems(self, trials: Sequence[Trial], *, agents: bool) -> list[Problem]:
        shop = self._shop
        known = len(self._distinct)
        for trial in trials:
            self._distinct.setdefault((id(trial.task), id(trial.entrant), trial.inherits), trial)
        distinct = self._distinct.values()
        set_up = agents and any(t.task.before or t.task.recipe.setup for t in distinct)
        found = [*problems_of_starts(shop, trials, agents=agents), *self._refusals(trials, set_up)]
        if found or len(distinct) == known:
            return found
        try:
            sent = [_as_sent(trial, hooks_ran=not trial.inherits) for trial in distinct]
            return self._crew.check(sent, agents=agents, set_up=set_up)
        except InputError as error:
            return error.problems

    def slots(self) -> int:
        options = self._shop.options
        if not options.fill_cluster or "_link" not in vars(self):
            return options.workers
        if time.monotonic() - self._counted_at > _COUNT_EVERY:
            self._slots = max(self._slots, min(self._link.threads_in_all(), MOST_SLOTS))
            self._counted_at = time.monotonic()
        return self._slots

    def run(self, trial: Trial, start: Start, files: TrialFolder, earlier: Record | None) -> Record:
        so_far = earlier or blank_record(trial)
        hooks_ran = bool(trial.task.before) and not (start.inherited or so_far.reply)
        if hooks_ran:
            with self._setting_up:
                so_far = _SetUp(self._shop, trial, start, files, earlier).live()
            if so_far.error or not so_far.start:
                return so_far
            start = replace(start, snapshot=so_far.start, notes=so_far.notes, flags=so_far.flags)
            so_far = replace(so_far, tries=so_far.tries - 1)
        order = Order(_as_sent(trial, hooks_ran=not start.inherited), start)
        for _ in range(self._shop.options.retries):
            with suppress(Lost):
                return self._send_out(order, so_far, files, tidy=not hooks_ran)
        return self._send_out(order, so_far, files, tidy=not hooks_ran)

    def close(self) -> None:
        if "_link" in vars(self):
            self._link.close()

    @cached_property
    def _link(self) -> Link:
        return Link(self._shop, self._shop.options.scheduler or "")

    @cached_property
    def _crew(self) -> Crew:
        return Crew(self._shop, self._link)

    def _send_out(self, order: Order, so_far: Record, files: TrialFolder, *, tidy: bool) -> Record:
        if not so_far.reply:
            so_far = replace(so_far, start=None, end=None)
        needed = [order.start.snapshot, *filter(None, (so_far.start, so_far.end))]
        file = files.path / TRANSCRIPT
        transcript = Item.of(os.fsencode(file)) if so_far.reply and file.exists() else None
        job = pickle.dumps(self._job(order, so_far, needed, transcript))
        is_its_own = bool(order.start.inherited or so_far.reply or not tidy)
        send, worker, asked_at = partial(self._send, needed, transcript), None, time.monotonic()
        while not isinstance(done := self._link.attempt(self._crew.visit.id, job, worker), Done):
            self._crew.supply(done, (needed, transcript), send, asked_at)
            # Its thread may have been taken meanwhile, and a trial is too long to wait behind.
            worker = done if is_its_own and self._link.has_room(done) else None
            asked_at = time.monotonic()
        if tidy:
            files.set_aside(so_far, keep_agents=bool(so_far.reply))
        self._crew.courier(done.worker).fetch(done, files)
        for text in done.said:
            self._shop.progress.say(text)
        if self._shop.options.budget != Budget():
            self._shop.gateway.purse.catch_up(self._link.tell("look").spent)
        bases = {self._listing(each.base).digest: each.base for each in needed}
        record = _rebased(from_json(done.record, Record, done.worker), bases)
        # On the way even its names were blanked, if they held a key.
        trial = order.trial
        return replace(record, id=trial.id, task=trial.task.id, agent=trial.entrant.name)

    def _job(
        self, order: Order, so_far: Record, needed: list[Snapshot], transcript: Item | None
    ) -> Job:
        # Two builds of one base can differ, as in a clone's index. Their listings cannot.
        names = {each.base: self._listing(each.base).digest for each in needed}
        snapshots = tuple(replace(each, base=names[each.base]) for each in needed)
        start = replace(order.start, snapshot=snapshots[0], setup=(), made_at=None)
        secrets = self._shop.secrets
        return Job(
            without_keys(Order(order.trial, start), secrets),
            without_keys(_rebased(so_far, names), secrets),
            snapshots,
            transcript.digest if transcript else None,
        )

    def _send(self, needed: list[Snapshot], transcript: Item | None, courier: Courier) -> None:
        for snapshot in dict.fromkeys(needed):
            courier.send_snapshot(snapshot, self._listing(snapshot.base))
        if transcript:
            courier.send([transcript])

    def _read_listing(self, base: str) -> Item:
        self._shop.archive.tree(Snapshot(base))  # It says so if the base is gone.
        return Item.of(os.fsencode(self._shop.store.bases / base / "entries"))

    def _refusals(self, trials: Sequence[Trial], set_up: bool) -> Iterator[Problem]:
        shop = self._shop
        if shop.plan.door == "ml":
            message = "`ml` cannot run on a cluster: each iteration writes to the run's folder here"
            yield Problem(message, fix=_STAY_HOME)
        if set_up and not has_fixed_paths(shop):
            message = (
                f"set-up hooks cannot serve a cluster with the sandbox '{shop.sandbox.name}': "
                "what they make would be at another path on each worker"
            )
            yield Problem(message, fix=_STAY_HOME)
        private = shop.policy.view(Access(), grading=True).denied
        for access in {id(trial.task): trial.task.access for trial in trials}.values():
            if access.image and access.image.machine:
                message = f"the image {access.image.name} is a whole machine, which cannot travel"
                yield Problem(message, fix=_STAY_HOME)
            for mount in access.mounts:
                is_private = any(inside(os.path.realpath(mount.source), at) for at in private)
                if mount.writable or is_private:
                    kind = "writable" if mount.writable else "private"
                    message = f"is a {kind} mount, which cannot travel to a worker"
                    yield Problem(message, mount.source, fix=_STAY_HOME)


def _as_sent(trial: Trial, *, hooks_ran: bool) -> Trial:
    """Without what the client sees to: the recipe, and the hooks that are trusted."""
    before = () if hooks_ran else trial.task.before
    return replace(trial, task=replace(trial.task, recipe=Recipe(), before=before))


def _rebased(record: Record, names: dict[str, str]) -> Record:
    start, end = (s and replace(s, base=names[s.base]) for s in (record.start, record.end))
    return replace(record, start=start, end=end)
