"""What all of a run's workers must agree on: the budget, and whether the run goes on.

It is kept on the scheduler, which handles one message at a time and knows who is still there.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from types import MethodType
from typing import Any, Literal, NamedTuple

from fairtrial.gateway.budget import Charge, Purse
from fairtrial.model import Budget, Usage

HANDLER = "fairtrial_ledger"

Action = Literal["look", "hold", "release", "pay", "leave", "stop", "close"]


class News(NamedTuple):
    state: Literal["running", "stopped", "over"] = "over"
    granted: bool = False
    tokens: int = 0
    usd: float = 0.0

    @property
    def spent(self) -> Charge:
        return Charge(self.tokens, self.usd)


class _Ledger:
    def __init__(self, client: str, budget: Budget, spent: Charge) -> None:
        self.client, self.stopped = client, False
        self.purse = Purse("run", budget, Usage())
        self.purse.pay(spent)
        self.held: dict[str, list[Charge]] = {}

    def hold(self, worker: str, ceiling: Charge, alive: Callable[[str], bool]) -> bool:
        # A dead worker never lets go of what it held.
        self.purse.held = [each for at, held in self.held.items() if alive(at) for each in held]
        if self.stopped or not self.purse.hold(ceiling):
            return False
        self.held.setdefault(worker, []).append(ceiling)
        return True


_ledgers: dict[str, _Ledger] = {}


def open_ledger(name: str, client: str, budget: Budget, spent: Charge, dask_scheduler: Any) -> None:
    """Runs on the scheduler."""
    for old in [old for old, its in _ledgers.items() if its.client not in dask_scheduler.clients]:
        del _ledgers[old]
    _ledgers[name] = _Ledger(client, budget, spent)
    dask_scheduler.handlers[HANDLER] = MethodType(_handle, dask_scheduler)


def _handle(
    scheduler: Any, name: str, action: Action, worker: str = "", charge: tuple[int, float] = (0, 0)
) -> tuple[object, ...]:
    ledger, granted = _ledgers.get(name), False
    if ledger is None or action == "close" or ledger.client not in scheduler.clients:
        _ledgers.pop(name, None)
        return tuple(News())
    if action == "hold":
        granted = ledger.hold(worker, Charge(*charge), scheduler.workers.__contains__)
    elif action == "release" and worker in ledger.held:
        ledger.held[worker].remove(Charge(*charge))
    elif action == "pay":
        ledger.purse.pay(Charge(*charge))
    elif action == "stop":
        ledger.stopped = True
    elif action == "leave":
        ledger.held.pop(worker, None)
    return ("stopped" if ledger.stopped else "running", granted, *ledger.purse.spent)


class SharedPurse(Purse):
    """The run's purse on a worker."""

    patience = 0.1

    def __init__(self, budget: Budget, consult: Callable[[Action, Charge], News]) -> None:
        super().__init__("run", budget, Usage())
        self._consult = consult
        self._refused_at = 0.0

    def hold(self, ceiling: Charge) -> bool:
        # One refusal answers for all the calls that wait here.
        if time.monotonic() - self._refused_at < self.patience / 2:
            return False
        if not (granted := self._tell("hold", ceiling)):
            self._refused_at = time.monotonic()
        return granted

    def release(self, ceiling: Charge) -> None:
        self._tell("release", ceiling)
        self._refused_at = 0.0

    def pay(self, charge: Charge) -> None:
        self._tell("pay", charge)

    def refresh(self) -> None:
        self._tell("look", Charge())

    def _tell(self, action: Action, charge: Charge) -> bool:
        news = self._consult(action, charge)
        self.catch_up(news.spent)
        return news.granted
