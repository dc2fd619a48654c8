"""Where a trial runs."""

from __future__ import annotations

from typing import Protocol

from fairtrial.engine.starts import Start
from fairtrial.engine.trial import Life
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.workshop import Workshop
from fairtrial.model import Record, Trial


class Executor(Protocol):
    slots: int
    """How many trials it runs at once."""

    def run(self, trial: Trial, start: Start, files: TrialFolder, earlier: Record | None) -> Record:
        """Called from `slots` threads. Afterwards, the store holds the trial's logs and deltas."""

    def close(self) -> None: ...


class Local:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self.slots = shop, shop.options.workers

    def run(self, trial: Trial, start: Start, files: TrialFolder, earlier: Record | None) -> Record:
        return Life(self._shop, trial, start, files, earlier).live()

    def close(self) -> None:
        pass


def open_executor(shop: Workshop) -> Executor:
    return Local(shop)
