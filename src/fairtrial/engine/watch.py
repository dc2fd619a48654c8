"""Watching over a running command: its output, its time, and its end."""

from __future__ import annotations

import os
import select
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from fairtrial.model import HarnessError, Outcome
from fairtrial.sandbox.output import Output
from fairtrial.sandbox.protocol import Process

_TICK_MS = 100
KILLED = 137


class NeverRan(HarnessError):
    """The sandbox or the program could not be started. The text is what the sandbox said."""


def watch(
    process: Process, outputs: Sequence[Output], timeout: float | None, cut: Callable[[], bool]
) -> Outcome:
    """Wait until all of a command's processes are dead. They are killed once `cut()` is true."""
    started = time.monotonic()
    timed_out = killed = False
    streams = dict(zip(process.pipes, outputs, strict=False))
    poller = select.poll()
    for pipe in streams:
        poller.register(pipe, select.POLLIN)
    try:
        while streams or not process.has_ended():
            # A program that has closed its output is usually about to end, but need not be.
            ready = poller.poll(_TICK_MS) if streams else _pause(started)
            for pipe, _ in ready:
                if chunk := os.read(pipe, 1 << 16):
                    streams[pipe].feed(chunk)
                else:
                    poller.unregister(pipe)
                    del streams[pipe]
            if not ready and process.has_ended():
                break  # Only a child that escaped an unsealed command can still hold the pipes.
            if not killed:
                timed_out = timeout is not None and time.monotonic() - started > timeout
                if killed := timed_out or cut():
                    process.kill()
    except BaseException:
        process.kill()
        raise
    finally:
        code = process.wait()
        for pipe in process.pipes:
            os.close(pipe)
        stdout, stderr = (output.finish() for output in outputs)
    if code is None and not killed:
        raise NeverRan(stderr.strip()[-1000:])
    exit_code = None if timed_out else KILLED if code is None else code
    logs = tuple(Path(output.log) for output in outputs if output.size)
    return Outcome(exit_code, time.monotonic() - started, stdout, stderr, logs)


def _pause(started: float) -> list[tuple[int, int]]:
    time.sleep(min((time.monotonic() - started) / 50, _TICK_MS / 1000))
    return []


class Background:
    """A command that is watched from a thread of its own."""

    def __init__(self, run: Callable[[Callable[[], bool]], Outcome]) -> None:
        self._stop = threading.Event()
        self._result: Outcome | Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(run,), daemon=True)
        self._thread.start()

    def outcome(self) -> Outcome | None:
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    def stop(self) -> Outcome:
        self.end()
        outcome = self.outcome()
        assert outcome
        return outcome

    def end(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self, run: Callable[[Callable[[], bool]], Outcome]) -> None:
        try:
            self._result = run(self._stop.is_set)
        except Exception as error:
            self._result = error
