"""Holding back every call to one provider after it has said that there are too many."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from fairtrial.gateway.faults import Fault

LONGEST_PAUSE = 60.0
_MOST_PAUSES = 7
"""With no `Retry-After` they add up to over a minute, within which a rate limit has passed."""


class Pace:
    def __init__(self) -> None:
        self.cause: Fault | None = None
        self._until = 0.0
        self._pause = 0.0
        self._refused: dict[str, tuple[float, int]] = {}
        """For each model: since when it has only refused, and how many pauses that has begun."""

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.monotonic())

    def is_lasting(self, model: str) -> bool:
        """Whether the model's limit is more than a burst of calls could have brought about."""
        since, pauses = self._refused.get(model, (time.monotonic(), 0))
        return pauses > _MOST_PAUSES or time.monotonic() - since > LONGEST_PAUSE

    def learn(self, model: str, fault: Fault | None, headers: Mapping[str, str]) -> None:
        if fault is None:
            self._pause = 0.0
            self._refused.pop(model, None)
        elif fault.is_rate_limit:
            now = time.monotonic()
            since, pauses = self._refused.get(model, (now, 0))
            is_new = now >= self._until  # Calls that were refused together count as one.
            self._refused[model] = since, pauses + is_new
            if is_new:
                self._pause = min(self._pause * 2 or 0.5, LONGEST_PAUSE)
            asked = retry_after(headers)
            pause = self._pause if asked is None else min(asked, LONGEST_PAUSE)
            self._until, self.cause = max(self._until, now + pause), fault


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a provider asks for. The header holds a number or a date."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
