"""Filling each iteration's report from a study's files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fairtrial.ml.config import STEPS
from fairtrial.ml.layout import TEST_PREDICTIONS, FinalModel, Iteration, read
from fairtrial.ml.reports.content import IterationReport, SplitScores
from fairtrial.ml.study import Study


def report_of(study: Study, iteration: Iteration, sandbox: str, *, plots: bool) -> IterationReport:
    config, layout, final = study.config, study.layout, study.layout.final_model()
    folder = layout.iteration(iteration.iteration)
    is_best = iteration in study.ranked()[:1]
    steps = {step: read(folder / step / "output.json", dict[str, Any])["payload"] for step in STEPS}
    splits = list(_own_scores(study, iteration, plots))
    notes = list(cautions(study, sandbox))
    if is_best and final and final.test:
        splits.append(_test_scores(study, final))
    return IterationReport(
        run_id=config.agent_id,
        dataset=config.dataset,
        agent=iteration.agent,
        model=config.model_name if iteration.iteration >= config.first_iteration else None,
        task_type=study.data.metadata.task_type,
        metric=config.metric,
        class_names=study.data.metadata.class_names,
        iteration=iteration.iteration,
        is_best=is_best,
        seconds=(iteration.ended_at or iteration.started_at) - iteration.started_at,
        split_version=iteration.split_version,
        failure=iteration.failure,
        steps=steps,
        splits=tuple(splits),
        history={each.iteration: each.selection(config.metric) for each in layout.iterations()},
        final_model=describe(final) if is_best and final and final.members else None,
        notes=tuple(notes),
    )


def describe(final: FinalModel) -> str:
    *others, last = map(str, final.members)
    what = (
        f"the mean of iterations {', '.join(others)} and {last}" if others else f"iteration {last}"
    )
    if final.refitted == final.members:
        what += ", refitted on all rows outside the test split"
    return f"The final model is {what}."


def cautions(study: Study, sandbox: str) -> Iterator[str]:
    """What a reader must know about the scores."""
    if sandbox == "none":
        yield "The run had no sandbox, so the agent could read the test and selection labels."
    yield from study.config.dataset_notes
    ranked = study.ranked()
    if ranked and ranked[0].selection(study.config.metric) is None:
        yield f"{study.config.metric} is undefined on the selection rows, so they decide nothing."
    if final := study.layout.final_model():
        yield from final.notes
        yield from [f"The test evaluation failed: {final.failure}"] if final.failure else []


def _own_scores(study: Study, iteration: Iteration, plots: bool) -> Iterator[SplitScores]:
    folder = study.layout.iteration(iteration.iteration)
    splits = study.scored_splits(iteration.split_version)
    for name, scores in iteration.scores.items():
        predictions = None
        if plots and name in splits:
            answers = study.stored_answers(folder / f"eval_predictions_{name}.csv", splits[name])
            predictions = answers.against(splits[name])
        yield SplitScores(name, iteration.rows[name], scores, predictions=predictions)


def _test_scores(study: Study, final: FinalModel) -> SplitScores:
    test = study.data.splits["test"]
    rows = study.stored_answers(study.layout.best / TEST_PREDICTIONS, test).against(test)
    return SplitScores(
        "test", len(test.labels), final.test or {}, final.intervals, final.trivial, rows
    )
