"""Reading `features.yaml` into graders."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fairtrial import grading
from fairtrial.bench.judging import Judging
from fairtrial.bench.task_folder import TaskFolder
from fairtrial.formats import Findings, Map, read_json, read_yaml
from fairtrial.grading import Grader, Work
from fairtrial.grading.checks import DEFAULT_TIMEOUT, ShellCheck
from fairtrial.model import Check, Part, Problem, Trial

_TOP_KEYS = ("features", "app", "protect")
_CHECK_KEYS = ("junit", "network", "timeout")
_FEATURE_KEYS = (
    *("id", "title", "description", "acceptance", "steps", "judge", "check", "grader"),
    *_CHECK_KEYS,
)


class Grading(Struct, frozen=True):
    graders: tuple[Part, ...] = ()
    protect: tuple[str, ...] | None = None
    derive: bool = False
    """There are no features yet, and the judge is to derive them."""

    def of(self, trials: Sequence[Trial]) -> tuple[Trial, ...]:
        """These trials, graded in this way."""
        return tuple(
            replace(trial, task=replace(trial.task, graders=self.graders, protect=self.protect))
            for trial in trials
        )


class Unjudged(Struct, frozen=True):
    name: str

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def grade(self, work: Work) -> Sequence[Check]:
        return [Check(self.name, None, None, "it needs a judge model, and there is none")]


def read_grading(task: TaskFolder, found: Findings, judging: Judging | None = None) -> Grading:
    judging = judging or Judging()
    if file := task.features_file:
        return read_features(file, judging, task.env_files(), found)
    if judging.is_named(task.env_files()):
        from fairtrial.bench.deriving import check_derivable

        check_derivable(task.task_files, judging, task.env_files(), found)
        return Grading(derive=True)
    fix = "Write one, or give --judge-model to have a web app's features derived from the PRD."
    message = "has no features.yaml, so trials will be ungraded"
    found.add([Problem(message, str(task.path), fix=fix)], as_warnings=True)
    return Grading()


def read_features(
    file: Path, judging: Judging, env_files: Sequence[str], found: Findings
) -> Grading:
    with found.catching():
        document = read_document(file)
        if not isinstance(document, Map) or not document.get("features"):
            fix = "Start with `features:`, and give each an `id` and a `title`."
            found.add([Problem("lists no features", str(file), 1, fix)])
            return Grading()
        found.unknown(document, _TOP_KEYS)
        graders: list[Grader | None] = []
        in_browser = []
        for name, feature in _named(document, found).items():
            if "check" in feature or "grader" in feature:
                graders.append(_grader(file.with_name("hidden"), name, feature, found))
            else:
                _refuse(_CHECK_KEYS, "needs a 'check'", feature, found, "Add the line to run.")
                in_browser.append(feature)
        if in_browser:
            from fairtrial.bench.web_features import web_graders

            graders += web_graders(file, document, in_browser, judging, env_files, found)
        is_own = document.get("protect") is not None
        protect = tuple(found.texts(document, "protect")) if is_own else None
        return Grading(tuple(Part.of(grader) for grader in graders if grader), protect)
    return Grading()


def read_document(file: Path) -> object:
    return (read_json if file.suffix.lower() == ".json" else read_yaml)(file)


def _named(document: Map, found: Findings) -> dict[str, Map]:
    features: dict[str, Map] = {}
    for feature in found.mappings(document, "features"):
        found.unknown(feature, _FEATURE_KEYS)
        found.require(feature, "id", "title")
        if (name := found.text(feature, "id")) in features:
            found.error(f"two features have the id '{name}'", feature, "id", "Rename one.")
        elif name is not None and not name.strip():
            found.error("'id' is empty", feature, "id", "Give the feature a name.")
        elif name:
            features[name] = feature
    return features


def _grader(hidden: Path, name: str, feature: Map, found: Findings) -> Grader | None:
    fix = "Make it a feature of its own."
    _refuse(("steps",), "cannot stand beside a 'check' or a 'grader'", feature, found, fix)
    if "check" in feature:
        return _check(hidden, name, feature, found)
    _refuse(_CHECK_KEYS, "needs a 'check'", feature, found, "Add the line to run.")
    outside = found.mapping(feature, "grader")
    with found.catching(feature, "grader"):
        return grading.create(found.text(outside, "type", ""), outside.without("type"))
    return None


def _refuse(keys: Sequence[str], why: str, feature: Map, found: Findings, fix: str) -> None:
    for key in keys:
        if feature.get(key):
            found.error(f"'{key}' {why}", feature, key, fix)


def _check(hidden: Path, name: str, feature: Map, found: Findings) -> ShellCheck:
    line, junit = found.text(feature, "check", ""), found.text(feature, "junit")
    if not line.strip():
        found.error(
            "'check' is empty, so it would always pass", feature, "check", "Give a shell line."
        )
    if junit and (os.path.isabs(junit) or os.path.normpath(junit).split("/")[0] in (".", "..")):
        found.error(
            "'junit' must be a file in the workspace", feature, "junit", "Give a relative path."
        )
    return ShellCheck(
        name,
        line,
        str(hidden),
        junit,
        found.flag(feature, "network"),
        found.number(feature, "timeout", DEFAULT_TIMEOUT, least=0.001),
    )
