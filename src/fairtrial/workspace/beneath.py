"""Reaching into a folder that an agent has written, without following any link."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fairtrial.store import remove
from fairtrial.store.blobs import write_at

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def _parent(root: str, path: str, *, create: bool) -> Iterator[tuple[int, str]]:
    """The open folder that holds `path`, and the last name. `create` replaces any obstacle."""
    *folders, name = path.split("/")
    folder = os.open(root, _FOLDER)
    try:
        for step in folders:
            if create:
                _make_folder(folder, step)
            child = os.open(step, _FOLDER, dir_fd=folder)
            os.close(folder)
            folder = child
        yield folder, name
    finally:
        os.close(folder)


def _make_folder(parent: int, name: str) -> None:
    try:
        mode = os.lstat(name, dir_fd=parent).st_mode
    except FileNotFoundError:
        mode = 0
    if stat.S_ISDIR(mode):
        if mode & 0o700 != 0o700:
            os.chmod(name, 0o700, dir_fd=parent)
        return
    if mode:
        os.unlink(name, dir_fd=parent)
    os.mkdir(name, dir_fd=parent)


def read_beneath(root: str, path: str, limit: int) -> bytes | None:
    with suppress(OSError), _parent(root, path, create=False) as (folder, name):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            info = os.fstat(descriptor)
            if stat.S_ISREG(info.st_mode):
                return os.pread(descriptor, min(limit, info.st_size), 0)
        finally:
            os.close(descriptor)
    return None


def write_beneath(root: str, path: str, content: bytes, mode: int = 0o600) -> None:
    with _parent(root, path, create=True) as (folder, name):
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            file = os.open(name, flags, mode, dir_fd=folder)
        except FileExistsError:
            _remove(folder, name, f"{root}/{path}")
            file = os.open(name, flags, mode, dir_fd=folder)
    try:
        write_at(file, content)
    finally:
        os.close(file)


def make_folder_beneath(root: str, path: str) -> None:
    with _parent(root, path, create=True) as (folder, name):
        _make_folder(folder, name)


def make_way_beneath(root: str, path: str) -> None:
    """Have real folders lead to `path`, and nothing at it but perhaps a regular file."""
    with _parent(root, path, create=True) as (folder, name), suppress(FileNotFoundError):
        if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
            _remove(folder, name, f"{root}/{path}")


def remove_beneath(root: str, path: str) -> None:
    with suppress(OSError), _parent(root, path, create=False) as (folder, name):
        # A folder without write permission must not keep a planted file alive.
        os.chmod(folder, os.fstat(folder).st_mode | 0o700)
        _remove(folder, name, f"{root}/{path}")


def _remove(folder: int, name: str, whole_path: str) -> None:
    if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
        remove(whole_path)
    else:
        os.unlink(name, dir_fd=folder)
