"""Model calls that the harness makes itself, for judges and for targets that are a bare model.

They are metered and budgeted on a ticket, and open nothing to the ticket's sandbox.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from fairtrial.gateway import dialects
from fairtrial.gateway.calls import Call, Route, parse
from fairtrial.gateway.meter import dig
from fairtrial.gateway.providers import provider
from fairtrial.gateway.ticket import Ticket
from fairtrial.model import (
    Cancelled,
    FairtrialError,
    HarnessError,
    InputError,
    Message,
    Model,
    Problem,
    Provider,
    Usage,
)

if TYPE_CHECKING:
    from fairtrial.gateway.relay import Exchange, Relay

_RETRIES = 2
_FIRST_PAUSE = 0.5


class Refused(FairtrialError):
    """A request was refused for its size or content, or the trial's own budget is spent.

    The work that is being judged can cause this, so it must not make the trial an `error`.
    """


class Answer(Struct, frozen=True):
    text: str
    model: str
    """The model that answered, by the provider's own word."""
    usage: Usage


def problems(model: Model, environ: Mapping[str, str]) -> list[Problem]:
    """What would keep a model from being asked, for the preflight."""
    try:
        _provider(model, environ)
    except InputError as error:
        return error.problems
    return []


def ask(
    ticket: Ticket,
    model: Model,
    messages: Sequence[Message],
    environ: Mapping[str, str],
    *,
    images: Sequence[bytes] = (),
    timeout: float | None = None,
) -> Answer:
    """Get one answer. `images` go with the last message, and `timeout` covers all tries.

    Raises `Refused`, `HarnessError` if the provider fails, and `Cancelled` if the run's budget is
    spent. A `HarnessError` for lack of time has a `TimeoutError` as its cause.
    """
    service = _provider(model, environ)
    path, body = dialects.request(service, model, messages, images)
    exchange = _call(ticket, service, model, path, body, timeout)
    reply = parse(exchange.body)
    text, blocked = dialects.answer(service.api, reply)
    if blocked:
        raise Refused(f"{service.name} would not answer, because of the content: {blocked}")
    return Answer(text, exchange.meter.model or model.name, exchange.usage)


def embed(
    ticket: Ticket,
    model: Model,
    texts: Sequence[str],
    environ: Mapping[str, str],
    *,
    timeout: float | None = None,
) -> list[list[float]]:
    """A vector for each text. Raises as `ask` does."""
    service = _provider(model, environ)
    path, body = dialects.embedding_request(service, model, texts)
    exchange = _call(ticket, service, model, path, body, timeout)
    reply = parse(exchange.body)
    try:
        rows = dig(reply, "embeddings") or sorted(reply["data"], key=lambda r: r.get("index") or 0)
        vectors = [[float(x) for x in row.get("embedding") or row["values"]] for row in rows]
    except (LookupError, TypeError, ValueError, AttributeError):
        vectors = []
    if len(vectors) != len(texts):
        raise HarnessError(f"{service.name} did not send an embedding for each text")
    return vectors


def _provider(model: Model, environ: Mapping[str, str]) -> Provider:
    return provider(
        model.provider, environ, base_url=model.base_url, key_env=model.key_env, api=model.api
    )


def _call(
    ticket: Ticket,
    service: Provider,
    model: Model,
    path: str,
    body: dict[str, Any],
    timeout: float | None,
) -> Exchange:
    query = {}
    if (version := model.settings.get("api_version")) not in (None, "v1"):
        deployment = "" if path == "/responses" else f"/deployments/{model.name}"
        path, query = f"/openai{deployment}{path}", {"api-version": str(version)}
    if not (route := Route.find("POST", path)):
        raise HarnessError(f"{model.name!r} cannot be the name of a model at {service.name}")
    call = Call(service, route, json.dumps(body).encode(), query)
    server = ticket.server()
    retries = int(model.settings.get("retries", _RETRIES))
    try:
        exchange = server.run(
            ticket, partial(_persist, server.relay, ticket, call, retries, timeout)
        )
    except TimeoutError as error:
        raise HarnessError(f"{service.name} gave no answer in {timeout:g} seconds") from error
    if fault := exchange.fault:
        if fault.kind == "budget" and ticket.over_budget == "run":
            raise Cancelled(fault.text)
        raise (Refused if fault.kind in ("content", "budget") else HarnessError)(fault.text)
    return exchange


async def _persist(
    relay: Relay, ticket: Ticket, call: Call, retries: int, timeout: float | None
) -> Exchange:
    import asyncio

    from fairtrial.gateway.pace import LONGEST_PAUSE, retry_after
    from fairtrial.gateway.relay import Exchange

    async with asyncio.timeout(timeout or None):
        for tries in range(max(0, retries) + 1):
            exchange = Exchange(call)
            await relay.send(ticket, exchange)
            if tries >= retries or not exchange.fault or exchange.fault.kind != "down":
                break
            asked = retry_after(exchange.headers)
            await asyncio.sleep(
                min(_FIRST_PAUSE * 2**tries if asked is None else asked, LONGEST_PAUSE)
            )
    return exchange
