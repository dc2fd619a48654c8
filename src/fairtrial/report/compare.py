"""What `fairtrial compare` works out and prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from fairtrial.model import FORMAT, InputError, Problem
from fairtrial.report.comparison import Comparison, Side, between, sides, usual_measure, within
from fairtrial.report.statistics import By, ranked, summarize
from fairtrial.report.text import UNKNOWN, Rows, aligned, one_line, percent, plural
from fairtrial.store import RunFolder

_NAMES_SHOWN = 20


class Findings(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    runs: tuple[str, ...]
    by: By
    comparisons: list[Comparison]
    notes: list[str]

    @property
    def regressed(self) -> bool:
        """A candidate with nothing to show must not get through a gate either."""
        return any(each.verdict in ("worse", "no data") for each in self.comparisons)


def compare(folders: Sequence[RunFolder], by: By | None = None) -> Findings:
    """The agents of one run with each other, or later runs with the first."""
    by = by or usual_measure(folders[0].info().door)
    runs = [_agents(folder, by) for folder in folders]
    first, *later = runs
    if not later and len(first) == 1:
        fix = "Name a second run to compare it with."
        raise InputError(Problem(f"run {folders[0].id} has only one agent", fix=fix))
    found = between(first, later, by) if later else list(within(first, by))
    met = {(c.baseline_run, c.baseline) for c in found}
    met |= {(c.candidate_run, c.candidate) for c in found}
    notes = [
        f"{side.agent} is only in run {side.run}, and was not compared."
        for agents in runs
        for side in agents
        if (side.run, side.agent) not in met
    ]
    notes += [f"Run {f.id} had no sandbox." for f in folders if f.info().sandbox == "none"]
    if len(found) > 1:
        notes.append(f"The intervals are widened so that all {len(found)} hold together at 95%.")
    return Findings(runs=tuple(f.id for f in folders), by=by, comparisons=found, notes=notes)


def _agents(folder: RunFolder, by: By) -> list[Side]:
    if not (records := folder.records()):
        fix = f"Finish it with: fairtrial resume {folder.id}"
        raise InputError(Problem(f"run {folder.id} has no finished trial", fix=fix))
    return sides(folder.id, records, ranked(summarize(records), by))


def findings_text(findings: Findings) -> str:
    """Safe to print on a terminal."""
    baseline, *later = findings.runs
    title = f"Run {', '.join(later)} against baseline {baseline}" if later else f"Run {baseline}"
    measure = "pass rate" if findings.by == "pass" else "mean score"
    blocks = [f"{title}, by {measure}", aligned(difference_rows(findings.comparisons), left=2)]
    for each in findings.comparisons:
        prefix = f"{each.candidate_run}: " if len(later) > 1 else ""
        lines = [one_line(prefix + each.summary), *(f"  {one_line(d)}" for d in details(each))]
        blocks.append("\n".join(lines))
    return "\n\n".join(filter(None, [*blocks, "\n".join(map(one_line, findings.notes))]))


def difference_rows(comparisons: Sequence[Comparison]) -> Rows:
    header = ["agent", "against", "tasks", "results", "difference", "95% interval", "verdict"]
    return [header, *map(_difference_row, comparisons)]


def details(each: Comparison) -> Iterator[str]:
    other = each.baseline if each.baseline_run == each.candidate_run else "the baseline"
    lists = [
        (f"that only {each.candidate} passed", [flip.task for flip in each.gained]),
        (f"that only {other} passed", [flip.task for flip in each.lost]),
        ("defined differently on the two sides", each.changed),
        ("left out, as not graded on both sides", each.unpaired),
    ]
    for title, tasks in lists:
        if tasks:
            more = f", and {len(tasks) - _NAMES_SHOWN} more" if len(tasks) > _NAMES_SHOWN else ""
            yield f"{plural(len(tasks), 'task')} {title}: {', '.join(tasks[:_NAMES_SHOWN])}{more}"


def _difference_row(each: Comparison) -> list[str]:
    names = [
        each.candidate,
        "baseline" if each.baseline == each.candidate else each.baseline,
        str(each.tasks),
    ]
    if each.difference is None or each.interval is None:
        return [*names, UNKNOWN, UNKNOWN, UNKNOWN, each.verdict]
    low, high, gap = (f"{round(value * 100):+}" for value in (*each.interval, each.difference))
    results = f"{percent(each.candidate_mean)} vs {percent(each.baseline_mean)}"
    return [*names, results, gap, f"{low} to {high}", each.verdict]
