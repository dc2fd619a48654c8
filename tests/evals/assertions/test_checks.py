"""Assertions that run no code and ask no judge."""

import json

import pytest

from tests.evals.assertions.support import reporting, saying

TEXT = [
    ({"type": "contains", "value": "World"}, 1),
    ({"type": "contains", "value": "world"}, 0),
    ({"type": "contains", "value": "world", "negate": True}, 1),
    ({"type": "contains", "value": 42}, 1),
    ({"type": "icontains", "value": "WORLD"}, 1),
    ({"type": "contains-any", "value": ["x", "42"]}, 1),
    ({"type": "contains-any", "value": ["x", "hello"]}, 0),
    ({"type": "contains-all", "value": ["x", "42"]}, 0),
    ({"type": "contains-all", "value": ["Hello", "42"]}, 1),
    ({"type": "icontains-any", "value": ["x", "hello"]}, 1),
    ({"type": "icontains-all", "value": ["hello", "x"]}, 0),
    ({"type": "equals", "value": " Hello, World 42\n"}, 1),
    ({"type": "equals", "value": "Hello"}, 0),
    ({"type": "starts-with", "value": "Hello"}, 1),
    ({"type": "ends-with", "value": "Hello"}, 0),
    ({"type": "regex", "value": r"(?<name>world) \d+$", "flags": "im"}, 1),
    ({"type": "is-json"}, 0),
]
CALLS = [
    {"tool": "Read", "input": {"file_path": "skills/csv/SKILL.md"}, "duration_ms": 40},
    {
        "tool": "Grep",
        "input": {"pattern": "x", "limit": 3},
        "start_time": "2025-01-01T00:00:00Z",
        "end_time": "2025-01-01T00:00:01Z",
    },
    {"tool": "Edit", "input": {"file_path": "a.py"}},
]
REPORT = {
    "output": [{"role": "assistant", "content": "Done", "tool_calls": CALLS}],
    "token_usage": {"input": 100, "output": 20},
    "cost_usd": 0.02,
    "duration_ms": 1500,
}
TIMED = [{"tool": "Read", "maxDurationMs": 50}, {"tool": "Grep", "max_duration_ms": 50}]
LOOSE = [{"tool": "Grep", "args": {"pattern": "x"}}]
USE = [
    ({"type": "tool-trajectory", "mode": "any_order", "minimums": {"Read": 1, "Edit": 2}}, 0.5),
    ({"type": "tool-trajectory", "mode": "in_order", "expected": TIMED}, 0.75),
    ({"type": "tool-trajectory", "mode": "superset", "expected": LOOSE}, 0),
    ({"type": "tool-trajectory", "mode": "superset", "expected": LOOSE, "args_match": "ignore"}, 1),
    ({"type": "skill-trigger", "skill": "csv"}, 1),
    ({"type": "skill-trigger", "skill": "csv", "should_trigger": False}, 0),
    ({"type": "skill-trigger", "skill": "pdf"}, 0),
    ({"type": "latency", "threshold": 1499}, 0),
    ({"type": "cost", "budget": 0.02}, 1),
    ({"type": "token-usage", "max_total": 120}, 1),
    ({"type": "token-usage", "max_input": 100, "max_output": 19}, 0),
    ({"type": "execution-metrics", "max_tool_calls": 2, "max_llm_calls": 1}, 0.5),
    ({"type": "execution-metrics", "target_exploration_ratio": 0.5}, 1),
    ({"type": "execution-metrics", "target_exploration_ratio": 0.9}, 0),
]
YES, NO = {"type": "contains", "value": "yes"}, {"type": "contains", "value": "no"}


@pytest.mark.parametrize(
    ("agent", "table"), [(saying("Hello, World 42"), TEXT), (reporting(REPORT), USE)]
)
def test_each_assertion_gives_its_score(suite, agent, table):
    trial = suite.run_one(agent, *(assertion for assertion, _ in table))
    assert [check["score"] for check in trial["checks"]] == [score for _, score in table]


