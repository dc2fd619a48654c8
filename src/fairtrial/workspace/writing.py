"""Making a folder on disk match a tree, without ever writing through a link."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from fairtrial.store import remove
from fairtrial.store.blobs import copy_file
from fairtrial.workspace.tree import Entry, Tree, parent_of


def write_paths(
    tree: Tree, paths: Iterable[bytes], place: Callable[[bytes], bytes], *, top: bytes = b""
) -> list[bytes]:
    """Make each path as the tree has it, at `place(path)`, and give those that now exist.

    `paths` must hold each path's ancestors below `top`. Nothing else may be at work in the folder.
    """
    folders: dict[bytes, Entry | None] = {top: None}
    files: dict[bytes, Entry] = {}
    written = []
    for path in sorted(paths):
        if parent_of(path) not in folders:
            continue
        entry, destination = tree.get(path), place(path)
        if entry is None:
            remove(destination)
            continue
        if entry.kind == "folder":
            _open_folder(destination)
            folders[path] = entry
        else:
            twin = files.get(entry.target)
            source = place(entry.target) if twin and twin.digest == entry.digest else None
            try:
                _create(tree, path, entry, destination, source)
            except FileExistsError:
                remove(destination)
                _create(tree, path, entry, destination, source)
            if entry.kind == "file":
                files[path] = entry
        written.append(path)
    for path, folder in reversed(folders.items()):
        if folder:
            _set_metadata(place(path), folder)
    return written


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
