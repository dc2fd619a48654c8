"""A private network for containers, and a bridge to it from another one."""

from __future__ import annotations

import re
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fairtrial.sandbox.network import KeptLoopback
from fairtrial.sandbox.protocol import Loopback
from fairtrial.sandbox.relay import in_background, relay

_LISTENING = r"(?m)^ *\d+: \w+:(\w+) \w+:\w+ 0A "


class ContainerLoopback(KeptLoopback):
    """The network of a container that runs only the keeper. Commands' containers join it."""

    def __init__(
        self, channel: socket.socket, container: str, remove: Callable[[], object]
    ) -> None:
        super().__init__(channel)
        self.container, self._remove = container, remove
        channel.recv(32)  # Its own idea of its id holds only in the container.
        credentials = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self._pid = str(struct.unpack("3i", credentials)[0])

    def pid(self) -> str:
        return self._pid

    def wait(self) -> None:
        self._remove()


@contextmanager
def bridged(stage: KeptLoopback, annex: Loopback) -> Iterator[None]:
    """Within the block, each port that now listens on `stage` answers on `annex` too.

    Only root could put a container in bubblewrap's network, or the other way round.
    """
    with ExitStack() as stack:
        for port in _listening(stage):
            listener = stack.enter_context(annex.new_socket())
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen(128)
            thread = in_background(_accept, listener, stage, port)
            stack.callback(thread.join)
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
        yield


def _listening(loopback: KeptLoopback) -> set[int]:
    tables = Path("/proc", loopback.pid(), "net").glob("tcp*")
    return {int(port, 16) for table in tables for port in re.findall(_LISTENING, table.read_text())}


def _accept(listener: socket.socket, stage: Loopback, port: int) -> None:
    def connect() -> socket.socket:
        with ExitStack() as on_failure:
            server = on_failure.enter_context(stage.new_socket())
            server.connect(("127.0.0.1", port))
            on_failure.pop_all()
        return server

    with suppress(OSError):
        while True:
            relay(connect, listener.accept()[0])
