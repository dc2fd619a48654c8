"""Progress on standard error: live on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from fairtrial.engine import Progress
from fairtrial.model import Record, Trial, printable
from fairtrial.report.text import duration, one_line

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

_COLOURS = {"passed": "green", "failed": "red", "timeout": "red", "error": "magenta"}
_QUIET_START = 0.4
"""A run that is over sooner does not pay for loading the live display."""
_MOST_SHOWN = 12


class Lines(Progress):
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._total = self._done = 0

    def begun(self, run_id: str) -> None:
        self.say(f"Run {run_id}")

    def planned(self, count: int) -> None:
        self._total += count

    def finished(self, record: Record) -> None:
        with self._lock:
            self._done += 1
            if record.status == "cancelled" and not record.tries:
                return
            count = f"[{self._done:>{len(str(self._total))}}/{self._total}]"
            note = f"  {one_line(record.error)[:300]}" if record.error else ""
            took = "" if record.seconds is None else f"  {duration(record.seconds)}"
            rest = printable(f"{label(record.task, record.agent, record.attempt)}{took}{note}")
            self._write(f"{count} {self._status(record.status)} {rest}")

    def say(self, text: str) -> None:
        with self._lock:
            self._write(printable(text))

    def close(self) -> None:
        pass

    def _status(self, status: str) -> str:
        return f"{status:<9}"

    def _write(self, line: str) -> None:
        with suppress(OSError):  # A closed terminal must not cost the run its results.
            sys.stderr.write(f"{line}\n")


class Terminal(Lines):
    """Below the finished trials, shows those that are running."""

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[str, tuple[str, float]] = {}
        self._live: Live | None = None
        self._timer = threading.Timer(_QUIET_START, self._go_live)

    def begun(self, run_id: str) -> None:
        super().begun(run_id)
        self._timer.start()

    def started(self, trial: Trial) -> None:
        name = label(trial.task.id, trial.entrant.name, trial.attempt)
        self._running[trial.id] = printable(name), time.monotonic()

    def finished(self, record: Record) -> None:
        self._running.pop(record.id, None)
        super().finished(record)

    def close(self) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._live:
            self._live.stop()

    def _status(self, status: str) -> str:
        return click.style(super()._status(status), fg=_COLOURS.get(status, "yellow"))

    def _write(self, line: str) -> None:
        if self._live:
            from rich.text import Text

            self._live.console.print(Text.from_ansi(line), soft_wrap=True)
        else:
            super()._write(line)

    def _go_live(self) -> None:
        from rich.console import Console
        from rich.live import Live

        live = Live(
            console=Console(stderr=True),
            get_renderable=self._render,
            transient=True,
            redirect_stdout=False,
        )
        with self._lock:
            live.start()
            self._live = live

    def _render(self) -> Text:
        from rich.text import Text

        now, running = time.monotonic(), list(self._running.values())
        lines = [f"  running  {name}  {now - since:.0f} s" for name, since in running[:_MOST_SHOWN]]
        lines.append(f"{self._done} of {self._total} done, {len(running)} running")
        return Text("\n".join(lines), style="dim", no_wrap=True, overflow="ellipsis")


def label(task: str, agent: str, attempt: int) -> str:
    return one_line(f"{task}  {agent}") + (f" #{attempt}" if attempt > 1 else "")


def for_standard_error() -> Lines:
    return Terminal() if sys.stderr.isatty() else Lines()
