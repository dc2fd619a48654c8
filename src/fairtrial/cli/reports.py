"""`report`, `compare` and `view`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairtrial.store import Store, to_json

if TYPE_CHECKING:
    from fairtrial.report.statistics import By


@click.command()
@click.argument("run")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["html", "markdown", "csv", "junit", "atif"], case_sensitive=False),
    help="By default, what the name of the output suggests.",
)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, readable=False, allow_dash=True),
    help="The file, or the folder for ATIF. By default, standard output.",
)
def report(run: str, kind: str | None, output: Path | None) -> None:
    """Export a run, to share it or for another program."""
    from fairtrial.report.write import format_of, render, write_report

    store = Store()
    output = None if output == Path("-") else output
    folder, kind = store.run(run), kind or format_of(output)
    if output:
        write_report(store, folder, kind, output)
        click.echo(f"Wrote {click.format_filename(output)}", err=True)
    else:
        click.echo(render(store, folder, kind), nl=False)


@click.command()
@click.argument("runs", metavar="RUN [RUN]...", nargs=-1, required=True)
@click.option(
    "--by",
    type=click.Choice(["pass", "score"]),
    help="Pass rate or mean score. By default, score for bench runs and pass for the rest.",
)
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit with 1 if a later run is worse than the first by more than luck.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def compare(runs: tuple[str, ...], by: By | None, fail_on_regression: bool, as_json: bool) -> None:
    """Tell whether agents, or runs, really differ.

    One RUN compares its agents with each other. With more, the first is the baseline.
    """
    from fairtrial.report import compare as comparing

    if fail_on_regression and len(runs) == 1:
        raise click.UsageError("--fail-on-regression needs a baseline: compare BASELINE RUN")
    findings = comparing.compare(list(map(Store().run, runs)), by)
    click.echo(to_json(findings) if as_json else comparing.findings_text(findings))
    if fail_on_regression and findings.regressed:
        raise SystemExit(1)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
def view(port: int) -> None:
    """Watch, explore and start runs in a browser."""
    from fairtrial.web.server import serve

    def announce(url: str) -> None:
        click.echo(f"The viewer is at {url}")
        click.echo("Press Ctrl-C to stop it.", err=True)

    serve(Store(), port, announce)
