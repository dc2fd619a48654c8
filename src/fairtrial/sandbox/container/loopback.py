"""A private network for containers, and a bridge to it from another one."""

from __future__ import annotations

import re
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fairtrial.sandbox.network import KeptLoopback
from fairtrial.sandbox.protocol import Loopback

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
            thread = _in_background(_accept, listener, stage, port)
            stack.callback(thread.join)
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
        yield


def _listening(loopback: KeptLoopback) -> set[int]:
    tables = Path("/proc", loopback.pid(), "net").glob("tcp*")
    return {int(port, 16) for table in tables for port in re.findall(_LISTENING, table.read_text())}


def _accept(listener: socket.socket, stage: Loopback, port: int) -> None:
    with suppress(OSError):
        while True:
            _in_background(_relay, listener.accept()[0], stage, port)


def _relay(client: socket.socket, stage: Loopback, port: int) -> None:
    with suppress(OSError), client, stage.new_socket() as server:
        server.connect(("127.0.0.1", port))
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upwards = _in_background(_copy, client, server)
        _copy(server, client)
        upwards.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
