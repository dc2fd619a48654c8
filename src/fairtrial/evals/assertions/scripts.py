"""Script graders, and the assertion types that a project defines as scripts."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from fairtrial.evals.assertions.attempt import Attempt
from fairtrial.evals.assertions.commands import program, read_command
from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS, TYPES
from fairtrial.evals.assertions.payload import script_payload
from fairtrial.evals.assertions.programs import Program
from fairtrial.evals.assertions.replies import from_script
from fairtrial.formats import Map, did_you_mean
from fairtrial.grading.judge import Judge
from fairtrial.grading.verdict import Scorer, Verdict
from fairtrial.model import Problem

_KEYS = (*COMMON_KEYS, "command", "cwd", "target", "config", "pass_env", "preprocessors")
_DEFAULT_CALLS = 50


class ModelAccess(Struct, frozen=True):
    default: Judge
    others: dict[str, Judge]
    max_calls: int


class Script(Scorer, frozen=True):
    program: Program
    config: dict[str, Any]
    models: ModelAccess | None = None

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return self.models.default.problems(environ) if self.models else []

    def score(self, submission: Attempt) -> Verdict:
        work, stdin = submission.work, script_payload(submission, self.config)
        if self.models is None:
            return from_script(self.program.run(work, stdin))
        from fairtrial.evals.assertions.proxy import Proxy

        with Proxy(work, self.models.default, self.models.others, self.models.max_calls) as env:
            return from_script(self.program.run(work, stdin, env))


def script(entry: Map, context: Context) -> Scorer | None:
    command = read_command(entry, "command", context)
    models = _model_access(entry, context)
    return Script(command, config(entry, _KEYS, context), models) if command else None


def custom(entry: Map, context: Context) -> Scorer | None:
    """A type that a file in `.agentv/assertions/` or `.agentv/graders/` defines."""
    kind = str(entry["type"])
    candidates = (
        folder / ".agentv" / family / f"{kind}.{ending}"
        for folder in dict.fromkeys(
            (context.folder, *context.folder.parents, *context.search_roots)
        )
        for family in ("assertions", "graders")
        for ending in ("ts", "js", "mjs", "mts")
    )
    file = next(filter(os.path.isfile, candidates), None)
    if file is None or "/" in kind:
        negated = kind.removeprefix("not-")
        fix = f"Write 'type: {negated}' with 'negate: true'." if negated in TYPES else None
        fix = fix or did_you_mean(kind, TYPES) or f"Define it in .agentv/assertions/{kind}.ts."
        context.problems.error(f"there is no assertion type '{kind}'", entry, "type", fix)
        return None
    command = program(("bun", "run", str(file)), entry, context)
    return Script(command, config(entry, (*COMMON_KEYS, "config", "pass_env"), context))


def config(entry: Map, known: tuple[str, ...], context: Context) -> dict[str, Any]:
    """An assertion's `config`, and the keys on it that mean nothing to the harness."""
    return {**entry.without(*known), **context.problems.mapping(entry, "config")}


def _model_access(entry: Map, context: Context) -> ModelAccess | None:
    found, calls = context.problems, _DEFAULT_CALLS
    if isinstance(entry.get("target"), dict):
        settings = context.keys(found.mapping(entry, "target"), ("max_calls",))
        calls = found.integer(settings, "max_calls", calls, least=0)
    elif not found.flag(entry, "target"):
        return None
    judge = context.judge(None) or Judge.missing()
    return ModelAccess(judge, dict(context.judges()), calls)
