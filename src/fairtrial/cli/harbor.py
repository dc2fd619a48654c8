"""What `eval` and `validate` do with Harbor tasks, and `validate --run`."""

from __future__ import annotations

import os
import sys
from contextlib import closing
from typing import Any, NoReturn

import click

from fairtrial.api import soundness
from fairtrial.cli.progress import for_standard_error
from fairtrial.cli.running import start, warn
from fairtrial.evals.harbor import planning
from fairtrial.formats import Findings
from fairtrial.model import Options, printable
from fairtrial.report.text import plural
from fairtrial.store import to_json

_OURS = ("agents", "model", "command", "test_ids", "threshold")


def run(paths: tuple[str, ...], flags: dict[str, Any], options: Options, as_json: bool) -> NoReturn:
    for parameter in click.get_current_context().command.params:
        if parameter.name not in _OURS and flags.get(parameter.name or ""):
            raise click.UsageError(f"{parameter.opts[-1]} is for suites, not for Harbor tasks.")
    request = planning.Request(paths, os.getcwd(), **{name: flags[name] for name in _OURS})
    found = Findings()
    try:
        plan = planning.plan_run(request, options, found)
    finally:
        warn(found.warnings)
    start(plan, as_json)


def validate(paths: tuple[str, ...]) -> None:
    found = Findings()
    tasks = list(planning.read_tasks(planning.Request(paths, os.getcwd()), None, found))
    warn(found.warnings)
    found.raise_problems()
    click.echo(f"Valid: {plural(len(tasks), 'Harbor task')}.")


def show_soundness(paths: tuple[str, ...], options: Options, as_json: bool) -> NoReturn:
    found = Findings()
    try:
        plans = soundness.plans_for(paths, options, found)
    finally:
        warn(found.warnings)
    verdicts = []
    for plan in plans:
        with closing(for_standard_error()) as progress:
            verdicts += soundness.verdicts(plan, progress)
    if as_json:
        click.echo(to_json({"tasks": verdicts}))
    for verdict in () if as_json else verdicts:
        sound = "NOT SOUND" if verdict.faults else "sound: its solution passes, and nop fails"
        lines = (line for fault in verdict.faults for line in fault.split("\n"))
        click.echo(printable("\n  ".join([f"{verdict.task}: {sound}", *lines])))
    sys.exit(1 if any(verdict.faults for verdict in verdicts) else 0)
