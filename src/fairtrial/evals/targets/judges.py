"""Which target judges which."""

from __future__ import annotations

from functools import cached_property
from os.path import realpath
from typing import TYPE_CHECKING

from fairtrial.evals.targets.casting import MODEL_APIS, Casting
from fairtrial.evals.targets.catalog import Target
from fairtrial.evals.targets.program import Surroundings
from fairtrial.formats import Findings, Map, Origin, place

if TYPE_CHECKING:
    from fairtrial.grading.judge import Judge


class Judges:
    """The judges for one target's trials. One is checked only when an assertion asks for it."""

    def __init__(
        self, casting: Casting, target: Target, chosen: str | Map | None, usual: str | None
    ):
        """`chosen` is the command line's label or definition, and `usual` the suite's."""
        self.casting, self.target, self._chosen, self._usual = casting, target, chosen, usual
        self._judges: dict[str | None, Judge | None] = {}

    def judge(self, label: str | None) -> Judge | None:
        if label not in self._judges:
            suite = Origin(str(self.target.files.suite))
            target = self.casting.catalog.target(label, suite) if label else self._default()
            around = self._surroundings()
            self._judges[label] = self.casting.judge(target, around) if target else None
        return self._judges[label]

    @cached_property
    def ready(self) -> dict[str, Judge]:
        """Each target of the file that can judge with no problem, by its label."""
        judges = {}
        for label in self.casting.catalog.labels():
            casting = Casting(self.casting.catalog.reporting_to(Findings()))
            target = casting.catalog.target(label, Origin())
            if target and target.provider in (*MODEL_APIS, "mock"):
                judge = casting.judge(target, self._surroundings())
                variables = target.files.project.environment.variables
                if not casting.found.problems and not judge.problems(variables):
                    judges[label] = judge
        return judges

    def _default(self) -> Target | None:
        catalog, found, settings = self.casting.catalog, self.casting.found, self.target.settings
        own = found.text(settings, "grader_target")
        if label := self._chosen or own or self._usual or catalog.default("grader"):
            return catalog.target(
                label, Origin() if self._chosen else place(settings, "grader_target")
            )
        if self.target.provider in (*MODEL_APIS, "mock"):
            return self.target
        message = f"an assertion needs a judge, and the target '{self.target.name}' names none"
        found.error(message, settings, fix="Give it a `grader_target`, or use --grader-target.")
        return None

    def _surroundings(self) -> Surroundings:
        project = self.target.files.project
        return Surroundings(realpath(project.root), set(map(realpath, project.hidden)))
