"""Running a plan from the command line, and printing what came of it."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NoReturn

import click

from fairtrial import api
from fairtrial.cli.progress import for_standard_error, label
from fairtrial.engine import Progress
from fairtrial.model import Plan, Problem, Record, printable
from fairtrial.report.text import one_line, plural
from fairtrial.store import to_json

_MOST_NOTES = 12


def start(plan: Plan, as_json: bool, problems: Sequence[Problem] = ()) -> NoReturn:
    conduct(lambda progress: api.start(plan, progress=progress, problems=problems), as_json)


def conduct(work: Callable[[Progress], api.Result], as_json: bool) -> NoReturn:
    with closing(for_standard_error()) as progress:
        result = work(progress)
    if not as_json:
        click.echo()
    print_result(result, as_json)
    sys.exit(result.exit_status)


def warn(warnings: Sequence[Problem]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(str(warning))}", err=True)


def print_result(result: api.Result, as_json: bool) -> None:
    if as_json:
        click.echo(to_json(result.json()))
        return
    info = result.folder.info()
    summary = info.result.get(info.door, {}).get("summary") or [str(result)]
    lines = [*summary, *_notes(result.trials)]
    if info.sandbox == "none":
        lines += ["", "NOT SEALED: with --sandbox none, agents could read the answers."]
    done = sum(trial.status not in ("cancelled", "error") for trial in result.trials)
    if (left := info.planned - done) and not result.folder.is_live():
        lines += ["", f"{plural(left, 'trial')} still to do: fairtrial resume {info.id}"]
    lines += ["", f"Details: fairtrial show {info.id} [TRIAL]"]
    click.echo(printable("\n".join(lines)))


def _notes(trials: Sequence[Record]) -> list[str]:
    """Errors and flags, each once, with the first trial that has it."""
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    for trial in trials:
        for note in (trial.error, *trial.flags) if trial.status != "cancelled" else ():
            if note:
                counts[note] += 1
                first.setdefault(note, label(trial.task, trial.agent, trial.attempt))
    lines = []
    for note, count in counts.most_common(_MOST_NOTES):
        others = f" and {plural(count - 1, 'more trial')}" if count > 1 else ""
        lines.append(f"! {first[note]}{others}: {one_line(note)[:400]}")
    if len(counts) > _MOST_NOTES:
        lines.append(f"! and {plural(len(counts) - _MOST_NOTES, 'other note')}")
    return ["", *lines] if lines else []
