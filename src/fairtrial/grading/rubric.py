"""A judge's opinion of the work: a free score, a checklist, or scores within described ranges."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fairtrial.grading.judge import LOG, SIZES, Incomplete, Judge, Question, Undecided
from fairtrial.grading.protocol import Work
from fairtrial.grading.values import storable
from fairtrial.grading.verdict import PASS_MARK, Aspect, Verdict, mean, reaches, shorten

VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")

_JOB = "You grade the work of an AI agent, on the evidence alone. Reply with one JSON object:\n"
_FREE = """\
{"score": <number from 0 to 1>, "assertions": [{"text": <what you checked>, \
"passed": <true or false>, "evidence": <a sentence or two>}], "details": <optional object>}"""
_CHECKLIST = """\
{"checks": [{"id": <the item's id>, "satisfied": <true or false>, \
"reasoning": <a sentence or two>}], "overall_reasoning": <a sentence or two>}
Give one entry for every rubric item."""
_RANGES = """\
{"checks": [{"id": <the item's id>, "score": <integer from 0 to 10>, \
"reasoning": <a sentence or two>}]}
Give one entry for every rubric item. An item with no score ranges gets 10 if it is met, else 0."""
_OPERATORS = {
    "correctness": "The answer must support this. Leaving it out does not meet it.",
    "contradiction": "The answer must not conflict with this. It need not mention it.",
}
_FAIR_SCORE = 0.7


class Range(Struct, frozen=True):
    score_range: tuple[int, int]
    outcome: str


class Item(Struct, frozen=True, omit_defaults=True):
    id: str
    outcome: str = ""
    weight: float = 1.0
    min_score: float | None = None
    """A score under this, of 1, fails the trial."""
    operator: str | None = None
    score_ranges: tuple[Range, ...] = ()

    def __str__(self) -> str:
        lines = [f"- [{self.id}]: {self.outcome}"]
        if self.operator:
            lines.append(f"  ({self.operator}) {_OPERATORS[self.operator]}")
        for each in self.score_ranges:
            lines.append("  Score {} to {}: {}".format(*each.score_range, each.outcome))
        return "\n".join(lines)


class Material(Struct, frozen=True):
    """A question for a judge, and the values of its `{{ variables }}`."""

    template: str
    given: Mapping[str, str]
    """What the task's author wrote."""
    untrusted: Mapping[str, str]
    """What the agent wrote, or could shape."""
    images: Sequence[bytes] = ()


class _Finding(Struct):
    text: str = ""
    passed: Any = False
    evidence: str | None = None


class _FreeReply(Struct):
    score: Annotated[float, Meta(ge=0, le=1)]
    assertions: list[_Finding] | None = None
    details: Any = None
    reasoning: Any = None
    """What a prompt of the suite's own commonly asks for."""


class _Mark(Struct):
    id: str | int
    satisfied: bool | None = None
    score: Annotated[float, Meta(ge=0, le=10)] | None = None
    reasoning: str | None = None


class _ItemsReply(Struct):
    checks: list[_Mark]


class Rubric(Struct, frozen=True, omit_defaults=True):
    judge: Judge
    items: tuple[Item, ...] = ()
    """With none, the judge gives one score."""

    def apply(self, work: Work, material: Material) -> Verdict:
        used = set(VARIABLE.findall(material.template))
        question = Question(
            _JOB + (_RANGES if self._ranged else _CHECKLIST if self.items else _FREE),
            lambda quotable: self._text(material, quotable),
            {name: text for name, text in material.untrusted.items() if name in used},
            material.images,
        )
        try:
            verdicts = self.judge.decide(work, question, self._marks if self.items else _free)
        except Undecided as reason:
            return Verdict.crash(str(reason))
        # Of several, one may be the agent's own, retold. The agent would not write a low one.
        lowest = min(verdicts, key=lambda verdict: (verdict.veto is None, verdict.score))
        disputed = any(verdict.score != lowest.score for verdict in verdicts)
        return msgspec.structs.replace(lowest, broken=lowest.broken or disputed, files=(LOG,))

    @property
    def _ranged(self) -> bool:
        return any(item.score_ranges for item in self.items)

    def _text(self, material: Material, quotable: Mapping[str, str]) -> str:
        values = {**material.given, **quotable}
        template = shorten(material.template, SIZES[0])
        text = VARIABLE.sub(lambda found: values.get(found[1], found[0]), template)
        listed = "\n".join(map(str, self.items))
        return f"{text}\n\n# Rubric items\n{listed}" if listed else text

    def _marks(self, value: Any) -> Verdict:
        marks: dict[str, tuple[float, str]] = {}
        for mark in _convert(value, _ItemsReply).checks:
            score = mark.score if self._ranged else mark.satisfied
            if score is not None:
                given = (score / 10 if self._ranged else float(score), mark.reasoning or "")
                key = str(mark.id).strip("[]")
                marks[key] = min(marks.get(key, given), given)
        omitted = [item.id for item in self.items if item.id not in marks]
        if len(omitted) == len(self.items):
            raise ValueError(f"it grades none of the items {', '.join(omitted)}")
        marks |= dict.fromkeys(omitted, (0.0, "The judge left this item out"))
        verdict = self._verdict(marks, complete=not omitted)
        if omitted:
            raise Incomplete(f"it leaves out {', '.join(omitted)}", verdict)
        return verdict

    def _verdict(self, marks: Mapping[str, tuple[float, str]], *, complete: bool) -> Verdict:
        aspects, unmet = [], False
        for item in self.items:
            score, reasoning = marks[item.id]
            met = reaches(score, item.min_score or 0)
            unmet |= not met
            text = f"[{item.id}] {item.outcome}".strip()
            text += f" ({score * 10:g} of 10)" * self._ranged
            aspects.append(Aspect(text, met and reaches(score, _FAIR_SCORE), reasoning))
        score = mean((marks[item.id][0], item.weight) for item in self.items)
        passed = reaches(score, PASS_MARK) and not unmet
        return Verdict(score, passed, tuple(aspects), not complete, "fail" if unmet else None)


def _free(value: Any) -> Verdict:
    reply = _convert(value, _FreeReply)
    aspects = [Aspect(a.text, a.passed is True, a.evidence or "") for a in reply.assertions or ()]
    if not aspects and isinstance(reply.reasoning, str):
        aspects = [Aspect(reply.reasoning, reaches(reply.score, PASS_MARK))]
    return Verdict.scored(reply.score, aspects, details=storable(reply.details))


def _convert(value: Any, shape: type[Any]) -> Any:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
