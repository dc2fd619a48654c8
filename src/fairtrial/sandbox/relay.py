"""Carrying a connection from one loopback to another."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from contextlib import suppress


def relay(connect: Callable[[], socket.socket], client: socket.socket) -> None:
    """In the background, until both ends have hung up."""
    in_background(_both_ways, connect, client)


def in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _both_ways(connect: Callable[[], socket.socket], client: socket.socket) -> None:
    with suppress(OSError), client, connect() as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upwards = in_background(_pour, client, server)
        _pour(server, client)
        upwards.join()


def _pour(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
