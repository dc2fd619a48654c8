"""Turns what an agent reports into the one transcript form."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from fairtrial.agents.untrusted import Json, shorten
from fairtrial.model import Event, Usage

LONGEST_LINE = 16 << 20
MOST_EVENTS = 20_000
MOST_CHARACTERS = 32 << 20
_LONGEST_NAME = 200
_LONGEST_FAILURE = 2000


def tokens(
    *,
    prompt: int,
    output: int | None,
    cache_read: int,
    cache_write: int | None = None,
    reasoning: int | None = None,
) -> Usage:
    """`prompt` includes both cache counts, and `output` includes reasoning."""
    return Usage(prompt, output, None, cache_read, cache_write, reasoning, source="agent")


class Reader:
    """One run of one CLI. Each adapter's subclass knows that CLI's events.

    The agent can write what it likes to its own output, so nothing here raises.
    """

    def __init__(self, emit: Callable[[Event], None], spend: Callable[[Usage, str], None]) -> None:
        """`spend` gets usage as it is reported, with the model's name if that is known."""
        self._emit, self._spend = emit, spend
        self._events = self._characters = 0
        self.answer = ""
        self.failure: str | None = None
        self.usage = Usage()
        self.model = self.version = ""
        self.began = False
        """Whether the model has had a turn. Until then, it cannot have forged an event."""
        self.ended = False
        """Whether the CLI has said that its work is over."""

    def read(self, kind: str, event: Json) -> None:
        """Take in one line of output, whose `type` is `kind`."""

    def finish(self, report: Json) -> None:
        """Take in the file that the CLI wrote as it ended, if it writes one."""

    def feed(self, line: bytes) -> None:
        if line.startswith(b"{") and len(line) <= LONGEST_LINE:
            event = Json.parse(line)
            self.read(event["type"].text, event)

    def turn(self, events: list[Event], usage: Usage | None = None) -> None:
        """Add what the model said and did in one turn. Its last words are the answer."""
        events = [event for event in events if event.text or event.kind == "tool_call"]
        self.answer = "\n".join(e.text for e in events if e.kind == "text") or self.answer
        if usage and (usage.input_tokens or usage.output_tokens):
            usage = replace(usage, requests=1)
            self.spend(usage)
            if events:
                events[-1] = replace(events[-1], usage=usage)
        for event in events:
            self.began = True
            self.add(event)

    def result(self, call_id: Json, text: str, *, failed: object, tool: str = "") -> None:
        name, number = tool[:_LONGEST_NAME] or None, call_id.text[:_LONGEST_NAME] or None
        self.add(Event("tool_result", text, name, number, failed=bool(failed)))

    def fail(self, reason: str) -> None:
        self.failure = shorten(reason, _LONGEST_FAILURE) or "it reported an error"
        self.add(Event("error", self.failure))

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self._spend(usage, self.model)

    def settle(self, total: Usage) -> None:
        """Take the CLI's own total, and spend the part of it that no turn has reported."""
        rest = {
            name: max(getattr(total, name) - (getattr(self.usage, name) or 0), 0)
            for name in Usage.__struct_fields__
            if name.endswith("_tokens") and getattr(total, name) is not None
        }
        if any(rest.values()):
            self.spend(replace(total, **rest))

    def add(self, event: Event) -> None:
        if self._is_full():
            return
        event = replace(event, text=shorten(event.text))
        self._events += 1
        self._characters += len(event.text) + len(str(event.arguments))
        self._emit(event)
        if self._is_full():
            self._emit(Event("system", "[cut: the rest is in agent.stdout.log]"))

    def _is_full(self) -> bool:
        return self._events >= MOST_EVENTS or self._characters >= MOST_CHARACTERS


def call(tool: str, call_id: Json, arguments: Json) -> Event:
    name, number = tool[:_LONGEST_NAME] or "unknown", call_id.text[:_LONGEST_NAME] or None
    return Event("tool_call", tool=name, call_id=number, arguments=arguments.arguments)


def block(part: Json) -> Event:
    """One block of a message in Anthropic's form, which Pi's follows closely."""
    match part["type"].text:
        case "tool_use" | "toolCall":
            return call(part["name"].text, part["id"], part["input"] or part["arguments"])
        case "thinking":
            return Event("thinking", part["thinking"].text)
    return Event("text", part["text"].text)
