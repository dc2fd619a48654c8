import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fairtrial.formats import (
    Findings,
    map_strings,
    place,
    read_env,
    read_json,
    read_jsonl,
    read_toml,
    read_yaml,
)
from fairtrial.formats.json_text import parse_json
from fairtrial.formats.yaml_text import parse_yaml
from fairtrial.model import InputError

TEXT = st.text(st.characters(exclude_categories=["Cs"]))
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT,
    lambda values: st.lists(values, max_size=4) | st.dictionaries(TEXT, values, max_size=4),
    max_leaves=12,
)
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def test_yaml_follows_the_core_schema_of_1_2():
    text = "[no, on, 2024-01-01, 1:30, 1_000, 010, 0o10, 0x10, 1e3, -.inf, ~, TRUE, '1', !!str 2]"
    texts, numbers = ["no", "on", "2024-01-01", "1:30", "1_000"], [10, 8, 16, 1000.0, -float("inf")]
    assert parse_yaml(text, "f") == [*texts, *numbers, None, True, "1", "2"]


def test_merged_keys_yield_to_earlier_ones_and_keep_their_lines():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  <<: [*a, *b]\n  x: 3\n"
    merged = map_strings(parse_yaml(text, "f"), lambda text, origin: text)["c"]
    assert merged == {"x": 3, "y": 1, "z": 2}
    assert [place(merged, key).line for key in "xyz"] == [5, 1, 2]


@given(VALUES)
def test_any_value_comes_back_from_json_and_from_yaml(value):
    assert parse_json(json.dumps(value, indent=1), "f") == value
    assert parse_yaml(yaml.dump([value], default_style='"', sort_keys=False), "f") == [value]


@given(st.text("ab:-[]{},&*!|>'\"#<? \n\t\0\\", max_size=30))
def test_any_text_is_read_or_refused_with_its_file(text):
    for parse in (parse_yaml, parse_json):
        try:
            parse(text, "f")
        except InputError as error:
            assert {problem.file for problem in error.problems} == {"f"}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_yaml, "a: 1\nb: 2\na: 3", "f:3: 'a' is given twice, first on line 1"),
        (read_yaml, "a:\n\tb: 1", "f:2: is not valid YAML"),
        (read_yaml, "a: 1\nb: {{ name }}", "f:2: a key must be text"),
        (read_yaml, "a: 1\n---\nb: 2", "f:3: holds a second document"),
        (read_yaml, "a: !!python/object:os.system x", "f:1: the tag"),
        (read_yaml, "a: &a [*a]", "f:1: there is no finished anchor &a"),
        (read_yaml, BOMB, "aliases stand for more than"),
        (read_yaml, "- " * 100_000, "f:1: is nested more than 100 deep"),
        (read_yaml, "[" * 100_000, "f:1: .*nest"),
        (read_yaml, "a: é\n\nb: \x01", "f:3: holds a control character"),
        (read_yaml, b"a: 1\nb: \xe9", "f:2: is not UTF-8 text"),
        (read_json, '{"a": 1,\n"a": 2}', "f:2: 'a' is given twice"),
        (read_json, "[" * 100_000, "nested more than 100 deep"),
        (read_jsonl, "1\n\n{\n2\nx", "f:3: is not valid JSON"),
        (read_toml, "a = 1\nb =", "is not valid TOML"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_bad_files_are_refused_with_their_place(tmp_path, read, content, message):
    (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "f")


def test_an_env_file_is_read_as_typed(tmp_path):
    text = '\ufeff# note\r\nexport A = 1 # why\r\nB="x ${A}\\n"\r\nC=\r\n\r\nset -a\r\nD=a#b'
    (tmp_path / "f").write_text(text, newline="")
    found = Findings()
    assert read_env(tmp_path / "f", found) == {"A": "1", "B": "x ${A}\n", "C": "", "D": "a#b"}
    assert [(each.line, each.message) for each in found.warnings] == [
        (6, "this line sets no variable")
    ]


def test_typed_access_keeps_spellings_and_collects_problems():
    node, found = (
        parse_yaml("id: 007\nv: [1.10, x]\nn: '3'\non: Yes\nbad: 1.5\nnme: x", "f"),
        Findings(),
    )
    assert (found.text(node, "id"), found.texts(node, "v")) == ("007", ["1.10", "x"])
    assert (found.integer(node, "n"), found.flag(node, "on")) == (3, True)
    assert (found.integer(node, "bad", 7), found.number(node, "n", 0, most=1)) == (7, 0)
    found.unknown(node, ("id", "v", "n", "on", "bad", "name"))
    assert list(map(str, found.problems + found.warnings)) == [
        "f:5: 'bad' must be a whole number, not 1.5",
        "f:3: 'n' must be a number up to 1, not '3'",
        "f:6: unknown key 'nme' has no effect. Did you mean 'name'?",
    ]
