"""`fairtrial init` and `fairtrial demo`, from the examples that ship with the package."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

from fairtrial.ml import require_libraries
from fairtrial.model import InputError, Problem
from fairtrial.store.secrets import secrets_in

_PACKAGE = Path(__file__).parents[1]
_EXAMPLES = next(filter(Path.is_dir, (_PACKAGE / "examples", _PACKAGE.parents[1] / "examples")))


class Starter(NamedTuple):
    example: str
    files: tuple[str, ...]
    """Globs, since in a checkout the example may also hold what a run left there."""
    place: str
    command: str
    status: int = 0
    """What the command exits with."""

    def write(self, folder: Path) -> None:
        source = _EXAMPLES / self.example
        for file in (file for pattern in self.files for file in source.glob(pattern)):
            copy = folder / self.place / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


_STARTERS = {
    "bench": Starter(
        "bench/durations",
        (
            *("PRD.md", "features.yaml", "starter/*.py", "hidden/*.py", "scripts/*/[!_]*"),
            "*-script-workspace/bench.toml",
        ),
        "durations",
        "bench run durations",
    ),
    "eval": Starter("eval", ("*.yaml", "*.py", "start/*.py"), "suites", "eval suites", status=1),
    "ml": Starter(
        "datasets/splice_junctions",
        ("*.md", "metadata.json", "*/labels.csv", "*/input/data.csv"),
        "datasets/splice_junctions",
        "ml run datasets/splice_junctions --metric ACC --time-limit 30",
    ),
}
_MEANT_TO_FAIL = "Its script fails one test on purpose, so that exits with 1."

_doors = click.argument("doors", nargs=-1, type=click.Choice(list(_STARTERS)))


@click.command()
@_doors
def init(doors: tuple[str, ...]) -> None:
    """Write a working starter for each door, or for those named, in the current folder."""
    chosen = [_STARTERS[door] for door in dict.fromkeys(doors or _STARTERS)]
    if taken := [starter.place for starter in chosen if os.path.lexists(starter.place)]:
        fix = "Move it away, or run this in another folder."
        raise InputError(*(Problem("already exists", place, fix=fix) for place in taken))
    for starter in chosen:
        starter.write(Path())
        click.echo(f"Wrote {starter.place}/. Run it with: fairtrial {starter.command}")
        if starter.status:
            click.echo(f"  {_MEANT_TO_FAIL}")


@click.command()
@_doors
def demo(doors: tuple[str, ...]) -> None:
    """Run the examples in a scratch folder: by default, those of bench and ml.

    No key is needed or used, and no model is called.
    """
    if "ml" in doors:
        require_libraries()
    folder = Path(tempfile.mkdtemp(prefix="fairtrial-demo-"))
    # It is a project of its own, or a repository around it would lend it a `.env`.
    (folder / ".git").mkdir()
    for door in dict.fromkeys(doors or ("bench", "ml")):
        if door == "ml" and (lack := _what_ml_lacks()):
            click.echo(f"\nThe rest of the demo is left out, as {lack}")
        else:
            _run(_STARTERS[door], folder)
    is_on_path = shutil.which("fairtrial") == sys.argv[0]
    program = "fairtrial" if is_on_path else shlex.join([sys.executable, "-m", "fairtrial"])
    click.echo(f"\nTo look around: cd {shlex.quote(str(folder))} && {program} view")


def _run(starter: Starter, folder: Path) -> None:
    starter.write(folder)
    click.secho(f"\n$ fairtrial {starter.command}", bold=True)
    withheld = {"FAIRTRIAL_STORE", *(name.partition("#")[0] for name, _ in secrets_in(os.environ))}
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    argv = [sys.executable, "-m", "fairtrial", *starter.command.split()]
    status = subprocess.run(argv, cwd=folder, env=environment).returncode
    if status not in (0, starter.status):
        sys.exit(status)
    if status:
        click.echo(_MEANT_TO_FAIL)


def _what_ml_lacks() -> InputError | None:
    try:
        require_libraries()
    except InputError as error:
        return error
    return None
