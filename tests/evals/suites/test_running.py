"""Thresholds, dependencies, repeats, result files, and doing a run again."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.command import REPOSITORY, wait_until
from tests.support.scripted_model import ScriptedModel

HALF = [{"type": "contains", "value": "x"}, {"type": "contains", "value": "y"}]
BROKEN = {"hooks": {"before_each": {"command": ["false"]}}}


def test_the_first_threshold_wins_and_only_all_passes_exit_0(evaluate, suite):
    tests = {
        "run": {"run": {"threshold": 0.5}, "execution": {"threshold": 1}},
        "execution": {"execution": {"threshold": 0.5}},
        "usual": {},
    }
    tests = {name: {"input": "x", "assert": HALF} | own for name, own in tests.items()}
    files = {"suite.yaml": suite(tests, threshold=1, default_test={"threshold": 0.5})}
    assert set(evaluate(files).statuses.values()) == {"passed"}
    strict = evaluate(files, "--threshold=0.9", expect=1)
    assert strict.statuses == {"run": "passed", "execution": "passed", "usual": "failed"}


def test_the_example_does_what_its_readme_says(fairtrial, evaluate):
    shutil.copytree(REPOSITORY / "examples/eval", fairtrial.project, dirs_exist_ok=True)
    run = evaluate({}, expect=1)
    assert run.statuses == {"shout": "passed", "still-greets": "passed", "reverse": "failed"}
    assert "warning" not in run.stderr


def test_a_test_with_no_assertion_is_ungraded(evaluate, suite):
    test = {"input": "x", "expected_output": "x", "assert": []}
    run = evaluate({"suite.yaml": suite({"a": test})}, expect=1)
    assert (run.statuses["a"], run.rows["a"]["score"]) == ("ungraded", None)
    assert "suite.yaml:1: with no assertion, 'a' cannot pass" in run.stderr


def test_a_test_starts_from_what_its_dependencies_left(evaluate, suite):
    tests = {
        "joined": {"input": "ls", "depends_on": ["a", "b"]},
        "a": {"input": "touch a", "assert": HALF},
        "b": "touch b",
        "apart": "ls",
        "broken": {"input": "true", "workspace": BROKEN},
        "skipped": {"input": "true", "depends_on": ["broken"]},
        "anyway": {"input": "true", "depends_on": ["broken"], "on_dependency_failure": "run"},
    }
    files = {"suite.yaml": suite(tests, target="shell", workspace={})}
    run = evaluate(files, expect=3)
    assert (run.outputs["joined"], run.outputs["apart"]) == ("a\nb", "")
    assert (run.statuses["skipped"], run.statuses["anyway"]) == ("error", "passed")
    assert evaluate(files, "--test-id=joined", expect=1).statuses.keys() == {"joined", "a", "b"}


def test_carry_over_hands_one_folder_on_in_order(evaluate, suite):
    tests = {name: {"input": f"echo {name} >> log; cat log"} for name in "abc"}
    tests["a"]["depends_on"] = ["b"]
    run = evaluate({"suite.yaml": suite(tests, target="shell")}, "--carry-over")
    assert run.outputs == {"b": "b", "a": "b\na", "c": "b\na\nc"}


@pytest.mark.parametrize(
    ("repeat", "answers", "attempts", "score", "status"),
    [
        (3, ["", "xy", "x"], 3, 1, "ok"),
        ({"count": 4, "early_exit": True}, ["x", "xy"], 2, 1, "ok"),
        ({"count": 3, "strategy": "pass_all"}, ["xy", "x", "xy"], 3, 0.5, "quality_failure"),
        (
            {"count": 4, "strategy": "pass_all", "early_exit": True},
            ["xy", ""],
            2,
            0,
            "quality_failure",
        ),
        ({"count": 3, "strategy": "mean"}, ["xy", "xy", "x"], 3, 0.833, "ok"),
        ({"count": 2, "strategy": "mean"}, ["xy", "x"], 2, 0.75, "quality_failure"),
        (
            {"count": 3, "strategy": "confidence_interval"},
            ["xy", "xy", "x"],
            3,
            0.116,
            "quality_failure",
        ),
    ],
)
def test_repeats_are_combined_by_their_strategy(
    evaluate, suite, repeat, answers, attempts, score, status
):
    with ScriptedModel([f"{answer}." for answer in answers]) as model:
        target = {"provider": "openai", "base_url": model.url, "model": "m"}
        written = suite(
            {"a": {"input": "x", "assert": HALF}},
            target=target,
            evaluate_options={"repeat": repeat},
        )
        run = evaluate({"suite.yaml": written}, "--workers=1", expect=int(status != "ok"))
    row = run.rows["a"]
    assert (len(run.trials), row["execution_status"]) == (attempts, status)
    assert row["score"] == pytest.approx(score, abs=0.001)
    assert len(list(Path(run.folder, row["result_dir"]).iterdir())) == attempts


def test_repeats_stop_at_their_cost_limit(evaluate, suite):
    costly = json.dumps({"text": "x", "cost_usd": 0.4})
    repeat = {"count": 9, "strategy": "mean", "cost_limit_usd": 1}
    tests = {"limited": {"input": costly, "options": {"repeat": repeat}}, "once": costly}
    run = evaluate({"suite.yaml": suite(tests)})
    assert [trial["task"] for trial in run.trials].count("limited") == 3
    assert len(run.trials) == 4


def test_a_suites_budget_stops_the_run(evaluate, suite):
    tests = dict.fromkeys("abcd", json.dumps({"text": "x", "cost_usd": 0.6}))
    written = suite(tests, evaluate_options={"budget_usd": 1, "max_concurrency": 1})
    run = evaluate({"suite.yaml": written}, expect=1)
    assert list(run.statuses.values()) == ["passed", "passed", "cancelled", "cancelled"]
    assert set(evaluate({}, "--budget-tokens=100").statuses.values()) == {"passed"}


def test_result_files_have_agentvs_layout(evaluate, suite):
    tests = {"../good": "echo new > file; echo x y", "bad": {"input": "echo x", "assert": HALF}}
    written = suite(tests, target="shell", name="demo")
    run = evaluate({"suite.yaml": written}, "-o", "out", "--experiment=trial-b", expect=1)
    out, good, bad = Path(run.folder), run.rows["../good"], run.rows["bad"]
    facts = ("suite", "eval_path", "target", "experiment", "score", "execution_status")
    assert [bad[key] for key in facts] == [
        "demo",
        "suite.yaml",
        "shell",
        "trial-b",
        0.5,
        "quality_failure",
    ]
    assert [(s["name"], s["type"], s["verdict"]) for s in bad["scores"]] == [
        ("contains-x", "contains", "pass"),
        ("contains-y", "contains", "fail"),
    ]
    grading = json.loads((out / bad["grading_path"]).read_text())
    assert grading["summary"] == {"passed": 1, "failed": 1, "total": 2, "pass_rate": 0.5}
    assert (out / good["answer_path"]).read_text() == "x y\n"
    assert "+new" in (out / good["file_changes_path"]).read_text()
    assert [event["kind"] for event in json.loads((out / bad["transcript_path"]).read_text())] == [
        "user",
        "text",
    ]
    assert (out / good["result_dir"]).resolve().parent == out
    summary = json.loads((out / "summary.json").read_text())
    assert summary["status"]["failed"] == {"count": 1, "percentage": 50}
    assert summary["run_summary"]["shell"]["pass_rate"]["mean"] == 0.5
    assert (out / "index.jsonl").read_text() == (out / summary["index_path"]).read_text()


def test_failures_and_errors_can_be_redone(evaluate, suite):
    tests = {
        "good": "x",
        "bad": {"input": "x", "assert": HALF},
        "broken": {"input": "x", "workspace": BROKEN},
    }
    first = evaluate({"suite.yaml": suite(tests)}, "-o", "first", expect=3)
    assert first.rows["broken"]["failure_stage"] == "setup"
    tests["broken"] = "x"
    second = evaluate(
        {"suite.yaml": suite(tests)}, "--retry-errors=first", "-o", "second", expect=1
    )
    assert second.statuses == {"broken": "passed"}
    assert Path(second.folder, second.rows["good"]["answer_path"]).read_text() == "x"
    tests["bad"]["input"] = "x y"
    third = evaluate({"suite.yaml": suite(tests)}, "--rerun-failed")
    assert third.statuses == {"bad": "passed"}
    assert [row["execution_status"] for row in third.rows.values()] == ["ok"] * 3


def test_an_interrupted_run_is_resumed_and_regraded(fairtrial, evaluate, suite):
    tests = {"quick": "date +%N", "held": "[ -e $HOLD ] && sleep 600; echo x"}
    hold = fairtrial.folder / "gate/hold"
    hold.parent.mkdir()
    hold.touch()
    target = {"extends": "shell", "reads": [str(hold.parent)], "pass_env": ["HOLD"]}
    fairtrial.env["HOLD"] = str(hold)
    fairtrial.write({"suite.yaml": suite(tests, target=target)})
    process = fairtrial.spawn("eval", "suite.yaml")
    [record] = wait_until(lambda: list(fairtrial.store.glob("runs/*/trials/quick*/record.json")))
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    hold.unlink()
    resumed = evaluate({}, "--resume")
    assert resumed.outputs == {
        "quick": json.loads(record.read_text())["output"].strip(),
        "held": "x",
    }

    tests["held"] = {"input": "changed", "assert": HALF}
    fairtrial.write({"suite.yaml": suite(tests, target=target)})
    regraded = fairtrial("regrade", "latest", "--json", expect=1)
    assert [(t["output"].strip(), t["score"]) for t in regraded.trials][1] == ("x", 0.5)
    assert resumed.rows["held"]["score"] == 0.5


def test_a_first_run_leaves_no_trace_in_the_copy(fairtrial, suite):
    target = {"provider": "cli", "command": "ls -A > {OUTPUT_FILE}"}
    fairtrial.write({"suite.yaml": suite({"a": "x"}, target=target)})
    assert fairtrial("eval", "suite.yaml", "--json").trial["output"] == ""
