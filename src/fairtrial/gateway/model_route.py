"""Model calls from inside a sandbox, at `/model/<provider>/...`."""

from __future__ import annotations

import asyncio
import sys
import time
import zlib
from contextlib import suppress
from urllib.parse import unquote

from aiohttp import web

from fairtrial.gateway.calls import Call, Route
from fairtrial.gateway.meter import LARGEST_BODY
from fairtrial.gateway.relay import Exchange, Relay, Write
from fairtrial.gateway.ticket import note
from fairtrial.gateway.visit import Visit, spawn

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GRACE_SECONDS = 1.0
"""How long a call that its caller has left is read on. The counts come at the very end."""
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")


async def answer(visit: Visit, relay: Relay, request: web.BaseRequest) -> web.StreamResponse:
    tokens = [request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
    if not any(map(visit.knows, [*tokens, request.query.get("key", "")])):
        return _error(401, "this is not the trial's token")
    name, _, path = request.rel_url.raw_path.removeprefix("/model/").partition("/")
    provider = visit.ticket.providers.get(unquote(name))
    route = Route.find(request.method, f"/{unquote(path).strip('/')}")
    if not provider or not route:
        return _error(404, "the token is good only for model calls to the trial's providers")
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    try:
        call = Call(provider, route, await _body(visit, request), request.query, request.headers)
    except OverflowError as error:
        return _error(413, str(error))
    except (ValueError, zlib.error, zstd.ZstdError) as error:
        return _error(400, str(error))
    if call.reaches_the_web and not visit.ticket.policy.allows_the_web:
        refusal = "the provider's own web search was refused; --network public allows it"
        note(visit.ticket.refused, refusal)
        return _error(400, refusal)
    return await _relay(visit, relay, request, Exchange(call))


async def _relay(
    visit: Visit, relay: Relay, request: web.BaseRequest, exchange: Exchange
) -> web.StreamResponse:
    stream = _Stream(request)
    task = spawn(visit.calls, _send(visit, relay, exchange, stream))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        asyncio.get_running_loop().call_later(_GRACE_SECONDS * exchange.sent, task.cancel)
        raise
    fault = exchange.fault
    if stream.response is not None:
        if fault and not exchange.meter.error and request.transport:
            request.transport.close()  # With no last chunk, so the caller sees the break too.
        return stream.response
    if fault and fault.status is None:
        return _error({"budget": 402, "price": 400}.get(fault.kind, 502), fault.text)
    return web.Response(status=exchange.status or 502, headers=exchange.headers, body=exchange.body)


async def _send(visit: Visit, relay: Relay, exchange: Exchange, stream: _Stream) -> None:
    history, ticket, call = visit.history, visit.ticket, exchange.call
    number = history.started = history.started + 1

    def is_to_be_waited_out() -> bool:
        """An agent can bring a rate limit about, so only one that lasts is an outage."""
        is_limited = exchange.fault and exchange.fault.is_rate_limit and stream.response is None
        is_passing = is_limited and not relay.pace(call).is_lasting(call.model)
        return bool(is_passing) and call.route.billed and history.has_had_an_answer

    def conclude() -> None:
        history.add(number, call, exchange.fault)
        ticket.outage, ticket.held_up = history.outage, None
        if exchange.fault and exchange.fault.kind in ("model", "price") and not ticket.outage:
            note(ticket.refused, exchange.fault.text)

    try:
        await relay.send(ticket, exchange, stream.begin)
        while is_to_be_waited_out():
            exchange.sent, exchange.status = False, None
            await relay.send(ticket, exchange, stream.begin)
    except asyncio.CancelledError:
        # A call that its caller dropped says nothing of the provider, unless it had failed by then.
        if exchange.fault and is_to_be_waited_out():
            ticket.held_up = exchange.fault.text, time.monotonic()
        elif exchange.fault and call.route.billed:
            conclude()
        raise
    if call.route.billed:
        conclude()


class _Stream:
    """A streamed reply. A caller that has hung up is not an error of the provider's."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self.response: web.StreamResponse | None = None

    async def begin(self, headers: dict[str, str]) -> Write:
        self.response = response = web.StreamResponse(headers=headers)
        with suppress(ConnectionError):
            await response.prepare(self._request)

        async def write(data: bytes) -> None:
            if data and self._request.transport:
                with suppress(ConnectionError):
                    await response.write(data)

        return write


async def _body(visit: Visit, request: web.BaseRequest) -> bytes:
    packed = bytearray()
    async for chunk in request.content.iter_any():
        packed += chunk
        visit.hold(len(packed))
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding == "zstd":
        body = zstd.ZstdDecompressor().decompress(packed, LARGEST_BODY + 1)
    elif encoding in ("gzip", "deflate"):
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(packed, LARGEST_BODY + 1)
    else:
        body = bytes(packed)
    visit.hold(len(body))
    return body


def _error(status: int, message: str) -> web.Response:
    """An error in a shape that the SDKs of all four protocols read."""
    error = {"type": "gateway_error", "code": status, "message": f"fairtrial: {message}"}
    headers = {"x-should-retry": "true" if status >= 500 else "false"}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
