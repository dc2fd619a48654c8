"""Reads a provider's reply as it passes: its counts, its model, and whether it came whole."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from fairtrial.gateway.calls import Call, parse, whole
from fairtrial.model import Api, Usage

LARGEST_BODY = 64 * 2**20
_BYTES_PER_TOKEN = 4
_EVENT_END = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)
_WRITTEN = re.compile(
    rb'"(?:text|content|delta|thinking|reasoning\w*|arguments|partial_json)"'
    rb': ?"((?:[^"\\]++|\\.)*+)"'
)
# Nearly all events only carry a few words, and are not worth parsing.
_MORE_THAN_WORDS = re.compile(
    rb'"(?:(?:usage\w*|finish_reason|finishReason|blockReason)"\s*:\s*[^n\s]|error"|message_stop"'
    rb'|response\.(?:completed|incomplete|failed|[\w.]+\.done)")|\[DONE]'
)
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")


def dig(value: Any, *path: str | int) -> Any:
    """What is at a path in JSON of any shape, or `None`."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


class Meter:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._pending = bytearray()
        self._written = 0
        self._counts: dict[str, Any] = {}
        self.model: str | None = None
        self.context: dict[str, str] = {}
        """What, besides the model, sets the price."""
        self.error: Any = None
        """An error that came in place of the reply, or in the middle of it."""
        self.finished = False

    def read_body(self, body: bytes) -> None:
        self._written += _written(body)
        reply = parse(body)
        self.finished = isinstance(reply, dict | list)
        for part in reply if isinstance(reply, list) else [reply]:  # Gemini streams a list, too.
            self._read(part)

    def read_stream(self, chunk: bytes) -> bytes:
        """The events that this chunk completes, to pass on. An empty chunk ends the stream."""
        is_whole = not self._pending and chunk.endswith(b"\n\n")
        if is_whole and self.model and not _MORE_THAN_WORDS.search(chunk):
            self._written += _written(chunk)
            return chunk
        searched = max(0, len(self._pending) - 3)
        self._pending += chunk
        ends = [found.end() for found in _EVENT_END.finditer(self._pending, searched)]
        ends = ends if chunk else [len(self._pending)]
        events = [bytes(self._pending[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
        del self._pending[: ends[-1] if ends else 0]
        if len(self._pending) > LARGEST_BODY:
            raise ConnectionError("one event is too large")
        return b"".join(event for event in events if self._read_event(event))

    @property
    def usage(self) -> Usage | None:
        """The provider's latest counts."""
        usage = _COUNTS[self._call.route.api or "chat"](self._counts)
        return usage if usage.input_tokens or usage.output_tokens else None

    @property
    def estimate(self) -> tuple[int, int]:
        """Input and output tokens, going by length."""
        return -(-len(self._call.body) // _BYTES_PER_TOKEN), -(-self._written // _BYTES_PER_TOKEN)

    @property
    def extras(self) -> dict[str, int]:
        """What is billed at a rate of its own."""
        paths = {
            "cache_write_1h_tokens": ("cache_creation", "ephemeral_1h_input_tokens"),
            "web_searches": ("server_tool_use", "web_search_requests"),
        }
        return {unit: n for unit, path in paths.items() if (n := whole(dig(self._counts, *path)))}

    def _read_event(self, event: bytes) -> bool:
        """Whether the caller is to get the event."""
        data = b"\n".join(_DATA.findall(event))
        self.finished |= data.strip() == b"[DONE]"
        parsed = parse(data)
        self._read(parsed)
        if not str(dig(parsed, "type")).endswith(".done"):  # These repeat what has been sent.
            self._written += _written(data)
        # Code that did not ask for the counts expects a choice in every chunk.
        unasked = self._call.usage_forced and dig(parsed, "usage") and not dig(parsed, "choices")
        return not unasked

    def _read(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        inner = event.get("response") or event.get("message")
        reply = inner if isinstance(inner, dict) else event
        counts = reply.get("usage") or reply.get("usageMetadata") or dig(event, "x_groq", "usage")
        if isinstance(counts := counts or dig(event, "choices", 0, "usage"), dict):
            self._counts |= {name: count for name, count in counts.items() if count}
        if isinstance(model := reply.get("model") or reply.get("modelVersion"), str):
            self.model = model[:200]
        for name in ("service_tier", "speed"):
            if isinstance(value := reply.get(name) or self._counts.get(name), str):
                self.context[name] = value
        failed = event.get("type") in ("error", "response.failed")
        self.error = reply.get("error") or (event if failed else self.error)
        self.finished |= bool(
            event.get("type") in _LAST_EVENTS
            or dig(event, "choices", 0, "finish_reason")
            or dig(event, "candidates", 0, "finishReason")
            or dig(event, "promptFeedback", "blockReason")
        )


def _openai(counts: dict[str, Any]) -> Usage:
    given, made = ("prompt", "completion") if "prompt_tokens" in counts else ("input", "output")
    prompt = whole(counts.get(f"{given}_tokens"))
    # xAI and Gemini leave reasoning out of the completion's count, but not out of the total.
    output = max(whole(counts.get(f"{made}_tokens")), whole(counts.get("total_tokens")) - prompt)
    cache = counts.get(f"{given}_tokens_details")
    read = dig(cache, "cached_tokens") or counts.get("prompt_cache_hit_tokens")
    return Usage(
        prompt,
        output,
        cache_read_tokens=whole(read or counts.get("cached_tokens")),
        cache_write_tokens=whole(dig(cache, "cache_write_tokens")),
        reasoning_tokens=_known(dig(counts, f"{made}_tokens_details", "reasoning_tokens")),
    )


def _anthropic(counts: dict[str, Any]) -> Usage:
    read = whole(counts.get("cache_read_input_tokens"))
    written = whole(counts.get("cache_creation_input_tokens"))
    return Usage(
        whole(counts.get("input_tokens")) + read + written,
        whole(counts.get("output_tokens")),
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=_known(dig(counts, "output_tokens_details", "thinking_tokens")),
    )


def _gemini(counts: dict[str, Any]) -> Usage:
    thoughts = whole(counts.get("thoughtsTokenCount"))
    return Usage(
        whole(counts.get("promptTokenCount")) + whole(counts.get("toolUsePromptTokenCount")),
        whole(counts.get("candidatesTokenCount")) + thoughts,
        cache_read_tokens=whole(counts.get("cachedContentTokenCount")),
        cache_write_tokens=0,
        reasoning_tokens=thoughts,
    )


_COUNTS: dict[Api, Callable[[dict[str, Any]], Usage]] = {
    "chat": _openai,
    "responses": _openai,
    "anthropic": _anthropic,
    "gemini": _gemini,
}


def _known(count: object) -> int | None:
    return None if count is None else whole(count)


def _written(data: bytes) -> int:
    return sum(map(len, _WRITTEN.findall(data)))
