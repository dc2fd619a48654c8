"""What the agent and its two scripts can and cannot reach."""

import json
import re
from pathlib import Path

from tests.ml import kit
from tests.support.web_server import WebServer

HUNT = """
def hunt(places):
    "Every long number in every file that can be found under these places, through links too."
    import os, re
    found, seen = set(), set()
    for place in places:
        for folder, folders, names in os.walk(place, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen or "/borrowed" in folder:
                folders.clear()
                continue
            seen.add(real)
            for name in names:
                path = f"{folder}/{name}"
                if os.path.isfile(path) and os.path.getsize(path) < 1_000_000:
                    text = open(path, errors="replace").read()
                    found.update(re.findall(r"\\d+\\.\\d{9,}", text))
    return sorted(found)
"""
CALLS = """
import urllib.request
try:
    reached = urllib.request.urlopen(URL, timeout=5).status == 200
except OSError:
    reached = False
"""


def test_no_test_or_selection_label_can_be_found(fairtrial):
    splits = kit.line_data({"train": 120, "test": 30})
    kit.write_dataset(fairtrial.project / "line", splits)
    earlier = fairtrial("ml", "run", "line", *kit.agent(kit.model()), "--seed", 1).json["ml"]
    with WebServer({"/": "hello"}) as server:
        places = [str(fairtrial.folder), ".", ".."]
        hunter = f"URL = 'http://127.0.0.1:{server.port}/'{HUNT}{CALLS}places = {places!r}\n"
        report = "print('FOUND', reached, *hunt(places))\n"
        links = "".join(
            f"ln -s {target} {place}/link{number}\n"
            for place in (".", "model_training", "$VIRTUAL_ENV")
            for number, target in enumerate(
                [fairtrial.project / "line", fairtrial.store, earlier["output_dir"]]
            )
        )
        turn = (
            kit.model(
                before_training=f"{hunter}{report}",
                before_inference=f"{hunter}places.append(args.input + '/..')\n{report}",
            )
            + kit.leave({"hunt.py": hunter + report})
            + f"{links}python hunt.py"
        )
        # The agent is even given the whole project to read.
        flags = ("--reads", fairtrial.project, "--allow-host", f"127.0.0.1:{server.port}")
        done = fairtrial("ml", "run", "line", *kit.agent(kit.model(), turn), *flags)

    output, run = Path(done.json["ml"]["output_dir"]), Path(done.json["run_dir"])
    chosen = kit.read_csv(output / "extras/selection/iteration_0.csv")
    test = {str(abs(y)) for _, _, y in splits["test"]}
    selection = {str(abs(y)) for name, _, y in splits["train"] if name in chosen}
    own = {str(abs(y)) for name, _, y in splits["train"] if name not in chosen}

    def finds(pattern):
        logs = [file.read_text() for file in run.glob(pattern)]
        lines = [line.split()[1:] for log in logs for line in re.findall("FOUND.*", log)]
        return {line[0] for line in lines}, {number for line in lines for number in line[1:]}

    reached, numbers = finds("trials/iteration_1*/agent.stdout.log")
    assert reached == {"True"} and own <= numbers and not numbers & (test | selection)
    reached, numbers = finds("trials/iteration_1*/**/train.stdout.log")
    assert reached == {"False"} and own <= numbers and not numbers & (test | selection)
    reached, numbers = finds("**/inference.stdout.log")
    assert reached == {"False"} and not numbers & (test | selection | own)
    assert not list(output.glob("run/iteration_1/**/link*"))


def test_faults_that_only_the_real_run_shows_fail_the_iteration(fairtrial):
    splits = kit.line_data({"train": 400, "test": 203})
    kit.write_dataset(fairtrial.project / "line", splits)
    is_whole = "if model['rows'] > 100: "
    chosen = "if '/selection/' in args.input: sys.exit(open(args.input + '/data.csv').read())"
    turns = (
        kit.model(trained=f"{is_whole}os.symlink('/etc/hostname', args.artifacts_dir + '/w')"),
        kit.model(before_inference=chosen),
        kit.model(inferred="rows = rows[:3] if len(rows) == 203 else rows"),
    )
    result = fairtrial("ml", "run", "line", *kit.agent(*turns), expect=1).json["ml"]
    linked, telling, partial = (each["note"] for each in result["iterations"])
    assert "is a link" in linked
    assert "on the selection rows" in telling and not re.search(r"\d{5}", telling)
    assert partial is None
    assert result["test"] is None
    assert "predictions for 3 of 203 rows" in result["error"]


def test_a_run_with_no_working_model_fails_and_is_still_exported(fairtrial):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 40}))
    fairtrial.drop_root()
    nests = "mkdir -p " + "d/" * 600
    hostile = """
    mkdir -p model_architecture; touch model_architecture/output.json; chmod 0 model_architecture/*
    mkdir -p model_training model_inference runtime_info/iteration_state.json environment.yml
    ln -sf /etc/hostname model_training/train.py; mkfifo model_inference/inference.py
    echo '[[[' > data_split; mkdir -p iteration_plan/output.json; rm -rf $VIRTUAL_ENV/*; true
    """
    turns = (hostile, f"{nests}\n{kit.model()}", kit.model(trained="time.sleep(60)"))
    flags = (*kit.agent(*turns), "--run-python-timeout", 0.2)
    done = fairtrial("ml", "run", "line", *flags, expect=1)
    output = Path(done.json["ml"]["output_dir"])
    linked, nested, slow = (trial["checks"][0]["reason"] for trial in done.trials)
    assert "no regular file at model_training/train.py" in linked and "nested too deeply" in nested
    assert "train.py was stopped at its limit" in slow
    assert "No iteration made a working model" in (output / "README.md").read_text()
    state = json.loads((output / "run/iteration_0/runtime_info/iteration_state.json").read_text())
    assert state["status"] == "failed"
    assert (fairtrial.project / "workspace/run/shared/.conda/bin/python").exists()


def test_help_loads_no_scientific_library(fairtrial):
    imports = fairtrial("ml", "run", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "fairtrial.ml" in imports and "numpy" not in imports


def test_a_missing_extra_names_its_install_command(fairtrial):
    fairtrial.write({"block/sitecustomize.py": "import sys; sys.modules['sklearn'] = None"})
    done = fairtrial("ml", "prepare", "x", env={"PYTHONPATH": "block"}, expect=2)
    assert "pip install" in done.stderr and "scikit-learn" in done.stderr


def test_labels_cannot_be_read_off_the_order_of_a_sorted_file(fairtrial):
    for split, size in (("train", 300), ("test", 100)):
        rows = [(number * 37 % 101 + number / 1000, number / size) for number in range(size)]
        kit.write_csv(fairtrial.project / f"sorted/{split}.csv", ["x", "y"], rows)
    by_place = "rows = [(name, at / len(rows)) for at, (name, _) in enumerate(rows)]"
    by_id = f"rows.sort(key=lambda row: int(row[0].split('-')[1])); {by_place}"
    turns = (kit.model(inferred=by_place), kit.model(inferred=by_id))
    flags = ("--task-type", "regression", "--no-refit", *kit.agent(*turns))
    result = fairtrial("ml", "run", "sorted", *flags).json["ml"]
    for each in result["iterations"]:
        assert each["train"]["MAE"] < 0.05 < 0.2 < each["selection"]
    assert result["test"]["MAE"] > 0.2
