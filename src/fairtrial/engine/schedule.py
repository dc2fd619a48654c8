"""Running trials in parallel, each after those that it depends on."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue

from fairtrial.model import InputError, Trial

_TICK = 0.2


def run_in_order(
    trials: Sequence[Trial],
    slots: int,
    work: Callable[[Trial], None],
    stop: threading.Event,
    tick: Callable[[], None],
) -> None:
    """Call `work` for every trial, also after `stop` is set. Ctrl-C and any exception set it."""
    order = _Order(trials)
    ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def worker() -> None:
        try:
            while trial := order.next():
                try:
                    work(trial)
                finally:
                    order.finish(trial)
        except BaseException as error:
            stop.set()
            order.abandon()
            ended.put(error)
        else:
            ended.put(None)

    running = min(slots, len(trials))
    for _ in range(running):
        threading.Thread(target=worker, name="trial", daemon=True).start()
    failure: BaseException | None = None
    while running:
        try:
            failure, running = ended.get(timeout=_TICK) or failure, running - 1
        except Empty:
            _tick_safely(tick, stop)
        except KeyboardInterrupt:
            stop.set()
    if failure:
        raise failure


def _tick_safely(tick: Callable[[], None], stop: threading.Event) -> None:
    try:
        tick()
    except KeyboardInterrupt:
        stop.set()


class _Order:
    def __init__(self, trials: Sequence[Trial]) -> None:
        ids = {trial.id for trial in trials}
        self._waiting_for = {trial.id: ids.intersection(trial.after) for trial in trials}
        self._followers: dict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            for earlier in self._waiting_for[trial.id]:
                self._followers[earlier].append(trial)
        self._ready = deque(trial for trial in trials if not self._waiting_for[trial.id])
        self._left, self._running = len(trials), 0
        self._changed = threading.Condition()

    def next(self) -> Trial | None:
        with self._changed:
            self._changed.wait_for(lambda: self._ready or not self._running or self._left <= 0)
            if self._left <= 0:
                return None
            if not self._ready:
                stuck = sorted(name for name, waits in self._waiting_for.items() if waits)
                raise InputError(f"These trials wait for each other: {', '.join(stuck[:10])}")
            self._left, self._running = self._left - 1, self._running + 1
            return self._ready.popleft()

    def finish(self, trial: Trial) -> None:
        with self._changed:
            self._running -= 1
            for follower in self._followers.pop(trial.id, ()):
                self._waiting_for[follower.id].discard(trial.id)
                if not self._waiting_for[follower.id]:
                    self._ready.append(follower)
            self._changed.notify_all()

    def abandon(self) -> None:
        with self._changed:
            self._left = 0
            self._changed.notify_all()
