"""A stage's network: its loopback, with the gateway listening on it."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from fairtrial.engine.listeners import Serve
from fairtrial.engine.workshop import Workshop
from fairtrial.gateway import Ticket
from fairtrial.model import Network
from fairtrial.sandbox.environment import java_proxy
from fairtrial.sandbox.protocol import Loopback

GATEWAY_PORT = 61080
"""On a private loopback. It lies above the ports that the system hands out."""

_STRICTEST_FIRST: tuple[Network, ...] = ("none", "packages", "public", "host")


def stricter(one: Network, other: Network | None) -> Network:
    return min(one, other or one, key=_STRICTEST_FIRST.index)


class Wiring:
    def __init__(self, shop: Workshop, ticket: Ticket, network: Network, stack: ExitStack) -> None:
        self._shop, self._stack, self._on_host = shop, stack, network == "host"
        self._online: list[None] = []
        """An item for each running command that may use the network."""
        self.ticket = ticket
        self.loopback = stack.enter_context(shop.sandbox.loopback(private=not self._on_host))
        stack.callback(ticket.close)
        door = self.loopback.listener(GATEWAY_PORT if self.loopback.private else 0)
        ticket.shared = not self.loopback.private
        ticket.port = door.getsockname()[1]
        self._serve_while_online(door, ticket.serve)
        for port in ticket.forwarded if self.loopback.private else ():
            self._serve_while_online(self.loopback.listener(port), partial(ticket.forward, port))

    @contextmanager
    def plug(self, online: bool) -> Iterator[tuple[Loopback, dict[str, str]]]:
        """The loopback for one command, and the variables that lead its tools to the gateway."""
        if online:
            variables = self.ticket.proxy_environment()
            if "HTTPS_PROXY" in variables:
                variables |= java_proxy(self.ticket.port)
            self._online.append(None)
            try:
                yield self.loopback, variables
            finally:
                self._online.pop()
        elif self._on_host:
            with self._shop.sandbox.loopback(private=True) as apart:
                yield apart, {}
        else:
            yield self.loopback, {}

    def connect(self, port: int) -> socket.socket:
        connection = self.loopback.new_socket()
        try:
            connection.connect(("127.0.0.1", port))
        except OSError:
            connection.close()
            raise
        return connection

    def listen(self, serve: Serve) -> int:
        listener = self._stack.enter_context(self.loopback.new_socket())
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        listener.setblocking(False)
        self._stack.enter_context(self._shop.listeners.serving(listener, serve))
        port: int = listener.getsockname()[1]
        return port

    def _serve_while_online(self, listener: socket.socket, serve: Serve) -> None:
        def admit(connection: socket.socket) -> None:
            if self._online:
                serve(connection)
            else:
                connection.close()

        self._stack.enter_context(self._shop.listeners.serving(listener, admit))
