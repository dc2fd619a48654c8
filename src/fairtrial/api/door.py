"""The door for runs that are defined in Python. It has no files of its own."""

from __future__ import annotations

from fairtrial.engine import Run
from fairtrial.model import Plan


def conduct(run: Run) -> None:
    run.execute(run.plan.trials)


def publish(run: Run) -> None:
    pass


def replan(plan: Plan) -> Plan:
    return plan


def succeeded(run: Run) -> bool:
    return True
