"""The search for a recipe. It ends when time is up, or when trials stop improving the blend."""

from __future__ import annotations

import json
import multiprocessing
import queue
import time
import warnings

import joblib
import numpy as np

from .candidates import Space
from .encoders.blocks import Array
from .models import Settings
from .trials import Problem, Trial, shortlist

PATIENCE = 16
"""Tuning ends after this many trials in a row with no gain."""
GAIN = 0.005
"""The share of the loss by which it must fall to count."""

_problem: Problem
"""Set before the workers fork, so that they share the features without a copy."""


class Search:
    def __init__(self, problem: Problem, trials: list[Trial]) -> None:
        self.problem, self.trials = problem, trials
        self.space = Space(problem.features, problem.labels, problem.task)
        self.random = np.random.default_rng([problem.task.seed, len(trials)])
        self.begun = [trial.settings for trial in trials]
        self.weights: dict[int, float] = {}
        self.blend: Array | None = None
        self.mark, self.stale = np.inf, 0
        if trials:
            self._reblend()

    def run(self, deadline: float, most_trials: float = np.inf) -> None:
        """Keep every core busy with a trial. Those still running at the deadline are ended."""
        global _problem
        _problem = self.problem
        workers = min(joblib.cpu_count(), 8)
        running: list[tuple[Settings, float]] = []
        results: queue.Queue[Trial | BaseException] = queue.Queue()
        with multiprocessing.get_context("fork").Pool(workers) as pool:
            while len(self.trials) < most_trials:
                while len(running) < workers and (settings := self._next(deadline)):
                    self.begun.append(settings)
                    running.append((settings, time.monotonic()))
                    arguments = settings, self.blend, deadline
                    pool.apply_async(_attempt, arguments, {}, results.put, results.put)
                # Past the deadline it waits only for a first model: without one there is no recipe.
                wait = max(deadline - time.monotonic(), 0) if self.weights else None
                try:
                    result = results.get(bool(running), wait)
                except queue.Empty:
                    break
                if isinstance(result, BaseException):
                    raise result
                running = [entry for entry in running if entry[0] != result.settings]
                self._record(result)
        now = time.monotonic()
        self.trials += [Trial(cut, now - since, out_of_time=True) for cut, since in running]

    def _next(self, deadline: float) -> Settings | None:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0 and self.begun:
            return None
        for settings in self.space.portfolio():
            if settings not in self.begun:
                return settings
        if self.stale >= PATIENCE or not self.weights:
            return None
        for _ in range(100):
            parent = self._parent()
            settings = self.space.near(parent.settings, self.random)
            affordable = parent.seconds * len(self.problem.folds) < seconds_left
            if affordable and settings not in self.begun:
                return settings
        return None

    def _parent(self) -> Trial:
        """Mostly a member of the blend, at times the best of a family, and rather a quick one."""
        leaders = {self.trials[n].settings["family"]: n for n in shortlist(self.trials)[::-1]}
        odds = np.zeros(len(self.trials))
        odds[list(leaders.values())] = 0.04
        odds[list(self.weights)] += list(self.weights.values())
        odds /= np.sqrt([trial.seconds + 0.3 for trial in self.trials])
        return self.trials[self.random.choice(len(odds), p=odds / odds.sum())]

    def _record(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.stale += trial.settings not in self.space.portfolio()
        if trial.loss is not None:
            self._reblend()
        outcome = "dropped" if trial.loss is None else f"loss {trial.loss:.4g}"
        print(f"{outcome}, {trial.seconds:.2f} s a fit: {json.dumps(trial.settings)}", flush=True)

    def _reblend(self) -> None:
        self.weights, self.blend = self.problem.blend(self.trials)
        loss = self.problem.loss(self.blend)
        if loss < self.mark - GAIN * abs(loss):
            self.mark, self.stale = loss, 0


def _attempt(settings: Settings, rival: Array | None, deadline: float) -> Trial:
    warnings.simplefilter("ignore")  # a search meets models that converge slowly
    try:
        return _problem.attempt(settings, rival, deadline)
    except (ValueError, MemoryError):  # such as a network whose weights overflowed
        if rival is None:
            raise
        return Trial(settings, 0.0)
