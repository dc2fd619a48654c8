"""A suite file, with all that it imports."""

from __future__ import annotations

import os
import re
from typing import Any

from msgspec.structs import replace

from fairtrial.evals import dialects
from fairtrial.evals.suites.cases import CaseReader, merged, workspace_of
from fairtrial.evals.suites.discovery import lists_tests
from fairtrial.evals.suites.files import Files, Project
from fairtrial.evals.suites.ids import check_ids
from fairtrial.evals.suites.imports import read_imports
from fairtrial.evals.suites.includes import assertions_of
from fairtrial.evals.suites.nouns import Rules, Suite, Test
from fairtrial.evals.suites.rules import read_rules
from fairtrial.evals.suites.sources import listed_rows, paths_at, rows_at
from fairtrial.formats import (
    Findings,
    Map,
    Origin,
    Seq,
    did_you_mean,
    locate,
    place,
    read_json,
    read_yaml,
)
from fairtrial.model import InputError, Problem

_REJECTED = {
    "model": "Put it in a target.",
    "policy": "Use `threshold`, `timeout_seconds` and `evaluate_options`.",
    "workers": "Use `evaluate_options.max_concurrency`.",
    "on_run_complete": "Use an afterAll extension.",
    **dict.fromkeys(("runs", "repeat", "early_exit"), "Use `evaluate_options.repeat`."),
}
_WITHOUT_EFFECT = ("scenarios", "derived_metrics", "output_path", "env", "graders")
_KEYS = {
    *_REJECTED,
    *_WITHOUT_EFFECT,
    *("name", "description", "category", "version", "author", "license", "requires", "$schema"),
    *("tests", "imports", "tags", "metadata", "governance", "target", "targets", "defaults"),
    *("input", "input_files", "prompts", "assert", "default_test", "nunjucks_filters"),
    *("threshold", "timeout_seconds", "experiment", "evaluate_options", "execution"),
    *("workspace", "extensions", "preprocessors"),
}


def load_suite(path: str, project: Project, importers: tuple[str, ...] = ()) -> Suite:
    """Raises `InputError` if the file cannot be read at all. Other problems are collected."""
    files = Files(project, path)
    written = dialects.suite(_content(files), project.found)
    # A target's variables are read only if it is used, and its key stays a variable's name.
    source = project.environment.fill(written.without("target", "targets")).over(written)
    _check_keys(source, project.found)
    suite = _settings(source, files)
    imports = project.found.mapping(source, "imports")
    project.found.unknown(imports, ("suites", "tests"))
    suite.tests = _imported(suite, imports, (*importers, os.path.realpath(path)))
    reader = CaseReader(suite)
    for entry in read_imports(imports, "tests", project.found):
        rows = rows_at(entry.path, entry.at, files)
        suite.tests += entry.taken([t for row in rows for t in reader.read(row)], project.found)
    suite.tests += [test for row in listed_rows(source, files) for test in reader.read(row)]
    if not suite.tests and not (importers or project.found.problems):
        project.found.error("the suite has no tests", source, "tests", "List them under `tests`.")
    if not importers:
        check_ids(suite.tests, project.found)
        _warn_of_unchecked(suite.tests, project.found)
    return suite


def _warn_of_unchecked(tests: list[Test], found: Findings) -> None:
    unchecked = [test for test in tests if not test.assertions and not test.conversation]
    if unchecked:
        first, others = unchecked[0], f" and {len(unchecked) - 1} more" if unchecked[1:] else ""
        is_a_row = (place(first.source).file or "").lower().endswith(".csv")
        fix = "Add a column called __expected." if is_a_row else "Add `assert` or `criteria`."
        message = f"with no assertion, '{first.id}'{others} cannot pass"
        found.warn(message, first.source, fix=fix)


def is_part_of_a_suite(path: str) -> bool:
    """Whether it is YAML or JSON that lists no tests in a suite's way."""
    if not path.lower().endswith((".yaml", ".yml", ".json")) or lists_tests(path):
        return False
    try:
        content = read_json(path) if path.lower().endswith(".json") else read_yaml(path)
    except InputError:
        return False
    keys = dialects.suite(content, Findings()) if isinstance(content, Map) else ()
    return "tests" not in keys and "imports" not in keys


def tags_of(path: str, project: Project) -> set[str]:
    """The tags that select a suite. The problems of one that is left out do not matter."""
    written = _content(Files(project, path))
    return set(_tags(project.environment.fill(written.without("tests")), Findings())[0])


def _content(files: Files) -> Map:
    """A file of tests is a suite by itself, with the settings of a YAML file of the same name."""
    path, kind = str(files.suite), files.suite.suffix.lower()
    if kind in (".jsonl", ".csv"):
        beside = files.suite.with_suffix(".yaml")
        settings = files.read_as_written(str(beside)) if beside.is_file() else None
        tests: Map = locate({"tests": files.suite.name}, Origin(path))
        return tests.over(settings) if isinstance(settings, Map) else tests
    if kind not in (".yaml", ".yml", ".json"):
        raise InputError(Problem("is not a suite", path, fix="Use YAML, JSON, JSONL or CSV."))
    content = files.read_as_written(path)
    if not isinstance(content, Map):
        fix = "A suite is a mapping, with its tests under `tests`."
        raise InputError(Problem("is not a suite" if content else "is empty", path, fix=fix))
    return content


