"""The gateway's event loop, on a thread of its own, and where each connection goes."""

from __future__ import annotations

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from aiohttp import web

from fairtrial.gateway import model_route, proxy
from fairtrial.gateway.outbound import Outbound
from fairtrial.gateway.policy import Host
from fairtrial.gateway.relay import Relay
from fairtrial.gateway.ticket import Ticket
from fairtrial.gateway.visit import Visit, spawn
from fairtrial.model import Cancelled

T = TypeVar("T")

MOST_CONNECTIONS = 256
"""For one ticket, so that one agent cannot take all of the harness's file descriptors."""

# What an agent sends must not be able to write to the user's terminal.
_log = logging.getLogger("fairtrial.gateway")
_log.addHandler(logging.NullHandler())


class Server:
    """Its public methods are for any thread but its own."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._outbound = Outbound(environ)
        self.relay = Relay(self._outbound)
        self._visits: dict[Ticket, Visit] = {}
        self._closed = False
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        # Names are looked up on these threads, and one trial's slow names must not hold up others.
        self._loop.set_default_executor(ThreadPoolExecutor(64))
        self._loop.set_exception_handler(lambda _, context: _log.error("%s", context))
        self._thread = threading.Thread(target=self._loop.run_forever, name="gateway", daemon=True)
        self._thread.start()

    def accept(self, ticket: Ticket, connection: socket.socket, target: Host | None) -> None:
        with self._lock:
            self._require_open()
            self._loop.call_soon_threadsafe(self._accept, ticket, connection, target)

    def run(self, ticket: Ticket, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Do something for a ticket, and wait. Raises `Cancelled` if the ticket closes first."""

        async def for_ticket() -> T:
            if ticket.closed:
                raise asyncio.CancelledError
            return await spawn(self._visit(ticket).tasks, work())

        return self._wait_for(for_ticket)

    def dismiss(self, ticket: Ticket) -> None:
        async def end() -> None:
            if visit := self._visits.pop(ticket, None):
                await visit.end()

        with suppress(Cancelled):
            self._wait_for(end)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._end_all(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _require_open(self) -> None:
        if self._closed:
            raise Cancelled("the run has ended")

    def _wait_for(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        with self._lock:
            self._require_open()
            future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        try:
            return future.result()
        except CancelledError as error:
            raise Cancelled("the run was stopped during a model call") from error

    async def _end_all(self) -> None:
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        await self._outbound.close()

    def _visit(self, ticket: Ticket) -> Visit:
        if ticket not in self._visits:
            self._visits[ticket] = Visit(ticket)
        return self._visits[ticket]

    def _accept(self, ticket: Ticket, connection: socket.socket, target: Host | None) -> None:
        if ticket.closed or len((visit := self._visit(ticket)).tasks) >= MOST_CONNECTIONS:
            connection.close()
            return
        connection.setblocking(False)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        spawn(visit.tasks, self._serve(visit, connection, target))

    async def _serve(self, visit: Visit, connection: socket.socket, target: Host | None) -> None:
        if target:
            await proxy.forward(visit, self._outbound, connection, target)
        elif b"CONNECT ".startswith(await self._peek(connection)):
            await proxy.tunnel(visit, self._outbound, connection)
        else:
            await self._serve_http(visit, connection)

    async def _peek(self, connection: socket.socket) -> bytes:
        readable = asyncio.Event()
        self._loop.add_reader(connection, readable.set)
        try:
            try:
                await readable.wait()
            finally:
                self._loop.remove_reader(connection)
            return connection.recv(8, socket.MSG_PEEK)
        except BaseException:
            connection.close()
            raise

    async def _serve_http(self, visit: Visit, connection: socket.socket) -> None:
        server = _Connection(partial(self._answer, visit))
        transport, _ = await self._loop.connect_accepted_socket(server, connection)
        try:
            await server.lost.wait()
        finally:
            transport.abort()
            await server.lost.wait()

    async def _answer(self, visit: Visit, request: web.BaseRequest) -> web.StreamResponse:
        own = ("127.0.0.1", visit.ticket.port)
        try:
            # A tool that ignores NO_PROXY asks the proxy for the gateway itself.
            if not request.raw_path.startswith("/") and (request.url.host, request.url.port) != own:
                return await proxy.plain(visit, self._outbound, request)
            if request.path.startswith("/mirror/"):
                return await proxy.mirror(visit, self._outbound, request)
        except proxy.Stopped as stopped:
            return web.Response(status=stopped.status, headers=stopped.headers, body=stopped.body)
        return await model_route.answer(visit, self.relay, request)


class _Connection(web.Server):
    """aiohttp's server for a single connection, with a way to wait for its end."""

    def __init__(self, handler: Callable[[web.BaseRequest], Any]) -> None:
        options: dict[str, Any] = {"access_log": None, "logger": _log, "auto_decompress": False}
        super().__init__(handler, handler_cancellation=True, **options)
        self.lost = asyncio.Event()

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self.lost.set()
