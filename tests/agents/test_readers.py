"""An agent can write anything to its own output."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.agents import BUILT_IN
from fairtrial.agents.claude import ClaudeReader
from fairtrial.agents.pi import PiReader
from fairtrial.agents.reader import MOST_EVENTS
from fairtrial.agents.tools import common_call
from fairtrial.agents.untrusted import LONGEST_TEXT, Json
from fairtrial.model import Event, load

WORDS = [
    *("message_end", "tool_execution_end", "assistant", "user", "result", "system", "init"),
    *("item.started", "item.completed", "turn.failed", "turn.completed", "command_execution"),
    *("file_change", "message", "tool_use", "tool_result", "toolCall", "text", "step_finish"),
    *("error", "assistant.message", "tool.execution_complete", "session.error", "tool"),
    *("\ud800", "\x00", "bash -lc 'open"),
]
KEYS = [
    *("type", "message", "role", "content", "usage", "input", "output", "arguments", "name", "id"),
    *("item", "command", "changes", "part", "state", "tokens", "data", "toolRequests", "stats"),
    *("messages", "extra", "response", "choices", "tool_calls", "info", "exit_status", "text"),
    *("modelMetrics", "parameters", "error", "result", "input_tokens", "stopReason", "\udfff"),
]
LEAVES = st.sampled_from([*WORDS, None, True, -5, 7, 10**30, 1.5, float("nan")])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


def read(kind, *lines, report=None):
    events = []
    reader = kind(events.append, lambda *_: None)
    for line in lines:
        reader.feed(line if isinstance(line, bytes) else json.dumps(line).encode())
    reader.finish(Json(report))
    return reader, events


def pi_says(*content, **fields):
    return {"type": "message_end", "message": {"role": "assistant", "content": content, **fields}}


@settings(max_examples=30)
@given(VALUES)
def test_any_value_anywhere_in_an_event_gives_a_transcript_that_can_be_stored(value):
    fields = dict.fromkeys(KEYS, value)
    parts = [fields | {"type": word, "role": "assistant"} for word in WORDS]
    holders = [
        {"message": part | {"content": [part]}, "item": part, "part": part} for part in parts
    ]
    lines = [fields | {"type": word} for word in WORDS]
    lines += [holder | {"type": word} for word in WORDS[:9] for holder in holders[10:18]]
    for path in BUILT_IN.values():
        reader, events = read(load(path).reader, *lines, report=fields)
        msgspec.json.decode(msgspec.json.encode(events), type=list[Event])
        msgspec.json.encode([reader.answer, reader.failure, reader.model, reader.version])
        assert 0 <= (reader.usage.input_tokens or 0) < 2**63


@pytest.mark.parametrize(
    "junk", [b"\xff\xfe", b"{", b'{"a":' * 100_000, b'{"n":' + b"9" * 9000 + b"}"], ids=len
)
def test_a_bad_line_is_passed_over(junk):
    reader, _ = read(PiReader, junk, pi_says({"type": "text", "text": "half \ud83d pair\u2028"}))
    assert reader.answer == "half ? pair\u2028"


def test_long_text_and_deep_arguments_are_cut_and_say_so():
    deep = json.loads('{"a":' * 500 + "1" + "}" * 500)
    long = {"type": "text", "text": "x" * (LONGEST_TEXT + 5)}
    reader, (text, call) = read(PiReader, pi_says(long, {"type": "toolCall", "arguments": deep}))
    assert text.text.endswith("[cut: 5 more characters]")
    assert json.dumps(call.arguments).count("{") == 20 and "[cut]" in json.dumps(call.arguments)
    assert reader.answer == long["text"]


def test_an_endless_transcript_is_cut_and_the_answer_is_kept():
    flood = pi_says(*[{"type": "text", "text": "again"}] * (MOST_EVENTS + 50))
    reader, events = read(PiReader, flood, pi_says({"type": "text", "text": "last"}))
    assert len(events) == MOST_EVENTS + 1 and events[-1].text.startswith("[cut")
    assert reader.answer == "last"


def test_only_pis_last_message_tells_whether_it_failed():
    error, fine = pi_says(stopReason="error", errorMessage="500"), pi_says(stopReason="stop")
    assert read(PiReader, error, fine)[0].failure is None
    assert read(PiReader, fine, error)[0].failure == "500"


def test_usage_that_claude_repeats_is_counted_once():
    message = {"id": "a", "content": [], "usage": {"input_tokens": 9, "output_tokens": 1}}
    line = {"type": "assistant", "message": message}
    total = {"type": "result", "modelUsage": {"m": {"inputTokens": 9, "outputTokens": 30}}}
    usage = read(ClaudeReader, line, line, total)[0].usage
    assert (usage.input_tokens, usage.output_tokens, usage.requests) == (9, 30, 1)


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("read", {"path": "a"}, ("Read", {"file_path": "a"})),
        ("create", {"path": "a", "file_text": "b"}, ("Write", {"file_path": "a", "content": "b"})),
        (
            "edit",
            {"filePath": "a", "oldString": "b"},
            ("Edit", {"file_path": "a", "old_string": "b"}),
        ),
        ("command_execution", {"command": "ls"}, ("Bash", {"command": "ls"})),
        ("activate_skill", {"name": "tidy"}, ("Skill", {"skill": "tidy"})),
        ("grep", {"path": "a"}, ("grep", {"path": "a"})),
    ],
)
def test_common_names(tool, arguments, expected):
    assert common_call(tool, arguments) == expected
