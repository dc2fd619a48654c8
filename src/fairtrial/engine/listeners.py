"""Accepting connections on every stage's loopback, from one thread."""

from __future__ import annotations

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Serve = Callable[[socket.socket], None]


class Listeners:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._wake, self._waker = socket.socketpair()
        self._selector.register(self._wake, selectors.EVENT_READ)
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._accept, name="listeners", daemon=True)
        self._thread.start()

    @contextmanager
    def serving(self, listener: socket.socket, serve: Serve) -> Iterator[None]:
        """Pass `serve` each connection that is made to a non-blocking listener within the block."""
        with self._lock:
            self._selector.register(listener, selectors.EVENT_READ, serve)
        try:
            yield
        finally:
            with self._lock:
                self._selector.unregister(listener)

    def close(self) -> None:
        self._waker.close()
        self._thread.join()
        self._wake.close()
        self._selector.close()

    def _accept(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.data is None:
                    return
                with suppress(OSError):
                    with self._lock:
                        # The listener may have passed to the next trial since it was selected.
                        if self._selector.get_map().get(key.fd) is not key:
                            continue
                        assert isinstance(key.fileobj, socket.socket)
                        connection, _ = key.fileobj.accept()
                    connection.setblocking(True)
                    key.data(connection)
