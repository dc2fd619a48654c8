"""A run under way: what a door uses to have its trials done."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from msgspec.structs import replace

from fairtrial.engine.executors import open_executor
from fairtrial.engine.progress import Progress
from fairtrial.engine.room import Context
from fairtrial.engine.schedule import run_in_order
from fairtrial.engine.starts import Start, Starts
from fairtrial.engine.trial import blank_record
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.work import ConsultingRoom
from fairtrial.engine.workshop import Workshop
from fairtrial.model import (
    Cancelled,
    HarnessError,
    InputError,
    Plan,
    Problem,
    Record,
    RunInfo,
    Snapshot,
    Status,
    Trial,
    slug,
)
from fairtrial.store import RunFolder, locked, remove, to_json, write_atomically
from fairtrial.store.typed_logins import conceal_typed_logins

UNFINISHED = ("cancelled", "error")
"""`resume` takes these up again."""


class Run:
    def __init__(self, shop: Workshop, folder: RunFolder, progress: Progress | None = None) -> None:
        shop.progress = progress or shop.progress
        self.id, self.folder, self.store = folder.id, folder, shop.store
        self.plan: Plan = shop.plan
        self.environ = shop.environ
        earlier = folder.info() if folder.path.exists() else None
        self._started = earlier.started if earlier else time.time()
        self._regraded = earlier.regraded if earlier else None
        self.result: dict[str, Any] = earlier.result if earlier else {}
        """What the door adds to the run's JSON."""
        self._shop, self._progress = shop, shop.progress
        self._starts = Starts(shop, folder)
        self._stack = ExitStack()
        self._executor = open_executor(shop)
        self._records = {record.id: record for record in folder.records()}
        self._settled = {name for name, record in self._records.items() if self._is_done(record)}
        """Trials that are not to run again."""
        self._checked: set[str] = set()
        self._positions: dict[str, int] = {}

    def check(
        self, trials: Sequence[Trial], problems: Sequence[Problem] = (), *, agents: bool = True
    ) -> None:
        """The preflight. It raises the door's own `problems` together with the engine's."""
        due = [t for t in trials if t.id not in self._settled and t.id not in self._checked]
        if found := [*problems, *self._executor.problems(due, agents=agents)]:
            blank = self._shop.secrets.blank_text
            raise InputError(*(replace(p, message=blank(p.message)) for p in found))
        self._checked.update(trial.id for trial in due)

    @contextmanager
    def conducting(self) -> Iterator[None]:
        """Hold the run for this process, and keep its summary true."""
        self.folder.trials.mkdir(parents=True, exist_ok=True)
        with self._stack:
            self._stack.enter_context(locked(self.folder.lock_file))
            if {record.id: record for record in self.folder.records()} != self._records:
                raise InputError(f"Another process has just worked on run {self.id}. Try again.")
            remove(self.folder.cancel_file)
            self._write_plan()
            self._write_info()
            self._progress.begun(self.id)
            try:
                yield
            finally:
                self._shop.stop.clear()  # Clean-up hooks are owed after an interrupt too.
                for trouble in self._starts.tear_down():
                    self.say(trouble)
                self._write_info(ended=time.time())

    def execute(self, trials: Sequence[Trial]) -> None:
        """Run those that have not finished. Raises `Cancelled` if the run is interrupted."""
        self._shop.raise_if_stopped()
        self.check(trials)
        self._extend_plan(trials)
        self._positions = {trial.id: place for place, trial in enumerate(self.plan.trials)}
        due = [trial for trial in trials if trial.id not in self._settled]
        self._progress.planned(len(due))
        try:
            run_in_order(due, self._executor.slots, self._conduct, self._shop.stop, self._tick)
        finally:
            self._write_info()
        self._shop.raise_if_stopped()

    def close(self) -> None:
        self._executor.close()

    def reopen(self) -> list[Trial]:
        """Mark every trial whose agent finished its work as due to be graded again."""
        self._regraded = time.time()
        worked = {name for name, record in self._records.items() if record.reply}
        self._settled = {trial.id for trial in self.plan.trials} - worked
        return [trial for trial in self.plan.trials if trial.id in worked]

    def records(self) -> list[Record]:
        """The trials that have a record, in the plan's order."""
        return [self._records[t.id] for t in self.plan.trials if t.id in self._records]

    @contextmanager
    def stage(
        self, name: str, snapshot: Snapshot | None = None, *, trusted: bool = False
    ) -> Iterator[ConsultingRoom]:
        """A stage for one of the door's own steps. Its workspace is empty, or a stored one."""
        shop, logs = self._shop, self.folder.path / "steps" / slug(name)
        logs.mkdir(parents=True, exist_ok=True)
        with (
            shop.folders.lend(shop.archive.tree(snapshot) if snapshot else shop.empty) as lent,
            ConsultingRoom(Context(shop, lent, logs), trusted=trusted) as room,
        ):
            yield room

    def say(self, text: str) -> None:
        self._progress.say(self.redact(text))

    def redact(self, text: str) -> str:
        """Blank the run's secrets, for what a door writes that did not come from a record."""
        return self._shop.secrets.blank_text(text)

    def _conduct(self, trial: Trial) -> None:
        before = [self._records[name] for name in trial.after if name in self._records]
        files = TrialFolder(self.folder.trial(trial.id), self._shop.secrets)
        earlier = self.folder.progress(trial.id)
        try:
            start = self._start(trial, before, earlier)
            self._progress.started(trial)
            record = self._executor.run(trial, start, files, earlier)
        except (Cancelled, HarnessError) as error:
            status: Status = "cancelled" if isinstance(error, Cancelled) else "error"
            if earlier and earlier.status not in UNFINISHED:  # A regrade that was cut off.
                files.set_aside(earlier, keep_agents=True)
            record = earlier or blank_record(trial)
            record = replace(record, status=status, score=None, checks=(), error=str(error))
        self._records[trial.id] = record = files.finish(
            replace(record, position=self._positions[trial.id])
        )
        self._settled.add(trial.id)
        self._progress.finished(record)

    def _is_done(self, record: Record) -> bool:
        outdated = record.reply and self._regraded and (record.ended or 0) < self._regraded
        return record.status not in UNFINISHED and not outdated

    def _start(self, trial: Trial, before: Sequence[Record], earlier: Record | None) -> Start:
        self._shop.raise_if_stopped()
        if earlier and earlier.reply:
            return self._starts.pinned(earlier, trial.task.recipe)
        for record in before:
            if record.status == "cancelled":
                raise Cancelled(f"it waits for {record.id}, which was cancelled")
            if record.status == "error" and not trial.despite_errors:
                raise HarnessError(f"it depends on {record.id}, which ended in an error")
        start = self._starts.get(trial.task.recipe)
        return start.after(before) if trial.inherits else start

    def _tick(self) -> None:
        if self.folder.cancel_file.exists():
            self._shop.stop.set()

    def _extend_plan(self, trials: Sequence[Trial]) -> None:
        known = {trial.id: trial for trial in self.plan.trials}
        if any(known.get(trial.id) is not trial for trial in trials):
            merged = known | {trial.id: trial for trial in trials}
            self.plan = replace(self.plan, trials=tuple(merged.values()))
            conceal_typed_logins(self.plan, self._shop.secrets)
            self._write_plan()
            self._write_info()

    def _write_plan(self) -> None:
        write_atomically(self.folder.plan_file, self._shop.secrets.blank_plan(to_json(self.plan)))

    def _write_info(self, ended: float | None = None) -> None:
        info = RunInfo(
            id=self.id,
            door=self.plan.door,
            title=self.redact(self.plan.title),
            sandbox=self._shop.sandbox.name,
            started=self._started,
            ended=ended,
            regraded=self._regraded,
            planned=len(self.plan.trials),
            counts=dict(Counter(record.status for record in self._records.values())),
            agents=tuple(dict.fromkeys(trial.entrant.name for trial in self.plan.trials)),
            result=self.result,
        )
        self.folder.write_info(info)
