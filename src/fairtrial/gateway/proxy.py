"""All other traffic: tunnels, plain HTTP, forwarded ports and mirrors with a login."""

from __future__ import annotations

import asyncio
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from fairtrial.gateway.meter import LARGEST_BODY
from fairtrial.gateway.outbound import (
    FAILURES,
    Outbound,
    Streams,
    basic,
    blank,
    describe,
    login_forms,
    read_body,
    read_head,
)
from fairtrial.gateway.policy import Forbidden, Host
from fairtrial.gateway.ticket import Ticket, note
from fairtrial.gateway.visit import Visit

_ONE_HOP = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"),
    *("host", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
}
_CHALLENGES = {401: "WWW-Authenticate", 407: "Proxy-Authenticate"}


class Stopped(Exception):
    """Ends a request with an answer of the gateway's own."""

    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.body = f"fairtrial: {text}\n".encode(errors="replace")
        self.headers = {"Content-Type": "text/plain; charset=utf-8"}
        if status in _CHALLENGES:
            self.headers[_CHALLENGES[status]] = 'Basic realm="fairtrial"'

    def __bytes__(self) -> bytes:
        headers = self.headers | {"Content-Length": len(self.body), "Connection": "close"}
        lines = [f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode() + self.body


async def tunnel(visit: Visit, outbound: Outbound, connection: socket.socket) -> None:
    """Serve a CONNECT request."""
    reader, writer = await asyncio.open_connection(sock=connection)
    with closing(writer), suppress(OSError):
        head = await read_head(reader)
        login = re.search(r"^proxy-authorization:(.*)$", head, re.IGNORECASE | re.MULTILINE)
        try:
            _require_token(visit, login[1] if login else "", 407)
            host = _host(head.partition(" ")[2].partition(" ")[0], 443)
            with _reaching(visit.ticket, host) as trusted:
                far = await outbound.open(host, trusted)
        except Stopped as stopped:
            writer.write(bytes(stopped))
        else:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            await _splice((reader, writer), far)


async def forward(visit: Visit, outbound: Outbound, connection: socket.socket, host: Host) -> None:
    """Join a connection to a port on the host's loopback."""
    reader, writer = await asyncio.open_connection(sock=connection)
    with closing(writer), suppress(Stopped):
        with _reaching(visit.ticket, host) as trusted:
            far = await outbound.open(host, trusted)
        await _splice((reader, writer), far)


async def plain(visit: Visit, outbound: Outbound, request: web.BaseRequest) -> web.StreamResponse:
    """Serve a request whose target is a whole URL."""
    _require_token(visit, request.headers.get("Proxy-Authorization", ""), 407)
    url = request.url.with_user(None)
    # TRACE would echo the login of the user's own proxy.
    if url.scheme not in ("http", "https") or request.method == "TRACE":
        raise Stopped(400, "the proxy does not make such requests")
    host = _host(url.host_port_subcomponent or "", url.port or 80)
    with _reaching(visit.ticket, host) as trusted:
        if not trusted:
            await outbound.vet(host, url.scheme)
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = request.content if request.body_exists else None
        headers = _passed_on(request.headers)
        async with outbound.request(
            request.method, url, headers, trusted=trusted, data=body, auto_decompress=False
        ) as reply:
            if reply.status >= 400 and (secrets := outbound.secrets(url)):
                return _whole(reply, blank(await read_body(reply.content, LARGEST_BODY), secrets))
            return await _stream(request, reply, _passed_on(reply.headers))


async def mirror(visit: Visit, outbound: Outbound, request: web.BaseRequest) -> web.StreamResponse:
    """Serve `/mirror/<host>/...`: read from a mirror with the user's login."""
    _require_token(visit, request.headers.get("Authorization", ""), 401)
    name, _, path = request.raw_path.removeprefix("/mirror/").partition("/")
    source = visit.ticket.gateway.mirrors.by_host.get(unquote(name))
    if not source or request.method not in ("GET", "HEAD"):
        raise Stopped(403, "only the user's mirrors are here, and only for reading")
    url = URL(f"{source.origin}/{path}", encoded=True)
    headers = {k: request.headers[k] for k in ("Accept", "User-Agent") if k in request.headers}
    relink = partial(source.relink, gateway=visit.ticket.proxy_url)
    with _reaching(visit.ticket, source.host):
        secrets = outbound.secrets(url)
        if login := source.login_for(url.path):
            headers["Authorization"] = f"Basic {basic(*login)}"
            secrets += login_forms(*login)
        async with outbound.request(request.method, url, headers, auto_decompress=False) as reply:
            return await _from_mirror(request, reply, relink, secrets)


async def _from_mirror(
    request: web.BaseRequest,
    reply: aiohttp.ClientResponse,
    relink: Callable[[bytes], bytes],
    secrets: list[str],
) -> web.StreamResponse:
    """Pass on a mirror's reply, with its links to itself turned to the gateway."""
    is_page = reply.content_type.endswith(("html", "json")) and request.method == "GET"
    if reply.status < 300 and not is_page:
        return await _stream(request, reply, _passed_on(reply.headers))
    page = relink(await read_body(reply.content, 4 * LARGEST_BODY))
    response = _whole(reply, blank(page, secrets))
    if location := reply.headers.get("Location"):
        target = str(reply.url.join(URL(location, encoded=True))).encode()
        response.headers["Location"] = relink(target).decode()
    return response


@contextmanager
def _reaching(ticket: Ticket, host: Host) -> Iterator[bool]:
    """Ask the policy, and note what came of it. Gives whether the host may be at any address."""
    try:
        yield ticket.policy.trusts(host)
    except Forbidden as error:
        note(ticket.refused, str(error))
        raise Stopped(403, str(error)) from error
    except FAILURES as error:
        note(ticket.unreachable, host.brief)
        raise Stopped(502, f"could not reach {host.brief}: {describe(error)}") from error
    except asyncio.CancelledError:
        note(ticket.hosts, host.brief)
        raise
    note(ticket.hosts, host.brief)


def _require_token(visit: Visit, authorization: str, status: int) -> None:
    if not visit.lets_in(authorization):
        raise Stopped(status, "this port needs the trial's token")


def _host(text: str, usual_port: int) -> Host:
    try:
        host = Host.parse(text)
    except ValueError as error:
        raise Stopped(400, "this is not a host") from error
    return Host(host.name, host.port or usual_port)


def _passed_on(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict((k, v) for k, v in headers.items() if k.lower() not in _ONE_HOP)


def _whole(reply: aiohttp.ClientResponse, body: bytes) -> web.Response:
    headers = _passed_on(reply.headers)
    for name in ("Content-Length", "Set-Cookie"):
        headers.popall(name, None)
    return web.Response(status=reply.status, headers=headers, body=body)


async def _stream(
    request: web.BaseRequest, reply: aiohttp.ClientResponse, headers: CIMultiDict[str]
) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, headers=headers)
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            await response.write(chunk)
    except FAILURES:
        if request.transport:
            request.transport.close()  # So that half a file does not pass for a whole one.
    return response


async def _splice(near: Streams, far: Streams) -> None:
    """Copy both ways until both sides have finished, or one has broken."""
    with closing(far[1]):
        await asyncio.gather(_pump(near[0], far[1]), _pump(far[0], near[1]))


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(2**18):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
            return
    except OSError:
        pass
    writer.close()
