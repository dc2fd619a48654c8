"""`fairtrial schema`."""

from __future__ import annotations

import click
from msgspec.json import format as indented

from fairtrial.schemas import SCHEMAS, schema_of
from fairtrial.store import to_json


@click.command()
@click.argument("kind", type=click.Choice(list(SCHEMAS)))
def schema(kind: str) -> None:
    """Print the JSON Schema of a kind of file, for an editor to complete and check it."""
    click.echo(indented(to_json(schema_of(kind))))
