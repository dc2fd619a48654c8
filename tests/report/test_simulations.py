"""The promises in docs/scores.md, on seeded worlds whose truth is known."""

from random import Random
from statistics import fmean

import pytest
from scipy import stats

from fairtrial.report.comparison import sides, within
from fairtrial.report.difference import paired, unpaired
from fairtrial.report.intervals import clustered, wilson
from fairtrial.report.statistics import ranked, summarize
from tests.support.stored_runs import results

WORLDS = 2000


def chances(random, tasks, rate, correlation):
    """A chance of passing for each task, such that two attempts have this correlation."""
    weight = 1 / correlation - 1
    return [random.betavariate(rate * weight, (1 - rate) * weight) for _ in range(tasks)]


def attempts(random, chances, repeats):
    return [[random.random() < chance for _ in range(repeats)] for chance in chances]


def coverage(truth, world):
    return fmean(
        low <= truth <= high for _, (low, high) in (clustered(world()) for _ in range(WORLDS))
    )


def is_real(difference):
    return not difference.interval[0] <= 0 <= difference.interval[1]


def differences(first, second):
    return [fmean(b) - fmean(a) for a, b in zip(first, second, strict=True)]


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.8])
@pytest.mark.parametrize(("repeats", "correlation"), [(3, 0.2), (5, 0.5), (10, 0.8)])
def test_intervals_cover_with_ten_tasks_and_correlated_repeats(rate, repeats, correlation):
    random = Random(1)

    def world():
        return attempts(random, chances(random, 10, rate, correlation), repeats)

    assert coverage(rate, world) >= 0.93


def test_intervals_cover_when_tasks_have_unequal_numbers_of_attempts():
    random = Random(2)

    def world():
        whole = attempts(random, chances(random, 10, 0.6, 0.5), 8)
        return [task[: random.randint(1, 8)] for task in whole]

    assert coverage(0.6, world) >= 0.93


@pytest.mark.parametrize("mean", [0.5, 0.9])
def test_intervals_cover_a_mean_of_partial_scores(mean):
    random = Random(3)
    assert coverage(mean, lambda: [[score] for score in chances(random, 10, mean, 0.5)]) >= 0.93


def test_wilsons_exact_coverage_of_ten_single_attempts():
    """Eleven outcomes cannot cover every rate equally: the manual gives the mean and the dip."""
    intervals = [wilson(passed / 10, 10) for passed in range(11)]

    def exact(rate):
        chance = stats.binom.pmf(range(11), 10, rate)
        return sum(
            c for c, (low, high) in zip(chance, intervals, strict=True) if low <= rate <= high
        )

    covered = [exact(percent / 100) for percent in range(5, 96)]
    assert fmean(covered) >= 0.95
    assert min(covered) >= 0.91


@pytest.mark.parametrize(("tasks", "repeats"), [(5, 1), (10, 1), (10, 5), (30, 1), (100, 1)])
def test_equal_agents_are_seldom_called_different(tasks, repeats):
    random = Random(4)

    def alarm():
        # Each agent has its own strong tasks, which repeats do not average away.
        pair = (attempts(random, chances(random, tasks, 0.5, 0.5), repeats) for _ in range(2))
        return is_real(paired(differences(*pair)))

    assert fmean(alarm() for _ in range(WORLDS)) <= 0.055


@pytest.mark.parametrize("repeats", [1, 3, 4, 10, 30])
def test_equal_agents_on_one_task_are_seldom_called_different(repeats):
    random = Random(5)
    alarms = (is_real(unpaired(*attempts(random, [0.5, 0.5], repeats))) for _ in range(WORLDS))
    assert fmean(alarms) <= 0.055


def verdicts(random, rates, tasks):
    records = [
        trial
        for agent, rate in enumerate(rates)
        for trial in results(f"agent-{agent}", [random.random() < rate for _ in range(tasks)])
    ]
    return list(within(sides("run", records, ranked(summarize(records))), "pass"))


def test_five_equal_agents_share_one_chance_of_a_false_alarm():
    random = Random(6)
    worlds = (verdicts(random, [0.5] * 5, 30) for _ in range(300))
    assert fmean(any(each.verdict != "unclear" for each in world) for world in worlds) <= 0.055


def test_fifty_percent_is_told_from_eighty_on_a_hundred_tasks():
    random = Random(7)
    found = (verdicts(random, [0.5, 0.8], 100)[0] for _ in range(200))
    assert fmean((each.candidate, each.verdict) == ("agent-1", "better") for each in found) >= 0.9


def test_the_suggested_number_of_tasks_shows_the_gap_about_four_times_in_five():
    random = Random(8)
    shares = [1] * 6 + [-1] * 3 + [0] * 11
    seen = paired(shares)
    assert not is_real(seen)
    found = fmean(is_real(paired(random.choices(shares, k=seen.needed))) for _ in range(500))
    assert 0.75 <= found <= 0.9
