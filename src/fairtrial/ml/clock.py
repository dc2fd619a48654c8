"""Dividing a run's time limit between its iterations and its ending."""

from __future__ import annotations

import time
from functools import cached_property

from fairtrial.ml.data.splits import Split
from fairtrial.ml.study import Study

MOST_MEMBERS = 3
"""In the final ensemble."""

_SECONDS_TO_CLOSE = 3.0
_SECONDS_FOR_A_REPORT = 1.0
_SHORTEST_TURN = 5.0
_MARGIN = 1.15


class Clock:
    """Time when the run was not going, as before a `resume`, does not count."""

    def __init__(self, study: Study, began: float) -> None:
        self._study = study
        own = study.layout.iterations()[study.config.first_iteration :]
        self._began = began - sum((each.ended_at or 0) - each.started_at for each in own)

    @property
    def elapsed(self) -> float:
        return time.time() - self._began

    def left(self) -> float | None:
        """Seconds until the reports must be written."""
        config, reports = self._study.config, len(self._study.layout.iterations()) + 1
        if config.time_limit is None:
            return None
        closing = _SECONDS_TO_CLOSE + _SECONDS_FOR_A_REPORT * reports
        return config.time_limit - self.elapsed - closing

    def room(self) -> float | None:
        """Seconds for the next iteration and its refit, beside those of the best so far."""
        left, factor = self.left(), self.refit_factor()
        members = self._study.ranked()[:MOST_MEMBERS]
        reserve = sum(factor * (m.train_seconds or 0) + 1.5 * m.inference_seconds for m in members)
        return None if left is None else left - reserve

    def has_room(self) -> bool:
        """Whether a model like the latest could still be made. The first always gets its turn."""
        room, done = self.room(), self._study.layout.iterations()
        if room is None or len(done) == self._study.config.first_iteration:
            return True
        last = done[-1]
        training = (last.train_seconds or 0) * (1 + self.refit_factor())
        return room >= _SHORTEST_TURN + training + 4 * last.inference_seconds

    def refit_factor(self) -> float:
        """How long a refit takes, as a multiple of the training time. 0 if there is none."""
        return _MARGIN * self._growth if self._study.config.refit else 0.0

    @cached_property
    def _growth(self) -> float:
        rows = sum(map(len, self._study.data.trainable_rows().values()))
        return rows / Split(self._study.layout.split(0) / "train").size
