"""File contents by hash. Holes stay holes, so a sparse file costs only what it holds."""

from __future__ import annotations

import errno
import fcntl
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from fairtrial.store.files import scratch_name

CHUNK = 1 << 20
_FICLONE = 0x40049409


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def chunks(file: int, size: int) -> Iterator[tuple[int, bytes]]:
    """The offset and bytes of each piece of an open file that is not a hole."""
    if size <= CHUNK:
        yield 0, os.pread(file, size, 0)
        return
    offset = 0
    while offset < size:
        try:
            offset = os.lseek(file, offset, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        end = os.lseek(file, offset, os.SEEK_HOLE)
        for start in range(offset, end, CHUNK):
            yield start, os.pread(file, min(CHUNK, end - start), start)
        offset = end


def digest_file(file: int, size: int) -> str:
    digest, position, holes = sha256(), 0, []
    for offset, chunk in chunks(file, size):
        if offset != position:
            holes.append((position, offset))
        digest.update(chunk)
        position = offset + len(chunk)
    if holes or position != size:
        return f"{digest.hexdigest()}-{digest_of(repr((holes, size)).encode())}"
    return digest.hexdigest()


def copy_file(source: int, target: int, size: int) -> None:
    if size > CHUNK:
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.ioctl(target, _FICLONE, source)
                return
        os.ftruncate(target, size)
    for offset, chunk in chunks(source, size):
        write_at(target, chunk, offset)


def write_at(file: int, content: bytes, offset: int = 0) -> None:
    # A nearly full disk writes a part, and reports the error only on the next call.
    while content:
        written = os.pwrite(file, content, offset)
        content, offset = content[written:], offset + written


class Blobs:
    def __init__(self, folder: os.PathLike[str]) -> None:
        self.folder = os.fspath(folder)

    def path(self, digest: str) -> str:
        return f"{self.folder}/{digest[:1]}/{digest}"

    def read(self, digest: str) -> bytes:
        with open(self.path(digest), "rb") as file:
            return file.read()

    def add(self, content: bytes) -> str:
        digest = digest_of(content)
        self._keep(digest, lambda target: write_at(target, content))
        return digest

    def add_file(self, file: int, size: int, digest: str) -> None:
        self._keep(digest, lambda target: copy_file(file, target, size))

    def add_blanked(self, file: int, size: int, places: Iterable[tuple[int, int]]) -> str:
        """Store a file with stars at these places. The length stays, for binary formats."""
        with self._partial() as (target, partial):
            copy_file(file, target, size)
            for offset, length in places:
                write_at(target, b"*" * length, offset)
            digest = digest_file(target, size)
            self._move(partial, digest)
        return digest

    def _keep(self, digest: str, write: Callable[[int], None]) -> None:
        if not os.access(self.path(digest), os.F_OK):
            with self._partial() as (target, partial):
                write(target)
                self._move(partial, digest)

    def _move(self, partial: str, digest: str) -> None:
        try:
            os.replace(partial, self.path(digest))
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self.path(digest)), exist_ok=True)
            os.replace(partial, self.path(digest))

    @contextmanager
    def _partial(self) -> Iterator[tuple[int, str]]:
        partial = scratch_name(f"{self.folder}/new")
        target = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o444)
        try:
            yield target, partial
        except BaseException:
            os.unlink(partial)
            raise
        finally:
            os.close(target)
