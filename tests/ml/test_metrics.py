from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from fairtrial.ml.metrics import (
    METRICS,
    Predictions,
    clearly_beats,
    coarse_score,
    intervals,
    scores,
    trivial,
)


def classified(classes, rows=200, skill=1.0, seed=0):
    truth = np.random.default_rng(0).integers(len(classes), size=rows)
    odds = np.random.default_rng(seed + 1).integers(1, 6, (rows, len(classes))).astype(float)
    odds[np.arange(rows), truth] += skill  # whole numbers, so that scores tie
    shares = odds / odds.sum(axis=1, keepdims=True)
    labels = np.array(classes)
    return Predictions(labels[truth], labels[shares.argmax(axis=1)], shares, classes)


def regressed(rows=200):
    random = np.random.default_rng(0)
    truth = random.integers(1, 30, rows).astype(float)
    return Predictions(truth, truth + random.integers(-9, 9, rows))


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2), (-1, 4, 7, 20)])
def test_classification_agrees_with_scikit_learn(classes):
    rows = classified(classes)
    members, shares = rows.truth[:, None] == np.array(classes), rows.probabilities
    if len(classes) == 2:
        members, shares = members[:, 1], shares[:, 1]
    assert scores(rows) == pytest.approx(
        {
            "ACC": sk.accuracy_score(rows.truth, rows.predicted),
            "AUROC": sk.roc_auc_score(members, shares),
            "AUPRC": sk.average_precision_score(members, shares),
            "F1": sk.f1_score(rows.truth, rows.predicted, average="macro"),
            "MCC": sk.matthews_corrcoef(rows.truth, rows.predicted),
            "LOG_LOSS": sk.log_loss(rows.truth, rows.probabilities),
        }
    )


def test_regression_agrees_with_scikit_learn_and_scipy():
    rows = regressed()
    pair = rows.truth, rows.predicted
    assert scores(rows) == pytest.approx(
        {
            "MAE": sk.mean_absolute_error(*pair),
            "MSE": sk.mean_squared_error(*pair),
            "RMSE": sk.root_mean_squared_error(*pair),
            "MAPE": sk.mean_absolute_percentage_error(*pair),
            "R2": sk.r2_score(*pair),
            "PEARSON": stats.pearsonr(*pair).statistic,
            "SPEARMAN": stats.spearmanr(*pair).statistic,
        }
    )


@pytest.mark.parametrize("rows", [classified((0, 1)), classified((0, 1, 2)), regressed()])
def test_a_weight_is_the_same_as_repeating_a_row(rows):
    weights = np.random.default_rng(1).integers(3, size=len(rows.truth))
    drawn = np.repeat(np.arange(len(weights)), weights)
    shares = None if rows.probabilities is None else rows.probabilities[drawn]
    repeated = Predictions(rows.truth[drawn], rows.predicted[drawn], shares, rows.classes)
    for name, value in scores(repeated).items():
        assert METRICS[name].of(rows, weights.astype(float)) == pytest.approx(value), name


def test_an_absent_class_is_left_out_of_the_mean():
    shares = np.array([[0.7, 0.1, 0.2], [0.1, 0.1, 0.8]])
    rows = Predictions(np.array([0, 2]), np.array([0, 2]), shares, (0, 1, 2))
    assert [scores(rows)[name] for name in ("AUROC", "AUPRC", "F1", "MCC")] == [1, 1, 1, 1]
    assert intervals(rows)["AUROC"] == (1, 1)


def test_rows_of_one_class_have_no_area_under_a_curve():
    rows = Predictions(np.array([1, 1]), np.array([1, 0]), np.array([[0, 1], [1, 0]]), (0, 1))
    assert scores(rows)["AUROC"] is None
    assert intervals(rows)["AUPRC"] is None
    assert scores(rows)["LOG_LOSS"] == pytest.approx(-np.log(1e-15) / 2)
    assert not clearly_beats("AUROC", rows, rows)


def test_a_score_that_overflows_is_unknown_and_ranks_last():
    rows = Predictions(np.array([1.0, 2.0]), np.array([1e300, -1e300]))
    assert scores(rows)["MSE"] is None
    assert sorted([3.0, None, 1.0], key=METRICS["MSE"].merit) == [None, 3.0, 1.0]


def test_intervals_are_seeded_and_as_wide_as_theory_says():
    rows = classified((0, 1), rows=400)
    accuracy = scores(rows)["ACC"]
    margin = 1.96 * np.sqrt(accuracy * (1 - accuracy) / 400)
    found = intervals(rows)
    assert found["ACC"] == pytest.approx((accuracy - margin, accuracy + margin), abs=0.008)
    assert found == intervals(rows) != intervals(rows, seed=1)


def test_copies_of_a_row_do_not_narrow_the_interval():
    rows = regressed(40)
    copied = Predictions(np.tile(rows.truth, 9), np.tile(rows.predicted, 9))
    grouped = replace(copied, groups=np.tile([f"g{n:02}" for n in range(40)], 9))
    assert intervals(grouped)["MAE"] == pytest.approx(intervals(rows)["MAE"])
    assert np.ptp(intervals(copied)["MAE"]) < np.ptp(intervals(rows)["MAE"]) / 2


def test_a_coarse_score_cannot_spell_labels():
    # Each row moves the loss by half as much as the one before, so exact scores name every label.
    nudges = 0.4 / 2.0 ** np.arange(8)
    shares = np.stack([0.5 - nudges, 0.5 + nudges], axis=1)
    labellings = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)[::4]
    tries = [Predictions(truth, truth, shares, (0, 1)) for truth in labellings]
    assert len({METRICS["LOG_LOSS"].of(rows) for rows in tries}) == 64
    assert len({coarse_score("LOG_LOSS", rows) for rows in tries}) <= 8


def test_a_coarse_score_is_within_its_standard_error():
    rows = classified((0, 1), rows=2000)
    assert coarse_score("ACC", rows) == pytest.approx(scores(rows)["ACC"], abs=0.01)
    assert coarse_score("MSE", Predictions(np.zeros(2), np.array([1e300, 1.0]))) is None
    assert coarse_score("MAE", Predictions(np.zeros(1), np.array([0.123456]))) == 0.124


def test_only_a_real_lead_is_clear():
    good, twin, poor = (classified((0, 1), skill=s, seed=n) for n, s in enumerate((3, 3, 0)))
    for metric in ("AUROC", "LOG_LOSS"):
        assert clearly_beats(metric, good, poor)
        assert not clearly_beats(metric, poor, good)
        assert not clearly_beats(metric, good, twin)
        assert not clearly_beats(metric, good, good)


def test_the_trivial_predictor_knows_only_the_training_labels():
    rows = trivial(np.array([2, 2, 2, 0]), classified((0, 1, 2)))
    assert set(rows.predicted) == {2}
    assert rows.probabilities[0].tolist() == [0.25, 0, 0.75]
    assert (scores(rows)["AUROC"], scores(rows)["MCC"]) == (0.5, 0)
    mean = trivial(np.array([0.1, 0.5]), regressed())
    assert set(mean.predicted) == {0.3}
    assert scores(mean)["PEARSON"] == scores(mean)["SPEARMAN"] == 0
