"""Making a folder on disk match a tree, without ever writing through a link."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from fairtrial.store import remove
from fairtrial.store.blobs import copy_file
from fairtrial.store.files import run_tool
from fairtrial.workspace.tree import Entry, Tree, parent_of
from fairtrial.workspace.turns import IN_TURN, WORTH_A_PROCESS, for_a_file_of

_MOST_ARGUMENTS = 500


def write_paths(
    tree: Tree, paths: Iterable[bytes], place: Callable[[bytes], bytes], *, top: bytes = b""
) -> list[bytes]:
    """Make each path as the tree has it, at `place(path)`, and give those that now exist.

    `paths` must hold each path's ancestors below `top`. Nothing else may be at work in the folder.
    """
    folders: dict[bytes, Entry | None] = {top: None}
    others: dict[bytes, Entry] = {}
    gone, gone_below = [], 0
    with IN_TURN:
        for path in sorted(paths):
            if parent_of(path) not in folders:
                gone_below += 1
            elif (entry := tree.get(path)) is None:
                gone.append(place(path))
            elif entry.kind == "folder":
                _open_folder(place(path))
                folders[path] = entry
            else:
                others[path] = entry
    _remove_all(gone, len(gone) + gone_below)  # Out of turn, since it mostly waits for the disk.
    with IN_TURN:
        _create_all(tree, others, place)
        for path, folder in reversed(folders.items()):
            if folder:
                _set_metadata(place(path), folder)
    del folders[top]
    return [*folders, *others]


def _remove_all(locations: list[bytes], paths_in_all: int) -> None:
    if paths_in_all >= WORTH_A_PROCESS:
        with suppress(OSError):  # A locked folder is left for the loop below.
            for start in range(0, len(locations), _MOST_ARGUMENTS):
                run_tool("rm", "-rf", "--", *locations[start : start + _MOST_ARGUMENTS])
    for location in locations:
        remove(location)


def _create_all(tree: Tree, entries: dict[bytes, Entry], place: Callable[[bytes], bytes]) -> None:
    for path, entry in entries.items():
        twin = entries.get(entry.target) if entry.kind == "file" and entry.target < path else None
        source = place(entry.target) if twin and twin.digest == entry.digest else None
        with for_a_file_of(entry.size):
            try:
                _create(tree, path, entry, place(path), source)
            except FileExistsError:
                remove(place(path))
                _create(tree, path, entry, place(path), source)


def write_file(source: int, destination: bytes, entry: Entry) -> None:
    target = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        copy_file(source, target, entry.size)
        _set_metadata(target, entry)
    finally:
        os.close(target)


def _create(tree: Tree, path: bytes, entry: Entry, destination: bytes, twin: bytes | None) -> None:
    if entry.kind == "link":
        os.symlink(entry.target, destination)
        os.utime(destination, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)
    elif entry.kind == "fifo":
        os.mkfifo(destination)
        _set_metadata(destination, entry)
    elif twin:
        os.link(twin, destination)
    else:
        source = os.open(tree.source(path, entry), os.O_RDONLY)
        try:
            write_file(source, destination, entry)
        finally:
            os.close(source)


def _open_folder(path: bytes) -> None:
    """Have a plain folder at `path` that we can write in."""
    try:
        info = os.lstat(path)
    except FileNotFoundError:
        info = None
    if not (info and stat.S_ISDIR(info.st_mode)):
        if info:
            os.unlink(path)
        os.mkdir(path, 0o700)
        return
    if info.st_uid and os.getuid() == 0:
        os.chown(path, 0, 0)
    if info.st_mode & 0o700 != 0o700:
        os.chmod(path, 0o700)
    # A folder is kept rather than made anew, and its attributes could carry a note to the next
    # trial, or an ACL.
    with suppress(OSError, AttributeError):
        for name in os.listxattr(path):
            if not name.startswith("security."):
                os.removexattr(path, name)


def _set_metadata(target: bytes | int, entry: Entry) -> None:
    os.chmod(target, entry.mode)
    os.utime(target, ns=(entry.mtime_ns, entry.mtime_ns))
