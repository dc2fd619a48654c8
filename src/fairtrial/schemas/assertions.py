"""An entry under `assert`."""

from fairtrial.evals.assertions.entries import TYPES
from fairtrial.schemas.words import (
    Schema,
    anything,
    choice,
    count,
    either,
    flag,
    hints,
    keys,
    listed,
    number,
    or_text,
    ref,
    share,
    spelled,
    table,
    text,
    texts,
)

ASSERT_SPELLINGS = dict.fromkeys(("assertions", "evaluators"), "assert")

_COMMON = {
    "type": hints("A built-in type, or the name of a file in .agentv/assertions.", TYPES),
    "metric": text("Its name in the results."),
    "weight": number("Its weight in the test's score; 1 by default."),
    "required": either("If it fails, the test scores 0.", flag(), share()),
    "min_score": share("The score that a required assertion must reach."),
    "negate": flag("Turn its verdict round."),
}
_SPELLINGS = {"name": "metric", "provider": "target", **ASSERT_SPELLINGS}

_VALUE = anything("What to look for.")
_CONFIG = table("Passed to the code.")
_PASS_ENV = texts("Further variables to pass in.")
_PASS_MARK = share("The score that passes.")
_ARGS_MATCH = either(
    "How arguments are compared.",
    choice("", "exact", "superset", "subset", "ignore"),
    listed("", text()),
)
_CALL = keys(
    "", ("tool",), tool=text(), args=anything(), args_match=_ARGS_MATCH, max_duration_ms=number()
)
_FIELD = keys(
    "",
    ("path",),
    path=text("Such as items[0].total."),
    match=choice("", "exact", "numeric_tolerance", "date"),
    **dict.fromkeys(("weight", "tolerance"), number()),
    **dict.fromkeys(("required", "relative"), flag()),
    formats=texts("Of dates."),
)
_JUDGE = {
    "prompt": anything("The judge's prompt: text, file://path, or {command}."),
    "target": text("The judge."),
    "temperature": number(),
}
_AGGREGATOR = keys(
    "How the members' scores are joined.",
    type=hints("", ("weighted_average", "threshold", "script", "llm-rubric", "llm-grader")),
    weights=table("By each member's `metric`.", number()),
    threshold=share("The share of members that must pass."),
    path=texts("The script's command."),
    cwd=text(),
    pass_env=_PASS_ENV,
    **_JUDGE,
)


def _of(types: str, needs: tuple[str, ...] = (), /, **own: Schema) -> Schema:
    """The keys of these types."""
    shared: dict[str, Schema] = {name: {} for name in _COMMON}
    mapping = spelled(keys("", needs, **shared, **own), _SPELLINGS)
    return {
        "if": {
            "type": "object",
            "properties": {"type": {"enum": types.split()}},
            "required": ["type"],
        },
        # These pass any other key on to the user's own program.
        "then": mapping | {"additionalProperties": types.startswith(("script", "llm-"))},
    }


_BY_TYPE = [
    _of(
        "contains icontains contains-any contains-all icontains-any icontains-all "
        "equals starts-with ends-with",
        ("value",),
        value=_VALUE,
    ),
    _of("regex", ("value",), value=text("A JavaScript pattern."), flags=text()),
    _of("is-json"),
    _of(
        "field-accuracy",
        ("fields",),
        fields=listed("", _FIELD),
        aggregation=choice("", "weighted_average", "all_or_nothing"),
    ),
    _of("latency", ("threshold",), threshold=number("Milliseconds.")),
    _of("cost", ("budget",), budget=number("Dollars.")),
    _of("token-usage", max_input=number(), max_output=number(), max_total=number()),
    _of(
        "execution-metrics",
        **dict.fromkeys(("max_tool_calls", "max_llm_calls", "max_tokens"), number()),
        **dict.fromkeys(("max_cost_usd", "max_duration_ms"), number()),
        **dict.fromkeys(("target_exploration_ratio", "exploration_tolerance"), share()),
    ),
    _of(
        "tool-trajectory",
        ("mode",),
        mode=choice("", "any_order", "in_order", "exact", "superset", "subset"),
        minimums=table("For any_order: the fewest calls of each tool.", count()),
        expected=listed("For the other modes: the calls.", _CALL),
        args_match=_ARGS_MATCH,
    ),
    _of("skill-trigger", ("skill",), skill=text(), should_trigger=flag()),
    _of(
        "llm-rubric llm-grader",
        value=anything("What a good answer does: text, or a list of items."),
        rubrics=anything("A list of items."),
        config=_CONFIG,
        max_steps=count(),
        preprocessors=anything(),
        **_JUDGE,
    ),
    _of(
        "script",
        command=texts("It reads the attempt as JSON, and prints a verdict."),
        cwd=text(),
        target=anything("Let it ask the judge: true, or {max_calls}."),
        config=_CONFIG,
        pass_env=_PASS_ENV,
        preprocessors=anything(),
    ),
    _of(
        "javascript python",
        ("value",),
        value=text("Code, or file://path."),
        threshold=_PASS_MARK,
        config=_CONFIG,
        pass_env=_PASS_ENV,
    ),
    _of(
        "webhook similar",
        ("value",),
        value=text("The URL to ask, or the text to be like."),
        threshold=_PASS_MARK,
        config=_CONFIG,
    ),
    _of("composite", assert_=ref("assertions"), aggregator=_AGGREGATOR),
    _of("assert-set", assert_=ref("assertions"), threshold=_PASS_MARK),
]

_ASSERTION = {
    "description": "A sentence for the judge, or a mapping.",
    "type": ["object", "string"],
    "properties": _COMMON | {"include": text("A file of assertions to put here.")},
    "anyOf": [{"required": ["type"]}, {"required": ["include"]}],
    "allOf": _BY_TYPE,
}

DEFINITIONS = {
    "assertion": _ASSERTION,
    "assertions": or_text(listed("The checks.", ref("assertion"))),
}
