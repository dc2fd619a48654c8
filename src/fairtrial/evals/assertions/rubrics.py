"""`llm-rubric` and `llm-grader`: what the judge is asked, and what it is shown."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fairtrial.evals.assertions import attachments
from fairtrial.evals.assertions.attempt import Attempt, text_of
from fairtrial.evals.assertions.commands import read_located_command
from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS
from fairtrial.evals.assertions.items import read_items
from fairtrial.evals.assertions.payload import payload
from fairtrial.evals.assertions.programs import Program, failure
from fairtrial.evals.assertions.scripts import config
from fairtrial.formats import Map, did_you_mean, locate, place, read_text
from fairtrial.grading.judge import Judge
from fairtrial.grading.rubric import VARIABLE, Material, Rubric
from fairtrial.grading.verdict import Scorer, Verdict, shorten
from fairtrial.model import Problem

_KEYS = (
    *(*COMMON_KEYS, "value", "rubrics", "prompt", "config"),
    *("target", "temperature", "max_steps", "preprocessors"),
)
_SECTIONS = {
    "input": "The task",
    "criteria": "What a good answer does",
    "expected_output": "A reference answer, which need not be matched word for word",
    "output": "The agent's answer",
    "file_changes": "The agent's changes to files",
    "tool_calls": "The agent's tool calls",
}
_VARIABLES = (*_SECTIONS, "rubric", "rubrics", "rubrics_json", "metadata", "metadata_json")
_THE_WORK = ("output", "file_changes", "tool_calls")
_FILE_NAME = re.compile(r"\S+\.(md|txt)")
_LONGEST_CALL = 400
_SHORTEST_THREAT = 16


class Judged(Scorer, frozen=True):
    rubric: Rubric
    criteria: str
    preprocessors: dict[str, Program]
    template: str | None = None
    prompter: Program | None = None
    """A program that prints the prompt, and is given `config`."""
    config: dict[str, Any] | None = None

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return self.rubric.judge.problems(environ)

    def score(self, submission: Attempt) -> Verdict:
        given, untrusted = self._given(submission), self._untrusted(submission)
        template = self.template
        if self.prompter:
            stdin = payload(submission, self.config) | {"output": untrusted["output"]}
            outcome = self.prompter.run(submission.work, stdin)
            if outcome.exit_code != 0 or not outcome.stdout.strip():
                return Verdict.crash(f"There is no prompt for the judge. {failure(outcome)}")
            template = _as_template(outcome.stdout.strip(), untrusted)
        if template is None:
            filled = {name for name, text in (given | untrusted).items() if text} | {"output"}
            template = "\n\n".join(_section(name) for name in _SECTIONS if name in filled)
        material = Material(template, given, untrusted, attachments.images(submission))
        return self.rubric.apply(submission.work, material)

    def _given(self, attempt: Attempt) -> dict[str, str]:
        items, metadata = msgspec.to_builtins(self.rubric.items), attempt.facts.metadata
        criteria = dict.fromkeys((self.criteria, attempt.facts.criteria.strip()))
        return {
            "input": attempt.question.strip(),
            "expected_output": attempt.reference.strip(),
            "criteria": "\n\n".join(filter(None, criteria)),
            "rubric": self.criteria or "\n".join(map(str, self.rubric.items)),
            "rubrics": text_of(items) if items else "",
            "rubrics_json": _compact(items),
            "metadata": text_of(metadata or None),
            "metadata_json": _compact(metadata),
        }

    def _untrusted(self, attempt: Attempt) -> dict[str, str]:
        calls = (f"- {c.tool} {shorten(_compact(c.input), _LONGEST_CALL)}" for c in attempt.calls)
        texts = {
            "output": attachments.readable_answer(attempt, self.preprocessors),
            "file_changes": attempt.work.diff(),
            "tool_calls": "\n".join(calls),
        }
        # In a conversation, the question holds the agent's earlier replies.
        return texts | {"input": attempt.question} if attempt.facts.turns else texts


def rubric(entry: Map, context: Context) -> Scorer | None:
    found, prompt = context.problems, entry.get("prompt")
    settings: dict[str, Any] = {}
    if isinstance(prompt, dict):
        node = context.keys(found.mapping(entry, "prompt"), ("command", "config", "pass_env"))
        settings["prompter"] = read_located_command(node, context)
        settings["config"] = found.mapping(node, "config") or config(entry, _KEYS, context)
    else:
        entry = context.keys(entry, _KEYS)
    key = "rubrics" if entry.get("value") is None else "value"
    is_list = isinstance(entry.get(key), list | dict)
    items = read_items(entry, key, context) if is_list else ()
    criteria = ["" if is_list else found.text(entry, key, "")]
    if not isinstance(prompt, dict):
        text, is_template = _prompt(entry, context, has_criteria=any(criteria))
        criteria.append("" if is_template else text)
        settings["template"] = text if is_template else None
    return Judged(
        Rubric(read_judge(entry, context), items),
        "\n\n".join(filter(None, map(str.strip, criteria))),
        _preprocessors(entry, context),
        **settings,
    )


def read_judge(node: Map, context: Context) -> Judge:
    found = context.problems
    judge = context.judge(found.text(node, "target")) or Judge.missing()
    temperature = found.number(node, "temperature", least=0, most=2)
    if node.get("max_steps") is not None:
        fix = "For a judge that takes steps, use an agent target with 'max_turns'."
        found.warn("'max_steps' has no effect", node, "max_steps", fix)
    if temperature is None or judge.model is None:
        return judge
    model = replace(judge.model, settings=judge.model.settings | {"temperature": temperature})
    return replace(judge, model=model)


def read_prompt(node: Map, context: Context) -> str | None:
    """The text at `prompt`, or that of the file which it names."""
    text = context.problems.text(node, "prompt")
    if text is None or not (text.startswith("file://") or _FILE_NAME.fullmatch(text)):
        return text
    if file := context.find(text, node, "prompt"):
        context.files.add(file)
        with context.problems.catching(node, "prompt"):
            return read_text(file)
    return None


def _prompt(entry: Map, context: Context, *, has_criteria: bool) -> tuple[str, bool]:
    """The prompt's text, and whether it stands for the whole prompt or only for the criteria."""
    found, node = context.problems, entry
    if entry.get("prompt") is None and entry["type"] == "llm-rubric":
        default = context.rubric_prompt
        if isinstance(default, list):
            texts = (each.get("content") if isinstance(each, dict) else each for each in default)
            default = "\n\n".join(map(text_of, texts))
        node = locate({"prompt": default}, place(entry))
    text = read_prompt(node, context)
    if text is None:
        return "", False
    used = set(VARIABLE.findall(text))
    for name in sorted(used.difference(_VARIABLES)):
        fix = did_you_mean(name, _VARIABLES)
        found.warn(f"the prompt's {{{{ {name} }}}} is not filled in", node, "prompt", fix)
    if used.isdisjoint(_VARIABLES):
        return text, False
    # A judge that is not shown the work, or what is asked of it, could pass anything.
    lacks = {
        "criteria": has_criteria and used.isdisjoint(("criteria", "rubric")),
        "output": used.isdisjoint(_THE_WORK),
    }
    return "\n\n".join([text, *(_section(name) for name in lacks if lacks[name])]), True


def _section(name: str) -> str:
    return f"# {_SECTIONS[name]}\n{{{{ {name} }}}}"


def _preprocessors(entry: Map, context: Context) -> dict[str, Program]:
    found, programs = context.problems, {}
    inherited = Map(place(context.preprocessors))
    inherited["preprocessors"] = context.preprocessors or None
    for node in (
        *found.mappings(inherited, "preprocessors"),
        *found.mappings(entry, "preprocessors"),
    ):
        context.keys(node, ("type", "command", "pass_env"))
        program = read_located_command(node, context)
        if found.require(node, "type") and program:
            programs[attachments.media_type(found.text(node, "type", ""))] = program
    return programs


def _as_template(printed: str, untrusted: Mapping[str, str]) -> str:
    """A program's prompt, with variables where it quotes the agent, so that those are fenced."""
    for name, text in untrusted.items():
        if len(text.strip()) >= _SHORTEST_THREAT:
            printed = printed.replace(text.strip(), f"{{{{ {name} }}}}")
    return printed


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) if value else ""
