"""The schemas take what the readers take, and know the same keys."""

import json
from functools import cache

import msgspec
import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator

from fairtrial.bench.config import read_workspace
from fairtrial.bench.features import read_grading
from fairtrial.bench.task_folder import TaskFolder
from fairtrial.cli import fairtrial as command_line
from fairtrial.evals import dialects
from fairtrial.evals.assertions import Context, scripts
from fairtrial.evals.assertions.entries import TYPES
from fairtrial.evals.suites import loading
from fairtrial.evals.workspaces import declaration, repos
from fairtrial.formats import Findings, read_toml, read_yaml
from fairtrial.formats.yaml_text import parse_yaml
from fairtrial.gateway.prices import Rate
from fairtrial.grading.browser.steps import ACTIONS
from fairtrial.ml.data.metadata import Overrides, read_metadata
from fairtrial.schemas import SCHEMAS, schema_of
from tests.support.command import REPOSITORY

FILES = {
    "bench": ["bench.toml"],
    "features": ["features.yaml"],
    "suite": ["suite.yaml", "*.eval.yaml"],
    "targets": ["targets.yaml"],
    "metadata": ["metadata.json"],
}


@cache
def schema(kind):
    return json.loads(json.dumps(schema_of(kind)))


def complaints(kind, content):
    errors = Draft7Validator(schema(kind)).iter_errors(msgspec.to_builtins(content))
    return [f"{error.json_path}: {error.message}" for error in errors]


