"""How a run tells its caller what is going on."""

from __future__ import annotations

from fairtrial.model import Record, Trial


class Progress:
    """Does nothing. Subclasses are called from several threads."""

    def begun(self, run_id: str) -> None:
        pass

    def planned(self, count: int) -> None:
        """So many more trials are to run."""

    def started(self, trial: Trial) -> None:
        pass

    def finished(self, record: Record) -> None:
        pass

    def say(self, text: str) -> None:
        pass
