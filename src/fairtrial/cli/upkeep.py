"""Commands that look after the machine and the store."""

from __future__ import annotations

import sys

import click

from fairtrial.engine.clean import clean as clean_store
from fairtrial.engine.doctor import examine
from fairtrial.model import Options, printable
from fairtrial.report.text import plural
from fairtrial.store import Store

_MARKS = {True: "ok", False: "FAIL", None: ""}


@click.command()
@click.option("--sandbox", default="auto", metavar="NAME", help="The sandbox to try.")
def doctor(sandbox: str) -> None:
    """Try the store and the sandbox, and list the agents and keys that are at hand."""
    findings = list(examine(Store(), Options(sandbox=sandbox)))
    for finding in findings:
        click.echo(printable(f"{_MARKS[finding.ok]:<5} {finding.subject:<14} {finding.detail}"))
    sys.exit(2 if any(finding.ok is False for finding in findings) else 0)


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--keep", type=click.IntRange(0), metavar="N", help="Delete all but the N newest runs."
)
def clean(runs: tuple[str, ...], keep: int | None) -> None:
    """Delete caches and whatever no kept run needs. Runs are kept unless you name them."""
    store = Store()
    named = {store.run(run).id for run in runs}
    cleaned = clean_store(store, [*named.union([] if keep is None else store.run_ids()[keep:])])
    counts = (cleaned.runs, "run"), (cleaned.bases, "base"), (cleaned.files, "stored file")
    click.echo(f"Removed the caches, {', '.join(plural(*count) for count in counts)}.")
