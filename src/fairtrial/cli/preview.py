"""`fairtrial preview`."""

from __future__ import annotations

from contextlib import suppress

import click

from fairtrial import api
from fairtrial.bench import preview as previews
from fairtrial.model import printable


@click.command()
@click.argument("run")
@click.argument("trial")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 for any.  [default: the app's own, if free]"
)
def preview(run: str, trial: str, port: int | None) -> None:
    """Serve the app that TRIAL built from its sandbox, on a local port."""
    result = api.load(run)
    record, workspace = result.trial(trial), result.workspace(trial)
    click.echo("Starting the app...", err=True)
    with suppress(KeyboardInterrupt):
        previews.preview(result.store, result.folder.plan(), record, workspace, port, _say)


def _say(text: str) -> None:
    click.echo(printable(text))
