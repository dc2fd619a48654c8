"""`outputs/<agent_id>/`, its README, and the run's result as JSON and in words."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairtrial.ml.data.splits import Split
from fairtrial.ml.folders import building, link_tree
from fairtrial.ml.grader import figure
from fairtrial.ml.layout import ENVIRONMENT, INFERENCE, PARTS, TRAIN, FinalModel, Layout
from fairtrial.ml.metrics import METRICS
from fairtrial.ml.planning import iteration_trial_id
from fairtrial.ml.reporting import cautions, describe
from fairtrial.ml.reports.markdown import plain
from fairtrial.ml.study import Study
from fairtrial.report.text import aligned, markdown_table

_NOT_EXPORTED = {"run": (f"shared/{ENVIRONMENT}", "current_iteration", ".exported")}
"""What is still written in place, and so cannot be shared."""


def export(study: Study, folder: Path, sandbox: str) -> None:
    """Files are shared with the workspace, so either can be deleted and neither costs twice."""
    with building(folder) as draft:
        for part in PARTS:
            (study.layout.root / part).mkdir(exist_ok=True)
            link_tree(study.layout.root / part, draft / part, _NOT_EXPORTED.get(part, ()))
        (draft / "README.md").write_text("\n".join(_readme(study, sandbox)), encoding="utf-8")


def result_of(study: Study, output: Path | None) -> dict[str, Any]:
    config, layout = study.config, study.layout
    final, best = layout.final_model() or FinalModel(), next(iter(study.ranked()), None)
    iterations = [
        {
            "iteration": each.iteration,
            "trial": iteration_trial_id(each.iteration, each.agent)
            if each.iteration >= config.first_iteration
            else None,
            "status": each.status,
            "selection": each.selection(config.metric),
            "train": each.scores.get("train", {}),
            "validation": each.scores.get("validation", {}),
            "split": layout.split(each.split_version).name,
            "note": each.failure,
        }
        for each in layout.iterations()
    ]
    return {
        "output_dir": output and str(output),
        "metric": config.metric,
        "best_iteration": best and best.iteration,
        "selection": best and best.selection(config.metric),
        "test": final.test,
        "test_intervals": final.intervals or None,
        "trivial": final.trivial or None,
        "higher_is_better": METRICS[config.metric].higher_is_better,
        "ensemble": list(final.members),
        "refit": bool(final.refitted),
        "error": final.failure,
        "iterations": iterations,
        "splits": [{"name": each.name, "rows": _rows(study, each)} for each in layout.splits()],
        **_files(Layout(output) if output else None, best.iteration if best else None),
    }


def verdict(final: FinalModel, metric: str) -> Iterator[str]:
    """The ending in a sentence or two."""
    if not final.members:
        yield "No iteration made a working model."
        return
    yield describe(final)
    if final.test:
        interval = final.intervals.get(metric)
        spread = (
            f" (95% interval {figure(interval[0])} to {figure(interval[1])})" if interval else ""
        )
        yield (
            f"Test {metric}: {figure(final.test[metric])}{spread}. "
            f"A trivial predictor scores {figure(final.trivial[metric])}."
        )
    elif not final.failure:
        yield "The dataset has no test split, so there is no test score."


def summary(study: Study, sandbox: str, report: str | None, output: Path) -> list[str]:
    """What the terminal shows at the end."""
    final, config = study.layout.final_model(), study.config
    return [
        *aligned(_table(study), left=3).splitlines(),
        "",
        *(verdict(final, config.metric) if final else ()),
        *(note for note in cautions(study, sandbox) if note not in config.dataset_notes),
        *([f"Report: {report}"] if report else ()),
        f"Output: {output}",
    ]


def _table(study: Study) -> list[list[str]]:
    metric, splits = study.config.metric, ("train", "validation", "selection")
    rows = [["iteration", "status", "split", *(f"{split} {metric}" for split in splits)]]
    for each in study.layout.iterations():
        scores = (figure(each.scores[split][metric]) if each.scores else "" for split in splits)
        rows.append([str(each.iteration), each.status, f"split_{each.split_version}", *scores])
    return rows


def _rows(study: Study, split: Path) -> dict[str, int]:
    rows = {side: Split(split / side).size for side in ("train", "validation")}
    test = study.data.metadata.splits.get("test_rows") or 0
    return rows | {"selection": study.selection.size, "test": test}


def _files(output: Layout | None, best: int | None) -> dict[str, Any]:
    if output is None or best is None:
        return {"report": None, "plots": [], "code": []}
    report = output.reports / "pdf" / f"iteration_{best}.pdf"
    plots = sorted(output.reports.glob(f"pdf/plots/iteration_{best}_*.png"))
    return {
        "report": str(report) if report.exists() else None,
        "plots": [str(plot.relative_to(output.root)) for plot in plots],
        "code": [f"{output.best.name}/{script}" for script in (TRAIN, INFERENCE)],
    }


def _readme(study: Study, sandbox: str) -> Iterator[str]:
    config, final, ranked = study.config, study.layout.final_model(), study.ranked()
    metric = config.metric
    yield f"# Run {config.agent_id} on {plain(config.dataset)}\n"
    if ranked:
        score = figure(ranked[0].selection(metric))
        yield f"The best iteration is {ranked[0].iteration}: {metric} {score} (selection rows)."
    unfinished = [f"The run is not finished. Go on with `fairtrial resume {config.agent_id}`."]
    yield from verdict(final, metric) if final else unfinished
    yield "".join(f"\n- {plain(note)}" for note in cautions(study, sandbox))
    yield f"\n{markdown_table(_table(study))}"
    if ranked:
        yield _USE


_USE = """
## Use the model

From this folder, wherever it is moved to:

    fairtrial ml predict . --input NEW_DATA/input --output predictions.csv
    fairtrial ml retrain . DATASET_DIR

| Path | Holds |
|---|---|
| `best_iteration_snapshot/` | The final model, with any other members in `ensemble/` |
| `reports/` | A report on each iteration. That of the best one has the test scores |
| `run/` | The settings, the splits, and every iteration as it was scored |
| `extras/` | Logs, and the predictions for the selection rows |
"""
