"""One model call, from waiting its turn to being paid for."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from msgspec.structs import replace
from yarl import URL

from fairtrial.gateway.budget import Charge, hold_in_all
from fairtrial.gateway.calls import Call
from fairtrial.gateway.faults import Fault, error_in_reply, refusal
from fairtrial.gateway.meter import LARGEST_BODY, Meter
from fairtrial.gateway.outbound import FAILURES, Outbound, blank, describe, read_body
from fairtrial.gateway.pace import Pace
from fairtrial.gateway.prices import no_price
from fairtrial.gateway.ticket import Ticket, note
from fairtrial.model import Usage

_USUAL_LIMIT = 32 * 10**6
_REPLY_HEADERS = re.compile(r"content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id")
_MASKED_KEY = re.compile(rb"[\w-]{0,16}\*{4,200}[\w-]{0,8}")

Write = Callable[[bytes], Awaitable[None]]
Begin = Callable[[dict[str, str]], Awaitable[Write]]
"""Starts a streamed reply to the caller, with these headers."""


@dataclass
class Exchange:
    """A call, and what has come of it so far."""

    call: Call
    sent: bool = False
    status: int | None = None
    """`None` while the provider has not answered."""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    """Empty if it was streamed."""
    fault: Fault | None = None
    usage: Usage = field(default_factory=Usage)

    def __post_init__(self) -> None:
        self.meter = Meter(self.call)


class Relay:
    def __init__(self, outbound: Outbound) -> None:
        self._outbound = outbound
        self._paces: defaultdict[tuple[str, str | None], Pace] = defaultdict(Pace)
        self._paid = asyncio.Event()

    def pace(self, call: Call) -> Pace:
        return self._paces[call.provider.base_url, call.provider.key]

    async def send(self, ticket: Ticket, exchange: Exchange, begin: Begin | None = None) -> None:
        """Make the call, and fill in `exchange`. It is paid for even if this is cancelled."""
        call = exchange.call
        if not call.route.billed:
            return await self._fetch(exchange, None)
        ticket.gateway.load_prices()  # While the provider works on the first call.
        if (ceiling := _ceiling(ticket, call)) is None:
            exchange.fault = Fault("price", str(no_price(call.provider.name, call.model)))
            return None
        pace = self.pace(call)
        if budget := await self._wait_for_turn(ticket, pace, exchange, ceiling):
            exchange.fault = Fault("budget", f"the {budget}'s budget is spent")
            return None
        dropped = True
        try:
            await self._fetch(exchange, begin)
            dropped = False
            return pace.learn(call.model, exchange.fault, exchange.headers)
        finally:
            try:
                _pay(ticket, exchange, dropped)
            finally:  # Only now, or another machine could spend the same money.
                for purse in ticket.purses:
                    purse.release(ceiling)
                self._paid.set()

    async def _wait_for_turn(
        self, ticket: Ticket, pace: Pace, exchange: Exchange, ceiling: Charge
    ) -> str | None:
        """Gives the name of a budget that is spent, or `None` once `ceiling` is held."""
        while not ticket.cut_off_if_spent():
            while seconds := pace.seconds_left:
                exchange.fault = pace.cause  # It stands if the caller leaves meanwhile.
                await asyncio.sleep(seconds)
            exchange.fault = None
            if hold_in_all(ticket.purses, ceiling):
                return None
            if not ticket.cut_off_if_spent():
                self._paid.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._paid.wait(), ticket.gateway.purse.patience)
        return ticket.over_budget

    async def _fetch(self, exchange: Exchange, begin: Begin | None) -> None:
        call = exchange.call
        own = (v for name, v in call.provider.headers.items() if not _is_passed_back(name))
        secrets = [call.provider.key or "", *own]
        secrets += [secret.partition(" ")[2] for secret in secrets]  # The part after `Bearer`.
        exchange.sent = True
        try:
            url = URL(call.url)
            secrets += self._outbound.secrets(url)
            headers, body = call.upstream_headers, call.body or None
            async with self._outbound.request(call.route.method, url, headers, data=body) as reply:
                await _receive(exchange, reply, begin, secrets)
        except FAILURES as error:
            if not exchange.meter.finished:
                reason = blank(describe(error).encode(errors="replace"), secrets).decode()
                exchange.fault = _broken(exchange, reason)


async def _receive(
    exchange: Exchange, reply: aiohttp.ClientResponse, begin: Begin | None, secrets: list[str]
) -> None:
    call, meter = exchange.call, exchange.meter
    exchange.status = reply.status
    exchange.headers = {
        name.lower(): blank(value.encode(errors="replace"), secrets).decode()
        for name, value in reply.headers.items()
        if _is_passed_back(name)
    }
    if reply.status >= 300:
        exchange.body = _blank_error(await read_body(reply.content, LARGEST_BODY), secrets)
        exchange.fault = refusal(call, reply.status, exchange.body.decode(errors="replace"))
        return
    if begin and reply.content_type == "text/event-stream":
        write = await begin(exchange.headers)
        while chunk := await reply.content.readany():
            await write(_passed(meter.read_stream(chunk), meter, secrets))
        await write(_passed(meter.read_stream(b""), meter, secrets))
    else:
        body = await read_body(reply.content, LARGEST_BODY)
        meter.read_body(body)
        exchange.body = _passed(body, meter, secrets)
    if meter.error:
        fault = error_in_reply(call, meter.error)
        text = _blank_error(fault.text.encode(errors="replace"), secrets).decode()
        exchange.fault = fault._replace(text=text)
    elif not meter.finished:
        exchange.fault = _broken(exchange, "it is not a whole reply")


def _is_passed_back(header: str) -> bool:
    return bool(_REPLY_HEADERS.fullmatch(header.lower()))


def _passed(data: bytes, meter: Meter, secrets: list[str]) -> bytes:
    # A model's own words are left alone: it never sees the key, and a key may be a plain word.
    return data if meter.model and not meter.error else _blank_error(data, secrets)


def _blank_error(data: bytes, secrets: list[str]) -> bytes:
    """Providers quote a wrong key whole, or with its middle starred out."""
    ends = [secret[-4:].encode() for secret in secrets if len(secret) >= 8]
    data = blank(data, secrets)
    if b"****" not in data:
        return data
    return _MASKED_KEY.sub(lambda m: b"[redacted]" if m[0][-4:] in ends else m[0], data)


def _broken(exchange: Exchange, reason: str) -> Fault:
    name = exchange.call.provider.name
    what = f"the reply from {name} broke off" if exchange.status else f"could not reach {name}"
    # A server may hang up on a request that is too large before all of it has been sent.
    is_too_large = not exchange.status and len(exchange.call.body) > _USUAL_LIMIT
    return Fault("content" if is_too_large else "down", f"{what}: {reason}")


def _ceiling(ticket: Ticket, call: Call) -> Charge | None:
    """The most that a call can cost. `None` if a budget in dollars could not count it."""
    usage = call.ceiling
    if all(purse.budget.usd is None for purse in ticket.purses):
        return Charge.of(usage)
    cost = ticket.gateway.prices.cost(call.provider, [call.model], usage)
    return None if cost is None else Charge.of(replace(usage, cost_usd=cost))


def _pay(ticket: Ticket, exchange: Exchange, dropped: bool) -> None:
    """Count a call. Where the provider gave no counts, a budget is charged by length."""
    meter, call = exchange.meter, exchange.call
    counted = meter.usage
    if exchange.fault and not counted:
        return
    usage = counted or Usage(*meter.estimate)
    if dropped and not (counted and meter.finished):
        usage = replace(usage, output_tokens=max(usage.output_tokens or 0, meter.estimate[1]))
        ticket.estimated += 1
    models = [name for name in (meter.model, call.model) if name]
    cost = ticket.gateway.prices.cost(call.provider, models, usage, meter.extras, meter.context)
    usage = replace(usage, cost_usd=cost)
    exchange.usage = replace(usage if counted or dropped else Usage(), requests=1, source="gateway")
    ticket.count(exchange.usage, Charge.of(usage))
    if meter.model:
        note(ticket.models, meter.model)
