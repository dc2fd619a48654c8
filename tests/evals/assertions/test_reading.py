"""Mistakes in assertions, as `validate` reports them."""

PROBLEMS = {
    "{type: contians, value: a}": "Did you mean 'contains'?",
    "{type: not-contains, value: a}": "'negate: true'",
    "{type: levenshtein, value: a}": "no assertion type 'levenshtein'",
    "Mentions: a colon": "put it in quotes",
    "42": "42 is not an assertion",
    "{type: contains}": "'value' is missing",
    "{type: contains, value: ''}": "any answer would match",
    "{type: contains, value: [a]}": "'contains-any' or 'contains-all'",
    "{type: contains-all, value: []}": "any answer would match",
    "{type: contains, value: a, weight: -1}": "'weight' must be a number of at least 0",
    "{type: regex, value: '(?P<a>b)'}": "regular expression is not valid",
    "{type: regex, value: a, flags: x}": "not a valid set of flags",
    "{type: tool-trajectory, mode: in-order}": "Did you mean 'in_order'?",
    "{type: tool-trajectory, mode: any_order, minimums: {}}": "any calls would pass",
    "{type: execution-metrics}": "sets no limit",
    "{type: field-accuracy, fields: [{path: a, match: fuzzy}]}": "must be one of exact",
    "{type: script}": "'command' is missing",
    "{type: script, command: [ls], cwd: nowhere}": "'nowhere' is not found",
    "{type: python, value: 'len(output'}": "Python is not valid",
    "{type: webhook, value: 'ftp://host'}": "must be a URL",
    "{type: similar, value: a}": "no embedding model",
    "{type: composite, assert: []}": "has no members",
    "{type: llm-rubric, prompt: 'file://gone.md'}": "'gone.md' is not found",
    "{type: llm-rubric, prompt: lost.md}": "'lost.md' is not found",
    "{type: llm-rubric, value: [{id: a, outcome: x}, {id: a, outcome: y}]}": "have the id 'a'",
    "{type: llm-rubric, value: [{score_ranges: {3: x}}]}": "each score from 0 to 10 once",
    "{type: llm-rubric, value: [{weight: 2}]}": "has no 'outcome'",
}
WARNINGS = {
    "{type: contains, value: a, negated: true}": "Did you mean 'negate'?",
    "{type: contains, value: a, min_score: 0.5}": "Add 'required: true'",
    "{type: script, command: [python3, gone.py]}": "the grader cannot start",
    "{type: llm-rubric, prompt: '{{ output }} {{ critera }}'}": "Did you mean 'criteria'?",
}
HEAD = "tests:\n  - id: a\n    input: Hi\n    assert:\n"


def validate(suite, table):
    suite.write("a.eval.yaml", HEAD + "".join(f"      - {entry}\n" for entry in table))
    result = suite.command("validate", "a.eval.yaml", expect=None)
    lines = (result.stdout + result.stderr).splitlines()
    for number, message in enumerate(table.values(), 5):
        assert any(f"a.eval.yaml:{number}:" in line and message in line for line in lines), message
    return result.returncode


def test_every_problem_is_reported_at_its_line(suite):
    assert validate(suite, PROBLEMS) == 2


def test_what_has_no_effect_is_a_warning(suite):
    assert validate(suite, WARNINGS) == 0
