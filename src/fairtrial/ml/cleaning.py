"""`ml clean`. It deletes only what fairtrial made, and nothing that a live run is using."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fairtrial.ml import workspace
from fairtrial.ml.data.prepare import HIDDEN, PUBLIC, RECEIPT
from fairtrial.ml.folders import discard
from fairtrial.ml.layout import OUTPUTS, WORKSPACE, Layout
from fairtrial.model import InputError, Problem
from fairtrial.store import locked


def clean(
    project: Path, runs: Sequence[str], *, workspaces: bool = False, everything: bool = False
) -> Iterator[str]:
    """Gives a line for each thing that it deletes or keeps."""
    for folder in _outputs(project) if everything else [_output(project, name) for name in runs]:
        yield _delete(folder)
    if workspaces or everything:
        yield from _clean_workspaces(project)
    if everything:
        yield from _clean_prepared(project)


def _output(project: Path, name: str) -> Path:
    """`name` is a run's id, or the path of its output folder."""
    folder = project / OUTPUTS / Path(name).name
    if folder not in _outputs(project):
        known = ", ".join(each.name for each in _outputs(project)[-5:])
        fix = f"The latest are: {known}." if known else None
        raise InputError(Problem("is not the output of an ML run", str(folder), fix=fix))
    return folder


def _clean_workspaces(project: Path) -> Iterator[str]:
    if not (project / WORKSPACE).is_dir():
        return
    with workspace.arranging(project):
        for layout in workspace.workspaces(project):
            if workspace.is_busy(layout.root):
                yield f"Kept {layout.root}, which a run is using"
            else:
                workspace.empty(layout)
                yield f"Emptied {layout.root}"


def _clean_prepared(project: Path) -> Iterator[str]:
    with suppress(FileNotFoundError), locked(project / PUBLIC / ".lock"):
        for receipt in sorted(project.glob(f"{PUBLIC}/*/{RECEIPT}")):
            folders = (project / HIDDEN / receipt.parent.name, receipt.parent)
            yield from map(_delete, filter(Path.exists, folders))


def _outputs(project: Path) -> list[Path]:
    def is_ours(folder: Path) -> bool:
        file = Layout(folder).config_file
        return file.is_file() and b'"fairtrial_version"' in file.read_bytes()

    return sorted(filter(is_ours, project.glob(f"{OUTPUTS}/*")))


def _delete(folder: Path) -> str:
    discard(folder)
    return f"Deleted {folder}"
