"""Folders that are shared without copying, and replaced in one step."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha1
from pathlib import Path

import msgspec

from fairtrial.store import remove, to_json, write_atomically
from fairtrial.store.blobs import copy_file

LONGEST_PATH = 1000
"""It leaves room to put any folder inside another."""

Place = Callable[[str, str], None]
"""Puts a file at a second path."""

_EDITED = ("train.py", "inference.py")
_AT_FDCWD = -100
_EXCHANGE = 2


def walk(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All under a folder, with its path from there, parents first. No link is followed."""
    pending = [(os.fspath(folder), "")]
    while pending:
        path, above = pending.pop()
        if len(os.fsencode(above)) > LONGEST_PATH:
            raise OSError(errno.ENAMETOOLONG, "folders are nested too deeply", str(folder))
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


def copier() -> Place:
    """For files that pass into a run from outside, so that an edit in one never reaches the other.

    Files that were shared among themselves are copied once, and shared again.
    """
    copies: dict[tuple[int, int], str] = {}

    def place(source: str, target: str) -> None:
        facts = os.stat(source)
        first = copies.setdefault((facts.st_dev, facts.st_ino), target)
        if first == target:
            copy(source, target)
        else:
            link(first, target)

    return place


def link_tree(
    source: Path, target: Path, without: tuple[str, ...] = (), place: Place = link
) -> None:
    """Share a folder's files, less the paths in `without`. Symbolic links stay links.

    A model's two scripts are copied, since they are what people edit.
    """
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
            (copy if entry.name in _EDITED else place)(entry.path, f"{target}/{path}")


def copy_content(source: str, target: str) -> os.stat_result:
    """Holes stay holes. Gives the facts of the source."""
    with open(source, "rb", buffering=0) as reader, open(target, "xb", buffering=0) as writer:
        facts = os.fstat(reader.fileno())
        copy_file(reader.fileno(), writer.fileno(), facts.st_size)
    return facts


def copy(source: str, target: str) -> None:
    """Copy a file with its mode and time."""
    facts = copy_content(source, target)
    os.chmod(target, facts.st_mode & 0o777)
    os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def content_hash(path: str) -> bytes:
    """`hashlib.file_digest` would clear a large buffer for each of many small files."""
    digest = sha1()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):
            digest.update(chunk)
    return digest.digest()


def tame(folder: Path) -> list[str]:
    """Give an agent's files ordinary modes. Gives the paths of its links and special files."""
    odd = []
    for path, entry in walk(folder):
        mode = entry.stat(follow_symlinks=False).st_mode
        if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
            os.chmod(entry, mode & 0o755 | (0o700 if stat.S_ISDIR(mode) else 0o600))
        else:
            odd.append(path)
    return odd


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