def test_weights_gates_and_groups(suite):
    def composite(aggregator, *members):
        named = [{"metric": f"m{at}", **member} for at, member in enumerate(members)]
        return [{"type": "composite", "assert": named, "aggregator": aggregator}]

    unknown_cost = {"type": "cost", "budget": 1}
    cases = {
        "weights": ([YES | {"weight": 4}, NO], "passed", 0.8),
        "required": ([YES | {"weight": 9}, NO | {"required": True}], "failed", 0),
        "set": ([{"type": "assert-set", "assert": [YES | {"weight": 3}, NO]}], "failed", 0.75),
        "min-score": (
            [
                YES | {"weight": 4},
                {"type": "assert-set", "assert": [YES, NO], "required": True, "min_score": 0.5},
            ],
            "passed",
            0.9,
        ),
        "mean": (composite({"weights": {"m0": 9}}, YES, NO), "passed", 0.9),
        "vote": (composite({"type": "threshold", "threshold": 0.5}, YES, NO), "failed", 0.5),
        "member-negated": (composite({}, NO | {"negate": True}), "passed", 1),
        "member-required": (
            composite({}, YES | {"weight": 9}, NO | {"required": True}),
            "failed",
            0,
        ),
        "unknown-negated": ([unknown_cost | {"negate": True}], "failed", 0),
        "unknown-in-set": (
            [{"type": "assert-set", "assert": [unknown_cost], "negate": True}],
            "failed",
            0,
        ),
    }
    trials = suite.run({name: (saying("yes"), *case[0]) for name, case in cases.items()})
    assert {name: (trial["status"], trial["score"]) for name, trial in trials.items()} == {
        name: case[1:] for name, case in cases.items()
    }


def test_fields_are_compared_with_the_expected_output(suite):
    fields = [
        {"path": "id", "match": "exact", "weight": 2},
        {"path": "lines[0].total", "match": "numeric_tolerance", "tolerance": 1},
        {"path": "due", "match": "date"},
        {"path": "note", "match": "exact", "required": False},
    ]
    check = {"type": "field-accuracy", "fields": fields}
    trial = suite.run_one(
        saying(json.dumps({"id": 7, "lines": [{"total": 9.5}], "due": "2 Feb 2025"})),
        check,
        check | {"aggregation": "all_or_nothing"},
        expected_output={"id": 7, "lines": [{"total": 10}], "due": "2025-02-01", "note": "x"},
    )
    assert [check["score"] for check in trial["checks"]] == [0.75, 0]
    assert trial["checks"][0]["reason"] == 'due: expected "2025-02-01"'


def test_a_check_that_cannot_fail_or_says_no_is_not_a_pass(suite):
    fields = {"type": "field-accuracy", "fields": [{"path": "totl"}]}
    refusal = {"type": "script", "command": ["echo", '{"pass": false, "score": 0.9}']}
    strict = {"type": "python", "value": "0.85", "threshold": 0.9}
    calls = {"type": "tool-trajectory", "mode": "any_order", "expected": [{"tool": "Read"}]}
    trials = suite.run(
        {
            "fields": {"input": "echo {}", "expected_output": {"total": 1}, "assert": [fields]},
            "among": {"input": "echo {}", "expected_output": {}, "assert": [fields, calls]},
            "refusal": ("echo", refusal),
            "strict": ("echo", strict),
            "calls": ("echo", calls),
        }
    )
    assert {name: (trial["status"], trial["score"]) for name, trial in trials.items()} == {
        "fields": ("error", None),
        "among": ("failed", 0.5),
        "refusal": ("failed", 0.9),
        "strict": ("failed", 0.85),
        "calls": ("failed", 0),
    }


def test_a_malformed_report_fails_its_checks_and_is_no_error(suite):
    calls = [7, {"tool": None, "input": [], "duration_ms": "soon"}, {"tool": "Read", "input": 3}]
    message = {"role": "assistant", "content": "x", "tool_calls": calls}
    expected = [{"tool": "Read", "args": {"a": 1}, "max_duration_ms": 5}]
    trial = suite.run_one(
        reporting({"output": [message]}),
        {"type": "tool-trajectory", "mode": "in_order", "expected": expected},
        {"type": "skill-trigger", "skill": "csv"},
    )
    assert (trial["status"], trial["score"]) == ("failed", 0)


def test_turns_are_graded_one_by_one(suite):
    def conversation(**settings):
        turns = [
            {"input": "one", "assert": [YES, NO | {"negate": True}]},
            {"input": "two", "assert": [YES, NO]},
            {"input": "unchecked"},
            {"input": "four", "assert": [YES]},
        ]
        return {"mode": "conversation", "input": "Hi", "turns": turns, **settings}

    suite.targets["agent"] = {"provider": "mock", "response": "yes"}
    heard = [{"type": "contains", "value": "user: four"}]
    trials = suite.run(
        {
            "mean": conversation(**{"assert": heard}),
            "min": conversation(aggregation="min"),
            "max": conversation(aggregation="max"),
            "stop": conversation(on_turn_failure="stop", **{"assert": heard}),
        }
    )
    scores = {name: trial["score"] for name, trial in trials.items()}
    assert scores == {"mean": 3.5 / 4, "min": 0.5, "max": 1, "stop": 1.5 / 5}
