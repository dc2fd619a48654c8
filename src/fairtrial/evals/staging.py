"""A cell's task and agent. They can be made only when all that is hidden is known."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from itertools import chain
from os.path import realpath
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from fairtrial.evals.matrix import Cell, Column
from fairtrial.evals.suites.files import Project
from fairtrial.evals.suites.messages import prompt_of
from fairtrial.evals.suites.nouns import Test
from fairtrial.evals.targets.command import CliTarget
from fairtrial.evals.targets.folder import FolderCopy, is_among, some_of, survey
from fairtrial.evals.targets.program import Surroundings
from fairtrial.evals.workspaces import Answers
from fairtrial.evals.workspaces.links import TemplateLinks
from fairtrial.formats import place
from fairtrial.model import Access, Entrant, Mount, Part, Recipe, Task
from fairtrial.sandbox.tools import inside

_USUAL_ACCESS = Access()
_FOR_GRADERS = ("graders", "judges", "evaluators")


class Staging:
    def __init__(self, project: Project, cells: Sequence[Cell], private: Collection[str]) -> None:
        self.cells, self.private = cells, private
        self.root = realpath(project.root)
        self.hidden = set(map(realpath, project.hidden))
        for column in {cell.column for cell in cells}:
            self._hide_suites_in(column.casting.reads(column.target), column)
        suites = {at.files.suite for cell in cells for at in (cell.test.suite, cell.column.target)}
        sources = {place(cell.test.source).file for cell in cells}
        self.hidden |= _grader_folders(self.hidden, [realpath(suite) for suite in suites])
        self._answers = Answers(self.hidden, {*suites, *filter(None, sources)})
        self._links = TemplateLinks(self.root, {*self.hidden, *private})
        self._surroundings: dict[tuple[Column, bool], Surroundings] = {}
        self._recipes: dict[tuple[Column, int], Recipe] = {}
        self._entrants: dict[tuple[object, ...], Entrant] = {}

    def task(self, cell: Cell, name: str) -> Task:
        test, column = cell.test, cell.column
        limits = (cell.rules.timeout, column.casting.time_limit(column.target))
        copy = self._around(cell).copy
        prompt = prompt_of(test.input, with_roles=bool(test.conversation))
        # One test's input may be another's answer, and is then shown to this one alone.
        own = tuple(Mount(path) for path in prompt.files if is_among(path, self.hidden))
        return Task(
            name,
            prompt,
            self.recipe(cell),
            cell.graders,
            cell.threshold,
            min(filter(None, limits), default=None),
            Access(mounts=own) if own else _USUAL_ACCESS,
            before=cell.setup.before,
            after=cell.setup.after,
            data=_facts(test) | ({"copy_of": copy.folder} if copy else {}),
        )

    def recipe(self, cell: Cell) -> Recipe:
        recipe, column = cell.setup.recipe, cell.column
        key = (column, id(recipe))
        if key not in self._recipes:
            first = column.casting.healthcheck(column.target)
            if copy := self._around(cell).copy:
                recipe, first = replace(recipe, copies=(copy.copy(),)), first + copy.hooks()
            else:
                recipe = self._answers.conceal(recipe, cell.test.suite.files.suite)
                recipe = self._links.followed_in(recipe)
            self._recipes[key] = replace(recipe, setup=first + recipe.setup)
        return self._recipes[key]

    def entrant(self, cell: Cell, *, repeated: bool) -> Entrant:
        test, column = cell.test, cell.column
        alone = repeated or cell.setup.declared or bool(test.conversation)
        recorded = id(test) if _may_replay(column) else None
        key = (column, cell.setup.declared, bool(test.conversation), alone, recorded)
        if key not in self._entrants:
            agent = column.casting.agent(column.target, self._around(cell), test)
            wants_batch = column.casting.found.flag(column.target.settings, "batch_requests")
            if wants_batch and not alone and isinstance(agent, CliTarget):
                agent = self._in_batch(agent, column)
            if test.conversation:
                from fairtrial.evals.targets.wrappers import Conversation

                agent = Conversation(Part.of(agent))
            self._entrants[key] = Entrant(column.target.name, Part.of(agent))
        return self._entrants[key]

    def _in_batch(self, agent: CliTarget, column: Column) -> CliTarget:
        tests = (cell.test for cell in self.cells if cell.column is column)
        files = dict.fromkeys(path for test in tests for path in prompt_of(test.input).files)
        name = f"{column.target.files.suite}:{column.target.name}"
        return replace(agent, batch=name, batch_files=tuple(files))

    def _around(self, cell: Cell) -> Surroundings:
        column, declared = key = cell.column, cell.setup.declared
        if key not in self._surroundings:
            folder = None if declared else column.casting.folder(column.target)
            self._surroundings[key] = (
                self._in_copy(folder, column)
                if folder
                else Surroundings(self.root, self.hidden, None, declared)
            )
        return self._surroundings[key]

    def _in_copy(self, folder: str, column: Column) -> Surroundings:
        """A copy of the folder, less what is hidden and what only graders use."""
        target, casting = column.target, column.casting
        suite_folder = realpath(target.files.folder)
        left_out, shared = {*self.hidden, *self.private}, list[str]()
        if programs := target.files.project.programs:
            from fairtrial.evals.targets.helpers import Helpers, compiled

            tests = [cell.test for cell in self.cells if cell.column is column]
            turns = (
                t.input for test in tests if test.conversation for t in test.conversation.turns
            )
            prompts = chain((prompt_of(test.input).text for test in tests), turns)
            withheld, shared = Helpers(folder, suite_folder, self.root, self.hidden).split(
                programs, casting.commands(target), prompts, map(realpath, casting.reads(target))
            )
            if withheld:
                message = f"kept from the target, as a grader's: {some_of(withheld, self.root)}"
                fix = "If the target needs one, list it under the target's `reads`."
                casting.found.warn(message, target.settings, fix=fix)
            left_out.update(withheld, compiled([*withheld, *self.hidden]))
        copy = FolderCopy(folder, suite_folder, self.root, left_out)
        return Surroundings(self.root, self.hidden, copy, shared=shared)

    def _hide_suites_in(self, reads: Sequence[str], column: Column) -> None:
        """Where a target is shown part of the project, other suites and results stay masked."""
        for folder in map(realpath, filter(os.path.isdir, reads)):
            if inside(folder, self.root) or inside(self.root, folder):
                top = max(folder, self.root, key=len)
                self.hidden.update(survey(top, realpath(column.target.files.folder)).secret)


def _grader_folders(hidden: Collection[str], suites: Collection[str]) -> set[str]:
    """A folder that is named for its graders also holds what they import and compare with."""
    folders = {at for at in map(os.path.dirname, hidden) if os.path.basename(at) in _FOR_GRADERS}
    return {at for at in folders if not any(inside(suite, at) for suite in suites)}


def _may_replay(column: Column) -> bool:
    return column.target.provider == "replay" or "fallback_targets" in column.target.settings


def _facts(test: Test) -> dict[str, Any]:
    """What graders and the result files need to know of a test."""
    suite, talk = test.suite, test.conversation
    turns = talk.turns if talk else ()
    facts = {
        "test_id": test.id,
        "suite": suite.name,
        "eval_path": suite.files.name,
        "category": suite.source.get("category"),
        "conversation_id": test.source.get("conversation_id"),
        "input": test.input,
        "expected_output": test.expected_output,
        "criteria": test.criteria,
        "metadata": test.metadata,
        "vars": test.vars,
        "turns": [{"input": t.input, "expected_output": t.expected_output} for t in turns],
        "window_size": talk and talk.window_size,
    }
    return to_builtins({key: value for key, value in facts.items() if value})  # type: ignore[no-any-return]
