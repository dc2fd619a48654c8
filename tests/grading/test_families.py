import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.grading.fields import Field, Fields
from fairtrial.grading.text import IsJson
from fairtrial.grading.trajectory import Step, Trajectory
from fairtrial.grading.values import objects_in, same
from fairtrial.grading.verdict import Call

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.text(), VALUES, min_size=1, max_size=3)


@pytest.mark.parametrize(
    ("answer", "is_json"),
    [
        *((text, True) for text in ("{}", " [1]\n", '"a"', "1e999", "9" * 5000, '"\\ud800"')),
        *((text, False) for text in ("", "NaN", "{'a': 1}", "[1,]", "```json\n{}\n```", '"a\nb"')),
        ("[" * 100_000, False),
    ],
    ids=lambda value: str(value)[:12],
)
def test_json_is_what_javascript_parses(answer, is_json):
    assert IsJson().score(SimpleNamespace(answer=answer)).passed is is_json


@pytest.mark.parametrize(
    ("settings", "found", "wanted", "matches"),
    [
        ({}, 1.0, 1, True),
        ({}, True, 1, False),
        ({}, "1", 1, False),
        ({}, {"a": [1]}, {"a": [True]}, False),
        ({"match": "numeric_tolerance", "tolerance": 0.1}, "1.1 USD", 1, True),
        ({"match": "numeric_tolerance", "tolerance": 0.1}, 1.2, 1, False),
        ({"match": "numeric_tolerance", "tolerance": 0.1, "relative": True}, 105, 100, True),
        ({"match": "numeric_tolerance", "tolerance": 9}, True, 1, False),
        ({"match": "numeric_tolerance", "tolerance": 9}, 10**400, 10**400, False),
        ({"match": "date"}, "15-JAN-2025", "2025-01-15", True),
        ({"match": "date"}, "January 15, 2025", "2025-01-15T23:30:00-08:00", True),
        ({"match": "date"}, "15/01/2025", "01/15/2025", True),
        ({"match": "date"}, "02/01/2025", "2025-02-01", True),
        ({"match": "date", "formats": ("DD/MM/YYYY",)}, "02/01/2025", "2025-01-02", True),
        ({"match": "date", "formats": ("DD/MM/YYYY",)}, "02/01/2025", "2025-02-01", False),
        ({"match": "date"}, "soon", "soon", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_field_matches_by_its_rule(settings, found, wanted, matches):
    answer = f"Here it is:\n```json\n{json.dumps({'a': [{'b': found}]})}\n```"
    submission = SimpleNamespace(answer=answer, reference=json.dumps({"a": [{"b": wanted}]}))
    assert Fields((Field("a[0].b", **settings),)).score(submission).passed is matches


@pytest.mark.parametrize(
    ("match", "given", "accepted"),
    [
        ("exact", {"a": 1, "b": {"c": 2}}, True),
        ("exact", {"a": 1}, False),
        ("superset", {"a": 1, "b": {"c": 2}, "d": 3}, True),
        ("superset", {"a": 1}, False),
        ("subset", {"a": 1}, True),
        ("subset", {"a": 1, "d": None}, False),
        (("b.c",), {"a": 9, "b": {"c": 2}}, True),
        (("b.c",), {"a": 1, "b": {"c": 3}}, False),
        ("subset", "not a mapping", False),
    ],
)
def test_arguments_match_by_their_rule(match, given, accepted):
    assert Step("t", {"a": 1, "b": {"c": 2}}, match).accepts(Call("t", given)) is accepted


@pytest.mark.parametrize(
    ("mode", "steps", "calls", "score"),
    [
        ("in_order", "ac", "abc", 1),
        ("in_order", "ca", "abc", 1 / 2),
        ("exact", "ab", "ab", 1),
        ("exact", "ab", "abc", 2 / 3),
        ("exact", "abc", "ac", 1 / 3),
        ("exact", "", "a", 0),
        ("superset", "aab", "bac", 2 / 3),
        ("subset", "ab", "abca", 3 / 4),
        ("subset", "ab", "", 1),
    ],
)
def test_a_trajectory_scores_the_share_of_its_checks(mode, steps, calls, score):
    submission = SimpleNamespace(calls=list(map(Call, calls)))
    assert Trajectory(mode, tuple(map(Step, steps))).score(submission).score == score


def test_a_loose_step_leaves_a_strict_one_its_call():
    submission = SimpleNamespace(calls=[Call("read", {"path": "a"}), Call("read", {"path": "b"})])
    steps = (Step("read"), Step("read", {"path": "a"}))
    assert Trajectory("superset", steps).score(submission).score == 1


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(OBJECTS, max_size=3), st.text().filter(lambda text: "{" not in text))
def test_every_object_in_prose_is_found(objects, prose):
    text = prose + prose.join(map(json.dumps, objects)) + prose
    assert same([value for value, _ in objects_in(text)], objects)


@pytest.mark.parametrize(
    "text", ['{"score": 0, "details": {"score": 1}, oops}', '{"why": "it says {"score": 1}"}']
)
def test_a_part_of_a_broken_object_is_not_an_object(text):
    assert list(objects_in(text)) == []
