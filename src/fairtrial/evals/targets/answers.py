"""What a `cli` target writes, and what a recording holds: plain text, or JSON with messages."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from fairtrial.formats.located import DEEPEST
from fairtrial.model import Event, Reply, Usage
from fairtrial.store import to_json

if TYPE_CHECKING:
    from fairtrial.agents.protocol import Seat

_LARGEST_FIGURE = 1e15


class ToolCall(Struct, omit_defaults=True):
    tool: str
    input: Any = None
    output: Any = None
    id: str | None = None
    status: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    duration_ms: float | None = None


class Said(Struct, omit_defaults=True):
    role: str
    content: Any = None
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    duration_ms: float | None = None


class Tokens(Struct, omit_defaults=True):
    input: float | None = None
    output: float | None = None
    cached: float | None = None


class Answer(Struct, omit_defaults=True):
    text: Any = None
    output: list[Said] | None = None
    output_messages: list[Said] | None = None
    token_usage: Tokens | None = None
    cost_usd: float | None = None
    duration_ms: float | None = None
    error: Any = None


def decoded(text: str) -> Any:
    """The JSON object that `text` is, or `None`. An agent wrote it."""
    try:
        value = (
            json.loads(text, parse_constant=lambda _: None) if text.lstrip()[:1] == "{" else None
        )
    except (ValueError, RecursionError):
        return None
    return value if _is_shallow(value) else None


def answer_in(value: Any) -> Answer | None:
    """`None` for JSON of any other shape."""
    try:
        answer = msgspec.convert(value, Answer)
    except msgspec.ValidationError:
        return None
    said = answer.output or answer.output_messages or answer.text is not None
    return answer if said or (answer.error and "output" in value) else None


def deliver(answer: Answer, seat: Seat) -> Reply:
    """Put an answer in the transcript and the notes, and give it as a reply."""
    messages = answer.output or answer.output_messages
    if messages:
        seat.notes["messages"] = msgspec.to_builtins(messages)
    if (duration := _figure(answer.duration_ms)) is not None:
        seat.notes["duration_ms"] = duration
    text = _text(answer.text) if messages else ""
    for message in messages or [Said("assistant", answer.text)]:
        _transcribe(message, seat)
        if message.role == "assistant" and message.content is not None:
            text = _text(message.content)
    failure = f"it reported an error: {_text(answer.error)[:500]}" if answer.error else None
    return Reply(text, failure, usage=_usage(answer))


def _transcribe(message: Said, seat: Seat) -> None:
    if text := _text(message.content):
        kinds: dict[str, Any] = {"user": "user", "system": "system", "tool": "tool_result"}
        seat.emit(Event(kinds.get(message.role, "text"), text))
    for call in message.tool_calls or ():
        arguments = call.input if isinstance(call.input, dict | None) else {"input": call.input}
        seat.emit(Event("tool_call", tool=call.tool, call_id=call.id, arguments=arguments))
        if call.output is not None:
            failed = call.status not in (None, "ok", "unknown")
            seat.emit(Event("tool_result", _text(call.output), call.tool, call.id, failed=failed))


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and content and all(map(_is_block, content)):
        texts = (
            block.get("text", block.get("value")) for block in content if block["type"] == "text"
        )
        return "\n".join(map(_text, texts))
    return to_json(content).decode()


def _is_block(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") in ("text", "image", "file")


def _usage(answer: Answer) -> Usage:
    tokens = answer.token_usage or Tokens()
    prompt, output, cached = (
        None if (figure := _figure(count)) is None else int(figure)
        for count in (tokens.input, tokens.output, tokens.cached)
    )
    return Usage(prompt, output, _figure(answer.cost_usd), cached)


def _figure(value: float | None) -> float | None:
    return value if value is not None and 0 <= value < _LARGEST_FIGURE else None


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        nested = (
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        )
        if not (level := [item for items in nested for item in items]):
            return True
    return False
