"""Files for a container, as one archive that is copied in before it starts."""

from __future__ import annotations

import io
import os
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from fairtrial.sandbox.container.runtime import Runtime


class Parcel:
    """What it adds is open to every user, since an image may have any."""

    def __init__(self, archive: tarfile.TarFile) -> None:
        self._archive = archive

    def folder(self, place: str, mode: int = 0o777) -> None:
        self._archive.addfile(_entry(place, tarfile.DIRTYPE, mode))

    def file(self, place: str, content: bytes) -> None:
        entry = _entry(place, tarfile.REGTYPE, 0o644)
        entry.size = len(content)
        self._archive.addfile(entry, io.BytesIO(content))

    def link(self, place: str, target: str) -> None:
        entry = _entry(place, tarfile.SYMTYPE, 0o777)
        entry.linkname = target
        self._archive.addfile(entry)

    def copy(self, source: str, place: str, *, follow_links: bool) -> None:
        self._archive.dereference = follow_links
        self._archive.add(source, place.lstrip("/"), filter=_opened)

    def forward(self, entry: tarfile.TarInfo, content: IO[bytes] | None) -> None:
        """Add another archive's member as it is."""
        self._archive.addfile(entry, content)


@contextmanager
def parcel_for(runtime: Runtime, container: str, scratch: str) -> Iterator[Parcel]:
    with tempfile.TemporaryFile(dir=scratch) as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            yield Parcel(archive)
        file.flush()
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        overwrite = ["--overwrite"] if runtime.is_podman else []  # Such as a file over a folder.
        runtime("cp", "--archive=false", *overwrite, "-", f"{container}:/", stdin=file)


def _entry(place: str, kind: bytes, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(place.lstrip("/"))
    entry.type, entry.mode = kind, mode
    return entry


def _opened(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode, entry.uid, entry.gid, entry.uname, entry.gname = 0o777, 0, 0, "", ""
    return entry