def nodes(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value:
        yield from nodes(inner) if isinstance(inner, dict | list) else ()


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_command_prints_a_sound_schema(kind):
    printed = json.loads(CliRunner().invoke(command_line, ["schema", kind]).stdout)
    Draft7Validator.check_schema(printed)
    wanted = {node["$ref"].rpartition("/")[2] for node in nodes(printed) if "$ref" in node}
    assert wanted == set(printed.get("definitions", ()))


@pytest.mark.parametrize("kind", FILES)
def test_every_file_in_the_repository_is_accepted(kind):
    places = (REPOSITORY / "examples", REPOSITORY / "tests")
    files = [file for place in places for name in FILES[kind] for file in place.rglob(name)]
    assert files
    for file in files:
        assert not complaints(kind, (read_toml if kind == "bench" else read_yaml)(file)), file


@pytest.mark.parametrize(
    ("kind", "template", "right", "wrong"),
    [
        ("bench", "{?: m}", "model", "modle"),
        ("bench", "{tools: ?}", "[read]", "{read: true}"),
        ("features", "features: [{id: a, ?: b}]", "title", "description"),
        ("features", "features: [{id: a, title: b, junit: r.xml, ?: x}]", "check", "description"),
        ("features", "features: [{id: a, title: b, steps: [{action: ?}]}]", "click", "clik"),
        ("suite", "{?: []}", "tests", "test"),
        ("suite", "threshold: ?", "0.8", "80"),
        ("suite", "threshold: ?", "'{{ env.MARK }}'", "high"),
        ("suite", "tests: [{id: a, ?: [It is right.]}]", "assertions", "asserts"),
        ("suite", "tests: [{?: a}]", "id", "input"),
        ("suite", "assert: [{type: contains, ?: a}]", "value", "text"),
        ("suite", "assert: [{type: ?, own_setting: 1}]", "script", "is-json"),
        ("suite", "assert: [{type: assert-set, assert: [?]}]", "'Says: yes'", "{Says: yes}"),
        ("suite", "workspace: {hooks: {?: {command: x}}}", "before_all", "beforeAll"),
        ("suite", "evaluate_options: {repeat: {count: 2, strategy: ?}}", "mean", "best"),
        ("targets", "targets: [{label: a, api_key: ?}]", "'${{ KEY }}'", "sk-made-up"),
        ("targets", "[{label: a, config: {?: x}}]", "command", "comand"),
        ("metadata", "task_type: ?", "regression", "regresion"),
        ("prices", "m: {input: 1, ?: 2}", "output", "cache_read"),
        ("prices", "m: {input: 1, output: ?}", "2", "$2"),
    ],
)
def test_a_typical_mistake_is_rejected(kind, template, right, wrong):
    assert not complaints(kind, parse_yaml(template.replace("?", right), "right"))
    assert complaints(kind, parse_yaml(template.replace("?", wrong), "wrong"))


# It has each kind of mapping, so that each reader says which keys it knows.
SUITE = """
    targets: [{label: a, provider: cli, command: x, healthcheck: {url: x}}, b, c, d, e, f]
    imports: {tests: [{path: more.yaml, select: {test_ids: c}}]}
    prompts: [{raw: x}]
    extensions: [{id: "agentv:agent-rules"}]
    workspace: {docker: {image: x}, plugins: {install: []}}
    tests:
      - {id: a, options: {repeat: {count: 1}}, run: {}, turns: [{input: x}]}
      - id: b
        assert:
          - {type: field-accuracy, fields: [{path: x}]}
          - {type: tool-trajectory, mode: any_order}
          - {type: tool-trajectory, mode: exact, expected: [{tool: x}]}
"""
TARGETS = {"b": "openai", "c": "pi-cli", "d": "mock", "e": "replay", "f": "copilot-log"}
AGGREGATORS = ("weighted_average", "threshold", "script", "llm-rubric")


FEATURE = {"id": "a", "title": "a", "steps": [{"action": name} for name in ACTIONS]}


def keys_of_the_readers(fairtrial, monkeypatch):
    known = [set(repos._KEYS), set(scripts._KEYS), set(Rate._fields)]

    def note(self, node, keys):
        known.append(set(keys))
        return node

    monkeypatch.setattr(Findings, "unknown", note)
    monkeypatch.setattr(Context, "keys", note)
    monkeypatch.chdir(fairtrial.project)
    assertions = [{"type": kind} for kind in TYPES]
    assertions += [{"type": "composite", "aggregator": {"type": kind}} for kind in AGGREGATORS]
    targets = [{"label": label, "provider": kind} for label, kind in TARGETS.items()]
    fairtrial.write({"suite.yaml": SUITE, "targets.yaml": json.dumps({"targets": targets})})
    fairtrial.write({"more.yaml": json.dumps([{"id": "c", "assert": assertions}])})
    CliRunner().invoke(command_line, ["validate", "suite.yaml"], catch_exceptions=False)
    fairtrial.bench({"a": "true"})
    features = {"features": [FEATURE], "app": {"setup": ["x"]}}
    fairtrial.write({"task/features.yaml": json.dumps(features)})
    task = TaskFolder("task")
    read_workspace(task, "a", task.path / "a-workspace", Findings())
    read_grading(task, Findings())
    read_metadata(task.path / "metadata.json", Overrides("regression"), Findings())
    return known


def test_the_schemas_know_the_keys_that_the_readers_know(fairtrial, monkeypatch):
    # Readers know these by variant, and a schema has one mapping for all the variants.
    joined = {"action": set(), "grader_target": {"api_key", "config", "use_target", "extends"}}
    joined |= {"aggregator": set(), "trajectory": set()}
    read = []
    for keys in keys_of_the_readers(fairtrial, monkeypatch):
        marks = keys & {"action", "grader_target"}
        marks |= {"aggregator"} if "type" in keys and "metric" not in keys else set()
        marks |= {"trajectory"} if keys >= {"metric", "mode"} else set()
        if marks:
            joined[marks.pop()] |= keys
        else:
            refused = (loading._REJECTED, declaration._REJECTED)
            read.append(keys.difference(*(each for each in refused if keys >= each.keys())))
    stated = {
        frozenset(name for name, rule in node["properties"].items() if not rule.get("deprecated"))
        for node in nodes([schema(kind) for kind in SCHEMAS])
        if "properties" in node and "additionalProperties" in node
    }
    known = set(map(frozenset, [*read, *joined.values()]))
    assert not stated ^ known, "\n".join(" ".join(sorted(keys)) for keys in stated ^ known)


def test_the_schemas_know_the_spellings_of_other_versions():
    stated = {
        (name, rule["description"].split("`")[1])
        for node in nodes(schema("suite"))
        for name, rule in node.get("properties", {}).items()
        if rule.get("deprecated")
    }
    for names in (dialects._SUITE, dialects._TEST, dialects._ASSERTION, dialects._TARGET):
        assert names.items() <= stated
