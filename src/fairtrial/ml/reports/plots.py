"""The plots of a report. Each draws on the axes that it is given, and returns its caption."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.ticker import MaxNLocator

from fairtrial.ml.metrics import METRICS, Array, Predictions
from fairtrial.ml.reports.content import IterationReport
from fairtrial.ml.reports.document import Figure, number
from fairtrial.report.text import one_line

MOST_POINTS = 3000
MOST_CLASSES = 30
_BLUE, _ORANGE, _GREEN, _GREY = "#0072b2", "#d55e00", "#009e73", "#8c8c8c"
_SPLIT_COLOURS = {"train": _GREY, "validation": _ORANGE, "test": _BLUE}
_STYLE: Any = {
    "font.size": 7.5,
    "text.parse_math": False,  # a class may be called "$5"
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handlelength": 1.2,
    "legend.columnspacing": 1.0,
}
_GUIDE: Any = {"color": _GREY, "linewidth": 0.7, "linestyle": "--", "zorder": 0}


def draw(report: IterationReport, folder: Path) -> list[Figure]:
    figures = []
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # not the user's own style, which may need LaTeX
        matplotlib.rcParams.update(_STYLE)
        for name, plot in _plots(report):
            canvas = Canvas((3.2, 2.35), dpi=260)
            FigureCanvasAgg(canvas)
            figures.append(
                Figure(f"iteration_{report.iteration}_{name}.png", plot(canvas.subplots()))
            )
            # A figure that has a layout engine is drawn twice when it is saved.
            TightLayoutEngine(pad=0.5).execute(canvas)
            canvas.savefig(folder / figures[-1].file, pil_kwargs={"compress_level": 3})
    return figures


def _plots(report: IterationReport) -> Iterator[tuple[str, Callable[[Axes], str]]]:
    splits = {split.name: split.predictions for split in report.splits if split.predictions}
    if splits:
        name = next(name for name in ("test", "validation", "train") if name in splits)
        rows = splits[name]
        if not rows.classes:
            # A failed model can give numbers whose differences no axis can hold.
            rows = Predictions(rows.truth, np.clip(rows.predicted, -1e100, 1e100))
            yield "predicted_vs_actual", partial(_against_actual, rows, name)
            yield "residuals", partial(_residuals, rows, name)
            yield "residual_histogram", partial(_histogram, rows, name)
        else:
            labels = {k: _label(k, report.class_names) for k in rows.classes}
            curves = _Curves(splits, name, labels)
            if curves.lines:
                yield "roc", curves.roc
                yield "precision_recall", curves.precision_recall
            yield "confusion", partial(_confusion, rows, name, labels)
    if any(score is not None for score in report.history.values()):
        yield "score_over_iterations", partial(_history, report)


class _Curves:
    """A line for each split if there are two classes, and otherwise for each class."""

    def __init__(self, splits: dict[str, Predictions], main: str, labels: dict[int, str]) -> None:
        self.is_binary = len(labels) == 2
        self.lines: list[tuple[str, Any, Array, Array]] = []
        palette = [_BLUE, _ORANGE, _GREEN] if len(labels) == 3 else [f"C{n}" for n in range(10)]
        for name, rows in splits.items() if self.is_binary else [(main, splits[main])]:
            for place, (k, (members, ranks)) in enumerate(rows.rankings.items()):
                hits, false = (np.cumsum(np.bincount(ranks, m)[::-1]) for m in (members, ~members))
                colour = palette[place] if len(labels) <= 10 else (_BLUE, 0.3)
                key = (name, _SPLIT_COLOURS[name]) if self.is_binary else (labels[k], colour)
                if hits[-1] and false[-1]:
                    self.lines.append((*key, hits, false))
        self.has_legend = len(labels) <= 10
        self.about = f"for class {max(labels)} on each split"
        if not self.is_binary:
            self.about = f"on the {main} rows, for each class against the rest"

    def roc(self, axes: Axes) -> str:
        axes.plot([0, 1], [0, 1], **_GUIDE)
        for label, colour, hits, false in self.lines:
            x, y = np.append(0, false / false[-1]), np.append(0, hits / hits[-1])
            axes.plot(x, y, color=colour, label=self._with_area(label, np.trapezoid(y, x)))
        key = self._finish(axes, "False positive rate", "True positive rate", "lower right", "area")
        return f"ROC curves {self.about}{key}. The dashed line is chance."

    def precision_recall(self, axes: Axes) -> str:
        for label, colour, hits, false in self.lines:
            recall, precision = np.append(0, hits / hits[-1]), hits / (hits + false)
            label = self._with_area(label, np.diff(recall) @ precision)
            axes.step(recall, np.append(precision[0], precision), color=colour, label=label)
        key = self._finish(axes, "Recall", "Precision", "lower left", "average precision")
        return f"Precision against recall {self.about}{key}."

    def _with_area(self, label: str, area: Any) -> str:
        return f" {label} ({number(float(area))})"  # a label that starts with _ would be left out

    def _finish(self, axes: Axes, x: str, y: str, corner: Any, area: str) -> str:
        """Label the axes and the lines. Gives the caption's words on the legend."""
        axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        if not self.has_legend:
            return ""
        if len(self.lines) <= 4:
            axes.legend(loc=corner, frameon=True, edgecolor="none", framealpha=0.85)
        else:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=5.5, handletextpad=0)
        return f", with the {area} in brackets"


