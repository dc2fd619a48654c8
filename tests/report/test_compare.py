import pytest

from fairtrial.model import Provenance
from fairtrial.report.compare import compare
from fairtrial.store import Store
from tests.support.stored_runs import results, store_run


@pytest.fixture
def stored(fairtrial):
    return lambda records, **info: store_run(Store(fairtrial.store), records, **info)


def test_a_real_regression_fails_the_gate_and_names_the_tasks(fairtrial, stored):
    before = stored(results("a", [True] * 10 + [False]))
    after = stored(results("a", [True] * 2 + [False] * 8 + [True]))
    said = fairtrial("compare", before.id, "latest", "--fail-on-regression", expect=1).stdout
    assert "a is worse than its baseline on 11 tasks, by 64 points of pass rate." in said
    assert "8 tasks that only the baseline passed: task-2, task-3," in said
    assert "1 task that only a passed: task-10" in said
    fairtrial("compare", before.id, after.id)
    fairtrial("compare", after.id, before.id, "--fail-on-regression")


def test_noise_passes_the_gate_and_is_called_noise(fairtrial, stored):
    before = stored(results("a", [True] * 8 + [False] * 2))
    stored(results("a", [True] * 7 + [False] * 3))
    done = fairtrial("compare", before.id, "latest", "--fail-on-regression", "--json")
    (found,) = done.json["comparisons"]
    assert (found["verdict"], found["difference"]) == ("unclear", -0.1)
    assert found["interval"][0] < -0.1 < 0 < found["interval"][1]
    assert f"about {found['trials_needed']} trials each" in found["summary"]


@pytest.mark.parametrize("tasks", [4, 10, 1000])
@pytest.mark.parametrize("lost", [3, 4, 6])
def test_the_fewest_lost_tasks_that_show_a_regression(stored, tasks, lost):
    before = stored(results("a", [True] * tasks))
    after = stored(results("a", [n >= lost for n in range(tasks)]))
    assert compare([before, after]).regressed == (lost == 6 or lost == tasks)


def test_a_run_of_errors_does_not_pass_the_gate(fairtrial, stored):
    before = stored(results("a", [True] * 3))
    stored(results("a", ["error"] * 3))
    said = fairtrial("compare", before.id, "latest", "--fail-on-regression", expect=1).stdout
    assert "No task was graded for both" in said


def test_an_edited_task_is_pointed_out(fairtrial):
    fairtrial.bench({"idle": "true"}, {"easy": "true"})
    runs = [fairtrial("bench", "run", "task", "--json").json["run_id"] for _ in range(2)]
    assert "defined differently" not in fairtrial("compare", *runs).stdout
    fairtrial.write({"task/PRD.md": "Do something else."})
    fairtrial("bench", "run", "task")
    said = fairtrial("compare", runs[0], "latest").stdout
    assert "1 task defined differently on the two sides: task" in said


def test_what_cannot_be_paired_is_named(stored):
    known = {"provenance": Provenance(definition="1")}
    before = stored(results("a", [True, True, True], **known) + results("gone", [True]))
    findings = compare([before, stored(results("a", [True, "error"]), sandbox="none")])
    (found,) = findings.comparisons
    assert (found.tasks, found.unpaired, found.changed) == (1, ("task-1", "task-2"), ())
    assert "gone is only in run" in findings.notes[0]
    assert "had no sandbox" in findings.notes[1]


def test_runs_with_no_name_in_common_are_compared_anyway(stored):
    runs = [stored(results("old", [False] * 9)), stored(results("new", [True] * 9))]
    (found,) = compare(runs).comparisons
    assert (
        found.summary
        == "new is better than the baseline's old on 9 tasks, by 100 points of pass rate."
    )


def test_more_comparisons_widen_each_interval(stored):
    pair = results("a", [True] * 20) + results("b", [True] * 14 + [False] * 6)
    others = [trial for name in "cdef" for trial in results(name, [False] * 20)]
    alone, among = (compare([stored(records)]).comparisons[0] for records in (pair, pair + others))
    assert (alone.difference, alone.verdict) == (0.3, "better")
    assert (among.difference, among.verdict) == (0.3, "unclear")


def test_a_bench_run_is_compared_by_score_over_its_attempts(stored):
    records = results("a", [[False] * 8], score=0.9) + results("b", [[False] * 8], score=0.2)
    run = stored(records, door="bench")
    assert compare([run]).comparisons[0].summary == (
        "a is better than b on this one task, by 70 points of score."
    )
    assert compare([run], "pass").comparisons[0].verdict == "unclear"


def test_what_cannot_be_compared_is_refused(fairtrial, stored):
    stored(results("a", [True]))
    assert "only one agent" in fairtrial("compare", "latest", expect=2).stderr
    assert "baseline" in fairtrial("compare", "latest", "--fail-on-regression", expect=2).stderr
    stored([])
    assert "no finished trial" in fairtrial("compare", "latest", expect=2).stderr


def test_a_real_but_tiny_gap_is_called_tiny(stored):
    before = stored(results("a", [False] * 7 + [True] * 1500))
    after = stored(results("a", [True] * 1507))
    (found,) = compare([before, after]).comparisons
    assert found.summary.endswith("1,507 tasks, by under 1 point of pass rate.")
