"""Writes that are whole or absent, removal, and locks between processes."""

from __future__ import annotations

import fcntl
import os
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec

from fairtrial.model import FORMAT, InputError, Problem

StrPath = str | os.PathLike[str]
T = TypeVar("T")


def scratch_name(path: StrPath) -> str:
    """A name beside `path` that nobody else uses."""
    return f"{os.fspath(path)}.{os.urandom(6).hex()}.partial"


def write_atomically(path: StrPath, content: bytes | bytearray | str) -> None:
    partial = scratch_name(path)
    try:
        with open(partial, "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        os.replace(partial, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(partial)
        raise


def remove(path: StrPath | bytes) -> None:
    """Delete whatever is at `path`, however deep or locked. No link is followed."""
    try:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
    except (FileNotFoundError, NotADirectoryError):
        return
    with suppress(OSError):
        os.rmdir(path)
        return
    with suppress(OSError, RecursionError):
        import shutil

        shutil.rmtree(path)
        return
    # That stops at a locked folder, and at a depth that an agent can easily pass.
    script = 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwX "$0"; rm -rf "$0"; }'
    run_tool("/bin/sh", "-c", script, os.path.abspath(path))


def run_tool(*argv: str | bytes) -> None:
    """Run one of the system's file tools, out of reach of the terminal's Ctrl-C."""
    environment = {"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", "")])}
    done = subprocess.run(argv, capture_output=True, env=environment, start_new_session=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip()[:500])


def to_json(value: object) -> bytes:
    """Encode any text, even the lone surrogates that file names and agents' JSON can hold."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        import json

        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


def from_json(content: bytes, kind: type[T], source: StrPath) -> T:
    """Decode something that the store wrote."""
    try:
        value: Any = msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        fix = "If a newer fairtrial wrote it, upgrade. Otherwise delete the file."
        raise InputError(Problem(f"cannot be read: {error}", os.fspath(source), fix=fix)) from None
    if getattr(value, "format", FORMAT) > FORMAT:
        message = f"has format {value.format}, and this version reads up to {FORMAT}"
        raise InputError(Problem(message, os.fspath(source), fix="Upgrade fairtrial."))
    return value  # type: ignore[no-any-return]


@contextmanager
def locked(path: StrPath, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock that a crash releases. Without `wait`, a taken lock is `BlockingIOError`."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
