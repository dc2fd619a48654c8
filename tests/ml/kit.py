"""A small dataset, and agents whose scripts need only the standard library."""

import csv
import json
import random
import shlex
import textwrap
from pathlib import Path

from tests.support.command import REPOSITORY

EXAMPLES = REPOSITORY / "examples" / "datasets"

TRAIN = """\
import argparse, csv, json, os, statistics, sys, time
parser = argparse.ArgumentParser()
for flag in ("--train-data", "--validation-data", "--artifacts-dir"):
    parser.add_argument(flag, required=True)
args = parser.parse_args()
def table(path):
    return {row["id"]: row for row in csv.DictReader(open(path))}
def inputs(folder):
    return {name: float(row["x"]) for name, row in table(f"{folder}/data.csv").items()}
def labels(split):
    return {name: float(row["numeric_label"]) for name, row in table(f"{split}/labels.csv").items()}
model = {"shift": 0, "known": {}}
#BEFORE
x, y = inputs(f"{args.train_data}/input"), labels(args.train_data)
model["line"] = statistics.linear_regression([x[name] for name in y], list(y.values()))[:2]
model["rows"] = len(y)
print('TRAINING_REPORT: {"event": "epoch", "epoch": 1, "loss": 0.25}')
#AFTER
json.dump(model, open(f"{args.artifacts_dir}/model.json", "w"))
"""

INFERENCE = """\
import argparse, csv, json, os, sys
parser = argparse.ArgumentParser()
for flag in ("--input", "--output", "--artifacts-dir"):
    parser.add_argument(flag, required=True)
args = parser.parse_args()
model = json.load(open(f"{args.artifacts_dir}/model.json"))
def inputs(folder):
    return {row["id"]: float(row["x"]) for row in csv.DictReader(open(f"{folder}/data.csv"))}
#BEFORE
slope, intercept = model["line"]
rows = [
    (name, model["known"].get(name, slope * x + intercept + model["shift"]))
    for name, x in inputs(args.input).items()
]
#AFTER
with open(args.output, "w") as file:
    csv.writer(file).writerows([("id", "prediction"), *rows])
"""


def line_data(sizes, seed=0):
    """For each split, rows of id, x and y. No label's digits occur anywhere else."""
    draw = random.Random(seed)
    numbers = iter(draw.sample(range(10_000), sum(sizes.values())))
    splits = {}
    for split, size in sizes.items():
        xs = [round(draw.uniform(0, 100), 2) for _ in range(size)]
        splits[split] = [(f"{next(numbers):05}", x, 3 * x + draw.gauss(0, 1)) for x in xs]
    return splits


def write_dataset(folder, splits, **metadata):
    for split, rows in splits.items():
        write_csv(folder / split / "input/data.csv", ["id", "x"], [row[:2] for row in rows])
        write_csv(folder / split / "labels.csv", ["id", "numeric_label"], [r[::2] for r in rows])
    (folder / "metadata.json").write_text(json.dumps({"task_type": "regression"} | metadata))
    return folder


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def read_csv(path):
    with open(path, newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def payload(folder, step):
    return json.loads(Path(folder, step, "output.json").read_text())["payload"]


def leave(files):
    """A shell script that writes these files."""
    return "".join(
        f"mkdir -p $(dirname {name}); printf %s {shlex.quote(text)} > {name}\n"
        for name, text in files.items()
    )


def model(*, before_training="", trained="", before_inference="", inferred=""):
    """A shell script that leaves a straight-line model, with Python put in at four places."""

    def filled(script, before, after):
        return script.replace("#BEFORE", textwrap.dedent(before)).replace(
            "#AFTER", textwrap.dedent(after)
        )

    return leave(
        {
            "model_training/train.py": filled(TRAIN, before_training, trained),
            "model_inference/inference.py": filled(INFERENCE, before_inference, inferred),
        }
    )


def shifted(shift):
    return model(trained=f"model['shift'] = {shift}")


def agent(*turns, first=0):
    """The flags for an agent that runs one shell script in each iteration."""
    cases = "".join(f"{number})\n{turn}\n;;\n" for number, turn in enumerate(turns, first))
    number = """$(sed -n '1s/.*iteration \\([0-9]*\\) of.*/\\1/p' "$FAIRTRIAL_PROMPT_FILE")"""
    line = f"case {number} in\n{cases}esac"
    return ["--agent-command", line, "--iterations", len(turns), "--no-score-to-beat", "--json"]
