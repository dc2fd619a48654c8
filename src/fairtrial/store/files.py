"""Writes that are whole or absent, and locks between processes."""

from __future__ import annotations

import fcntl
import os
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


def write_atomically(path: StrPath, content: bytes | str) -> None:
    partial = scratch_name(path)
    try:
        with open(partial, "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        os.replace(partial, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(partial)
        raise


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
