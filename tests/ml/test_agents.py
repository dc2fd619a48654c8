"""Real agents, real installs, and input that the harness cannot divide."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tests.agents.clis import PI
from tests.ml import kit
from tests.support.scripted_model import Fail, ScriptedModel

SPLITS_ANEW = """
mkdir data_split
tail -n 7 $FAIRTRIAL_DATA/train/labels.csv | cut -d, -f1 > data_split/validation_ids.txt
"""
ASKS = """
import json, os, urllib.request
body = json.dumps({"model": "m1", "messages": [{"role": "user", "content": "Hi"}]}).encode()
key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, body, key)).read()
"""
READS_ARRAYS = """
def inputs(folder):
    import numpy
    arrays = numpy.load(f"{folder}/data.npz")
    return dict(zip(arrays["ids"].tolist(), arrays["x"].tolist()))
"""


def test_pi_completes_three_iterations_one_with_a_new_split_and_one_broken(fairtrial):
    PI.install(fairtrial)
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 100, "test": 20}))
    turns = [
        kit.shifted(5),
        kit.model(trained="sys.exit('out of chalk')"),
        kit.model() + SPLITS_ANEW,
    ]

    def script(request):
        number = int(re.search(r"iteration (\d) of", request.text)[1])
        return PI.answer("Done.") if request.tool_results else PI.run(turns[number])

    with ScriptedModel(script) as model:
        endpoint = ("--base-url", f"{model.url}/v1", "--api-key-env", "MODEL_KEY")
        flags = ("--model", "m1", *endpoint, "--iterations", 3, "--network", "none", "--json")
        done = fairtrial("ml", "run", "line", *flags, env={"MODEL_KEY": model.key})

    result = done.json["ml"]
    assert [(t["agent"], t["status"]) for t in done.trials] == [
        ("pi", "passed"),
        ("pi", "failed"),
        ("pi", "passed"),
    ]
    assert [each["split"] for each in result["iterations"]] == ["split_0", "split_0", "split_1"]
    assert result["best_iteration"] == 2 and result["test"]["MAE"] < 2
    assert any(re.search("sent back.*out of chalk", r.text, re.S) for r in model.requests)
    assert re.search(r"score to beat is MAE \d", model.requests[0].text)
    assert sum(t["usage"]["input_tokens"] for t in done.trials) == model.total.input
    assert fairtrial.files_holding(model.key) == []


@pytest.mark.parametrize("sizes", [{"train": 60}, {"train": 40, "validation": 20}])
def test_one_npz_for_each_split_has_only_its_labels_withheld(fairtrial, sizes):
    splits = kit.line_data(sizes | {"test": 15})
    dataset = kit.write_dataset(fairtrial.project / "arrays", splits)
    for split, rows in splits.items():
        ids, xs, _ = zip(*rows, strict=True)
        (dataset / split / "input/data.csv").unlink()
        np.savez(dataset / split / "input/data.npz", ids=ids, x=xs)

    turn = kit.model(before_training=READS_ARRAYS, before_inference=READS_ARRAYS)
    result = fairtrial("ml", "run", "arrays", *kit.agent(turn)).json["ml"]
    output = Path(result["output_dir"])
    assert result["test"]["MAE"] < 2
    chosen = kit.read_csv(output / "extras/selection/iteration_0.csv").keys()
    assert not any(chosen & kit.read_csv(f).keys() for f in output.glob("run/**/*.csv"))
    weights = output / "best_iteration_snapshot/model_training/training_artifacts/model.json"
    assert json.loads(weights.read_text())["rows"] == sizes["train"]


def test_the_baseline_is_the_default_and_its_model_reads_a_flat_file(fairtrial):
    splits = kit.line_data({"train": 120, "test": 40})
    for split, rows in splits.items():
        named = [(x, "high" if y > 150 else "low") for _, x, y in rows]
        kit.write_csv(fairtrial.project / f"flat/{split}.csv", ["x", "level"], named)
    flags = ("--task-type", "classification", "--label-column", "level", "--metric", "acc")
    said = fairtrial("ml", "run", "flat", *flags, "--time-limit", 1, "--network", "none").stdout
    assert float(re.search(r"Test ACC: ([\d.]+)", said)[1]) >= 0.9
    assert Path(re.search("Report: (.*)", said)[1]).read_bytes().startswith(b"%PDF")

    fairtrial.write({"new.csv": "x\n1\n99\n"})
    output = re.search("Output: (.*)", said)[1]
    fairtrial("ml", "predict", output, "--input", "new.csv", "--output", "p.csv")
    assert [r["prediction"] for r in kit.read_csv(fairtrial.project / "p.csv").values()] == [
        "1",
        "0",
    ]


def test_a_package_that_the_agent_installs_is_pinned_and_can_be_installed_again(fairtrial):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 40, "test": 10}))
    turn = "uv pip install -q toolz==1.0.0\n" + kit.model(before_inference="import toolz")
    output = Path(fairtrial("ml", "run", "line", *kit.agent(turn)).json["ml"]["output_dir"])
    best = output / "best_iteration_snapshot"
    assert "toolz==1.0.0" in (best / "environment.yml").read_text()

    predict = ("ml", "predict", output, "--input", "line/test/input", "--output", "p.csv")
    fairtrial(*predict, "--remove-conda-env")
    assert not (best / ".conda").exists()
    assert "Building the environment" in fairtrial(*predict).stdout


def test_an_outage_stops_the_run_before_the_test_and_a_spent_budget_ends_it(fairtrial):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 40, "test": 10}))
    asks = kit.leave({"ask.py": ASKS}) + "python ask.py && " + kit.model()
    flags = (*kit.agent(kit.shifted(9), asks, asks, asks), "--retries", 0, "--budget-tokens", 200)
    with ScriptedModel([Fail(503)]) as model:
        stopped = fairtrial("ml", "run", "line", *flags, env=model.environ(), expect=3).json["ml"]
        model.script = ["Hello."]
        done = fairtrial("resume", "latest", "--json", env=model.environ())
    assert (stopped["best_iteration"], stopped["test"]) == (0, None)
    assert [trial["status"] for trial in done.trials] == [*["passed"] * 3, "cancelled"]
    assert done.json["ml"]["best_iteration"] == 1 and done.json["ml"]["test"]["MAE"] < 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metric", "ACC"], "ACC is not a metric for regression"),
        (["--agent", "claude"], "`claude` is not on PATH"),
        (["--fork-from-step", "data_split"], "--fork-from-step is not supported"),
    ],
)
def test_a_run_that_cannot_work_does_not_start(fairtrial, flags, message):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 20}))
    assert message in fairtrial("ml", "run", "line", *flags, expect=2).stderr
    assert not (fairtrial.project / "workspace").exists()
