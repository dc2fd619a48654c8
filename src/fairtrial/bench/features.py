"""Reading `features.yaml` into graders."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct

from fairtrial import grading
from fairtrial.bench.task_folder import TaskFolder
from fairtrial.formats import Findings, Map, read_json, read_yaml
from fairtrial.grading import Grader, Work
from fairtrial.grading.checks import DEFAULT_TIMEOUT, ShellCheck
from fairtrial.model import Check, Part, Problem

_TOP_KEYS = ("features", "app", "protect")
_CHECK_KEYS = ("junit", "network", "timeout")
_FEATURE_KEYS = (
    *("id", "title", "description", "acceptance", "steps", "judge", "check", "grader"),
    *_CHECK_KEYS,
)


class Grading(Struct, frozen=True):
    graders: tuple[Part, ...] = ()
    protect: tuple[str, ...] | None = None


class Unjudged(Struct, frozen=True):
    name: str

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def grade(self, work: Work) -> Sequence[Check]:
        return [Check(self.name, None, None, "it has no `check`, and needs the browser judge")]


def read_grading(task: TaskFolder, found: Findings) -> Grading:
    file = task.features_file
    if file is None:
        found.add(
            [Problem("has no features.yaml, so trials will be ungraded", str(task.path))],
            as_warnings=True,
        )
        return Grading()
    with found.catching():
        document = (read_json if file.suffix == ".json" else read_yaml)(file)
        if not isinstance(document, Map) or not document.get("features"):
            fix = "Start with `features:`, and give each an `id` and a `title`."
            found.add([Problem("lists no features", str(file), 1, fix)])
            return Grading()
        found.unknown(document, _TOP_KEYS)
        graders = [_grader(task, name, f, found) for name, f in _named(document, found).items()]
        protect = tuple(found.texts(document, "protect")) if "protect" in document else None
        return Grading(tuple(Part.of(grader) for grader in graders if grader), protect)
    return Grading()


def _named(document: Map, found: Findings) -> dict[str, Map]:
    features: dict[str, Map] = {}
    for feature in found.mappings(document, "features"):
        found.unknown(feature, _FEATURE_KEYS)
        found.require(feature, "id", "title")
        if (name := found.text(feature, "id")) in features:
            found.error(f"two features have the id '{name}'", feature, "id", "Rename one.")
        elif name:
            features[name] = feature
    return features


def _grader(task: TaskFolder, name: str, feature: Map, found: Findings) -> Grader | None:
    if "check" in feature:
        return _check(task, name, feature, found)
    for key in _CHECK_KEYS:
        if key in feature:
            found.error(f"'{key}' needs a 'check'", feature, key, "Add the shell line to run.")
    if outside := found.mapping(feature, "grader"):
        with found.catching(feature, "grader"):
            return grading.create(found.text(outside, "type", ""), outside.without("type"))
        return None
    return Unjudged(name)


def _check(task: TaskFolder, name: str, feature: Map, found: Findings) -> ShellCheck:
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
        str(task.hidden),
        junit,
        found.flag(feature, "network"),
        found.number(feature, "timeout", DEFAULT_TIMEOUT, least=0.001),
    )
