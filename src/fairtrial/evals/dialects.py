"""The spellings of AgentV 4.42.4 and of versions after 5.0, put into those of 5.0.

Each function takes one mapping as it was written, and gives it in the base dialect. All other
code knows only that dialect.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fairtrial.formats import Findings, Map, Seq, locate, place

_ASSERT = {"assertions": "assert", "evaluators": "assert"}
_SUITE = {
    **_ASSERT,
    "eval_cases": "tests",
    "evalcases": "tests",
    "evals": "tests",
    "skill_name": "name",
    "providers": "targets",
}
_EXECUTION_TO_SUITE = {**_ASSERT, **{k: k for k in ("assert", "target", "targets", "threshold")}}
_EXECUTION_TO_OPTIONS = {
    "trials": "repeat",
    "workers": "max_concurrency",
    "max_concurrency": "max_concurrency",
    "budget_usd": "budget_usd",
    "total_budget_usd": "budget_usd",
}
_TEST = {**_ASSERT, "expected_outcome": "criteria", "prompt": "input", "files": "input_files"}
_ASSERTION = {**_ASSERT, "provider": "target"}
_HYPHENATED = (
    *("is-json", "contains-any", "contains-all", "icontains-any", "icontains-all", "starts-with"),
    *("ends-with", "llm-grader", "llm-rubric", "tool-trajectory", "field-accuracy", "token-usage"),
    *("execution-metrics", "skill-trigger"),
)
_TYPES = {
    **{kind.replace("-", "_"): kind for kind in _HYPHENATED},
    **dict.fromkeys(("code-grader", "code_grader"), "script"),
    "rubric": "llm-grader",
}
_SCOPES = {"shared": "suite", "per_test": "attempt"}
_TARGET = {
    "judge_target": "grader_target",
    "command_template": "command",
    "executable": "command",
    "binary": "command",
    "arguments": "args",
    "attachments_format": "files_format",
    "provider_batching": "batch_requests",
    "endpoint": "base_url",
    "resource": "base_url",
    "deployment": "model",
    "api_version": "version",
    "model_reasoning_effort": "reasoning_effort",
    "thinking": "reasoning_effort",
    "pi_provider": "subprovider",
}
_PROVIDERS = {
    "claude": "claude-cli",
    "claude-code": "claude-cli",
    "codex": "codex-cli",
    "copilot": "copilot-cli",
    "pi": "pi-coding-agent",
    "pi-agent-sdk": "pi-coding-agent",
    "azure-openai": "azure",
    "google": "gemini",
    "google-gemini": "gemini",
}


def suite(raw: Map, found: Findings) -> Map:
    raw = _renamed(raw, _SUITE, found).copy()
    execution = found.mapping(raw, "execution").copy()
    options = found.mapping(raw, "evaluate_options").copy()
    _move(execution, raw, _EXECUTION_TO_SUITE, found)
    if "trials" in execution:
        execution["trials"] = _trials(execution, found)
    _move(execution, options, _EXECUTION_TO_OPTIONS, found)
    raw.update(execution=execution, evaluate_options=options)
    return _with_environment(raw, found)


def _trials(execution: Map, found: Findings) -> Any:
    """`pass_at_k`, which was the default, stops at the first pass."""
    trials = execution["trials"]
    if not isinstance(trials, Map) or found.text(trials, "strategy", "pass_at_k") != "pass_at_k":
        return trials
    return _with(trials, strategy="pass_any", early_exit=True)


def test(raw: Map, found: Findings) -> Map:
    """A test, `default_test`, a conversation's turn, or a file of assertions."""
    if isinstance(execution := raw.get("execution"), Map) and execution.keys() & _ASSERT.keys():
        raw, execution = raw.copy(), execution.copy()
        _move(execution, raw, _ASSERT, found)
        raw["execution"] = execution
    _refuse_transform(raw.get("options"), found)
    if isinstance(raw.get("rubrics"), list):
        checklist = locate({"type": "llm-rubric", "metric": "rubrics"}, place(raw, "rubrics"))
        checklist["value"] = raw["rubrics"]
        raw = _renamed(raw, _ASSERT, found).without("rubrics")
        raw["assert"] = Seq.joined([[checklist], found.items(raw, "assert")])
    return _with_environment(_renamed(raw, _TEST, found), found)


