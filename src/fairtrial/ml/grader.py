"""The harness owns the score: it trains the model itself, and scores it outside the sandbox."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.grading.protocol import Work
from fairtrial.ml import environment, metrics
from fairtrial.ml.contract import BREACH
from fairtrial.ml.folders import write_json
from fairtrial.ml.layout import STATE, Iteration, read
from fairtrial.ml.predictions import Answers, Breach
from fairtrial.ml.scripts import Model, Overtime, Scripts
from fairtrial.ml.study import Site, Study
from fairtrial.ml.submission import Proposal, collect, require_scripts
from fairtrial.model import Check, Problem

CHECK = "working model"
_SHORTEST_RUN = 1.0
_SHORTEST_FIRST_RUN = 30.0
"""While the run has no model, a late one is better than none."""


class Evaluation(Struct, frozen=True):
    """Grades the current iteration, and keeps its `iteration_state.json` up to date."""

    site: Site
    split_version: int
    may_split: bool
    deadline: float | None = None
    """The Unix time by which this model must be trained, scored and, if need be, refitted."""
    refit_factor: float = 0.0
    """How long a refit takes, as a multiple of the training time."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def grade(self, work: Work) -> Sequence[Check]:
        study = self.site.open()
        file = study.layout.current / STATE
        state = read(file, Iteration)
        try:
            if state.train_seconds is None:
                state = self._train(work, study, state)
                write_json(file, state)
            state = self._score(work, study, state)
        except Breach as breach:
            state = replace(state, status="failed", failure=work.redact(str(breach)))
        write_json(file, replace(state, agent_seconds=work.seconds))
        return [_check(study.layout.with_selection(state), study.config.metric)]

    def _train(self, work: Work, study: Study, state: Iteration) -> Iteration:
        layout = study.layout
        collect(work, layout.step)
        if work.reply.failure:
            raise Breach(f"the agent failed: {work.reply.failure}")
        if work.notes.get(BREACH):
            raise Breach(work.notes[BREACH])
        require_scripts(layout.step)
        version = Proposal(study, self.split_version, self.may_split).build()
        try:
            frozen = environment.freeze(layout.environment, layout.environments)
        except OSError as error:
            raise Breach(f"the environment cannot be stored: {error.strerror}") from None
        state = replace(state, split_version=version, environment=frozen)
        split, model = layout.split(version), Model.at(layout.step, layout.frozen(state))
        work.say(f"  training on {split.name}")
        scripts = self._scripts(work, study, 1 + self.refit_factor)
        seconds = scripts.train(model, split / "train", split / "validation")
        return replace(state, train_seconds=seconds)

    def _score(self, work: Work, study: Study, state: Iteration) -> Iteration:
        model = Model.at(study.layout.step, study.layout.frozen(state))
        scored, times = {}, [time.monotonic()]
        for name, split in study.scored_splits(state.split_version).items():
            answers = self._scripts(work, study).answer(model, split, f"inference-{name}")
            times.append(time.monotonic())
            answers.write(study.layout.current / f"eval_predictions_{name}.csv")
            scored[name] = answers.against(split)
        answers = _on_selection_rows(work, study, self._scripts(work, study), model)
        times.append(time.monotonic())
        answers.write(study.selection_file(state.iteration))
        selection = answers.against(study.selection)
        write_json(study.layout.selection_scores(state.iteration), metrics.scores(selection))
        return replace(
            state,
            status="success",
            failure=None,
            inference_seconds=max(end - start for start, end in pairwise(times)),
            rows={n: len(rows.truth) for n, rows in (scored | {"selection": selection}).items()},
            scores={name: metrics.scores(rows) for name, rows in scored.items()},
            coarse_selection=metrics.coarse_score(study.config.metric, selection),
        )

    def _scripts(self, work: Work, study: Study, shares: float = 1) -> Scripts:
        """For a run that starts now, and may take one of `shares` of the time that is left."""
        seconds = None
        if self.deadline is not None:
            least = _SHORTEST_RUN if study.ranked() else _SHORTEST_FIRST_RUN
            seconds = max(least, (self.deadline - time.time()) / shares)
        return study.scripts(work.aside, seconds, work.say)


class Rescoring(Struct, frozen=True):
    """For `regrade`: an archived model predicts the selection rows again, and is not retrained."""

    site: Site
    iteration: int

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        folder = self.site.open().layout.iteration(self.iteration)
        fix = "Only a run whose output folder is in its place can be regraded."
        return [] if folder.is_dir() else [Problem("is missing", str(folder), fix=fix)]

    def grade(self, work: Work) -> Sequence[Check]:
        study = self.site.open()
        state = study.layout.iterations()[self.iteration]
        if state.status == "success":
            try:
                scripts = study.scripts(work.aside)
                answers = _on_selection_rows(work, study, scripts, study.model(state))
                scores = {"selection": metrics.scores(answers.against(study.selection))}
                state = replace(state, scores=state.scores | scores)
            except Breach as breach:
                state = replace(state, status="failed", failure=str(breach))
        return [_check(state, study.config.metric)]


def _on_selection_rows(work: Work, study: Study, scripts: Scripts, model: Model) -> Answers:
    """A script could print these rows, so what it says goes to the user and not to the agent."""
    try:
        return scripts.answer(model, study.selection, "inference-selection")
    except Overtime:
        raise
    except Breach as breach:
        work.flag(f"on the selection rows, {breach}")
        raise Breach(
            "inference.py broke the contract on the selection rows, though not on yours. "
            "It must cope with ids and values that it has not seen"
        ) from None


def _check(state: Iteration, metric: str) -> Check:
    if state.status != "success":
        return Check(CHECK, False, 0.0, state.failure or "")
    reason = f"{metric} {figure(state.selection(metric))} on the selection rows"
    return Check(CHECK, True, 1.0, reason, details={"scores": state.scores})


def figure(score: float | None) -> str:
    return "undefined" if score is None else f"{score:.4g}"
