"""One written test, as the tests that its vars and the suite's prompts make of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from fairtrial.evals import dialects
from fairtrial.evals.suites.files import Files
from fairtrial.evals.suites.includes import assertions_of
from fairtrial.evals.suites.messages import MessageReader, is_empty, prompt_of
from fairtrial.evals.suites.nouns import Conversation, Messages, Rules, Suite, Test, Turn
from fairtrial.evals.suites.prompts import Template, read_prompts
from fairtrial.evals.suites.rules import read_rules, read_run
from fairtrial.evals.suites.variables import Renderer
from fairtrial.formats import Map, Seq, locate, place, read_text

_TEMPLATED = ("id", "input", "input_files", "criteria", "expected_output", "assert")
_OF_CONVERSATIONS = ("aggregation", "on_turn_failure", "window_size")
_WITHOUT_EFFECT = {
    "threshold": "Put it under `run`.",
    "provider": "Name targets for the whole suite.",
    "provider_output": "Use a target with `provider: mock`.",
}
_KEYS = {
    *_TEMPLATED,
    *_OF_CONVERSATIONS,
    *_WITHOUT_EFFECT,
    *("description", "note", "vars", "metadata", "conversation_id", "workspace", "mode", "turns"),
    *("execution", "run", "options", "depends_on", "on_dependency_failure"),
}
_PROMPT_FILE = "PROMPT.md"


class CaseReader:
    def __init__(self, suite: Suite) -> None:
        self.suite, self.files, self.found = suite, suite.files, suite.files.found
        self.messages = MessageReader(self.files)
        self.renderer = Renderer(suite.source, self.files)
        self.prompts = read_prompts(suite.source, self.files)
        self.default_vars = self.found.mapping(suite.defaults, "vars")
        self._refuse_input_beside_prompts(suite.source)

    def read(self, written: Map) -> Iterator[Test]:
        found = self.found
        row = dialects.test(written, found)
        found.unknown(row, _KEYS)
        for key in row.keys() & _WITHOUT_EFFECT.keys():
            found.warn(f"a test's '{key}' has no effect", row, key, _WITHOUT_EFFECT[key])
        self._refuse_input_beside_prompts(row)
        if not found.require(row, "id"):
            return
        values = found.mapping(row, "vars")
        values = values.over(self.default_vars) if self.default_vars else values
        multiplied = values and dialects.multiplies_lists(written)
        for chosen in self.renderer.combinations(values) if multiplied else [values]:
            if not self.prompts:
                yield self._test(row, chosen, "")
            for prompt in self.prompts:
                yield self._from_prompt(row, self.renderer.resolved(chosen), prompt)

    def _refuse_input_beside_prompts(self, node: Map) -> None:
        for key in ("input", "input_files") if self.prompts else ():
            if node.get(key) is not None:
                fix = "Put the test's data under `vars`."
                self.found.error(f"'{key}' cannot be combined with 'prompts'", node, key, fix)

    def _from_prompt(self, row: Map, values: Map, prompt: Template) -> Test:
        row = dialects.with_answer_from_vars(row, values).without("input_files")
        row.put("input", prompt.input, prompt.at)
        return self._test(row, values, f"__prompt_{prompt.id}" if len(self.prompts) > 1 else "")

    def _test(self, row: Map, values: Map, suffix: str) -> Test:
        found, suite = self.found, self.suite
        execution = found.mapping(row, "execution")
        found.unknown(execution, ("skip_defaults", "threshold", "targets"))
        alone = found.flag(execution, "skip_defaults")
        row, shared = row.copy(), Map() if alone else suite.source
        own = assertions_of(row, self.files)
        row["assert"] = (
            own if alone or not suite.assertions else Seq.joined([own, suite.assertions])
        )
        if values or self.prompts:
            row = self.renderer.render(row, _TEMPLATED, values)
            shared = self.renderer.render(shared, ("input", "input_files"), values)
        criteria = found.text(row, "criteria", "").strip()
        conversation = self._conversation(row, values)
        turns = conversation.turns if conversation else ()
        is_checked = row["assert"] or any(turn.assertions or turn.expected_output for turn in turns)
        if criteria and not is_checked:
            row["assert"].put(criteria, place(row, "criteria"))
        on_failure = found.choice(row, "on_dependency_failure", ("skip", "fail", "run"))
        return Test(
            id=found.text(row, "id", "").strip() + suffix,
            suite=suite,
            source=row,
            input=self._input(row, shared, needed=not conversation),
            expected_output=self.messages.expected(row),
            criteria=criteria,
            assertions=row["assert"],
            vars=values,
            metadata=merged(suite.metadata, found.mapping(row, "metadata")),
            workspace=workspace_of(row, self.files),
            rules=self._rules(row, execution),
            inherited=suite.rules,
            depends_on=tuple(name + suffix for name in found.texts(row, "depends_on")),
            despite_errors=on_failure == "run",
            conversation=conversation,
            only_targets=tuple(found.texts(execution, "targets")),
        )

    def _rules(self, row: Map, execution: Map) -> Rules:
        found = self.found
        rules = read_run(row, found).over(read_rules(execution, found, ("threshold",)))
        if options := found.mapping(row, "options"):
            found.unknown(options, ("repeat",))
            rules = read_rules(options, found, ("repeat",)).over(rules)
        return rules

    def _input(self, row: Map, shared: Map, *, needed: bool) -> Messages:
        owner = row if "input_files" in row else shared
        attached = [
            locate({"type": "file", "value": path}, place(owner, "input_files"))
            for path in self.found.texts(owner, "input_files")
        ]
        if row.get("input") is None and needed:
            row = self._with_prompt_file(row, attached)
        messages = self.messages.input(shared) + self.messages.input(row, attached=attached)
        if needed and is_empty(messages):
            fix = f"Give it an input, or put a {_PROMPT_FILE} beside the suite."
            self.found.error("the test has no input", row, "input", fix)
        return messages

    def _with_prompt_file(self, row: Map, attached: list[Map]) -> Map:
        """A listed PROMPT.md is taken out of `attached`."""
        listed = [block for block in attached if os.path.basename(block["value"]) == _PROMPT_FILE]
        path = str(self.files.folder / _PROMPT_FILE)
        if listed:
            attached.remove(listed[0])
            path = self.files.find(listed[0]["value"], listed[0]) or ""
        with self.found.catching():
            if os.path.isfile(path):
                row["input"] = read_text(path)
        return row

    def _conversation(self, row: Map, values: Map) -> Conversation | None:
        found = self.found
        if not found.choice(row, "mode", ("conversation",)) and "turns" not in row:
            for key in row.keys() & _OF_CONVERSATIONS:
                found.warn(f"'{key}' has no effect without 'turns'", row, key)
            return None
        turns = [self._turn(turn, values) for turn in found.mappings(row, "turns")]
        if not turns:
            found.error("a conversation needs at least one turn", row, "turns", "Add `turns`.")
        return Conversation(
            turns,
            found.integer(row, "window_size", least=1),
            found.choice(row, "aggregation", ("mean", "min", "max"), "mean"),
            found.choice(row, "on_turn_failure", ("continue", "stop")) == "stop",
        )

    def _turn(self, written: Map, values: Map) -> Turn:
        turn = dialects.test(written, self.found).copy()
        self.found.unknown(turn, ("input", "expected_output", "assert"))
        self.found.require(turn, "input")
        turn["assert"] = assertions_of(turn, self.files)
        if values:
            turn = self.renderer.render(turn, _TEMPLATED, values)
        if isinstance(turn.get("input"), list):
            turn["input"] = locate({"role": "user", "content": turn["input"]}, place(turn, "input"))
        text = prompt_of(self.messages.input(turn)).text
        return Turn(text, self.messages.expected(turn), turn["assert"])


def workspace_of(owner: Map, files: Files) -> Map | None:
    """A `workspace`, which is a mapping or the path of a file that holds one."""
    written = owner.get("workspace")
    if written is None:
        return None
    if isinstance(written, str):
        folder = files.folder_of(owner, "workspace")
        path = os.path.normpath(os.path.join(folder, written.removeprefix("file://")))
        workspace = files.read_mapping(path, owner, "workspace")
    else:
        workspace = files.found.mapping(owner, "workspace")
    return dialects.workspace(workspace, files.found)


def merged(general: Any, own: Any) -> Any:
    """Lists join without repeats, mappings merge, and otherwise `own` wins."""
    if isinstance(general, dict) and isinstance(own, dict):
        both = {key: merged(general[key], own[key]) for key in general.keys() & own.keys()}
        return {**general, **own, **both}
    if isinstance(general, list) and isinstance(own, list):
        return [*general, *(item for item in own if item not in general)]
    return own