def _confusion(rows: Predictions, split: str, labels: dict[int, str], axes: Axes) -> str:
    truth, predicted = (np.searchsorted(rows.classes, x) for x in (rows.truth, rows.predicted))
    sizes = np.bincount(truth, minlength=len(labels))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    counts = np.array(
        [np.bincount(predicted[truth == k], minlength=len(labels))[shown] for k in shown]
    )
    shares = counts / np.maximum(sizes[shown], 1)[:, None]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(shown) <= 12:
        for y, x in np.argwhere(counts | (len(shown) <= 4)):
            colour = "white" if shares[y, x] > 0.55 else "black"
            size = 7.5 if len(shown) <= 6 else 6
            axes.text(x, y, f"{counts[y, x]:,}", ha="center", va="center", color=colour, size=size)
    names = [labels[rows.classes[k]] for k in shown]
    slant: Any = {"rotation": 45, "ha": "right"} if max(map(len, names)) * len(names) > 40 else {}
    axes.set_xticks(range(len(names)), names, **slant)
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0, labelsize=7.5 if len(shown) <= 12 else 4)
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Predicted class", ylabel="True class")
    some = f", for the {MOST_CLASSES} largest classes" if len(shown) < len(labels) else ""
    return (
        f"The {split} rows by true and predicted class{some}. Shade is the share of a true class."
    )


def _against_actual(rows: Predictions, split: str, axes: Axes) -> str:
    which = _scatter(rows.truth, rows.predicted, split, axes)
    low, high = min(axes.get_xlim() + axes.get_ylim()), max(axes.get_xlim() + axes.get_ylim())
    axes.plot([low, high], [low, high], **_GUIDE)
    axes.set(xlabel="Actual", ylabel="Predicted", xlim=(low, high), ylim=(low, high))
    return f"Predicted against actual values for {which}. The dashed line is no error."


def _residuals(rows: Predictions, split: str, axes: Axes) -> str:
    which = _scatter(rows.predicted, rows.truth - rows.predicted, split, axes)
    axes.axhline(0, **_GUIDE)
    axes.set(xlabel="Predicted", ylabel="Actual minus predicted")
    return f"Residuals against predicted values for {which}."


def _histogram(rows: Predictions, split: str, axes: Axes) -> str:
    residuals = rows.truth - rows.predicted
    reach = np.abs(residuals).max() or 1.0
    edges = np.linspace(-reach, reach, 2 * int(np.clip(len(residuals) ** 0.5 * 0.8, 4, 25)))
    axes.stairs(*np.histogram(residuals, edges), fill=True, color=_BLUE, alpha=0.8)
    axes.axvline(0, **_GUIDE | {"zorder": 3, "color": "black"})
    axes.set(xlabel="Actual minus predicted", ylabel="Rows")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    return f"The distribution of residuals on the {split} rows."


def _scatter(x: Array, y: Array, split: str, axes: Axes) -> str:
    drawn = np.random.default_rng(0).permutation(len(x))[:MOST_POINTS]
    size = 9 if len(drawn) < 500 else 4
    axes.scatter(x[drawn], y[drawn], size, color=_BLUE, alpha=0.55, linewidths=0)
    return f"the {split} rows" if len(drawn) == len(x) else f"{len(drawn):,} random {split} rows"


def _history(report: IterationReport, axes: Axes) -> str:
    metric = METRICS[report.metric]
    scored = {n: score for n, score in sorted(report.history.items()) if score is not None}
    best = (np.maximum if metric.higher_is_better else np.minimum).accumulate([*scored.values()])
    axes.step(list(scored), best, where="post", color=_GREY, linewidth=0.9)
    axes.plot(list(scored), list(scored.values()), "o", color=_BLUE, markersize=4)
    caption = f"Selection {metric.name} over the run. The line follows the best so far"
    if report.iteration in scored:
        ring: Any = {"markersize": 9, "markerfacecolor": "none", "color": _ORANGE}
        axes.plot(report.iteration, scored[report.iteration], "o", **ring)
        caption += "; the ring marks this iteration"
    if failed := [n for n in report.history if n not in scored]:
        floor = axes.get_xaxis_transform()
        axes.plot(failed, [0.03] * len(failed), "x", color=_ORANGE, markersize=4, transform=floor)
        caption += "; a cross marks one with no score"
    axes.margins(y=0.15)
    axes.set(xlabel="Iteration", ylabel=f"Selection {metric.name}")
    axes.set_xlim(min(report.history) - 0.5, max(report.history) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="y", useOffset=False)
    return caption + "."


def _label(k: int, names: dict[int, str]) -> str:
    """A class's name, or its number if the name is in a script that the font may lack."""
    name = one_line(names.get(k, ""))
    if not name or max(name) > "\u04ff":
        return str(k)
    return name if len(name) <= 14 else f"{name[:9]}…{name[-4:]}"
