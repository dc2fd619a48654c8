"""Putting a result in `<key>-workspace/`, and keeping what was there."""

from __future__ import annotations

import os
import shutil
import stat
from itertools import count
from pathlib import Path

from fairtrial.bench.config import Workspace
from fairtrial.bench.task_folder import TaskFolder
from fairtrial.engine import Run
from fairtrial.model import Snapshot, slug
from fairtrial.store import Store, locked, remove, to_json, write_atomically
from fairtrial.store.blobs import digest_of
from fairtrial.workspace import Archive

_CLUTTER = (".gitkeep", ".DS_Store")


def leftovers(task: TaskFolder, workspace: Workspace) -> list[str]:
    """What a workspace holds besides its configuration and the task files."""
    expected = {*workspace.kept, *_CLUTTER, *(file.name for file in task.task_files)}
    return sorted(set(os.listdir(workspace.path)) - expected)


def has_landed_before(store: Store, workspace: Workspace) -> bool:
    """If so, the user knows that each run starts clean, and is not asked again."""
    return _marker(store, workspace).exists()


def land(run: Run, workspace: Workspace, result: Snapshot, run_folder: Path) -> list[str]:
    """Replace a workspace's contents, once for each result. Gives the paths that stayed behind."""
    # It is kept in the store, as people delete `runs/` and go on working in the workspace.
    receipt = run.folder.path / f"landed.{slug(workspace.key)}.json"
    if receipt.exists() and receipt.read_bytes() == to_json(result):
        return []
    store, incoming = run.store, run_folder / ".incoming"
    kept = {name.lower() for name in workspace.kept}
    # The result is written out first, so a full disk leaves the workspace as it was.
    remove(incoming)
    left_behind = Archive(store).export(result, incoming, skip=lambda path: path.lower() in kept)
    marker = _marker(store, workspace)
    marker.parent.mkdir(exist_ok=True)
    with locked(marker):
        previous = place_for_previous(run_folder)
        previous.mkdir()
        os.makedirs(workspace.path, exist_ok=True)
        for source, destination in ((Path(workspace.path), previous), (incoming, workspace.path)):
            for name in os.listdir(source):
                if name.lower() not in kept:
                    _move(source / name, Path(destination, name))
    incoming.rmdir()
    write_atomically(receipt, to_json(result))
    return left_behind


def place_for_previous(run_folder: Path) -> Path:
    names = (f"previous-{number}" if number > 1 else "previous" for number in count(1))
    return next(run_folder / name for name in names if not (run_folder / name).exists())


def _move(source: Path, target: Path) -> None:
    if stat.S_ISDIR(mode := source.lstat().st_mode) and not mode & stat.S_IWUSR:
        source.chmod(mode | stat.S_IWUSR)  # Moving a folder rewrites its `..`.
    shutil.move(source, target)


def _marker(store: Store, workspace: Workspace) -> Path:
    return store.path / "landed" / digest_of(os.fsencode(workspace.path))[:32]
