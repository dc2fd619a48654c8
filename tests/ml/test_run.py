"""One run with an iteration of every kind, and all that can be done with it afterwards."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.ml import kit
from tests.support.command import Fairtrial

STEPS = [
    *("iteration_plan", "data_exploration", "data_split", "data_representation"),
    *("model_architecture", "model_training", "model_inference", "prediction_exploration"),
    "validation_evaluation",
]
MEMORISES = kit.model(
    trained="""
    model["known"] = labels(args.validation_data) | y
    model["shift"] = 50
    model["devices"] = os.environ["CUDA_VISIBLE_DEVICES"]
    """
)
SPLITS_ANEW = """
mkdir data_split
tail -n +2 $FAIRTRIAL_DATA/train/labels.csv | head -9 | cut -d, -f1 > data_split/validation_ids.txt
echo kept > extras/mine.txt
"""
SPLITS_BADLY = """
mkdir -p data_split; echo nobody > data_split/validation_ids.txt
echo broken > $VIRTUAL_ENV/mark
"""
INSTALLS = """
site=$(python -c 'import site; print(site.getsitepackages()[0])')
mkdir $site/nudge-1.2.dist-info; echo 'SHIFT = -0.3' > $site/nudge.py
"""
MENDS = f"""
if grep -q 'predictions for 3 of' $FAIRTRIAL_PROMPT_FILE; then
{INSTALLS}{kit.model(inferred="import nudge; rows = [(i, y + nudge.SHIFT) for i, y in rows]")}
else
{kit.model(inferred="rows = rows[:3]")}
fi
"""
NOTES = kit.leave({"model_architecture/output.json": '{"architecture": "A straight line"}'})


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    fairtrial = Fairtrial(tmp_path_factory.mktemp("run"))
    splits = kit.line_data({"train": 200, "validation": 60, "test": 203}, seed=3)
    dataset = kit.write_dataset(fairtrial.project / "datasets/line", splits)
    fairtrial.write(
        {
            "datasets/line/train/extras/given.txt": "given",
            "datasets/line/supplementary/paper.txt": "paper",
            "datasets/line/dataset_description.md": "Points near a {{ line }}.",
        }
    )
    first = f"pwd; ls $FAIRTRIAL_DATA; {NOTES}{kit.shifted(0.3)}"
    turns = (first, MEMORISES + SPLITS_ANEW, kit.model() + SPLITS_BADLY, MENDS)
    flags = ("--all-iterations-test", "--tags", "one", "two")
    done = fairtrial(
        "ml", "run", "line", *kit.agent(*turns), *flags, env={"CUDA_VISIBLE_DEVICES": "3"}
    )
    result = done.json["ml"]
    output = Path(result["output_dir"])
    return SimpleNamespace(**locals())


def test_each_iteration_is_a_trial_and_a_failed_one_does_not_end_the_run(ran):
    assert [t["status"] for t in ran.done.trials] == ["passed", "passed", "failed", "passed"]
    where, *data = ran.done.trials[0]["output"].split()
    assert (Path(where).name, data) == ("current_step", ["mini_train", "train", "validation"])
    assert "train.py: epoch 1, loss 0.25" in ran.done.stderr


def test_the_layout_is_that_of_agentomics(ran):
    workspace = ran.fairtrial.project / "workspace"
    for path in ("current_iteration/current_step", "shared/.conda", "shared/environment.yml"):
        assert (workspace / "run" / path).exists()
    for root in (workspace, ran.output):
        assert json.loads((root / "run/shared/config.json").read_text())["val_metric"] == "MAE"
        for number in range(4):
            folder = root / f"run/iteration_{number}"
            assert all(kit.payload(folder, step) for step in STEPS)
            assert "numpy==" in (folder / "runtime_info/environment.yml").read_text()
            assert (root / f"reports/markdown/run_report_iter_{number}.md").is_file()
            assert (root / f"reports/pdf/iteration_{number}.pdf").is_file()
        best = root / "best_iteration_snapshot"
        assert (best / ".conda/bin/python").exists()
        assert (best / "model_training/training_artifacts/model.json").is_file()
    first = ran.output / "run/iteration_0"
    assert kit.payload(first, "model_architecture")["architecture"] == "A straight line"
    assert "fairtrial ml predict" in (ran.output / "README.md").read_text()


def test_a_model_that_memorises_its_validation_labels_does_not_win(ran):
    evaluation = kit.payload(ran.output / "run/iteration_1", "validation_evaluation")
    assert evaluation["metrics"]["validation/MAE"] == 0
    assert evaluation["metrics"]["selection/MAE"] > 45
    assert not evaluation["is_new_best"]
    assert 1 not in ran.result["ensemble"]


def test_agents_can_read_only_a_coarse_selection_score(ran):
    exact = json.loads((ran.output / "extras/selection/iteration_0.json").read_text())
    assert exact["MAE"] == ran.result["iterations"][0]["selection"]
    shown = kit.payload(ran.output / "run/iteration_0", "validation_evaluation")["metrics"]
    assert [name for name in shown if "selection" in name] == ["selection/MAE"]
    assert shown["selection/MAE"] == round(shown["selection/MAE"], 1)
    prompt = (ran.output / "run/iteration_1/runtime_info/base_prompt.txt").read_text()
    assert f"MAE about {shown['selection/MAE']:g} on the selection rows" in prompt
    readable = "".join(file.read_text() for file in ran.output.glob("run/iteration_*/**/*.json"))
    for value in exact.values():
        assert repr(value)[:12] not in readable


def test_training_sees_the_gpus_that_the_user_chose(ran):
    weights = ran.output / "run/iteration_1/model_training/training_artifacts/model.json"
    assert json.loads(weights.read_text())["devices"] == "3"


def test_a_new_split_is_versioned_with_its_extras_and_a_bad_one_is_refused(ran):
    splits = ran.output / "run/shared/splits"
    assert sorted(os.listdir(splits)) == ["split_0", "split_1"]
    assert os.listdir(splits / "split_0/train/extras") == ["given.txt"]
    assert sorted(os.listdir(splits / "split_1/train/extras")) == ["given.txt", "mine.txt"]
    assert len(kit.read_csv(splits / "split_1/validation/input/data.csv")) == 9
    assert [each["split"] for each in ran.result["iterations"]] == ["split_0", *["split_1"] * 3]
    assert "1 ids are not in the data that you were given" in ran.result["iterations"][2]["note"]


def test_the_next_iteration_hears_of_a_failure_and_gets_the_environment_without_it(ran):
    prompt = (ran.output / "run/iteration_3/runtime_info/base_prompt.txt").read_text()
    assert "Iteration 2 failed" in prompt and "'nobody'" in prompt
    assert "Points near a {{ line }}." in prompt
    assert not list(ran.fairtrial.project.glob("workspace/run/shared/**/mark"))


def test_selection_rows_come_from_the_validation_split_and_are_in_no_split(ran):
    chosen = kit.read_csv(ran.output / "extras/selection/iteration_0.csv").keys()
    assert 20 <= len(chosen) <= 30 and chosen < {row[0] for row in ran.splits["validation"]}
    for file in ran.output.glob("run/**/*.csv"):
        assert not chosen & kit.read_csv(file).keys(), file


def test_the_final_model_is_a_refitted_ensemble_scored_beside_a_trivial_one(ran):
    best = ran.output / "best_iteration_snapshot"
    assert sorted(ran.result["ensemble"]) == [0, 3]
    weights = [json.loads(file.read_text()) for file in best.rglob("model.json")]
    assert [each["rows"] for each in weights] == [260, 260]
    predicted = kit.read_csv(best / "eval_predictions_test.csv")
    errors = [abs(float(predicted[name]["prediction"]) - y) for name, _, y in ran.splits["test"]]
    low, high = ran.result["test_intervals"]["MAE"]
    assert ran.result["test"]["MAE"] == pytest.approx(sum(errors) / 203)
    assert low < ran.result["test"]["MAE"] < high < 1 < 50 < ran.result["trivial"]["MAE"]
    each = json.loads((ran.output / "extras/stealth_test_metrics.json").read_text())
    assert list(each) == ["iteration_0", "iteration_1", "iteration_3"]


def test_environments_are_pinned_and_share_their_files(ran):
    run = ran.output / "run"
    assert "nudge==1.2" in (run / "iteration_3/environment.yml").read_text()
    assert "nudge" not in (run / "iteration_0/environment.yml").read_text()
    copies = list(ran.output.glob("**/pyvenv.cfg"))
    assert len(copies) == 4 and len({file.stat().st_ino for file in copies}) == 1


def inodes(*folders):
    return {path.lstat().st_ino for folder in folders for path in folder.rglob("*")}


def test_a_script_can_be_edited_without_changing_its_other_copies(ran):
    assert {file.stat().st_nlink for file in ran.output.glob("**/model_*/*.py")} == {1}
    notes = (
        ran.output / top / "model_architecture" for top in ("run/iteration_0", "run/iteration_3")
    )
    assert not inodes(*notes) & inodes(ran.output / "best_iteration_snapshot")


def test_an_output_folder_shares_no_file_with_the_prepared_dataset(ran):
    prepared = inodes(*ran.fairtrial.project.glob("prepared_*"))
    assert prepared and not prepared & inodes(ran.output)


def test_regrade_scores_the_stored_models_again_and_resume_has_nothing_to_do(ran):
    for command in ("regrade", "resume"):
        again = ran.fairtrial(command, ran.done.json["run_id"], "--json")
        assert again.json["ml"] == ran.result
        assert [t["checks"] for t in again.trials] == [t["checks"] for t in ran.done.trials]
        assert "train.py" not in again.stderr


@pytest.fixture
def moved(ran, fairtrial):
    """A copy of the output folder in another project, where nothing of the run is in view."""
    return Path(shutil.copytree(ran.output, fairtrial.project / "my model", symlinks=True))


def test_a_moved_output_folder_predicts_what_was_tested(ran, moved, fairtrial):
    fairtrial("ml", "predict", moved, "--input", ran.dataset / "test", "--output", "p.csv")
    tested = kit.read_csv(ran.output / "best_iteration_snapshot/eval_predictions_test.csv")
    assert kit.read_csv(fairtrial.project / "p.csv") == tested
    scores = json.loads((fairtrial.project / "p.metrics.json").read_text())
    assert scores == pytest.approx(ran.result["test"])


def test_predictions_are_not_written_over_the_input(ran, fairtrial):
    fairtrial.write({"new/data.csv": "id,x\na,1\n"})
    flags = ("--input", "new", "--output", "new/data.csv")
    assert "would be lost" in fairtrial("ml", "predict", ran.output, *flags, expect=2).stderr
    assert (fairtrial.project / "new/data.csv").read_text() == "id,x\na,1\n"


def test_a_missing_environment_is_built_again_from_its_pins(ran, moved, fairtrial):
    shutil.rmtree(moved / "run/shared/environments")
    source = ran.dataset / "test/input"
    flags = ("--agent-dir", moved, "--code-path", "run/iteration_0", "--input", source)
    assert "Building the environment" in fairtrial("ml", "predict", *flags, "--output", "p").stdout
    assert len(kit.read_csv(fairtrial.project / "p")) == 203


def test_retraining_writes_a_new_output_folder_that_predicts(ran, moved, fairtrial):
    splits = kit.line_data({"train": 50, "test": 10}, seed=1)
    steeper = {name: [(i, x, 2 * y) for i, x, y in rows] for name, rows in splits.items()}
    dataset = kit.write_dataset(fairtrial.project / "steeper", steeper)
    retrained = fairtrial("ml", "retrain", moved, dataset).stdout.split("Output: ")[1].strip()
    assert Path(retrained, "run/shared/splits/split_1/train/extras/mine.txt").exists()
    assert not inodes(Path(retrained)) & inodes(moved)
    fairtrial.write({"new/data.csv": "id,x\n007,50\n"})
    for folder, expected in ((retrained, 300), (moved, 150)):
        fairtrial("ml", "predict", folder, "--input", "new", "--output", "p.csv")
        predicted = kit.read_csv(fairtrial.project / "p.csv")["007"]["prediction"]
        assert float(predicted) == pytest.approx(expected, abs=2)


def test_retraining_takes_agentomics_flags(ran, moved, fairtrial):
    data = ("--train-data", ran.dataset / "validation", "--validation-data", ran.dataset / "test")
    fairtrial("ml", "retrain", "--agent-dir", moved, *data, "--artifacts-dir", "weights")
    assert json.loads((fairtrial.project / "weights/model.json").read_text())["rows"] == 60


def test_a_fork_goes_on_from_an_iteration_with_the_same_selection_rows(ran, moved, fairtrial):
    fork = ("ml", "run", "--fork-from-run", moved, "--fork-from-iteration", 0)
    done = fairtrial(*fork, *kit.agent(kit.shifted(20), first=1), "--no-refit")
    result, output = done.json["ml"], Path(done.json["ml"]["output_dir"])
    assert [trial["task"] for trial in done.trials] == ["iteration_1"]
    assert result["iterations"][0]["selection"] == ran.result["iterations"][0]["selection"]
    assert (result["ensemble"], result["refit"]) == ([0], False)
    assert os.listdir(output / "run/shared/splits") == ["split_0"]
    assert not inodes(output) & inodes(moved)
    ours, theirs = (at / "extras/selection/iteration_1.csv" for at in (output, moved))
    assert kit.read_csv(ours).keys() == kit.read_csv(theirs).keys()
    assert "cannot change the metric" in fairtrial(*fork, "--metric", "R2", expect=2).stderr


def test_once_there_is_a_model_neither_training_nor_a_refit_passes_the_time_limit(moved, fairtrial):
    slow = kit.model(trained="if model['rows'] > 100: time.sleep(9)")
    fork = ("ml", "run", "--fork-from-run", moved, "--fork-from-iteration", 0, "--time-limit", 1)
    result = fairtrial(*fork, *kit.agent(slow, first=1)).json["ml"]
    assert [each["status"] for each in result["iterations"]] == ["success", "failed"]
    assert not result["refit"] and result["test"]["MAE"] < 2
    assert "no room to refit iteration 0" in Path(result["output_dir"], "README.md").read_text()
