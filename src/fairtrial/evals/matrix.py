"""Each test of a suite on each of its targets, with its graders and its workspace."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from fairtrial.evals import assertions
from fairtrial.evals.request import Request
from fairtrial.evals.suites.files import Project
from fairtrial.evals.suites.messages import plain_text
from fairtrial.evals.suites.nouns import NO_RULES, Rules, Suite, Test
from fairtrial.evals.suites.patterns import matches
from fairtrial.evals.targets.casting import Casting
from fairtrial.evals.targets.catalog import Catalog, Target
from fairtrial.evals.targets.judges import Judges
from fairtrial.evals.workspaces import Case, Setup, Workspaces
from fairtrial.formats import Findings, Map, Origin, Seq, locate, place
from fairtrial.model import Part

USUAL_THRESHOLD = 0.8


class Column(Struct, frozen=True, eq=False):
    """One target, as one suite names it."""

    label: str
    """As it was asked for, which may be an alias."""
    target: Target
    casting: Casting
    judges: Judges


class Cell(Struct, frozen=True):
    """One test on one target."""

    test: Test
    column: Column
    rules: Rules
    threshold: float
    setup: Setup
    graders: tuple[Part, ...]


class Matrix:
    def __init__(self, request: Request, project: Project, of_targets: Findings) -> None:
        """Problems with targets go to `of_targets`, since `validate` only warns of them."""
        self.request, self.project, self.found = request, project, project.found
        self.of_targets = of_targets
        self._flags = NO_RULES if request.threshold is None else Rules(request.threshold)
        self._columns = cache(self._read_columns)
        self._workspaces = cache(self._read_workspaces)

    def cells(self, suite: Suite) -> Iterator[Cell]:
        """Tests that are not to run are read too, to find their problems and their graders."""
        wanted = self._wanted(suite.tests)
        for test in suite.tests:
            names_its_own = not _named_targets(suite) and _named_targets(test.suite)
            owner = test.suite if names_its_own else suite
            columns = self._columns(owner) if id(test) in wanted else []
            if columns and (only := test.only_targets) and not self.request.transcript:
                columns = [c for c in columns if c.label in only or c.target.name in only]
                if not columns:
                    message = f"'{test.id}' is left out: this run has none of its targets"
                    self.found.warn(message, test.source, "execution")
            for column in columns:
                yield Cell(test, column, *self._read(test, column))
            if not columns:
                self._read(test, None)

    def _wanted(self, tests: list[Test]) -> set[int]:
        """Those that --test-id selects, and all that they depend on."""
        patterns = self.request.test_ids
        pending = [test for test in tests if not patterns or matches(test.id, patterns)]
        by_id = {(test.suite, test.id): test for test in tests} if patterns else {}
        wanted = set()
        while pending:
            if id(test := pending.pop()) not in wanted:
                wanted.add(id(test))
                pending += filter(None, (by_id.get((test.suite, n)) for n in test.depends_on))
        return wanted

    def _read(
        self, test: Test, column: Column | None
    ) -> tuple[Rules, float, Setup, tuple[Part, ...]]:
        rules = test.rules.over(self._flags.over(test.inherited))
        threshold = USUAL_THRESHOLD if rules.threshold is None else rules.threshold
        workspaces, extensions = self._workspaces(test.suite)
        inherits = bool(test.depends_on) or self.request.carry_over
        case = Case(test.id, plain_text(test.input), test.metadata, inherits)
        hooks = column.target.hooks if column else None
        setup = workspaces.plan(case, test.suite.workspace, test.workspace, extensions, hooks)
        self.project.hidden |= workspaces.hidden
        workspaces.hidden.clear()
        return rules, threshold, setup, self._graders(test, column, threshold, setup)

    def _graders(
        self, test: Test, column: Column | None, threshold: float, setup: Setup
    ) -> tuple[Part, ...]:
        suite = test.suite
        context = assertions.Context(
            suite.files.folder,
            self.project.root,
            suite.files.roots,
            threshold,
            column.judges.judge if column else lambda label: None,
            self.found,
            self.project.hidden,
            suite.rubric_prompt,
            suite.source.get("preprocessors") or (),
            setup.graders,
            lambda: column.judges.ready if column else {},
            self.project.environment.variables,
            self.project.programs,
        )
        if not (talk := test.conversation):
            return assertions.parse(test.assertions, context)
        compare: Seq = locate([{"type": "llm-rubric"}], place(test.source))
        turns = [t.assertions or (compare if t.expected_output else Seq()) for t in talk.turns]
        return assertions.parse_conversation(
            turns, test.assertions, context, talk.aggregation, talk.stop_on_failure
        )

    def _read_workspaces(self, suite: Suite) -> tuple[Workspaces, Seq]:
        folder = self.request.workspace_path
        workspaces = Workspaces(
            suite.files.suite,
            self.project.root,
            self.found,
            self.project.environment.variables,
            builtin_allagents=self.request.builtin_allagents,
            workspace_path=Path(self.request.cwd, folder).resolve() if folder else None,
        )
        return workspaces, self.found.items(suite.source, "extensions")

    def _read_columns(self, suite: Suite) -> list[Column]:
        catalog = Catalog(suite.files, self.request.targets_file, self.of_targets)
        casting = Casting(catalog)
        defaults = self.found.mapping(suite.source, "defaults")
        self.found.unknown(defaults, ("grader",))
        usual = self.found.text(defaults, "grader")
        columns: dict[str, Column] = {}
        for reference, at in self._references(suite, catalog):
            if not (target := catalog.target(reference, at)):
                continue
            if target.name in columns and isinstance(reference, Map):
                message = f"two targets are called '{target.name}'"
                self.of_targets.error(message, at, fix="Give each a `label` of its own.")
            label = target.name if isinstance(reference, Map) else str(reference)
            judges = Judges(casting, target, self._chosen_judge(), usual)
            columns.setdefault(target.name, Column(label, target, casting, judges))
        return list(columns.values())

    def _chosen_judge(self) -> str | Map | None:
        if not (model := self.request.grader_model):
            return self.request.grader_target
        return locate({"label": "agentv", "provider": "agentv", "model": model}, Origin())  # type: ignore[no-any-return]

    def _references(self, suite: Suite, catalog: Catalog) -> list[tuple[Any, Origin]]:
        if self.request.transcript:
            file = str(Path(self.request.cwd, self.request.transcript))
            replay = {"label": "transcript", "provider": "replay", "transcripts": file}
            return [(locate(replay, Origin(file)), Origin(file))]
        key = _named_targets(suite)
        listed = self.found.items(suite.source, key) if key else Seq()
        if self.request.targets:
            defined = (each for each in listed if isinstance(each, Map))
            own = {str(each.get("label", each.get("name"))): each for each in defined}
            return [(own.get(label, label), Origin()) for label in self.request.targets]
        if listed:
            return [(each, place(listed, index)) for index, each in enumerate(listed)]
        return [(catalog.default("provider") or "default", Origin(str(suite.files.suite)))]


def _named_targets(suite: Suite) -> str | None:
    """The key under which the suite names its targets, if it does."""
    return next((key for key in ("targets", "target") if suite.source.get(key)), None)
