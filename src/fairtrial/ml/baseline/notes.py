"""The baseline's account of each step, written from what its search found."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from fairtrial.ml.baseline.findings import Findings, Member
from fairtrial.ml.metrics import Predictions, scores
from fairtrial.report.text import plural

FAMILIES = {
    "linear": "linear model",
    "kernel": "kernel ridge",
    "boosting": "gradient boosting",
    "forest": "extra trees",
    "network": "neural network",
}
KINDS = {"number": "Numbers", "category": "Categories", "date": "Dates", "image": "Images"}
MOST_NAMES = 12


def step_notes(found: Findings, held_out: Predictions) -> dict[str, dict[str, Any]]:
    """The fields of each step's `output.json` that are the agent's to fill."""
    return {
        "iteration_plan": {"other_instructions": _plan(found)},
        "data_exploration": {
            "data_description": _description(found, held_out),
            "feature_analysis": _columns(found),
            "domain_insights": "None: the baseline looks at the values, not at the description.",
            "id_to_sample_info": "An id is a table's id, a FASTA record's name or a file's name.",
        },
        "data_split": {"splitting_strategy": _folds(found, held_out)},
        "data_representation": {"representation": _representation(found)},
        "model_architecture": {
            "architecture": _architecture(found),
            "hyperparameters": "\n".join(map(_settings, found.members)),
        },
        "model_training": {
            "training_summary": _training(found),
            "unresolved_issues": _issues(found),
        },
        "model_inference": {
            "inference_summary": "Encodes the input as in training, in batches, and takes the "
            "weighted mean of the models' outputs.",
        },
        "prediction_exploration": {
            "statistics": "On held-out folds, which also guided the search: "
            + ", ".join(f"{k} {v:.4g}" for k, v in scores(held_out).items() if v is not None),
            "insights": _errors(held_out),
        },
    }


def _plan(found: Findings) -> str:
    if found.inherited:
        return f"Go on from {plural(found.inherited, 'trial')}: tune the best, and blend again."
    return "Try linear, kernel, tree and neural models, tune the best, and blend them."


def _description(found: Findings, held_out: Predictions) -> str:
    form = "class {}: {:,.0f}" if held_out.classes else "{} {:.4g}"
    labels = _some([form.format(*item) for item in found.labels.items()])
    return f"{plural(found.rows, 'labelled row')} ({labels}), with {plural(found.gaps, 'gap')}."


def _columns(found: Findings) -> str:
    lines = [
        f"{KINDS.get(kind, kind.capitalize())}: "
        + _some([name for name in found.columns if found.columns[name] == kind])
        for kind in dict.fromkeys(found.columns.values())
    ]
    if found.unused:
        lines.append(f"Left out, as constant or as the group column: {_some(found.unused)}")
    return "\n".join(lines)


def _folds(found: Findings, held_out: Predictions) -> str:
    return (
        f"The split is unchanged. For the search, {found.search_rows:,} training and validation "
        f"rows, in {plural(found.groups, 'group')}, were dealt into five folds, with each group "
        f"whole. Models were scored on {found.folds} of them ({len(held_out.truth):,} rows)."
    )


def _representation(found: Findings) -> str:
    """A line for each column or pair of columns, whose name starts that of its blocks."""
    by_source = defaultdict(list)
    for name, _, width in found.blocks:
        source, _, block = name.rpartition(": ")
        by_source[source or "Numbers"].append(f"{block} ({width:,})")
    return _some([f"{source}: {'; '.join(blocks)}." for source, blocks in by_source.items()], "\n")


def _architecture(found: Findings) -> str:
    parts = [
        f"{FAMILIES[m.settings['family']]} on {m.settings['view']} features ({m.weight:.0%})"
        for m in found.members
    ]
    return f"A weighted mean of {plural(len(parts), 'model')}: {'; '.join(parts)}."


def _settings(member: Member) -> str:
    shown = {k: v for k, v in member.settings.items() if v and k not in ("family", "view")}
    values = ", ".join(f"{name} {value}" for name, value in shown.items())
    return f"{FAMILIES[member.settings['family']].capitalize()}: {values}"


def _training(found: Findings) -> str:
    inherited = f", {found.inherited} of them from earlier iterations" if found.inherited else ""
    lines = [f"{plural(len(found.trials), 'trial')}{inherited}."]
    for family, count in Counter(trial.settings["family"] for trial in found.trials).items():
        losses = [t.loss for t in found.trials if t.settings["family"] == family]
        best = min((loss for loss in losses if loss is not None), default=None)
        outcome = "none finished" if best is None else f"best held-out loss {best:.4g}"
        lines.append(f"{FAMILIES[family].capitalize()}: {plural(count, 'trial')}, {outcome}")
    return "\n".join(lines)


def _issues(found: Findings) -> str | None:
    limits = [m.most_rows for m in found.members if m.most_rows and m.most_rows < found.rows]
    if not limits:
        return None
    return (
        f"For time or memory, {plural(len(limits), 'model')} will be trained on a random sample, "
        f"the smallest of {min(limits):,} rows."
    )


def _errors(rows: Predictions) -> str:
    if not rows.classes:
        low, high = np.percentile(rows.predicted - rows.truth, [5, 95])
        return f"Nine in ten predictions are off by between {low:+.3g} and {high:+.3g}."
    wrong = rows.truth != rows.predicted
    pairs = Counter(zip(rows.truth[wrong].tolist(), rows.predicted[wrong].tolist(), strict=True))
    worst = [f"class {a} taken for {b} ({n:,})" for (a, b), n in pairs.most_common(3)]
    count = f"{wrong.sum():,} of {len(wrong):,} held-out rows are wrong."
    return f"{count} Most often: {', '.join(worst)}." if worst else count


def _some(names: list[str], between: str = ", ") -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return between.join(names[:MOST_NAMES]) + more
