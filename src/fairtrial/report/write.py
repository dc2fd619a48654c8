"""A stored run in any of the report formats."""

from __future__ import annotations

from pathlib import Path

from fairtrial.model import InputError, Problem
from fairtrial.report.exports import junit, trials_csv
from fairtrial.report.markdown import markdown
from fairtrial.store import RunFolder, Store, to_json, write_atomically

_FROM_RECORDS = {"markdown": markdown, "csv": trials_csv, "junit": junit}
_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".xml": "junit", ".json": "atif"}


def format_of(output: Path | None) -> str:
    """The format that a file's name suggests. Standard output gets Markdown."""
    return _BY_SUFFIX.get(output.suffix.lower(), "html") if output else "markdown"


def render(store: Store, folder: RunFolder, kind: str) -> bytes:
    if kind == "html":
        from fairtrial.report.pages.report import html_report

        return html_report(store, folder).encode()
    if kind == "atif":
        raise InputError(
            Problem("ATIF has a file for each trial", fix="Name a folder with --output.")
        )
    return _FROM_RECORDS[kind](folder.info(), folder.records()).encode(errors="replace")


def write_report(store: Store, folder: RunFolder, kind: str, output: Path) -> None:
    try:
        if kind == "atif":
            _write_trajectories(folder, output)
        else:
            _write(output, render(store, folder, kind))
    except OSError as error:
        fix = "Give --output another path."
        problem = Problem(f"cannot be written: {error.strerror}", str(output), fix=fix)
        raise InputError(problem) from error


def _write_trajectories(folder: RunFolder, output: Path) -> None:
    """An ATIF file holds one trial, so `output` is a folder, unless one `.json` file will do."""
    from fairtrial.report.atif import trajectory

    records = folder.records()
    if not records:
        raise InputError(f"run {folder.id} has no finished trial")
    single = len(records) == 1 and output.suffix == ".json" and not output.is_dir()
    for record in records:
        path = output if single else output / f"{record.id}.json"
        _write(path, to_json(trajectory(folder, record)))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A device or a pipe must not be replaced.
    else:
        write_atomically(path.resolve(), content)
