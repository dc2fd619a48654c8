"""The search and the models, in this process and with no deadline, so that load changes nothing."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from fairtrial.ml.baseline.automl.__main__ import QUICK_TRIALS, Request, main
from fairtrial.ml.baseline.automl.budget import affordable
from fairtrial.ml.baseline.automl.candidates import Space
from fairtrial.ml.baseline.automl.ensemble import Ensemble, Member
from fairtrial.ml.baseline.automl.features import column_kinds
from fairtrial.ml.baseline.automl.inputs import read_split
from fairtrial.ml.baseline.automl.models import Task
from fairtrial.ml.baseline.automl.sample import Sample
from fairtrial.ml.baseline.automl.search import Search
from fairtrial.ml.baseline.automl.trials import Problem, Trial
from tests.ml.baseline import synthetic

NEVER = time.monotonic() + 100_000
LINEAR = {"family": "linear", "view": "all", "penalty": 3}
KERNEL = {"family": "kernel", "view": "dense", "shape": "rbf", "landmarks": 0}
KERNEL |= {"gamma": 0.25, "ridge": 0.1}


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def problem_of(folder, task):
    sample = Sample(folder, task, [], NEVER, None)
    return sample, Problem(task, sample.matrices, sample.labels, sample.groups)


@pytest.mark.parametrize(
    ("make", "settings", "accuracy"),
    [
        (synthetic.pairs, LINEAR | {"view": "basic", "penalty": 30}, 0.8),
        (synthetic.motifs, KERNEL | {"view": "all", "focus": 1}, 0.95),
        (synthetic.proteins, KERNEL | {"focus": 0.5}, 0.95),
        (synthetic.reviews, LINEAR, 0.95),
        (synthetic.shapes, KERNEL | {"view": "derived"}, 0.9),
    ],
)
def test_each_kind_of_input_is_learned(tmp_path, make, settings, accuracy):
    synthetic.write_dataset(tmp_path, make, train=300, test=150)
    (table, labels), (new, truth) = (read_split(tmp_path / name) for name in ("train", "test"))
    task = Task("ACC", tuple(sorted(set(labels))))
    model = Ensemble(task, column_kinds(table), [Member(1, settings)])
    list(model.fit(table, labels, groups=np.arange(len(table))))
    assert np.mean(model.predict(new)["prediction"].to_numpy() == truth) >= accuracy


def test_a_later_search_goes_on_from_the_trials_of_an_earlier_one(tmp_path, monkeypatch):
    def search(name, earlier, train):
        data = synthetic.write_dataset(tmp_path / name, synthetic.rare, train, test=1)
        monkeypatch.setenv("FAIRTRIAL_DATA", str(data))
        monkeypatch.chdir(data)
        main(Request("AUROC", [0, 1], 0, time.time() + 1e5, 60, [], earlier, quick=True))
        return json.loads((data / "search_state/summary.json").read_text())

    first = search("first", None, train=100)
    second = search("second", "../first", train=100)
    assert second["inherited"] >= QUICK_TRIALS
    assert second["trials"][:QUICK_TRIALS] == first["trials"][:QUICK_TRIALS]
    assert search("on other rows", "../first", train=90)["inherited"] == 0


def test_the_blend_is_no_worse_than_its_best_model(tmp_path):
    synthetic.write_dataset(tmp_path, synthetic.mixed, train=300, test=1)
    _, problem = problem_of(tmp_path, Task("MAE"))
    search = Search(problem, [])
    search.run(NEVER, most_trials=4)
    best = min(trial.loss for trial in search.trials if trial.loss)
    assert problem.loss(search.blend) <= best + 1e-6 < 0.8 * problem.loss(problem.truth * 0 + 1.5)
    assert sum(search.weights.values()) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", [[0, 0, 0, 0, 0, 7], [1.5, 2, 2, 2, 2, 2]])
def test_every_model_copes_with_six_rows_and_a_label_seen_once(tmp_path, labels):
    table = pd.DataFrame({"x": range(6), "note": [f"note number {n}" for n in range(6)]})
    synthetic.write_split(tmp_path / "train", table, labels)
    task = Task("AUROC", (0, 3, 7)) if 7 in labels else Task("MAE")
    _, problem = problem_of(tmp_path, task)
    problem.folds = [problem.held_out[:3], problem.held_out[3:]]
    space = Space(problem.features, problem.labels, task)
    for settings in {entry["family"]: entry for entry in space.portfolio()}.values():
        assert np.isfinite(problem.attempt(settings, None, NEVER).loss), settings


def test_copies_of_rows_do_not_flatter_a_model(tmp_path):
    random = np.random.default_rng(0)
    source = np.repeat(np.arange(60), 4)
    table = pd.DataFrame(random.normal(size=(60, 8))[source] + random.normal(0, 0.01, (240, 8)))
    synthetic.write_split(tmp_path / "train", table, random.normal(size=60)[source])

    def error():
        _, problem = problem_of(tmp_path, Task("MAE"))
        return problem.attempt(KERNEL | {"gamma": 4}, None, NEVER).loss

    assert error() < 0.2  # though the labels are noise
    groups = pd.DataFrame({"id": [f"train-{n}" for n in range(240)], "group": source})
    groups.to_csv(tmp_path / "train/groups.csv", index=False)
    assert error() > 0.6


def test_a_log_scale_is_given_up_if_the_final_rows_hold_a_zero():
    table = pd.DataFrame({"x": np.arange(100.0)})
    settings = LINEAR | {"view": "basic", "log_target": True, "penalty": 0.01}
    model = Ensemble(Task("MAE"), column_kinds(table), [Member(1, settings)])
    list(model.fit(table, table["x"], groups=np.arange(100)))
    assert model.predict(table)["prediction"].tolist() == pytest.approx(range(100), abs=0.1)


@pytest.mark.parametrize("view", ["all", "derived"])
def test_a_view_copes_if_the_final_rows_lack_its_features(view):
    table, labels = pd.DataFrame({"shop": list("ab") * 20}), pd.Series([0.0, 1.0] * 20)
    model = Ensemble(Task("MAE"), column_kinds(table), [Member(1, KERNEL | {"view": view})])
    list(model.fit(table, labels, groups=np.arange(40)))
    assert model.predict(table)["prediction"].tolist() == pytest.approx(labels.tolist(), abs=0.1)


def test_a_rare_class_is_named_sooner_for_f1_only(tmp_path):
    synthetic.write_dataset(tmp_path, synthetic.rare, train=1500, test=1)
    _, problem = problem_of(tmp_path, Task("F1", (0, 1)))
    trial = problem.attempt(LINEAR | {"view": "basic"}, None, NEVER)
    assert trial.held_out[:, 1].mean() == pytest.approx(problem.truth.mean(), abs=0.005)
    common, rare = problem.class_weights(trial.held_out)
    assert rare > common
    problem.task = Task("AUROC", (0, 1))
    assert problem.class_weights(trial.held_out) == ()


def test_short_of_time_light_models_go_first_and_then_rows(tmp_path):
    synthetic.write_dataset(tmp_path, synthetic.rare, train=20_000, test=1)
    sample = Sample(tmp_path, Task("AUROC", (0, 1)), [], NEVER, rows=5000)
    sample.set_up_seconds, sample.seconds_per_row = 0.1, 1e-6
    blend = [(0.1, Trial(KERNEL, 5.0)), (0.6, Trial(LINEAR, 4.0)), (0.3, Trial(LINEAR, 0.01))]
    assert [member.most_rows for member in affordable(blend, sample, 3600)] == [None] * 3
    slow, quick = affordable(blend, sample, 12)
    assert (slow.weight, quick.weight, quick.most_rows) == (0.667, 0.333, None)
    assert 4000 < slow.most_rows < 10_000
