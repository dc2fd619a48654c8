"""Dividing a run's time limit between its iterations and its ending."""

from __future__ import annotations

import time
from collections.abc import Iterable
from functools import cached_property

from fairtrial.ml.data.splits import Split
from fairtrial.ml.layout import Iteration
from fairtrial.ml.study import Study

MOST_MEMBERS = 3
"""In the final ensemble."""
SHORTEST_TURN = 5.0

_SECONDS_TO_CLOSE = 3.0
_SECONDS_FOR_A_REPORT = 1.0
_WORKING_SHARE = 0.7
"""Of those seconds, what is work and so takes longer on a busy machine. The rest is margin."""
_MARGIN = 1.15
_GAUGE_SECONDS = 0.1


class Clock:
    """Time when the run was not going, as before a `resume`, does not count."""

    def __init__(self, study: Study, began: float) -> None:
        self._study = study
        own = study.layout.iterations()[study.config.first_iteration :]
        self._began = began - sum((each.ended_at or 0) - each.started_at for each in own)
        self._slowness = 1.0

    @property
    def elapsed(self) -> float:
        return time.time() - self._began

    def left(self) -> float | None:
        """Seconds until the reports must be written."""
        config, reports = self._study.config, len(self._study.layout.iterations())
        if config.time_limit is None:
            return None
        closing = _SECONDS_TO_CLOSE + _SECONDS_FOR_A_REPORT * reports
        return config.time_limit - self.elapsed - closing * self._slowness

    def gauge(self) -> None:
        """Measure how much slower than its core this process runs, as on a busy machine."""
        if self._study.config.time_limit is not None:
            began, worked = time.monotonic(), time.thread_time()
            while time.thread_time() - worked < _GAUGE_SECONDS:
                pass
            self._slowness = max(1, _WORKING_SHARE * (time.monotonic() - began) / _GAUGE_SECONDS)

    def test_seconds(self, members: Iterable[Iteration]) -> float:
        """What to keep for these to predict the test split."""
        rows = self._study.data.metadata.splits.get("test_rows") or 0
        if rows and self._study.config.all_iterations_test:
            members = [*members, *self._study.ranked()]
        times = (m.inference_seconds * max(1, rows / max(m.rows.values())) for m in members)
        return 1.5 * sum(times) if rows else 0.0

    def room(self) -> float | None:
        """Seconds for the next iteration and its refit, beside those of the best so far."""
        left, factor = self.left(), self.refit_factor()
        members = self._study.ranked()[:MOST_MEMBERS]
        refits = factor * sum(each.train_seconds or 0 for each in members)
        report = _SECONDS_FOR_A_REPORT * self._slowness
        return None if left is None else left - refits - self.test_seconds(members) - report

    def has_room(self) -> bool:
        """Whether a model like the latest could still be made. The first always gets its turn."""
        self.gauge()
        room, done = self.room(), self._study.layout.iterations()
        if room is None or len(done) == self._study.config.first_iteration:
            return True
        last = done[-1]
        training = (last.train_seconds or 0) * (1 + self.refit_factor())
        return room >= SHORTEST_TURN + training + 4 * last.inference_seconds

    def refit_factor(self) -> float:
        """How long a refit takes, as a multiple of the training time. 0 if there is none."""
        return _MARGIN * self._growth if self._study.config.refit else 0.0

    @cached_property
    def _growth(self) -> float:
        return self._study.data.trainable_size / Split(self._study.layout.split(0) / "train").size
