"""Folders that are shared without copying, and replaced in one step."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from fairtrial.store import remove, to_json, write_atomically
from fairtrial.store.blobs import copy_file

_AT_FDCWD = -100
_EXCHANGE = 2


def walk(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All under a folder, with its path from there, parents first. No link is followed."""
    pending = [(os.fspath(folder), "")]
    while pending:
        path, above = pending.pop()
        with os.scandir(path) as entries:
            for entry in sorted(entries, key=lambda each: each.name):
                yield above + entry.name, entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, f"{above}{entry.name}/"))


def link(source: str, target: str) -> None:
    """Share a file that is never changed in place, or copy it where that cannot be done."""
    try:
        os.link(source, target)
    except OSError:
        copy(source, target)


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


def copy(source: str, target: str) -> None:
    """Copy a file with its mode and time. Holes stay holes."""
    with open(source, "rb") as reader, open(target, "xb") as writer:
        facts = os.fstat(reader.fileno())
        copy_file(reader.fileno(), writer.fileno(), facts.st_size)
    os.chmod(target, facts.st_mode & 0o777)
    os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def irregular(folder: Path) -> list[str]:
    """The paths of all that is neither a file nor a folder, such as links."""
    return [
        path
        for path, entry in walk(folder)
        if not entry.is_file(follow_symlinks=False) and not entry.is_dir(follow_symlinks=False)
    ]


def discard(folder: Path) -> None:
    """Delete a folder so that a crash cannot leave half of it under its name."""
    doomed = folder.with_name(f".{folder.name}.removed")
    remove(doomed)
    with suppress(FileNotFoundError):
        folder.rename(doomed)
    remove(doomed)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Give an empty folder to fill, which then takes the place of `folder` in one step."""
    draft = folder.with_name(f".{folder.name}.partial")
    remove(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
        if not (folder.exists() and _exchange(draft, folder)):
            discard(folder)
            draft.rename(folder)
    finally:
        remove(draft)


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.format(to_json(value)) + b"\n")


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders atomically, where the system can."""
    libc, first, second = ctypes.CDLL(None), bytes(one), bytes(other)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(first, second, _EXCHANGE) == 0
