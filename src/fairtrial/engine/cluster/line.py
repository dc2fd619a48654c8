"""Calls between two processes, in both directions and from many threads."""

from __future__ import annotations

import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from fairtrial.model import FairtrialError, HarnessError
from fairtrial.store import Secrets


class Lost(HarnessError):
    """The other side went away, so the work has to be done anew."""


def answer(function: Callable[..., object], *arguments: object) -> bytes:
    """What a function gives or raises, for `unwrap` in another process."""
    try:
        return pickle.dumps(function(*arguments))
    except Exception as error:
        is_ours = isinstance(error, FairtrialError)
        text = Secrets(os.environ).blank_text(
            str(error) if is_ours else f"{type(error).__name__}: {error}"
        )
        return pickle.dumps(type(error)(text) if is_ours else HarnessError(text))


def unwrap(answered: bytes) -> Any:
    value = pickle.loads(answered)
    if isinstance(value, FairtrialError):
        raise value
    return value


class Line:
    """One end of a socket pair. The other end calls the methods of `served`."""

    def __init__(self, descriptor: int, served: object) -> None:
        self._connection, self._served = Connection(descriptor), served
        self._waiting: dict[int, SimpleQueue[bytes | None]] = {}
        self._numbers, self._sending = count(), threading.Lock()
        self.ended = False

    def call(self, method: str, *arguments: object) -> Any:
        number = next(self._numbers)
        reply = self._waiting[number] = SimpleQueue[bytes | None]()
        try:
            self._send(number, method, arguments)
            if self.ended or (answered := reply.get()) is None:
                raise Lost("the process that ran the trial on the worker has ended")
            return unwrap(answered)
        finally:
            del self._waiting[number]

    def serve(self) -> None:
        """Answer calls and take in replies, until the other end closes."""
        with suppress(EOFError, OSError):
            while True:
                number, method, content = self._connection.recv()
                if method:
                    threading.Thread(target=self._answer, args=(number, method, content)).start()
                else:
                    self._waiting[number].put(content)
        with self._sending:
            self.ended = True
            self._connection.close()
        for reply in list(self._waiting.values()):
            reply.put(None)

    def _answer(self, number: int, method: str, arguments: tuple[object, ...]) -> None:
        self._send(number, None, answer(getattr(self._served, method), *arguments))

    def _send(self, *message: object) -> None:
        with self._sending, suppress(OSError):  # `serve` finds out too, and tells the callers.
            self._connection.send(message)
