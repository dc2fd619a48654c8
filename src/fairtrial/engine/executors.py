"""Where a trial runs."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Protocol

from fairtrial.engine.preflight import problems_of
from fairtrial.engine.starts import Start
from fairtrial.engine.trial import Life
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.workshop import Workshop
from fairtrial.model import Problem, Record, Trial, missing_extra


class Executor(Protocol):
    def problems(self, trials: Sequence[Trial], *, agents: bool) -> list[Problem]:
        """The preflight, on the machines that are to run these trials."""

    def slots(self) -> int:
        """How many trials it can run at once. The number may grow."""

    def run(self, trial: Trial, start: Start, files: TrialFolder, earlier: Record | None) -> Record:
        """Called from `slots` threads. Afterwards, the store holds the trial's logs and deltas."""

    def close(self) -> None: ...


class Local:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop

    def problems(self, trials: Sequence[Trial], *, agents: bool) -> list[Problem]:
        return problems_of(self._shop, trials, agents=agents)

    def slots(self) -> int:
        return self._shop.options.workers

    def run(self, trial: Trial, start: Start, files: TrialFolder, earlier: Record | None) -> Record:
        return Life(self._shop, trial, start, files, earlier).live()

    def close(self) -> None:
        pass


def open_executor(shop: Workshop) -> Executor:
    if not shop.options.scheduler:
        return Local(shop)
    if not find_spec("distributed"):
        raise missing_extra("cluster", "--scheduler")
    from fairtrial.engine.cluster.executor import Cluster

    return Cluster(shop)
