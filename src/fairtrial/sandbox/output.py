"""A program's output: blanked, logged as it comes, and never held whole."""

from __future__ import annotations

from typing import BinaryIO

from fairtrial.sandbox.stage import OnLine
from fairtrial.store import Secrets

KEPT = 2 << 20
"""Bytes from each end of a stream that an `Outcome` holds."""
LONGEST_LINE = 16 << 20
LARGEST_LOG = 256 << 20


class Output:
    def __init__(self, log: str, secrets: Secrets, on_line: OnLine | None = None) -> None:
        self.log, self.size = log, 0
        self._secrets, self._on_line = secrets, on_line
        self._file: BinaryIO | None = None
        self._held = b""
        self._head, self._tail, self._line = bytearray(), bytearray(), bytearray()

    def feed(self, chunk: bytes) -> None:
        blanked = self._secrets.blank(self._held + chunk)
        # The end of an unfinished line could be the start of a secret.
        safe = max(blanked.rfind(b"\n") + 1, len(blanked) - self._secrets.longest)
        self._held = blanked[safe:]
        self._take(blanked[:safe])

    def finish(self) -> str:
        try:
            self._take(self._held)
            if self._line and self._on_line:
                self._on_line(bytes(self._line))
        finally:
            if self._file:
                self._file.close()
        del self._tail[:-KEPT]
        missing = self.size - len(self._head) - len(self._tail)
        gap = f"\n[{missing} bytes of output are cut here]\n".encode() if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def _take(self, content: bytes) -> None:
        if not content:
            return
        if self.size <= LARGEST_LOG:
            self._write(content)
        self.size += len(content)
        room = KEPT - len(self._head)
        self._head += content[:room]
        self._tail += content[room:]
        if len(self._tail) > 2 * KEPT:
            del self._tail[:-KEPT]
        if self._on_line:
            self._split(content, self._on_line)

    def _write(self, content: bytes) -> None:
        self._file = self._file or open(self.log, "ab")  # noqa: SIM115
        self._file.write(content)
        if self.size + len(content) > LARGEST_LOG:
            self._file.write(f"\n[The log is cut here, at {LARGEST_LOG >> 20} MB]\n".encode())
        self._file.flush()

    def _split(self, content: bytes, on_line: OnLine) -> None:
        *lines, rest = content.split(b"\n")
        for line in lines:
            if self._line:
                self._extend(line)
                line, self._line = bytes(self._line), bytearray()
            on_line(line + b"\n")
        self._extend(rest)

    def _extend(self, piece: bytes) -> None:
        room = LONGEST_LINE - len(self._line)
        if room >= 0:
            self._line += piece if len(piece) <= room else piece[:room] + b" [the line is cut here]"