def _refuse_transform(owner: Any, found: Findings) -> None:
    """Without it, other text would be graded."""
    if isinstance(owner, Map) and "transform" in owner:
        fix = "Use `preprocessors`, or a `javascript` assertion."
        found.error("'transform' is not supported", owner, "transform", fix)


def multiplies_lists(raw: Map) -> bool:
    """In 4.42.4 a var that holds a list is one value. Only that dialect has these keys."""
    return not raw.keys() & _ASSERT.keys()


def with_answer_from_vars(raw: Map, values: Map) -> Map:
    if "expected_output" in raw or "expected_output" not in values:
        return raw
    raw = raw.copy()
    raw.put("expected_output", values["expected_output"], place(values, "expected_output"))
    return raw


def assertion(raw: Map, found: Findings) -> Map:
    raw = _renamed(raw, _ASSERTION, found)
    _refuse_transform(raw, found)
    if "name" in raw:
        raw = raw.without("name") if "metric" in raw else _renamed(raw, {"name": "metric"}, found)
    if not isinstance(written := raw.get("type"), str):
        return raw
    if written in _REWRITES:
        return _REWRITES[written](raw, found)
    if (kind := _TYPES.get(written, written)) != written:
        raw = _with(raw, type=kind)
    if kind == "script":
        raw = _renamed(raw, {"script": "command"}, found)
    if isinstance(raw.get("prompt"), Map):
        raw = _with(raw, prompt=_renamed(raw["prompt"], {"script": "command"}, found))
    if isinstance(raw.get("aggregator"), Map):
        raw = _with(raw, aggregator=assertion(raw["aggregator"], found))
    return raw


def _rubrics(raw: Map, found: Findings) -> Map:
    return _with(_renamed(raw, {"criteria": "value"}, found), type="llm-rubric")


def _skill_used(raw: Map, found: Findings) -> Map:
    wanted = not raw["type"].startswith("not")
    raw = _renamed(raw, {"value": "skill"}, found)
    return _with(raw, type="skill-trigger", should_trigger=wanted)


def _tool_used(raw: Map, found: Findings) -> Map:
    value = _details(raw, ("name", "min"), "name", found)
    minimums = {found.text(value, "name", ""): found.integer(value, "min", 1)}
    return _trajectory(raw, mode="any_order", minimums=minimums)


def _tool_sequence(raw: Map, found: Findings) -> Map:
    value = _details(raw, ("mode", "steps"), "steps", found)
    steps = [{"tool": name} for name in found.texts(value, "steps")]
    return _trajectory(raw, mode=found.text(value, "mode", "in_order"), expected=steps)


def _tool_args_match(raw: Map, found: Findings) -> Map:
    value = _details(raw, ("name", "args", "mode"), "name", found)
    exact = found.choice(value, "mode", ("partial", "exact")) == "exact"
    call = {"tool": found.text(value, "name", ""), "args": found.mapping(value, "args")}
    how = "exact" if exact else "superset"
    return _trajectory(raw, mode="superset", args_match=how, expected=[call])


def _details(raw: Map, keys: tuple[str, ...], main: str, found: Findings) -> Map:
    """The mapping under `value`. Anything else there stands for its `main` key."""
    value = raw.get("value")
    details: Map = value if isinstance(value, Map) else locate({main: value}, place(raw, "value"))
    found.require(details, main)
    for key in details.keys() - keys:
        found.error(f"'{key}' is not supported here", details, key, f"Use {', '.join(keys)}.")
    return details


def _trajectory(raw: Map, **settings: Any) -> Map:
    return _with(raw.without("value"), type="tool-trajectory", **settings)


_REWRITES = {
    "rubrics": _rubrics,
    "skill-used": _skill_used,
    "not-skill-used": _skill_used,
    "trajectory:tool-used": _tool_used,
    "trajectory:tool-sequence": _tool_sequence,
    "trajectory:tool-args-match": _tool_args_match,
}


