"""Folders that are shared without copying, and replaced in one step."""

from __future__ import annotations

import ctypes
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from fairtrial.store import to_json, write_atomically

StrPath = str | os.PathLike[str]

_AT_FDCWD = -100
_EXCHANGE = 2


def walk(folder: StrPath, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All that is under a folder, with its path from there. Parents come first; links are not
    followed."""
    pending = [(os.fspath(folder), prefix)]
    while pending:
        path, above = pending.pop()
        with os.scandir(path) as entries:
            for entry in sorted(entries, key=lambda each: each.name):
                yield above + entry.name, entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, f"{above}{entry.name}/"))


def link(source: StrPath, target: StrPath) -> None:
    """Share a file that is never changed in place, or copy it where that cannot be done."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def link_tree(source: Path, target: Path, without: tuple[str, ...] = ()) -> None:
    """Share a folder's files, less the paths in `without`. Symbolic links stay links."""
    target.mkdir(parents=True, exist_ok=True)
    left_out = tuple(f"{path}/" for path in without)
    for path, entry in walk(source):
        if f"{path}/".startswith(left_out):
            continue
        if entry.is_symlink():
            os.symlink(os.readlink(entry), f"{target}/{path}")
        elif entry.is_dir():
            os.makedirs(f"{target}/{path}", exist_ok=True)
        elif entry.is_file():
            link(entry.path, f"{target}/{path}")


def remove(path: Path) -> None:
    """Delete whatever is there. A folder is gone from its place at once, never half there."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    doomed = path.with_name(f".{path.name}.removed")
    _delete(doomed)
    path.rename(doomed)
    _delete(doomed)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Give an empty folder to fill, which then takes the place of `folder` in one step."""
    draft = folder.with_name(f".{folder.name}.partial")
    _delete(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
        if not (folder.exists() and _exchange(draft, folder)):
            remove(folder)
            draft.rename(folder)
    finally:
        _delete(draft)


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.format(to_json(value)) + b"\n")


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders atomically, where the system can."""
    libc, first, second = ctypes.CDLL(None), bytes(one), bytes(other)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(first, second, _EXCHANGE) == 0


def _delete(folder: Path) -> None:
    if os.path.lexists(folder):
        shutil.rmtree(folder)
