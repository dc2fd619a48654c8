"""`fairtrial init` and `fairtrial demo`, from the examples that ship with the package."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import click

from fairtrial.model import InputError, Problem, missing_extra
from fairtrial.store.secrets import secrets_in

_PACKAGE = Path(__file__).parents[1]
_EXAMPLES = next(filter(Path.is_dir, (_PACKAGE / "examples", _PACKAGE.parents[1] / "examples")))

_STARTERS = {
    "bench": ("bench/durations", "durations", "bench run durations"),
    "eval": ("eval", "suites", "eval suites"),
    "ml": (
        "datasets/splice_junctions",
        "datasets/splice_junctions",
        "ml run datasets/splice_junctions --metric ACC --time-limit 30",
    ),
}
"""For each door: the example, where it is put, and the command that runs it."""


@click.command()
@click.argument("doors", nargs=-1, type=click.Choice(list(_STARTERS)))
def init(doors: tuple[str, ...]) -> None:
    """Write a working starter for each door, or for those named, in the current folder."""
    chosen = [_STARTERS[door] for door in dict.fromkeys(doors or _STARTERS)]
    fix = "Move it away, or run this in another folder."
    if taken := [
        Problem("already exists", at, fix=fix) for _, at, _ in chosen if os.path.lexists(at)
    ]:
        raise InputError(*taken)
    for example, place, command in chosen:
        _copy(example, Path(place))
        click.echo(f"Wrote {place}/. Run it with: fairtrial {command}")


@click.command()
@click.argument("doors", nargs=-1, type=click.Choice(list(_STARTERS)))
def demo(doors: tuple[str, ...]) -> None:
    """Run the examples in a scratch folder. No key is needed or used, and no model is called."""
    folder = Path(tempfile.mkdtemp(prefix="fairtrial-demo-"))
    withheld = {label.partition("#")[0] for label, _ in secrets_in(os.environ)} | {
        "FAIRTRIAL_STORE"
    }
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    for door in doors or ("bench", "ml"):
        if door == "ml" and not find_spec("sklearn"):
            click.echo(f"\n{missing_extra('ml', 'The rest of the demo')}")
            continue
        example, place, command = _STARTERS[door]
        _copy(example, folder / place)
        click.secho(f"\n$ fairtrial {command}", bold=True)
        argv = [sys.executable, "-m", "fairtrial", *command.split()]
        if status := subprocess.run(argv, cwd=folder, env=environment).returncode:
            sys.exit(status)
    program = (
        shlex.quote(os.path.abspath(sys.argv[0]))
        if os.path.basename(sys.argv[0]) == "fairtrial"
        else "fairtrial"
    )
    click.echo(f"\nTo look around: cd {shlex.quote(str(folder))} && {program} view")


def _copy(example: str, destination: Path) -> None:
    leftovers = shutil.ignore_patterns("__pycache__", ".fairtrial")
    shutil.copytree(_EXAMPLES / example, destination, ignore=leftovers, dirs_exist_ok=True)
