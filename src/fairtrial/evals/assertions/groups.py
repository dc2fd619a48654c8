"""Assertions made of others: `assert-set` and `composite`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from fairtrial.evals.assertions.attempt import text_of
from fairtrial.evals.assertions.commands import read_command
from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS, read_entries
from fairtrial.evals.assertions.programs import Program
from fairtrial.evals.assertions.replies import from_script
from fairtrial.evals.assertions.rubrics import read_judge, read_prompt
from fairtrial.formats import Map, did_you_mean
from fairtrial.grading.combine import Criterion, Group, Mean, Vote
from fairtrial.grading.rubric import VARIABLE, Material, Rubric
from fairtrial.grading.verdict import Scorer, Submission, Verdict
from fairtrial.model import Problem

_RESULTS = "EVALUATOR_RESULTS_JSON"
_AGGREGATOR_KEYS = {
    "weighted_average": ("weights",),
    "threshold": ("threshold",),
    "script": ("path", "cwd", "pass_env"),
    "llm-rubric": ("prompt", "target", "temperature"),
    "llm-grader": ("prompt", "target", "temperature"),
}


class ScriptGroup(Group, frozen=True):
    program: Program

    def join(self, parts: Sequence[Verdict], submission: Submission) -> Verdict:
        outcome = self.program.run(submission.work, {"results": _results(parts)})
        if outcome.exit_code == 0 and "{" not in outcome.stdout:
            return Verdict.crash("The aggregator printed no score")
        return from_script(outcome)


class JudgedGroup(Group, frozen=True):
    rubric: Rubric
    template: str

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return super().problems(environ) + self.rubric.judge.problems(environ)

    def join(self, parts: Sequence[Verdict], submission: Submission) -> Verdict:
        # The members' evidence quotes the agent.
        material = Material(self.template, {}, {_RESULTS: text_of(_results(parts))})
        return self.rubric.apply(submission.work, material)


def assert_set(entry: Map, context: Context) -> Scorer:
    context.keys(entry, (*COMMON_KEYS, "assert", "threshold"))
    pass_mark = context.problems.number(entry, "threshold", 1.0, least=0, most=1)
    return Mean(_members(entry, context), pass_mark)


def composite(entry: Map, context: Context) -> Scorer | None:
    found = context.problems
    context.keys(entry, (*COMMON_KEYS, "assert", "aggregator"))
    members, node = _members(entry, context), found.mapping(entry, "aggregator")
    kind = found.choice(node, "type", _AGGREGATOR_KEYS, "weighted_average")
    context.keys(node, ("type", *_AGGREGATOR_KEYS[kind]))
    if kind == "weighted_average":
        return Mean(_weighted(members, found.mapping(node, "weights"), context))
    if kind == "threshold":
        found.require(node, "threshold")
        return Vote(members, found.number(node, "threshold", 1.0, least=0, most=1))
    for name, count in Counter(member.name for member in members).items():
        if count > 1:
            found.error(f"{count} members are called '{name}'", entry, "assert", "Set 'metric'.")
    if kind == "script":
        program = read_command(node, "path", context)
        return ScriptGroup(members, program) if program else None
    prompt = read_prompt(node, context) or "Decide the final score from these graders' results."
    if _RESULTS not in VARIABLE.findall(prompt):
        prompt += f"\n\n{{{{{_RESULTS}}}}}"
    return JudgedGroup(members, Rubric(read_judge(node, context)), prompt)


def _members(entry: Map, context: Context) -> tuple[Criterion, ...]:
    listed = context.problems.items(entry, "assert")
    if not listed:
        fix = "List them under 'assert'."
        context.problems.error(f"'{entry['type']}' has no members", entry, "assert", fix)
    return read_entries(listed, context)


def _weighted(
    members: Sequence[Criterion], weights: Map, context: Context
) -> tuple[Criterion, ...]:
    found, names = context.problems, [member.name for member in members]
    for name in weights.without(*names):
        found.warn(f"no member is called '{name}'", weights, name, did_you_mean(name, names))
    return tuple(
        replace(member, weight=found.number(weights, member.name, member.weight, least=0))
        for member in members
    )


def _results(parts: Sequence[Verdict]) -> dict[str, Any]:
    return {
        part.name: {
            "score": part.score,
            "verdict": "pass" if part.passed else "fail",
            "assertions": msgspec.to_builtins(part.aspects),
        }
        for part in parts
    }
