"""Targets that run nothing: `mock`, and the recordings `replay` and `copilot-log`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from fairtrial.agents.protocol import Needs, Seat
from fairtrial.evals.targets.answers import Answer, answer_in, decoded, deliver
from fairtrial.formats import Findings, Map, read_jsonl, read_text
from fairtrial.model import InputError, Problem, Prompt, Reply

if TYPE_CHECKING:
    from fairtrial.evals.suites.nouns import Test
    from fairtrial.evals.targets.catalog import Target

REPLAY_KEYS = ("fixtures", "transcripts", "source_target", "suite", "eval_path", "variant")
LOG_KEYS = ("session_dir", "session_id", "session_state_dir", "discover", "cwd")
_FIGURES = ("token_usage", "cost_usd", "duration_ms")


class Recording(Struct, frozen=True):
    answer: Answer

    def needs(self, environ: Mapping[str, str]) -> Needs:
        return Needs()

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        return deliver(self.answer, seat)


class Fixtures:
    """The answers in a `replay` target's file."""

    def __init__(self, target: Target, found: Findings) -> None:
        self.target, self.found = target, found
        self._key = key = "transcripts" if "transcripts" in target.settings else "fixtures"
        self._rows: dict[str, list[Map]] = {}
        is_named = key == "transcripts" or target.require("source_target", found)
        if not (target.require(key, found) and is_named):
            return
        source, variant = (found.text(target.settings, key) for key in ("source_target", "variant"))
        path = Path(target.path(key, found))
        with found.catching(target.settings, key):
            rows = [row for row in read_jsonl(path) if isinstance(row, Map)]
            target.files.project.hidden.add(path)
            for row in _joined(rows) if key == "transcripts" else rows:
                fits = source in (None, row.get("source_target")) and row.get("variant") == variant
                if fits and not row.get("attempt"):
                    self._rows.setdefault(str(row.get("test_id")), []).append(row)

    def recording(self, test: Test) -> Recording:
        settings = self.target.settings
        suite = self.found.text(settings, "suite", test.suite.name)
        path = "/" + self.found.text(settings, "eval_path", str(test.suite.files.suite))
        name = test.id
        if not settings.get("source_target") and len(self._rows) == len(test.suite.tests) == 1:
            [name] = self._rows  # An imported session has its own id, and not a test's.
        rows = [
            row
            for row in self._rows.get(name, ())
            if row.get("suite", suite) == suite
            and path.endswith(f"/{os.path.normpath(str(row.get('eval_path') or path[1:]))}")
        ]
        answer = answer_in(rows[0]) if len(rows) == 1 else None
        if answer is None:
            trouble = "more than one" if len(rows) > 1 else "no usable"
            message = f"there is {trouble} recording of '{test.id}' in suite '{suite}'"
            self.found.error(message, settings, self._key)
        return Recording(answer or Answer())


def _joined(lines: list[Map]) -> Iterator[Map]:
    """A transcript has a line for each message. These are its rows as fixtures."""
    sessions: dict[tuple[str, str], list[Map]] = {}
    for line in lines:
        sessions.setdefault((str(line.get("test_id")), str(line.get("target"))), []).append(line)
    for (test, source), messages in sessions.items():
        messages.sort(key=lambda each: Findings().number(each, "message_index", 0))
        row = Map()
        row.update({name: messages[0].get(f"transcript_{name}") for name in _FIGURES})
        row.update(test_id=test, source_target=source, output=messages)
        yield row


def copilot_session(target: Target, found: Findings) -> Recording:
    """The session that a `copilot-log` target names."""
    events = [each for each in _events(_session_folder(target, found)) if "type" in each]
    usage = [
        metrics.get("usage") or {}
        for event in events
        if event["type"] == "session.shutdown"
        for metrics in (event["data"].get("modelMetrics") or {}).values()
    ]
    tokens = {kind: sum(u.get(f"{kind}Tokens", 0) for u in usage) for kind in ("input", "output")}
    answer = answer_in({"output": _messages(events), "token_usage": tokens if usage else None})
    if answer is None:
        raise InputError("the Copilot session holds no messages")
    return Recording(answer)


def _session_folder(target: Target, found: Findings) -> Path:
    settings = target.settings
    if settings.get("session_dir"):
        return Path(target.path("session_dir", found))
    named = settings.get("session_state_dir") and target.path("session_state_dir", found)
    sessions = Path(named or Path.home() / ".copilot/session-state")
    if session := found.text(settings, "session_id"):
        return sessions / session
    if not found.choice(settings, "discover", ("latest",)):
        raise InputError("copilot-log needs session_dir, session_id or `discover: latest`")
    cwd = settings.get("cwd") and target.path("cwd", found)
    for log in sorted(sessions.glob("*/events.jsonl"), key=os.path.getmtime, reverse=True):
        contexts = (event["data"].get("context") or {} for event in _events(log.parent))
        if not cwd or next(contexts, {}).get("cwd") == cwd:
            return log.parent
    raise InputError(Problem(f"there is no Copilot session in {sessions}"))


def _events(session: Path) -> Iterator[dict[str, Any]]:
    """A session that is still running ends in half a line."""
    for event in filter(None, map(decoded, read_text(session / "events.jsonl").split("\n"))):
        yield event | {"data": event["data"] if isinstance(event.get("data"), dict) else {}}


def _messages(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    results = {
        event["data"].get("toolCallId"): event["data"].get("result")
        for event in events
        if event["type"] == "tool.execution_complete"
    }
    messages = []
    for kind, data in ((event["type"], event["data"]) for event in events):
        if kind in ("user.message", "assistant.message"):
            calls = [
                {
                    "tool": request.get("name") or request.get("toolName") or "",
                    "input": request.get("arguments"),
                    "output": results.get(request.get("toolCallId")),
                    "id": request.get("toolCallId"),
                }
                for request in data.get("toolRequests") or ()
            ]
            role, content = kind.partition(".")[0], data.get("content") or None
            messages.append({"role": role, "content": content, "tool_calls": calls})
        elif kind == "skill.invoked":
            call = {"tool": "Skill", "input": {"skill": data.get("name")}}
            messages.append({"role": "assistant", "tool_calls": [call]})
    return messages
