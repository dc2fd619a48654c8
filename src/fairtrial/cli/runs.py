"""Commands on the runs in the store, whichever door made them."""

from __future__ import annotations

import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import click
from msgspec import to_builtins
from msgspec.structs import asdict

from fairtrial import api
from fairtrial.cli.options import given_over, json_option, run_options, was_given
from fairtrial.cli.running import conduct, print_result
from fairtrial.model import Options, Record, printable
from fairtrial.report.text import aligned, duration, one_line, percent
from fairtrial.store import RunFolder, Store, to_json

_MARKS = {True: "pass", False: "FAIL", None: "----"}
_MOST_LISTED = 200


@click.command()
@click.option("--limit", type=click.IntRange(0), default=20, help="How many; 0 for all.")
@json_option
def runs(limit: int, as_json: bool) -> None:
    """List the runs in the store, newest first."""
    store = Store()
    folders = [RunFolder(store.runs / name) for name in store.run_ids()[: limit or None]]
    infos = [folder.info() for folder in folders]
    if as_json:
        click.echo(to_json({"format": 1, "runs": to_builtins(infos)}))
        return
    rows = [["run", "started", "door", "title", "trials"]]
    for folder, info in zip(folders, infos, strict=True):
        counts = ", ".join(f"{count} {status}" for status, count in sorted(info.counts.items()))
        state = counts if info.ended else "running" if folder.is_live() else "cut off"
        state += " (not sealed)" if info.sandbox == "none" else ""
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(info.started))
        rows.append([info.id, started, info.door, info.title[:40], state])
    click.echo(aligned(rows, left=5) if infos else f"There are no runs in {store.path}.")


@click.command()
@click.argument("run")
@click.argument("trial", required=False)
@click.option("--diff", is_flag=True, help="Print what TRIAL changed.")
@json_option
def show(run: str, trial: str | None, diff: bool, as_json: bool) -> None:
    """Print the results of RUN (an id, or `latest`), or the details of one TRIAL."""
    result = api.load(run)
    if diff and not trial:
        raise click.UsageError("--diff needs a TRIAL.")
    if trial and diff:
        click.echo(printable(result.diff(trial)), nl=False)
    elif trial and as_json:
        result.trials = [result.trial(trial)]
        print_result(result, as_json)
    elif trial:
        record = result.trial(trial)
        click.echo(printable(_details(record, result.folder.trial(record.id))))
    else:
        if not as_json and 0 < len(result.trials) <= _MOST_LISTED:
            rows = [[t.id, t.status, percent(t.score), duration(t.seconds)] for t in result.trials]
            click.echo(aligned([["trial", "status", "score", "time"], *rows], left=2) + "\n")
        print_result(result, as_json)


def _details(record: Record, folder: Path) -> str:
    lines = [f"{record.id}: {record.status}, score {percent(record.score)}"]
    for check in record.checks:
        lines.append(f"  {_MARKS[check.passed]}  {one_line(check.name)}")
        lines.append(textwrap.indent(check.reason, " " * 8))
    lines += (f"! {note}" for note in (record.error, *record.flags) if note)
    lines += ["", "Answer:", textwrap.indent(record.output[-4000:], "  "), ""]
    return "\n".join([*lines, f"Transcript and logs: {folder}"])


def _again(action: Callable[..., api.Result], run: str, as_json: bool) -> None:
    if was_given("repeat"):
        raise click.UsageError("--repeat cannot change for a run that exists.")
    stored = Store().run(run).plan().options
    options = {
        name: v for name, v in asdict(given_over(stored)).items() if v != getattr(stored, name)
    }
    conduct(lambda progress: action(run, progress=progress, options=options), as_json)


@click.command()
@click.argument("run")
@run_options
def resume(run: str, options: Options, as_json: bool) -> None:
    """Do the trials of RUN that did not finish or ended in an error. Flags replace its own."""
    _again(api.resume, run, as_json)


@click.command()
@click.argument("run")
@run_options
def regrade(run: str, options: Options, as_json: bool) -> None:
    """Grade the stored work of RUN with the graders as they are now. No agent runs."""
    _again(api.regrade, run, as_json)


@click.command()
@click.argument("run")
@click.argument("trial")
@click.argument("dest", type=click.Path(path_type=Path))
@click.option("--exact", is_flag=True, help="Also write the agent's git settings and hooks.")
def checkout(run: str, trial: str, dest: Path, exact: bool) -> None:
    """Write the workspace that TRIAL left to the new folder DEST."""
    for path in api.load(run).checkout(trial, dest, exact=exact):
        click.echo(printable(f"Left out, as git would run it: {one_line(path)}"), err=True)


@click.command()
@click.argument("run")
@click.argument("trial")
@click.option("-c", "--command", "line", metavar="LINE", help="Run this in place of a shell.")
def shell(run: str, trial: str, line: str | None) -> None:
    """Open a sealed shell in a throwaway copy of the workspace that TRIAL left."""
    sys.exit(api.shell(run, trial, line))
