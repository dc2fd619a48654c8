"""What a front door gives the engine, so that `resume` and `regrade` serve every door."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from fairtrial.model import Plan

if TYPE_CHECKING:
    from fairtrial.engine.run import Run


class Door(Protocol):
    """A module named `door`, in the door's package."""

    def conduct(self, run: Run) -> None:
        """Have the engine run what is left of the run. It may be called again after a crash."""

    def publish(self, run: Run) -> None:
        """Write the door's own files from the records. It is also called after an interrupt."""

    def replan(self, plan: Plan) -> Plan:
        """The same trials with their graders read anew from the user's files, for `regrade`."""

    def succeeded(self, run: Run) -> bool:
        """False makes the exit status 1."""
