"""A trial as a trajectory in ATIF, the Agent Trajectory Interchange Format that Harbor reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from fairtrial.model import Event, Record, Usage
from fairtrial.store.runs import RunFolder

VERSION = "ATIF-v1.8"

_SOURCES = {"user": "user", "system": "system", "error": "system"}


def trajectory(folder: RunFolder, record: Record) -> dict[str, Any]:
    groups = list(_grouped(folder.events(record.id))) or [
        [Event("system", "Nothing was recorded.")]
    ]
    steps = [_step(number, events) for number, events in enumerate(groups, 1)]
    provenance, usage = record.provenance, record.usage
    return {
        "schema_version": VERSION,
        "session_id": folder.id,
        "trajectory_id": f"{folder.id}/{record.id}",
        "agent": _present(
            name=record.agent,
            version=provenance.agent_version or "unknown",
            model_name=next(iter(provenance.models), record.reply.model if record.reply else None),
        ),
        "steps": steps,
        "final_metrics": {f"total_{name}": value for name, value in _metrics(usage).items()}
        | {"total_steps": len(steps)},
        "extra": _present(
            task=record.task,
            attempt=record.attempt,
            status=record.status,
            reward=record.score,
            error=record.error,
            flags=list(record.flags) or None,
        ),
    }


def _grouped(events: Iterable[Event]) -> Iterator[list[Event]]:
    """The events of each step: one message, or a turn of the model's with its tools' results."""
    step: list[Event] = []
    over = False
    for event in events:
        alone = event.kind in _SOURCES
        if step and (alone or step[0].kind in _SOURCES or (over and event.kind != "tool_result")):
            yield step
            step, over = [], False
        step.append(event)
        over = over or event.kind == "tool_result"
    if step:
        yield step


def _step(number: int, events: list[Event]) -> dict[str, Any]:
    def joined(*kinds: str) -> str:
        return "\n".join(event.text for event in events if event.kind in kinds)

    calls = [
        {
            "tool_call_id": event.call_id or f"call-{number}-{index}",
            "function_name": event.tool or "unknown",
            "arguments": event.arguments or {},
        }
        for index, event in enumerate(events, 1)
        if event.kind == "tool_call"
    ]
    called = {event.call_id for event in events if event.kind == "tool_call"}
    results = [
        _present(
            source_call_id=event.call_id or None if event.call_id in called else None,
            content=event.text,
            extra={"failed": True} if event.failed else None,
        )
        for event in events
        if event.kind == "tool_result"
    ]
    first = events[0]
    source = _SOURCES.get(first.kind, "agent")
    usage = sum((event.usage for event in events if event.usage), Usage())
    return _present(
        step_id=number,
        timestamp=datetime.fromtimestamp(first.at, UTC).isoformat() if first.at else None,
        source=source,
        message=joined("text", *_SOURCES),
        reasoning_content=joined("thinking") or None,
        tool_calls=calls or None,
        observation={"results": results} if results else None,
        metrics=(_metrics(usage) or None) if source == "agent" else None,
        extra={"error": True} if first.kind == "error" else None,
    )


def _metrics(usage: Usage) -> dict[str, Any]:
    return _present(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        cached_tokens=usage.cache_read_tokens,
        cost_usd=usage.cost_usd,
    )


def _present(**fields: Any) -> dict[str, Any]:
    """ATIF leaves out what is not known."""
    return {name: value for name, value in fields.items() if value is not None}
