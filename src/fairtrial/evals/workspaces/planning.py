"""Which set-up step runs when."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals.workspaces.declaration import Declaration, Reader
from fairtrial.evals.workspaces.hooks import Moment, Setting, Step
from fairtrial.evals.workspaces.secrecy import Audit
from fairtrial.evals.workspaces.upkeep import Baseline, Reset
from fairtrial.formats import Findings, Map
from fairtrial.model import Access, Copy, Part, Recipe


class Case(Struct, frozen=True):
    """What hooks are told of a test."""

    id: str
    input: str = ""
    """The input's text blocks, joined by spaces."""
    metadata: dict[str, Any] = {}
    inherits: bool = False
    """Whether it starts from what another test left, where the workspace is `shared`."""


class Setup(Struct, frozen=True):
    """What a test's `Task` gets from its workspace."""

    recipe: Recipe = Recipe()
    before: tuple[Part, ...] = ()
    after: tuple[Part, ...] = ()
    declared: bool = False
    """Whether there is a workspace at all. Without one, the recipe holds only a target's hooks."""
    shared: bool = True
    """`scope: suite`: a test may start from what another left."""
    graders: Access = Access()
    """The image and limits of `workspace.docker`, for script graders."""


class Workspaces:
    """Plans the workspaces of one suite's tests."""

    def __init__(
        self,
        suite: Path,
        repo_root: Path,
        found: Findings,
        environ: Mapping[str, str],
        *,
        builtin_allagents: bool = False,
        workspace_path: Path | None = None,
    ) -> None:
        self._setting = Setting(str(suite), str(repo_root), os.getcwd(), builtin_allagents)
        self._reader = Reader(self._setting, found, environ)
        self._workspace_path = workspace_path
        self._plans: dict[tuple[int, ...], tuple[object, Declaration, Setup]] = {}
        self.hidden = self._reader.hidden
        """Paths that agents must not see. It grows with each call of `plan`."""

    def plan(
        self,
        case: Case,
        suite_workspace: Map | None = None,
        test_workspace: Map | None = None,
        extensions: Sequence[Any] = (),
        target_hooks: Map | None = None,
    ) -> Setup:
        """Tests that are given the same objects share the work of reading them."""
        sources = (suite_workspace, test_workspace, extensions or (), target_hooks or None)
        key = tuple(map(id, sources))
        if key not in self._plans:
            declaration = self._reader.read(*sources)
            if self._workspace_path:
                copies = (Copy(str(self._workspace_path)),)
                declaration = replace(declaration, exists=True, copies=copies, repositories=())
            # Keeping the sources keeps their ids from being used again.
            self._plans[key] = sources, declaration, self._for_suite(declaration)
        _, declaration, setup = self._plans[key]
        if not declaration.steps and not declaration.resets:
            return setup
        return replace(
            setup,
            before=tuple(map(Part.of, self._before(declaration, case))),
            after=tuple(map(Part.of, self._after(declaration, case))),
        )

    def _for_suite(self, declaration: Declaration) -> Setup:
        setup: list[object] = list(declaration.preparation)
        teardown: list[Step] = []
        if declaration.shared:
            setup += declaration.at("before_all", Moment("__before_all__"))
            teardown = declaration.at("after_all", Moment("__after_all__"))
        # A hook may need an empty folder or make its own repository, so the commit comes after it.
        is_final = not setup and "before_all" not in declaration.steps
        if setup or declaration.repositories or self._workspace_path:
            setup += self._close(declaration, hooks_ran=bool(setup), commit=not is_final)
        recipe = Recipe(
            copies=declaration.copies,
            repositories=declaration.repositories,
            baseline=is_final and bool(declaration.copies or declaration.repositories),
            setup=tuple(map(Part.of, setup)),
            teardown=tuple(map(Part.of, teardown)),
        )
        return Setup(recipe, (), (), declaration.exists, declaration.shared, declaration.graders)

    def _before(self, declaration: Declaration, case: Case) -> list[object]:
        moment = Moment(case.id, case.input, case.metadata)
        steps: list[object] = []
        if not declaration.shared and (first := declaration.at("before_all", moment)):
            steps += [*first, *self._close(declaration, hooks_ran=True, commit=True)]
        # Any other test starts from untouched files. An `after_each` reset is made up for here,
        # since what hooks do after grading is thrown away.
        if case.inherits and declaration.shared and declaration.resets:
            steps.append(_reset(declaration, "strict" in declaration.resets.values()))
        if each := declaration.at("before_each", moment):
            steps += [*each, *self._close(declaration, hooks_ran=True, commit=True)]
        return steps

    def _after(self, declaration: Declaration, case: Case) -> list[object]:
        moment = Moment(case.id, case.input, case.metadata)
        steps: list[object] = list(declaration.at("after_each", moment))
        if "after_each" in declaration.resets and declaration.has_after_each_command:
            steps.insert(-1, _reset(declaration, declaration.resets["after_each"] == "strict"))
        return steps if declaration.shared else [*steps, *declaration.at("after_all", moment)]

    def _close(self, declaration: Declaration, *, hooks_ran: bool, commit: bool) -> list[object]:
        audit = Audit(self._setting.suite, self._setting.repo_root, hooks_ran)
        if not declaration.exists:
            return []
        return [audit, Baseline()] if commit else [audit]


def _reset(declaration: Declaration, strict: bool) -> Reset:
    return Reset(tuple(each.path for each in declaration.repositories) or (".",), strict)
