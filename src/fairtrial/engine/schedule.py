"""Running trials in parallel, each after those that it depends on."""

from __future__ import annotations

import signal
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from fairtrial.model import InputError, Trial

_TICK = 0.2
_PATIENCE = 5.0
"""After this long, a second Ctrl-C no longer waits for the trials to stop."""


def run_in_order(
    trials: Sequence[Trial],
    slots: Callable[[], int],
    work: Callable[[Trial], None],
    stop: threading.Event,
    tick: Callable[[], None],
) -> None:
    """Call `work` for every trial, also after `stop` is set. Ctrl-C and any exception set it."""
    order = _Order(trials)
    failures: list[BaseException] = []
    wake: SimpleQueue[None] = SimpleQueue()

    def worker() -> None:
        trial = None
        try:
            while trial := order.next():
                work(trial)
                order.finish(trial)
                trial = None
        except BaseException as error:
            failures.append(error)
            stop.set()
            order.abandon(trial)
        wake.put(None)

    started = 0
    with _noting_interrupts(wake) as interrupts:
        try:
            while not order.is_over():
                while started < min(slots(), len(trials)):
                    threading.Thread(target=worker, name="trial", daemon=True).start()
                    started += 1
                with suppress(Empty):
                    wake.get(timeout=_TICK)
                tick()
                if interrupts:
                    stop.set()
                    if interrupts[-1] - interrupts[0] > _PATIENCE:
                        raise KeyboardInterrupt
        except BaseException:
            stop.set()
            raise
    if interrupts:
        stop.set()
    if failures:
        raise failures[0]


@contextmanager
def _noting_interrupts(wake: SimpleQueue[None]) -> Iterator[list[float]]:
    """Gives the times of each Ctrl-C. As an exception, it could land while a lock is held."""
    times: list[float] = []

    def note(*_: object) -> None:
        times.append(time.monotonic())
        wake.put(None)

    on_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    taken = [each for each in signals if signal.getsignal(each) is signal.default_int_handler]
    for each in taken:
        signal.signal(each, note)
    try:
        yield times
    finally:
        for each in taken:
            signal.signal(each, signal.default_int_handler)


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

    def is_over(self) -> bool:
        with self._changed:
            return self._left <= 0 and not self._running

    def abandon(self, unfinished: Trial | None) -> None:
        with self._changed:
            self._left, self._running = 0, self._running - bool(unfinished)
            self._changed.notify_all()
