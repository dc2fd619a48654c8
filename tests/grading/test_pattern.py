import json
import subprocess
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairtrial.grading.pattern import Pattern

NODE = Path(__file__).parents[2] / ".tools/node/bin/node"
IN_NODE = """
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
function test([source, flags, text]) {
  try { return RegExp(source, flags).test(text) } catch { return null }
}
console.log(JSON.stringify(cases.map(test)));
"""
SOURCES = [
    *(r"^\d+$", r"^\w+$", r"a$", r"^b", r"a.b", r"a[^]b", r"[]", r"\bé", r"\s", r"^.$", r"^..$"),
    *(r"(?<year>\d{2})-\k<year>", r"(?<=a+)b", r"(?<!a)b", r"\p{L}", r"\u{1F600}", r"\cJ", r"\A"),
    *(r"\ud83d\ude00", r"[\ud800-\udbff]", r"[\u0080-\uffff]", "😀", "[😀]", r"\\ud83d", r"a{,2}"),
    *(r"(?P<x>a)", r"(?i)a", r"a++", r"(", r"[b-a]", r"\-", "\u017f", r"(a)|\1b", r"a\Z", r"\/"),
]
FLAGS = ["", "i", "m", "s", "u", "y", "g", "iu", "x", "ii"]
TEXTS = [
    *("", "12", "12\n", "١٢", "é", "a\n", "a\nb", "a\rb", "aab", "b", "A", "S", "24-24", "p{L}"),
    *("😀", "\ufeff", "a{,2}", "aZ", "/", "\\ud83d"),
]


def search(source, flags, text):
    pattern = Pattern(source, flags)
    return None if pattern.fault() else pattern.score(SimpleNamespace(answer=text)).passed


def test_patterns_mean_what_they_do_in_node():
    cases = list(product(SOURCES, FLAGS, TEXTS))
    cases = [case for case in cases if "\\k" not in case[0] or case[1:] == ("", "24-24")]
    cases = [case for case in cases if "\\1" not in case[0] or case[1:] == ("", "b")]
    node = subprocess.run([NODE, "-e", IN_NODE], input=json.dumps(cases).encode(), stdout=-1)
    expected = dict(zip(cases, json.loads(node.stdout), strict=True))
    assert set(expected.values()) == {True, False, None}
    different = [case for case in cases if search(*case) != expected[case]]
    # The library ignores case by Unicode's rules even without `u`, which joins the long s to S.
    assert different == [(r"[\u0080-\uffff]", "i", "S"), ("\u017f", "i", "S")]


@pytest.mark.parametrize(("ending", "found"), [("needle", True), ("", False)])
def test_a_long_answer_is_searched_whole(ending, found):
    assert search(r"(hay )+needle$|nee+dle", "", "hay\n" * 500_000 + ending) is found


def test_half_a_surrogate_pair_is_searched_like_any_character():
    assert search("^a.b$", "", "a\ud83db") is True


def test_a_catastrophic_search_is_given_up_and_cannot_be_negated():
    verdict = Pattern(r"^(\w+\s?)+$").score(SimpleNamespace(answer="a" * 60 + "!"))
    assert (verdict.score, verdict.passed, verdict.broken) == (0, False, True)
