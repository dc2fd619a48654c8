"""An agent's attempt, in AgentV's terms: messages, tool calls and figures."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from fairtrial.evals.assertions.context import Facts
from fairtrial.grading.protocol import Work
from fairtrial.grading.values import is_number
from fairtrial.grading.verdict import Call
from fairtrial.model import Event

Messages = list[dict[str, Any]]

_ROLES = ("system", "user", "assistant", "tool")
_EXPLORING = frozenset({"read", "grep", "glob", "search", "list", "websearch", "webfetch"})


class Attempt:
    """A `Submission`. Each part is worked out when a grader first asks for it."""

    def __init__(
        self, work: Work, answer: str, question: str, reported: Any, turn: str | None = None
    ) -> None:
        self.work = work
        self.answer = answer
        self.question = question
        self._reported = reported
        self._turn = turn

    @classmethod
    def at(cls, work: Work) -> Attempt:
        """The whole trial."""
        return cls(work, work.reply.text, work.trial.task.prompt.text, work.notes.get("messages"))

    @cached_property
    def facts(self) -> Facts:
        return msgspec.convert(self.work.trial.task.data, Facts)

    @cached_property
    def reference(self) -> str:
        expected = self.facts.expected_output
        return text_of(expected[-1].get("content")) if expected else ""

    @cached_property
    def messages(self) -> Messages:
        """What the agent said and did: as a `cli` target reported it, or from its transcript."""
        if isinstance(self._reported, list):
            messages = [_message(each) for each in self._reported if isinstance(each, dict)]
        else:
            messages = _from_events(self.events())
        return messages or [{"role": "assistant", "content": self.answer}]

    def events(self) -> Iterator[Event]:
        """The transcript, or its part from the user's message that opens the turn to the next."""
        current = None
        for event in self.work.events():
            if event.kind == "user" and event.call_id:
                current = event.call_id
            if self._turn in (None, current):
                yield event

    @cached_property
    def calls(self) -> list[Call]:
        calls = [call for message in self.messages for call in message.get("tool_calls", ())]
        return msgspec.convert(calls, list[Call])

    @cached_property
    def figures(self) -> Mapping[str, float | None]:
        usage, calls = self.work.usage, self.calls
        tokens = (usage.input_tokens, usage.output_tokens)
        reported = self.work.notes.get("duration_ms")
        replies = sum(message["role"] == "assistant" for message in self.messages)
        exploring = sum(call.tool.lower() in _EXPLORING for call in calls)
        return {
            "duration_ms": reported if is_number(reported) else round(self.work.seconds * 1000),
            "cost_usd": usage.cost_usd,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "tokens": None if None in tokens else sum(count or 0 for count in tokens),
            "tool_calls": len(calls),
            "llm_calls": usage.requests or replies,
            "exploration_ratio": exploring / len(calls) if calls else None,
        }


def text_of(content: Any) -> str:
    """A message's content as text. Data, as against blocks of text, becomes indented JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and content and all(map(_is_text_block, content)):
        return "\n\n".join(block.get("text") or block.get("value") or "" for block in content)
    return json.dumps(content, indent=2, ensure_ascii=False)


def _is_text_block(block: Any) -> bool:
    if not isinstance(block, dict) or block.get("type") not in ("text", "file"):
        return False
    return isinstance(block.get("text") or block.get("value"), str)


def _message(reported: dict[str, Any]) -> dict[str, Any]:
    """The agent wrote it, so only what has the right type is kept."""
    role, calls = reported.get("role"), reported.get("tool_calls")
    message = {"role": role if role in _ROLES else "assistant"}
    message |= _typed(reported, content=(str, list, dict), name=str, metadata=dict)
    message |= _typed(reported, start_time=str, end_time=str, duration_ms=(int, float))
    if isinstance(calls, list):
        message["tool_calls"] = [_call(call) for call in calls if isinstance(call, dict)]
    return message


def _call(reported: dict[str, Any]) -> dict[str, Any]:
    kept = _typed(reported, input=object, output=object, id=str, duration_ms=(int, float))
    kept |= _typed(reported, status=str, start_time=str, end_time=str)
    with suppress(KeyError, ValueError, TypeError):
        start, end = (datetime.fromisoformat(kept[key]) for key in ("start_time", "end_time"))
        kept.setdefault("duration_ms", round((end - start).total_seconds() * 1000))
    return {"tool": str(reported.get("tool")), **kept}


def _typed(mapping: dict[str, Any], **types: Any) -> dict[str, Any]:
    given = {key: mapping[key] for key in types if mapping.get(key) is not None}
    return {key: value for key, value in given.items() if isinstance(value, types[key])}


def _from_events(events: Iterable[Event]) -> Messages:
    """One assistant message for each of the model's turns, with each result on its call."""
    from fairtrial.agents.tools import common_call

    messages: Messages = []
    waiting: dict[str | None, tuple[dict[str, Any], float | None]] = {}
    turn_is_over = True
    for event in events:
        if event.kind in ("text", "tool_call") and turn_is_over:
            messages.append({"role": "assistant"})
        if event.kind == "text":
            said = messages[-1].get("content")
            messages[-1]["content"] = f"{said}\n\n{event.text}" if said else event.text
        elif event.kind == "tool_call":
            tool, arguments = common_call(event.tool or "", event.arguments)
            call = _call({"tool": tool, "input": arguments, "id": event.call_id})
            messages[-1].setdefault("tool_calls", []).append(call)
            waiting[event.call_id] = call, event.at
        elif event.kind == "tool_result" and event.call_id in waiting:
            call, started = waiting.pop(event.call_id)
            call |= {"output": event.text, "status": "error" if event.failed else "ok"}
            if started and event.at:
                call["duration_ms"] = max(round((event.at - started) * 1000), 0)
        turn_is_over = event.kind not in ("text", "tool_call") or event.usage is not None
    return messages