def workspace(raw: Map, found: Findings) -> Map:
    raw = _renamed(raw, {"isolation": "scope"}, found)
    if isinstance(scope := raw.get("scope"), str) and scope in _SCOPES:
        raw = _with(raw, scope=_SCOPES[scope])
    if raw.get("mode") in ("pooled", "temp"):
        found.warn("'mode' has no effect: every test starts from a clean workspace", raw, "mode")
        raw = raw.without("mode")
    if "repos" in raw:
        repos = found.mappings(raw, "repos")
        raw = _with(raw, repos=[_renamed(each, {"base_commit": "commit"}, found) for each in repos])
    return _with(raw, hooks=hooks(raw, found)) if "hooks" in raw else raw


def hooks(owner: Map, found: Findings) -> Map:
    """The hooks of a workspace or a target."""
    events = found.mapping(owner, "hooks").copy()
    for event, hook in events.items():
        if isinstance(hook, Map):
            events[event] = _renamed(hook, {"script": "command"}, found)
    return events


def _with_environment(raw: Map, found: Findings) -> Map:
    """A folder on the host is a template. A container, or `setup` in place, is no renaming."""
    if "environment" not in raw:
        return raw
    environment = found.mapping(raw, "environment").copy()
    if environment.get("type") == "host":
        del environment["type"]
    unsupported = environment.keys() - ("workdir",)
    for key in unsupported:
        fix = "Use `workspace`, with `template`, `repos`, `hooks` and `docker`."
        found.error(f"this 'environment.{key}' is not supported", environment, key, fix)
    template = _renamed(environment.without(*unsupported), {"workdir": "template"}, found)
    return _renamed(_with(raw, environment=template), {"environment": "workspace"}, found)


def targets_file(raw: Any, found: Findings) -> Any:
    if isinstance(raw, list):
        return _with(Map(place(raw)), targets=raw)
    return _renamed(raw, {"providers": "targets"}, found) if isinstance(raw, Map) else raw


def target_identity(raw: Map, found: Findings) -> Map:
    """Only its label and provider, since the rest is read when it is used."""
    if "id" in raw and not raw.keys() & ("provider", "use_target", "extends"):
        written = found.text(raw, "id", "")
        provider, _, model = written.removeprefix("agentv:").partition(":")
        if provider == "openai" and model.startswith(("chat:", "responses:")):
            api_format, _, model = model.partition(":")
            raw = _with(raw, api_format=api_format)
        raw = _with(raw, provider=provider, **({"model": model} if model else {}))
    label = next((key for key in ("label", "name", "id") if raw.get(key) is not None), None)
    if label in ("name", "id"):
        raw = _renamed(raw.without("label"), {label: "label"}, found)
    return raw.without("name", "id")


def target(raw: Map, found: Findings) -> Map:
    raw = _renamed(raw, _TARGET, found)
    if isinstance(check := raw.get("healthcheck"), Map):
        raw = _with(raw, healthcheck=_renamed(check, _TARGET, found).without("type"))
    return raw


def provider(name: str) -> str:
    return _PROVIDERS.get(name.lower(), name.lower())


def _renamed(raw: Map, names: Mapping[str, str], found: Findings) -> Map:
    if raw.keys().isdisjoint(names):
        return raw
    raw = raw.copy()
    _move(raw, raw, names, found)
    return raw


def _move(source: Map, destination: Map, names: Mapping[str, str], found: Findings) -> None:
    for old in [key for key in source if key in names]:
        origin, value = place(source, old), source.pop(old)
        if destination.get(names[old]) not in (None, value):
            message = f"'{old}' is another way to set '{names[old]}', which is set too"
            found.error(message, origin, fix="Keep one of them.")
        destination.put(names[old], value, origin)


def _with(raw: Map, **values: Any) -> Map:
    raw = raw.copy()
    raw.update({key: locate(value, place(raw, key)) for key, value in values.items()})
    return raw
