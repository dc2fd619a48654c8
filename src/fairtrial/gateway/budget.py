"""What a run or a trial may still spend."""

from __future__ import annotations

import threading
from collections.abc import Sequence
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

    patience: float | None = None
    """Seconds after which a call that waits looks again, if other processes share the purse."""

    def __init__(self, name: str, budget: Budget, spent: Usage) -> None:
        self.name = name
        self.budget = budget
        self.held: list[Charge] = []
        self.spent = Charge.of(spent)
        self._lock = threading.Lock()

    @property
    def empty(self) -> bool:
        return self._reached([self.spent])

    @property
    def spoken_for(self) -> bool:
        """Whether the calls under way could empty it. One more would then be one too many."""
        return self._reached([self.spent, *self.held])

    def hold(self, ceiling: Charge) -> bool:
        """Set aside the most that a call can cost, unless the call has to wait."""
        if self.spoken_for:
            return False
        self.held.append(ceiling)
        return True

    def release(self, ceiling: Charge) -> None:
        self.held.remove(ceiling)

    def catch_up(self, spent: Charge) -> None:
        """Take note of what another process says is spent. Such news can come out of order."""
        with self._lock:
            self.spent = Charge(
                max(self.spent.tokens, spent.tokens), max(self.spent.usd, spent.usd)
            )

    def pay(self, charge: Charge) -> None:
        with self._lock:
            self.spent = Charge(self.spent.tokens + charge.tokens, self.spent.usd + charge.usd)

    def _reached(self, charges: list[Charge]) -> bool:
        tokens, usd = self.budget.tokens, self.budget.usd
        if tokens is not None and sum(charge.tokens for charge in charges) >= tokens:
            return True
        # Rounded, so that ten calls of 0.1 reach a budget of 1.
        return usd is not None and round(sum(charge.usd for charge in charges), 9) >= usd


def hold_in_all(purses: Sequence[Purse], ceiling: Charge) -> bool:
    """Hold `ceiling` in every purse or in none. Only the first may be shared."""
    if any(purse.spoken_for for purse in purses[1:]):
        return False
    return all(purse.hold(ceiling) for purse in purses)
