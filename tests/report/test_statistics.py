from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fairtrial.model import Usage
from fairtrial.report.intervals import Z_95, clustered
from fairtrial.report.result import ONE_TASK, run_json, table
from fairtrial.report.statistics import summarize
from fairtrial.store import Store
from tests.support.stored_runs import record, results, store_run


def only(records):
    (summary,) = summarize(records)
    return summary


def scipy_wilson(passed, count):
    return pytest.approx(tuple(stats.binomtest(passed, count).proportion_ci(method="wilson")))


def test_the_normal_quantile_is_scipys():
    assert pytest.approx(stats.norm.ppf(0.975)) == Z_95


@pytest.mark.parametrize("count", [1, 2, 7, 10, 100])
def test_one_attempt_at_each_task_gives_wilsons_interval(count):
    for passed in range(count + 1):
        summary = only(results("a", [n < passed for n in range(count)]))
        assert summary.interval == summary.score_interval == scipy_wilson(passed, count)


def test_repeats_that_always_agree_add_no_certainty():
    assert only(results("a", [[n < 3] * 50 for n in range(5)])).interval == scipy_wilson(3, 5)


def test_repeats_that_differ_narrow_the_interval_but_never_past_independent_trials():
    low, high = only(results("a", [[True, False]] * 40)).interval
    assert (low, high) == scipy_wilson(40, 80)


def test_attempts_at_a_single_task_are_the_sample_and_the_table_says_so():
    records = results("a", [[True] * 7 + [False] * 3])
    assert only(records).interval == scipy_wilson(7, 10)
    assert ONE_TASK in table(records)
    assert ONE_TASK not in table(results("a", [True, False]))


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=6), min_size=1, max_size=12))
def test_an_interval_holds_its_mean_and_has_width(groups):
    mean, (low, high) = clustered(groups)
    assert 0 <= low <= mean <= high <= 1
    assert high - low > 0.05


def test_errors_count_neither_way_and_a_timeout_fails():
    summary = only(results("a", ["passed", "timeout", "error", "ungraded", "cancelled"]))
    assert (summary.graded, summary.passed, summary.errors) == (2, 1, 1)
    assert summary.pass_rate == summary.mean_score == 0.5


def test_what_is_not_known_is_none():
    summary = only(results("a", ["error"]))
    assert summary.pass_rate is summary.interval is summary.cost_usd is summary.pass_at_k is None
    assert summary.input_tokens is summary.seconds_per_solved is None


def test_pass_at_k_is_the_mean_over_all_choices_of_k_attempts():
    tasks = [[True, False], [False, False], [True, True], [True, True, False, False, False]]
    summary = only(results("a", tasks))
    assert summary.k == 2
    for figure, rule in ((summary.pass_at_k, any), (summary.pass_all_k, all)):
        expected = fmean(fmean(map(rule, combinations(task, 2))) for task in tasks)
        assert figure == pytest.approx(expected)


def test_failed_work_counts_towards_the_cost_of_a_solved_task():
    spent = {"usage": Usage(10, 1, 0.5), "seconds": 4}
    summary = only(results("a", ["passed", "failed", "failed", "error"], **spent))
    assert (summary.cost_usd, summary.cost_per_solved, summary.seconds_per_solved) == (2, 1.5, 12)


def test_one_unknown_price_makes_the_cost_unknown():
    summary = only([record("a", usage=Usage(10, 1, 0.5)), record("b", usage=Usage(10, 1))])
    assert (summary.cost_usd, summary.cost_per_solved, summary.input_tokens) == (None, None, 20)


def test_the_table_puts_the_best_first_and_cannot_drive_a_terminal():
    lines = table(results("\x1b[2Jbad\nname", [False] * 2) + results("模型", [True] * 2)).split(
        "\n"
    )
    assert lines == [
        "agent            passed  rate  95% interval",
        "模型                2/2  100%       34-100%",
        "\\x1b[2Jbad name     0/2    0%         0-66%",
    ]


def test_the_json_has_the_public_shape(tmp_path):
    folder = store_run(Store(tmp_path), [record()], result={"ml": {"metric": "ACC"}})
    result = run_json(folder, folder.records())
    assert list(result) == ["format", "run_id", "run_dir", "sandbox", "trials", "agents", "ml"]
    assert list(result["agents"][0].items())[:6] == [
        *{"agent": "agent", "graded": 1, "passed": 1, "errors": 0, "pass_rate": 1.0}.items(),
        ("interval", [pytest.approx(0.2065, abs=1e-4), 1.0]),
    ]
    assert result["trials"][0]["usage"]["cost_usd"] is None
