"""What a script is told about an attempt, in the shape that AgentV's SDK checks."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from fairtrial.evals.assertions.attachments import image_path
from fairtrial.evals.assertions.attempt import Attempt, Messages, text_of
from fairtrial.evals.assertions.context import snake_case

_STATUSES = ("ok", "error", "timeout", "cancelled", "unknown")

LONGEST_INLINE = 50_000
"""A longer answer is handed over in a file."""


def payload(attempt: Attempt, config: dict[str, Any] | None = None) -> dict[str, Any]:
    work, facts = attempt.work, attempt.facts
    messages = [_with_blocks(message, attempt) for message in _transcript(attempt)]
    summary = _summary(attempt)
    figures = _figures(attempt)
    known = {key: value for key, value in figures.items() if value is not None}
    whole = {
        "output": attempt.answer,
        "input": [_with_blocks(message, attempt) for message in facts.input],
        "expected_output": facts.expected_output,
        "messages": messages,
        "criteria": facts.criteria,
        "input_files": work.trial.task.prompt.files,
        "metadata": facts.metadata or None,
        "config": config or None,
        "workspace_path": work.paths.workspace,
        "file_changes": work.diff() or None,
        "trace_summary": summary,
        "trace": {**summary, **known, "messages": messages, "events": _events(messages)},
        **figures,
    }
    return {key: _snake_cased(value) for key, value in whole.items()}


def script_payload(attempt: Attempt, config: dict[str, Any] | None) -> dict[str, Any]:
    whole = payload(attempt, config)
    if len(attempt.answer) > LONGEST_INLINE:
        path = attempt.work.put("output.json", json.dumps(attempt.answer))
        whole |= {"output": None, "output_path": path}
    return whole


def _transcript(attempt: Attempt) -> Messages:
    if any(message["role"] in ("user", "system") for message in attempt.messages):
        return attempt.messages
    asked = [{**each, "content": text_of(each.get("content"))} for each in attempt.facts.input]
    return asked + attempt.messages


def _with_blocks(message: dict[str, Any], attempt: Attempt) -> dict[str, Any]:
    """Content that is a list holds only blocks, and an image is a file."""
    if not isinstance(message.get("content"), list):
        return message
    blocks = []
    for block in message["content"]:
        if not isinstance(block, dict):
            block = {"type": "text", "text": str(block), "value": str(block)}
        elif block.get("type") == "image" and "source" in block:
            path = image_path(block, attempt.work)
            block = {"type": "image", "media_type": block.get("media_type"), "path": path}
        blocks.append(block)
    return {**message, "content": blocks}


def _summary(attempt: Attempt) -> dict[str, Any]:
    durations: dict[str, list[float]] = {}
    for call in attempt.calls:
        if call.duration_ms is not None:
            durations.setdefault(call.tool, []).append(call.duration_ms)
    return {
        "event_count": len(attempt.calls),
        "tool_calls": Counter(call.tool for call in attempt.calls),
        "error_count": sum(event.kind == "error" for event in attempt.events()),
        "llm_call_count": attempt.figures["llm_calls"],
        **({"tool_durations": durations} if durations else {}),
    }


def _figures(attempt: Attempt) -> dict[str, Any]:
    usage = attempt.work.usage
    tokens = {
        "input": usage.input_tokens,
        "output": usage.output_tokens,
        "cached": usage.cache_read_tokens,
        "reasoning": usage.reasoning_tokens,
    }
    counted = {key: count for key, count in tokens.items() if count is not None}
    start = next((event.at for event in attempt.events() if event.at), None)
    return {
        "token_usage": counted if {"input", "output"} <= counted.keys() else None,
        "cost_usd": usage.cost_usd,
        "duration_ms": attempt.figures["duration_ms"],
        "start_time": start and _time(start),
        "end_time": start and _time(start + attempt.work.seconds),
    }


def _time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _events(messages: Messages) -> list[dict[str, Any]]:
    events = [event for each in enumerate(messages) for event in _events_of(*each)]
    replies = [each for each in events if each.get("message", {}).get("role") == "assistant"]
    if replies:
        last = replies[-1]
        events.append({**last, **_event("final_response", "final-response", last["event_id"])})
    return [{**event, "ordinal": ordinal} for ordinal, event in enumerate(events)]


def _events_of(index: int, message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    name = f"message-{index}"
    said = {key: message[key] for key in ("role", "content") if key in message}
    yield {"type": "message", "event_id": name, "message": said}
    for at, call in enumerate(message.get("tool_calls") or ()):
        keys = {"tool": "name", "id": "call_id", "input": "input", "output": "output"}
        tool = {new: call[old] for old, new in keys.items() if old in call}
        tool["status"] = call.get("status") if call.get("status") in _STATUSES else "ok"
        times = {"duration_ms": "duration_ms", "start_time": "timestamp"}
        timing = {new: call[old] for old, new in times.items() if old in call}
        event = f"{name}-tool-{at}"
        yield {**_event("tool_call", event, name), "tool": tool, **timing}
        if "output" in call:
            yield {**_event("tool_result", f"{event}-result", event), "tool": tool}


def _event(kind: str, name: str, parent: str) -> dict[str, str]:
    return {"type": kind, "event_id": name, "parent_event_id": parent}


def _snake_cased(value: Any) -> Any:
    if isinstance(value, dict):
        return {snake_case(key): _snake_cased(item) for key, item in value.items()}
    return list(map(_snake_cased, value)) if isinstance(value, list) else value
