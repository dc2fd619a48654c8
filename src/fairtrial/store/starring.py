"""Secrets in a workspace's files. The store has stars in their place."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from fairtrial.model import InputError, Problem
from fairtrial.store.blobs import Blobs, chunks, write_at
from fairtrial.store.secrets import Secrets, is_worth_hiding, spellings_of

Mark = tuple[int, int, str]
"""The offset, length and label of a secret that a lent folder gets back."""

Needles = Mapping[bytes, str]
"""What to star out, each with its label, or with "" if it is never to be put back."""

_MOST_MARKS = 1000


class Starring:
    """The agent and its graders get a starred secret back, from this machine's values."""

    def __init__(self, secrets: Secrets | None = None) -> None:
        self._secrets = secrets or Secrets({})
        self._planted: set[str] = set()
        """The variables whose values have been seen in a workspace."""

    def needles(self, held: Collection[str], *, after_hooks: bool) -> Needles:
        """`held` are the secrets that sealed commands were given. A hook sees them all."""
        forms = (form for value in held if is_worth_hiding(value) for form in spellings_of(value))
        needles = {form.encode(errors="replace"): "" for form in forms}
        for label, value in list(self._secrets.restorable.items()):
            needle, variable = value.encode(errors="replace"), _variable(label)
            is_known = needle in needles or variable in self._planted
            is_given = after_hooks or self._secrets.is_typed(label)
            if is_known or (is_given and variable not in self._secrets.graders_only):
                needles[needle] = label
        return needles

    def store(
        self, blobs: Blobs, file: int, size: int, needles: Needles
    ) -> tuple[str, tuple[Mark, ...]] | None:
        """Store a file that holds any of the needles, and give its digest and marks."""
        found = _find_all(file, size, needles)
        if (first := next(found, None)) is None:
            return None
        marks: list[Mark] = []

        def places() -> Iterator[tuple[int, int]]:
            for offset, needle in chain([first], found):
                if (label := needles[needle]) and len(marks) < _MOST_MARKS:
                    marks.append((offset, len(needle), label))
                    self._planted.add(_variable(label))
                yield offset, len(needle)

        return blobs.add_blanked(file, size, places()), tuple(sorted(set(marks)))

    def put_back(self, location: bytes, marks: Iterable[Mark]) -> None:
        """In a file that was just restored. Raises `InputError` for want of a value that fits."""
        with suppress(PermissionError):  # No program can reach it either, in a locked folder.
            info = os.lstat(location)
            os.chmod(location, 0o600)
            with open(location, "r+b", buffering=0) as file:
                for offset, length, label in marks:
                    write_at(file.fileno(), self._value(label, length), offset)
            os.chmod(location, info.st_mode)
            os.utime(location, ns=(info.st_atime_ns, info.st_mtime_ns))

    def _value(self, label: str, length: int) -> bytes:
        text = self._secrets.value_of(label, "the workspace")
        if len(value := text.encode(errors="replace")) != length:
            message = f"holds {_variable(label)}, which has another length now"
            raise InputError(Problem(message, "the workspace", fix="Set it as it was."))
        known = list(self._secrets.restorable.items())
        self._planted.update(_variable(name) for name, its in known if its == text)
        return value


def is_named_after(name: bytes, needles: Needles) -> bool:
    return any(needle in name for needle in needles)


def _variable(label: str) -> str:
    return label.partition("#")[0]


def _find_all(file: int, size: int, needles: Needles) -> Iterator[tuple[int, bytes]]:
    overlap = max(map(len, needles), default=1) - 1
    for offset, chunk in chunks(file, size) if needles else ():
        end = offset + len(chunk)
        window = chunk + os.pread(file, overlap, end) if end < size else chunk
        for needle in needles:
            found = -1
            while (found := window.find(needle, found + 1)) >= 0:
                yield offset + found, needle
