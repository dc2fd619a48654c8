"""Grades a conversation: each turn by its own assertions, and then the whole transcript."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals.assertions.attempt import Attempt, Messages, text_of
from fairtrial.evals.assertions.entries import Assertion
from fairtrial.grading.combine import Mean, aspects_of
from fairtrial.grading.protocol import Work
from fairtrial.grading.verdict import Verdict, mean, reaches
from fairtrial.model import Check, Problem


class Conversation(Struct, frozen=True, omit_defaults=True):
    turns: tuple[tuple[Assertion, ...], ...]
    whole: tuple[Assertion, ...]
    threshold: float
    aggregation: str = "mean"
    stop_on_failure: bool = False

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return Mean(sum(self.turns, self.whole)).problems(environ)

    def grade(self, work: Work) -> Sequence[Check]:
        facts, replies = Attempt.at(work).facts, work.notes.get("turns", [])
        history, parts, stopped = list(facts.input), [], False
        for at, (turn, assertions) in enumerate(zip(facts.turns, self.turns, strict=True)):
            name = f"turn-{at + 1}"
            if stopped or at >= len(replies):
                verdict = Verdict.crash("The conversation ended before this turn")
                parts.append(replace(verdict, name=name, kind="turn"))
                continue
            answer = replies[at]["output"]
            history.append({"role": "user", "content": turn.input})
            seen = _window(history, facts.window_size)
            history.append({"role": "assistant", "content": answer})
            if assertions:
                attempt = Attempt(
                    work, answer, _transcript(seen), replies[at].get("messages"), name
                )
                attempt.facts = replace(facts, input=seen, expected_output=turn.expected_output)
                parts.append(self._score(name, assertions, attempt))
                stopped = self.stop_on_failure and not parts[-1].passed
        if self.whole:
            asked = _transcript([each for each in history if each.get("role") != "assistant"])
            attempt = Attempt(work, _transcript(history), asked, _all_messages(replies))
            attempt.facts = replace(facts, input=history)
            parts.append(self._score("conversation", self.whole, attempt))
        return [self._aggregate(parts).check()]

    def _score(self, name: str, assertions: tuple[Assertion, ...], attempt: Attempt) -> Verdict:
        return replace(Mean(assertions, self.threshold).score(attempt), name=name, kind="turn")

    def _aggregate(self, parts: list[Verdict]) -> Verdict:
        counted = parts
        if self.aggregation == "max":
            counted = [max(parts, key=lambda part: (part.passed, part.score))]
        scores = [part.score for part in counted]
        score = min(scores) if self.aggregation == "min" else mean((each, 1) for each in scores)
        vetoed = any(part.veto for part in counted)
        return Verdict(
            score,
            reaches(score, self.threshold) and not vetoed,
            aspects_of(parts),
            veto="fail" if vetoed else None,
            parts=tuple(parts),
            name="conversation",
            kind="conversation",
        )


def _window(history: Messages, turns: int | None) -> Messages:
    if not turns:
        return list(history)
    system = [message for message in history if message.get("role") == "system"]
    return system + [message for message in history if message not in system][-2 * turns :]


def _transcript(history: Messages) -> str:
    return "\n\n".join(f"{each.get('role')}: {text_of(each.get('content'))}" for each in history)


def _all_messages(replies: list[dict[str, Any]]) -> Messages | None:
    """What a `cli` target reported over all turns. Other agents' calls are in the transcript."""
    return [message for reply in replies for message in reply.get("messages") or ()] or None
