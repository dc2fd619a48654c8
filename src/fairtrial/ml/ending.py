"""The end of a run: choose the members, refit them, and score the test split once."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fairtrial.engine.run import Run
from fairtrial.ml import metrics
from fairtrial.ml.clock import MOST_MEMBERS, Clock
from fairtrial.ml.data.splits import Dataset, Split
from fairtrial.ml.folders import building, discard, link_tree, write_json
from fairtrial.ml.layout import TEST_PREDICTIONS, TEST_SCORES, FinalModel, Iteration
from fairtrial.ml.predictions import Answers, Breach, average
from fairtrial.ml.scripts import Model, Scripts
from fairtrial.ml.snapshot import members_of, write_snapshot
from fairtrial.ml.study import Study
from fairtrial.ml.submission import EXTRAS

_GRACE_SECONDS = 30


class Ending:
    """What it has done is kept in the vault, so that `resume` repeats no training."""

    def __init__(self, run: Run, study: Study, clock: Clock) -> None:
        self.run, self.study, self.clock = run, study, clock
        self.folder = study.vault / "ending"
        self._notes: list[str] = []

    @property
    def has_begun(self) -> bool:
        return self.folder.exists()

    def conclude(self) -> FinalModel:
        study, layout = self.study, self.study.layout
        if not study.ranked():
            return FinalModel()
        self.folder.mkdir(exist_ok=True)
        self.clock.gauge()
        members, selection = choose_members(study)
        models = {each.iteration: self._refit(each, members) for each in members}
        write_snapshot(layout.best, models)
        final = FinalModel(
            members=tuple(models),
            refitted=tuple(n for n, m in models.items() if m.artifacts.parent == self.folder),
            selection=selection,
            notes=tuple(dict.fromkeys(self._notes)),
        )
        if "test" not in study.data.splits:
            return final
        self.run.say("Scoring the test split")
        test = held_test(study.data, self.folder / "test")
        # A run without its test score is worth nothing, so only a script that hangs is stopped.
        left, patience = self.clock.left(), 2 * self.clock.test_seconds(members) + _GRACE_SECONDS
        scripts = study.scripts(self.run.stage, None if left is None else max(left, patience))
        final = score_test(final, layout.best, scripts, study.data, test)
        if study.config.all_iterations_test:
            self._test_each(scripts, test)
        return final

    def _refit(self, iteration: Iteration, members: list[Iteration]) -> Model:
        """The model trained on all rows outside the test split, or as it is where that fails."""
        study, number = self.study, iteration.iteration
        model = study.model(iteration)
        refit = replace(model, artifacts=self.folder / f"iteration_{number}")
        if not study.config.refit:
            return model
        if refit.artifacts.exists():
            return refit
        split = study.layout.split(iteration.split_version)
        rows = study.data.trainable_size
        if rows <= Split(split / "train").size:
            self._notes.append("There was no refit, since the dataset's splits cannot be merged.")
            return model
        seconds = self._seconds_to_refit(members)
        if seconds is not None and seconds < (iteration.train_seconds or 0):
            self._notes.append(f"The time limit left no room to refit iteration {number}.")
            return model
        self.run.say(f"Refitting iteration {number} on {rows:,} rows")
        try:
            all_rows = self._all_rows(split)
            scripts = study.scripts(self.run.stage, self._seconds_to_refit(members), self.run.say)
            scripts.train(refit, all_rows, split / "validation", f"refit-{number}")
        except Breach as breach:
            self._notes.append(f"Iteration {number} is used without a refit, in which {breach}")
            return model
        return refit

    def _seconds_to_refit(self, members: list[Iteration]) -> float | None:
        left = self.clock.left()
        return None if left is None else max(left - self.clock.test_seconds(members), 0.001)

    def _all_rows(self, split: Path) -> Path:
        """With the `extras/` of the split that the model was made for."""
        folder = self.folder / "all_rows"
        if not folder.exists():
            with building(folder) as draft:
                self.study.data.write(self.study.data.trainable_rows(), draft)
        discard(folder / EXTRAS)
        if (split / "train" / EXTRAS).exists():
            link_tree(split / "train" / EXTRAS, folder / EXTRAS)
        return folder

    def _test_each(self, scripts: Scripts, test: Split) -> None:
        scores: dict[str, object] = {}
        for each in sorted(self.study.ranked(), key=lambda each: each.iteration):
            name = f"iteration_{each.iteration}"
            try:
                answers = scripts.answer(self.study.model(each), test, f"test-{name}")
                scores[name] = metrics.scores(answers.against(test))
            except Breach as breach:
                scores[name] = {"error": str(breach)}
        write_json(self.study.layout.extras / "stealth_test_metrics.json", scores)


def choose_members(study: Study) -> tuple[list[Iteration], float | None]:
    """The best iteration and those that it does not clearly beat, unless it beats their mean."""
    metric, seed, rows = study.config.metric, study.config.seed, study.selection
    chosen: dict[int, Answers] = {}
    ranked = study.ranked()
    for each in ranked:
        if len(chosen) == MOST_MEMBERS:
            break
        answers = study.stored_answers(study.selection_file(each.iteration), rows)
        if any(np.array_equal(answers.values, other.values) for other in chosen.values()):
            continue  # A second copy of a model would only cost a refit.
        best = next(iter(chosen.values()), None)
        if best and metrics.clearly_beats(metric, best.against(rows), answers.against(rows), seed):
            break
        chosen[each.iteration] = answers
    alone = chosen[ranked[0].iteration].against(rows)
    together = average(list(chosen.values())).against(rows)
    if len(chosen) == 1 or metrics.clearly_beats(metric, alone, together, seed):
        return ranked[:1], ranked[0].selection(metric)
    members = [each for each in ranked if each.iteration in chosen]
    return members, metrics.METRICS[metric].of(together)


def held_test(data: Dataset, folder: Path) -> Split:
    """The test split, less any input that has no label."""
    if not folder.exists():
        with building(folder) as draft:
            data.write_held_out(data.rows("test"), draft)
    return Split(folder)


def score_test(
    final: FinalModel, snapshot: Path, scripts: Scripts, data: Dataset, test: Split
) -> FinalModel:
    """Score the snapshot itself, so that the figure is that of what the user gets."""
    try:
        members = enumerate(members_of(snapshot))
        answers = average([scripts.answer(model, test, f"test-{n}") for n, model in members])
    except Breach as breach:
        return replace(final, failure=f"on the test split, {breach}")
    rows = answers.against(test)
    known = np.concatenate([split.truth() for name, split in data.splits.items() if name != "test"])
    scores = metrics.scores(rows)
    answers.write(snapshot / TEST_PREDICTIONS)
    write_json(snapshot / TEST_SCORES, scores)
    trivial = metrics.scores(metrics.trivial(known, rows))
    return replace(final, test=scores, intervals=metrics.intervals(rows), trivial=trivial)