def _check_keys(source: Map, found: Findings) -> None:
    # A key that only holds an anchor for others to use is commonly marked so.
    found.unknown(source, _KEYS | {key for key in source if key.startswith(("x-", "_", "."))})
    for key in source:
        if key in _REJECTED:
            found.error(f"a suite cannot have '{key}'", source, key, _REJECTED[key])
        elif key in _WITHOUT_EFFECT:
            found.warn(f"'{key}' has no effect", source, key)
    for key in (execution := source["execution"]):
        if key in ("cache", "cache_path", "fail_on_error"):
            found.warn(f"'execution.{key}' has no effect: every test runs anew", execution, key)
        else:
            fix = did_you_mean(key, ("max_concurrency", "target", "targets", "threshold", "trials"))
            found.error(f"'execution.{key}' is not supported", execution, key, fix)


def _settings(source: Map, files: Files) -> Suite:
    found = files.found
    defaults = _default_test(source, files)
    options = source["evaluate_options"]
    found.unknown(options, ("repeat", "max_concurrency", "budget_usd"))
    configured = found.mapping(files.config, "execution")
    tags, labels = _tags(source, found)
    inherited = {"governance": found.mapping(source, "governance"), "tags": tags}
    metadata = {key: value for key, value in inherited.items() if value}
    file_name = re.sub(r"(\.eval)?\.\w+$", "", files.suite.name, flags=re.IGNORECASE)
    return Suite(
        name=found.text(source, "name", "").strip() or file_name,
        files=files,
        source=source,
        tags=tags,
        labels=labels,
        metadata=merged(metadata, found.mapping(source, "metadata")),
        defaults=defaults,
        assertions=Seq.joined([assertions_of(defaults, files), assertions_of(source, files)]),
        rubric_prompt=_rubric_prompt(found.mapping(defaults, "options"), files),
        workspace=workspace_of(source, files),
        rules=_rules(source, defaults, options, found),
        workers=found.integer(options.over(configured), "max_concurrency", least=1, most=50),
    )


def _rules(source: Map, defaults: Map, options: Map, found: Findings) -> Rules:
    return (
        read_rules(defaults, found, ("threshold",))
        .over(read_rules(source, found, ("threshold", "timeout_seconds")))
        .over(read_rules(options, found, ("repeat", "budget_usd")))
    )


def _tags(source: Map, found: Findings) -> tuple[list[str], dict[str, str]]:
    """A list selects suites, and a mapping labels the run."""
    written = source.get("tags")
    labels = {}
    if isinstance(written, Map):
        labels = {key: found.text(written, key, "") for key in written}
    if experiment := found.text(source, "experiment"):
        labels["experiment"] = experiment
    return [] if isinstance(written, Map) else found.texts(source, "tags"), labels


def _default_test(source: Map, files: Files) -> Map:
    found, written = files.found, source.get("default_test")
    if not isinstance(written, str):
        defaults = found.mapping(source, "default_test")
    else:
        if written.startswith("ref://"):
            refs, name = found.mapping(files.config, "refs"), written.removeprefix("ref://")
            if name not in refs:
                fix = did_you_mean(name, refs) or "Add it under `refs` in .agentv/config.yaml."
                found.error(f"there is no ref '{name}'", source, "default_test", fix)
            written = files.project.environment.fill(found.text(refs, name, ""))
        path = files.find(written, source, "default_test") if written else None
        defaults = files.read_mapping(path, source, "default_test")
    defaults = dialects.test(defaults, found)
    found.unknown(defaults, ("assert", "threshold", "options", "vars"))
    return defaults


def _rubric_prompt(options: Map, files: Files) -> Any:
    """A file may lie beside the `default_test` that names it."""
    files.found.unknown(options, ("rubric_prompt",))
    prompt = options.get("rubric_prompt")
    if not isinstance(prompt, str) or not prompt.startswith("file://"):
        return prompt
    beside = os.path.join(files.folder_of(options), prompt.removeprefix("file://"))
    path = files.look_for(prompt) or files.find(beside, options, "rubric_prompt")
    return path and f"file://{path}"


def _imported(suite: Suite, imports: Map, chain: tuple[str, ...]) -> list[Test]:
    """The tests of the suites that it imports, which keep their own settings."""
    files, found = suite.files, suite.files.found
    tests: list[Test] = []
    for entry in read_imports(imports, "suites", found):
        if suite.workspace is not None:
            fix = "Move it into the imported suite, or import rows with `imports.tests`."
            message = "a suite that imports suites cannot have a workspace"
            found.error(message, suite.source, "workspace", fix)
        paths = paths_at(entry.path, entry.at, files)
        for path in paths:
            if os.path.realpath(path) not in chain:
                with found.catching(entry.at):
                    tests += entry.taken(load_suite(path, files.project, chain).tests, found)
            elif len(paths) == 1:
                found.error(f"importing '{entry.path}' goes round in a circle", entry.at)
    return [replace(test, inherited=test.inherited.over(suite.rules)) for test in tests]
