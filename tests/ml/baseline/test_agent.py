"""The baseline through the real command."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np

from tests.ml.baseline import synthetic

AWKWARD = "x $y'\" {z}"
WITHOUT_FAIRTRIAL = """
import os, runpy, sys
sys.modules["fairtrial"] = None
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def awkward(rows, random):
    table, labels = synthetic.mixed(rows, random)
    return table.rename(columns={"x": AWKWARD}), labels + 10 * (table["colour"] == "red").to_numpy()


def test_a_run_needs_no_key_and_its_scripts_stand_alone(fairtrial):
    data = synthetic.write_dataset(fairtrial.project / "data", awkward, train=150, test=40)
    result = fairtrial("ml", "run", data, "--time-limit", 1, "--json").json["ml"]
    assert result["test"]["MAE"] < 0.7 * result["trivial"]["MAE"]

    best = shutil.move(result["output_dir"], fairtrial.folder / "moved") / "best_iteration_snapshot"
    notes = json.loads((best / "data_exploration/output.json").read_text())["payload"]
    assert AWKWARD in notes["feature_analysis"]

    artifacts, output = fairtrial.folder / "artifacts", fairtrial.folder / "predictions.csv"
    for script, *arguments in (
        ("model_training/train.py", "--train-data", data / "train", "--validation-data", "none"),
        ("model_inference/inference.py", "--input", data / "test/input", "--output", output),
    ):
        argv = [sys.executable, "-c", WITHOUT_FAIRTRIAL, best / script, *arguments]
        subprocess.run([*argv, "--artifacts-dir", artifacts], check=True, env=fairtrial.env)
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert [row["id"] for row in rows] == [f"test-{n}" for n in range(40)]
    assert np.std([float(row["prediction"]) for row in rows]) > 2


def test_input_that_it_cannot_read_is_named_with_the_way_out(fairtrial):
    labels = "id,numeric_label\n" + "".join(f"r{n},{n % 2}\n" for n in range(60))
    fairtrial.write({"data/train/labels.csv": labels, "data/train/input/signals.npz": b"PK"})
    done = fairtrial("ml", "run", "data", "--task-type", "classification", expect=2)
    assert "signals.npz" in done.stderr and "--agent" in done.stderr
