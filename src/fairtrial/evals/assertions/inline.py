"""Assertions written in the suite as JavaScript or Python. They run sealed, like scripts."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from fairtrial.evals.assertions.attempt import Attempt
from fairtrial.evals.assertions.commands import program
from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS
from fairtrial.evals.assertions.payload import payload
from fairtrial.evals.assertions.programs import Program, failure
from fairtrial.evals.assertions.replies import from_value
from fairtrial.formats import Map
from fairtrial.grading.verdict import Scorer, Verdict
from fairtrial.model import HarnessError

ANY_SCORE = 1e-6

_BAD_CODE = "cannot compile: "
"""How the output of `inline.cjs` starts if the code has a syntax error."""
_PYTHON = """
import json, math, re, sys
request = json.load(sys.stdin)
print()
exec(request["code"])
print("\\n" + json.dumps(main(request["output"], request["context"])))
"""


class Inline(Scorer, frozen=True):
    program: Program
    code: str
    pass_mark: float
    config: dict[str, Any]

    def score(self, submission: Attempt) -> Verdict:
        request = {
            "code": self.code,
            "facts": to_builtins(submission.facts),
            **call(submission, self.config),
        }
        outcome = self.program.run(submission.work, request)
        if outcome.stdout.startswith(_BAD_CODE):
            raise HarnessError(f"the JavaScript of an assertion {outcome.stdout.strip()}")
        if outcome.exit_code != 0:
            return Verdict.crash(failure(outcome))
        try:
            value = json.loads(outcome.stdout.rstrip().rpartition("\n")[2])
        except ValueError:
            return Verdict.crash("The code ended with no result")
        return from_value(value, self.pass_mark)


def call(attempt: Attempt, config: dict[str, Any]) -> dict[str, Any]:
    """The `output` and `context` that code and webhooks are given."""
    context = payload(attempt) | {"vars": attempt.facts.vars, "config": config}
    return {"output": context.pop("output"), "context": context}


def inline(entry: Map, context: Context) -> Scorer | None:
    found = context.problems
    context.keys(entry, (*COMMON_KEYS, "value", "threshold", "config", "pass_env"))
    code = found.text(entry, "value") if found.require(entry, "value") else None
    if code is None:
        return None
    if not code.strip() or re.match(r"\s*file://", code):
        found.wrong(entry, "value", "code", "To run a file, use 'type: script' with a 'command'.")
        return None
    argv = ("node", "--input-type=commonjs", "-e", Path(__file__).with_suffix(".cjs").read_text())
    if entry["type"] == "python":
        argv = ("python3", "-I", "-c", _PYTHON)
        try:
            code = _python_function(code)
        except (SyntaxError, ValueError) as error:
            fix = "Write an expression, or the body of a function of 'output' and 'context'."
            found.error(f"the Python is not valid: {error}", entry, "value", fix)
    pass_mark = found.number(entry, "threshold", ANY_SCORE, least=0, most=1)
    return Inline(program(argv, entry, context), code, pass_mark, found.mapping(entry, "config"))


def _python_function(code: str) -> str:
    """The code as a function, whose last line is its result if that is an expression."""
    body = ast.parse(textwrap.dedent(code).strip()).body
    if body and isinstance(body[-1], ast.Expr):
        body[-1] = ast.Return(body[-1].value)
    function: Any = ast.parse("def main(output, context): pass").body[0]
    function.body = body or function.body
    source = ast.unparse(function)
    compile(source, "value", "exec")
    return source
