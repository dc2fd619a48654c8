"""One run on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from fairtrial.model import Event, Plan, Record, RunInfo
from fairtrial.store.files import from_json, locked, to_json, write_atomically

TRANSCRIPT = "transcript.jsonl"
RECORD = "record.json"
CHECKPOINT = "checkpoint.json"
"""A record of a trial under way, so that work that was paid for is not done again."""


class RunFolder:
    """`runs/<id>/`: the run's summary and plan, and a folder for each trial that has started."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self.plan_file = path / "plan.json"
        self.lock_file = path / "lock"
        self.cancel_file = path / "cancel"
        """Whoever conducts the run stops it when this file appears."""
        self.trials = path / "trials"
        self.setups = path / "setups"
        """For each recipe, the base that the run pinned, and the logs of its hooks."""

    def info(self) -> RunInfo:
        file = self.path / "run.json"
        return from_json(file.read_bytes(), RunInfo, file)

    def write_info(self, info: RunInfo) -> None:
        write_atomically(self.path / "run.json", to_json(info))

    def plan(self) -> Plan:
        """The plan as stored, with each secret's name in place of its value."""
        return from_json(self.plan_file.read_bytes(), Plan, self.plan_file)

    def is_live(self) -> bool:
        """Whether some process is conducting the run now."""
        try:
            with locked(self.lock_file, shared=True, wait=False):
                return False
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def trial(self, trial_id: str) -> Path:
        """The folder with a trial's record, transcript, logs and evidence."""
        return self.trials / trial_id

    def started(self) -> list[str]:
        """The ids of the trials that have started, in no order."""
        try:
            return os.listdir(self.trials)
        except FileNotFoundError:
            return []

    def record(self, trial_id: str, name: str = RECORD) -> Record | None:
        file = f"{self.trials}/{trial_id}/{name}"
        try:
            with open(file, "rb") as stream:
                content = stream.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        # A power cut can leave a renamed file empty. That trial did not finish.
        return from_json(content, Record, file) if content else None

    def progress(self, trial_id: str) -> Record | None:
        """How far a trial got, whether or not it finished."""
        return self.record(trial_id, CHECKPOINT) or self.record(trial_id)

    def records(self) -> list[Record]:
        """The finished trials, in the plan's order."""
        found = filter(None, map(self.record, self.started()))
        return sorted(found, key=lambda record: (record.position, record.id))

    def events(self, trial_id: str) -> Iterator[Event]:
        return read_events(self.trial(trial_id))


def read_events(trial_folder: Path) -> Iterator[Event]:
    """A trial's transcript so far. A crash can leave half a line, which is passed over."""
    decode = msgspec.json.Decoder(Event).decode
    with suppress(FileNotFoundError), open(trial_folder / TRANSCRIPT, "rb") as lines:
        for line in lines:
            if line.endswith(b"\n"):
                yield decode(line)
