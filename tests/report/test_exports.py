import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from fairtrial.model import Check, Event, Usage
from fairtrial.report.text import csv_cell
from fairtrial.store import Store
from tests.support.stored_runs import record, results, store_run, write_transcript

HOSTILE = "a|b `c` <img src=x> [d](http://e.example) @f\n# g \\| ]]> \x00\x1b\uffff"
STATUSES = ["passed", "failed", "timeout", "error", "ungraded", "cancelled"]


@pytest.fixture
def export(fairtrial):
    def store_and_export(records, kind, **info):
        store_run(Store(fairtrial.store), records, **info)
        fairtrial("report", "latest", "--format", kind, "--output", "new/folder/report")
        return (fairtrial.project / "new/folder/report").read_bytes().decode()

    return store_and_export


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t=", " =", "\n=", '"='])
def test_a_formula_stays_text(start):
    assert csv_cell(f"{start}1+1") == f"'{start}1+1"
    assert csv_cell(f"a;{start}1+1") == f"a;'{start}1+1"


def test_csv_has_a_row_for_each_trial_and_leaves_unknown_figures_empty(export):
    first = record("=cmd|x", output='é, "b"\nc', usage=Usage(9, 1, 0.25))
    second = record("z", status="error", error="@broken", output="x" * 40_000 + "=1")
    one, two = csv.DictReader(io.StringIO(export([first, second], "csv")))
    assert (one["task"], one["output"], one["cost_usd"]) == ("'=cmd|x", 'é, "b"\nc', "0.25")
    assert (two["score"], two["cost_usd"], two["reason"]) == ("", "", "'@broken")
    assert len(two["output"]) < 32_767
    assert two["output"].endswith("[cut]")


def test_junit_tells_failures_from_errors_whatever_the_text(export):
    checks = (Check("tests", False, 0.0, HOSTILE),)
    records = results(HOSTILE, STATUSES, checks=checks, output=HOSTILE)
    root = ElementTree.fromstring(export(records, "junit", sandbox="none"))
    totals = {name: root.get(name) for name in ("tests", "failures", "errors", "skipped")}
    assert totals == {"tests": "6", "failures": "2", "errors": "1", "skipped": "2"}
    kinds = [case[0].tag for case in root.iter("testcase")]
    assert kinds == ["system-out", "failure", "failure", "error", "skipped", "skipped"]
    assert root.find(".//failure").get("message").startswith("tests: a|b")
    assert root.find(".//property[@name='sandbox']").get("value") == "none"


def test_markdown_keeps_hostile_text_in_code_spans(export):
    checks = (Check(HOSTILE, False, 0.0, HOSTILE),)
    records = [record(HOSTILE, HOSTILE, False, checks=checks), record(HOSTILE, "good")]
    text = export(records, "markdown", title=HOSTILE, sandbox="none")
    blocks = MarkdownIt().enable("table").parse(text)
    pieces = [piece for block in blocks for piece in block.children or ()]
    assert {piece.type for piece in pieces} == {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    words = " ".join(piece.content for piece in pieces if piece.type == "text")
    assert not set("@#|<") & set(words)
    assert "No sandbox." in words
    assert "The data cannot tell good from" in words


def test_markdown_fits_in_a_pull_request_comment(export):
    records = [record(f"{n}{'t' * 500}", "a" * 500, "error", error="e" * 5000) for n in range(300)]
    text = export(records, "markdown")
    assert len(text) < 65_536
    assert "The other 250" in text


def test_atif_is_a_file_for_each_trial(fairtrial):
    store = Store(fairtrial.store)
    folder = store_run(store, [record()])
    write_transcript(folder, "task.agent.1", [Event("user", "Go."), Event("text", "Done.")])
    fairtrial("report", "latest", "--output", "one.json")
    assert len(json.loads((fairtrial.project / "one.json").read_text())["steps"]) == 2
    store_run(store, results("a", [True, False]))
    fairtrial("report", "latest", "--format", "atif", "--output", "many")
    written = sorted(path.name for path in (fairtrial.project / "many").iterdir())
    assert written == ["task-0.a.1.json", "task-1.a.1.json"]


def test_where_a_report_goes(fairtrial):
    store_run(Store(fairtrial.store), [record()])
    assert fairtrial("report", "latest").stdout.startswith("## ")
    assert fairtrial("report", "latest", "-o", "/dev/stdout").stdout.startswith("<!doctype html>")
    assert "cannot be written" in fairtrial("report", "latest", "-o", ".", expect=2).stderr


def test_a_killed_run_is_not_green_in_junit(export):
    root = ElementTree.fromstring(export(results("a", [True]), "junit", planned=3))
    assert (root.get("errors"), root.find(".//error").text) == ("1", "2 trials did not finish")
