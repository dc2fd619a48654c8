"""Whose fault a failed model call is.

An outage makes a trial an `error`, which is not counted. So an agent that can cause one can hide
its failures, and a real outage that is missed is scored against the agent.
"""

from __future__ import annotations

import json
import re
from typing import Any, Literal, NamedTuple

from fairtrial.gateway.calls import Call, parse, whole
from fairtrial.gateway.meter import dig
from fairtrial.gateway.ticket import Ticket

Kind = Literal["down", "key", "price", "model", "route", "content", "request", "budget"]

_SIZE_OR_CONTENT = re.compile(
    r"context[_ ](length|window|size)|(prompt|input) (is )?too long|request[_ ]too[_ ]large"
    r"|maximum (number of tokens allowed|prompt length|allowed input length)|above_max_length"
    r"|exceeded model token limit|prompt exceeds max length|range of input length"
    r"|reduce the length of the messages|payload size exceeds|decoded body exceeds"
    r"|prompt token count of \d+ exceeds|content[_ ](filter|policy|management|exists risk)"
    r"|sensitive content|moderation|flagged|invalid_prompt|safety system|usage policy"
    r"|permission to access the file",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_(found|supported)|DeploymentNotFound|not have access to model"
    r"|(unknown|invalid|unsupported|no such|not a valid|not supported) model"
    r"|model\b.{0,120}\b(not (be )?found|not exist)",
    re.IGNORECASE,
)
# These come with status 400 or 429. They are anchored, as a provider may quote what it was sent.
_BAD_ACCOUNT = re.compile(
    r"Your credit balance is too low|You have reached your specified (workspace )?API usage limits"
    r"|This organization has been disabled|API key (not valid|expired)|Incorrect API key"
    r"|User location is not supported|Billing hard limit|Your account is not active"
    r"|Your organization must be verified"
)


class Fault(NamedTuple):
    kind: Kind
    text: str
    status: int | None = None

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 and self.kind == "down"


def refusal(call: Call, status: int, body: str) -> Fault:
    """The fault behind an HTTP error."""
    message = _message(body)
    text = f"{call.provider.name} answered {status} for {call.model or call.route.rest}: {message}"
    return Fault(_kind(status, body[:4000], message), text, status)


def error_in_reply(call: Call, error: Any) -> Fault:
    """The fault behind an error that came after status 200."""
    label = f"{dig(error, 'type')} {dig(error, 'code')}"
    status = 429 if "rate_limit" in label else 400 if "invalid" in label else 500
    code = whole(dig(error, "code"))
    return refusal(call, code if 400 <= code < 600 else status, json.dumps({"error": error}))


def _kind(status: int, body: str, message: str) -> Kind:
    if status in (401, 402, 407) or _BAD_ACCOUNT.match(message):
        return "key"
    if status == 429 and '"insufficient_quota"' in body:
        return "key"
    if status == 413 or _SIZE_OR_CONTENT.search(body):
        return "content"
    if _UNKNOWN_MODEL.search(body) and status != 429:
        return "model"
    if status in (408, 429) or status >= 500:
        return "down"
    if status == 403:
        return "key"
    if status < 400 or status in (404, 405, 410):
        return "model" if re.search("model|endpoints", message, re.IGNORECASE) else "route"
    return "request"


def _message(body: str) -> str:
    parsed = parse(body.encode(errors="replace"))
    error = dig(parsed, "error") or dig(parsed, 0, "error") or parsed
    return " ".join(str(dig(error, "message") or body)[:300].split())


class History:
    """One ticket's calls so far, by which a fault is judged.

    Until a model has answered, the key and the address are those that the user set up. From then
    on the model itself may be writing the calls, so only what has worked, or what the user named,
    counts. A model that is neither named nor a CLI's default is the agent's own choice.
    """

    def __init__(self, ticket: Ticket) -> None:
        self._ticket = ticket
        self._expected = [name.lower() for name in ticket.expected]
        self._worked: set[tuple[str, str]] = set()
        self.outage: str | None = None
        self.started = 0
        self._latest = 0

    @property
    def has_had_an_answer(self) -> bool:
        return bool(self._worked)

    def add(self, number: int, call: Call, fault: Fault | None) -> None:
        """`number` is the call's place in the order of starting."""
        if fault is None:
            self._worked.add(_route(call))
        if number >= self._latest:
            self._latest = number
            self.outage = fault.text if fault and self._is_outage(call, fault.kind) else None

    def _is_outage(self, call: Call, kind: Kind) -> bool:
        model = call.model.lower()
        answered = {name for name, _ in self._worked}
        proven = _route(call) in self._worked
        awaited = model not in answered and self._is_named(model, answered)
        if kind == "down":
            return not answered or model in answered or awaited or not self._expected
        if kind in ("key", "price"):
            return not answered or proven or awaited
        if kind == "route":
            return awaited or (not answered and call.is_usual)
        return kind == "model" and (awaited or (not answered and self._ticket.has_default_model))

    def _is_named(self, model: str, answered: set[str]) -> bool:
        """Agents take part of a name, such as `sonnet`. It stands for one model, and no other."""
        return any(
            f"/{name}".endswith(f"/{model}")
            or (name in model and not any(name in other for other in answered))
            for name in self._expected
        )


def _route(call: Call) -> tuple[str, str]:
    return call.model.lower(), call.url
