"""What a run or a trial may still spend."""

from __future__ import annotations

import threading
from typing import NamedTuple

from fairtrial.model import Budget, Usage


class Charge(NamedTuple):
    tokens: int = 0
    usd: float = 0.0

    @classmethod
    def of(cls, usage: Usage) -> Charge:
        return cls((usage.input_tokens or 0) + (usage.output_tokens or 0), usage.cost_usd or 0.0)


class Purse:
    """A budget, what is spent of it, and the most that the calls under way can add."""

    def __init__(self, name: str, budget: Budget, spent: Usage) -> None:
        self.name = name
        self.budget = budget
        self.held: list[Charge] = []
        self._spent = Charge.of(spent)
        self._lock = threading.Lock()

    @property
    def empty(self) -> bool:
        return self._reached([self._spent])

    @property
    def spoken_for(self) -> bool:
        """Whether the calls under way could empty it. One more would then be one too many."""
        return self._reached([self._spent, *self.held])

    def pay(self, charge: Charge) -> None:
        with self._lock:
            self._spent = Charge(self._spent.tokens + charge.tokens, self._spent.usd + charge.usd)

    def _reached(self, charges: list[Charge]) -> bool:
        tokens, usd = self.budget.tokens, self.budget.usd
        if tokens is not None and sum(charge.tokens for charge in charges) >= tokens:
            return True
        # Rounded, so that ten calls of 0.1 reach a budget of 1.
        return usd is not None and round(sum(charge.usd for charge in charges), 9) >= usd
