"""A report's wording, as plain text, which the Markdown and the PDF both set out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from fairtrial.ml.metrics import METRICS, Interval, names
from fairtrial.ml.reports.content import IterationReport, SplitScores
from fairtrial.model import printable
from fairtrial.report.text import clipped, duration, one_line, plural

LONGEST_FIELD = 6000
MOST_FIELDS, MOST_ITEMS = 30, 4
_UNDEFINED = "n/a"
_LABELS = {"id_to_sample_info": "Ids and samples"}
_ABOUT = {
    "train": "Train rows were used to fit the model.",
    "validation": "The agent could see the validation labels.",
    "selection": "Selection rows, whose labels the agent never saw, choose the best iteration.",
    "test": "Test rows were scored once, with the final model.",
}


class Figure(Struct, frozen=True):
    file: str
    """Its name in `pdf/plots/`."""
    caption: str


class Section(Struct, frozen=True):
    title: str
    fields: list[tuple[str, str]]


class Document(Struct, frozen=True):
    title: str
    subtitle: str
    facts: list[tuple[str, str]]
    summary: str
    notes: list[str]
    table: list[list[str]]
    """With its header. Empty if nothing was scored."""
    caption: str
    figures: list[Figure]
    sections: list[Section]


def document(report: IterationReport, figures: list[Figure]) -> Document:
    metrics = sorted(names(report.task_type), key=lambda name: name != report.metric)
    notes = [
        *([f"The iteration failed: {report.failure}"] if report.failure else []),
        *report.notes,
    ]
    return Document(
        title=_short(report.dataset),
        subtitle=f"Iteration {report.iteration}" + (", the best of the run" * report.is_best),
        facts=[(label, _short(value)) for label, value in _facts(report) if value],
        summary=_text(" ".join(_summary(report))),
        notes=[_text(note) for note in notes],
        table=_table(report.splits, metrics),
        caption=_caption(report.splits),
        figures=figures,
        sections=[section for section in map(_section, report.steps.items()) if section.fields],
    )


def number(value: float | None) -> str:
    """Three decimals for the usual scores, and about four digits for any other."""
    if value is None:
        return _UNDEFINED
    if -10 < value <= 0 or 0.01 <= value < 10:
        return f"{value:.4f}" if 0.9995 <= value < 1 else f"{value:.3f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:#.4g}"


def _facts(report: IterationReport) -> Iterator[tuple[str, str]]:
    direction = "higher" if METRICS[report.metric].higher_is_better else "lower"
    classes = f", {len(report.class_names)} classes" if report.class_names else ""
    yield "Run", report.run_id
    yield "Task", report.task_type + classes
    yield "Agent", report.agent + (f" with {report.model}" if report.model else "")
    yield "Metric", f"{report.metric} ({direction} is better)"
    yield "Split", "" if report.split_version is None else f"split_{report.split_version}"
    yield "Time", "" if report.seconds is None else duration(report.seconds)


def _summary(report: IterationReport) -> Iterator[str]:
    metric, splits = report.metric, {split.name: split for split in report.splits}
    if test := splits.get("test"):
        interval = test.intervals.get(metric)
        within = f" (95% interval {_span(interval)})" if interval else ""
        rows, score = plural(test.rows, "test row"), number(test.scores[metric])
        yield f"On {rows}, {metric} is {score}{within}."
        if test.trivial:
            yield f"A trivial predictor scores {number(test.trivial[metric])}."
    if report.final_model:
        yield report.final_model
    if selection := splits.get("selection"):
        rows, score = plural(selection.rows, "selection row"), number(selection.scores[metric])
        yield f"This iteration's own model has {metric} {score} on {rows}."


def _table(splits: tuple[SplitScores, ...], metrics: list[str]) -> list[list[str]]:
    if not splits:
        return []
    arrows = [f"{name} {'↑' if METRICS[name].higher_is_better else '↓'}" for name in metrics]
    columns = [["", "Rows", *arrows]]
    for split in splits:
        scores = [number(split.scores.get(name)) for name in metrics]
        columns.append([split.name.capitalize(), f"{split.rows:,}", *scores])
        if split.intervals:
            columns.append(
                ["Its 95% interval", "", *(_span(split.intervals[name]) for name in metrics)]
            )
        if split.trivial:
            columns.append(["Trivial", "", *(number(split.trivial[name]) for name in metrics)])
    return [list(row) for row in zip(*columns, strict=True)]


def _caption(splits: tuple[SplitScores, ...]) -> str:
    sentences = ["Scores by split.", *(_ABOUT[split.name] for split in splits)]
    if any(split.intervals for split in splits):
        sentences.append("Intervals are percentile bootstraps, with related rows drawn together.")
    if any(split.trivial for split in splits):
        sentences.append("The trivial predictor gives the training labels' mean or class shares.")
    return " ".join(sentences)


def _span(interval: Interval | None) -> str:
    return " to ".join(map(number, interval)) if interval else _UNDEFINED


def _section(step: tuple[str, dict[str, Any]]) -> Section:
    name, payload = step
    # The table has the metrics, and the harness's paths say nothing to a reader.
    fields = [
        (_label(key), _text(_value(value)))
        for key, value in payload.items()
        if value not in (None, "", [], {}) and key != "metrics" and "path" not in key.split("_")
    ]
    return Section(_label(name), fields[:MOST_FIELDS])


def _label(key: str) -> str:
    return _LABELS.get(key) or _short(key.replace("_", " ").capitalize())


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        more = f" and {len(value) - MOST_ITEMS:,} more" if len(value) > MOST_ITEMS else ""
        return ", ".join(value[:MOST_ITEMS]) + more
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _text(text: str) -> str:
    lines = (line.strip() for line in clipped(text, LONGEST_FIELD).splitlines())
    return printable("\n".join(filter(None, lines)))


def _short(text: str) -> str:
    return clipped(one_line(text), 120)
