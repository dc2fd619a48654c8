"""`format-1/` is a store that version 0.1.0 wrote. Every later version must open it as it is."""

import json
import os
import shutil
from pathlib import Path

import pytest

from fairtrial.model import Part
from fairtrial.store import Store

RELEASED = Path(__file__).with_name("format-1")
BENCH, EVAL = sorted(os.listdir(RELEASED / "runs"))


@pytest.fixture
def opened(fairtrial):
    shutil.copytree(RELEASED, fairtrial.store)
    return fairtrial


def test_its_runs_are_listed_and_shown(opened):
    assert [run["door"] for run in opened("runs", "--json").json["runs"]] == ["eval", "bench"]
    trial = opened("show", BENCH, "--json").trial
    assert (trial["status"], trial["output"].strip()) == ("passed", "Done.")
    scores = {trial["task"]: trial["score"] for trial in opened("show", EVAL, "--json").trials}
    assert scores == {"right": 1, "wrong": 0}
    assert " Hello\n+world\n" in opened("show", BENCH, "script", "--diff").stdout


def test_its_workspaces_are_restored(opened):
    opened("checkout", BENCH, "script", "bench")
    left = opened.project / "bench"
    assert (left / "link").is_symlink() and (left / "link").read_text() == "Hello\nworld\n"
    assert (left / "kept.txt").read_text() == "kept\n" and not (left / "old.txt").exists()
    assert (left / "empty").is_dir() and os.access(left / "run", os.X_OK)
    opened("checkout", EVAL, "right", "eval")
    assert (opened.project / "eval/count.txt").read_text() == "1\n2\n"
    assert (opened.project / "eval/ready").exists()


@pytest.mark.parametrize("kind", ["html", "markdown", "csv", "junit", "atif"])
def test_its_runs_are_reported(opened, kind):
    for run, task in ((BENCH, "task"), (EVAL, "wrong")):
        output = opened.project / run
        opened("report", run, "--format", kind, "--output", output)
        files = output.iterdir() if output.is_dir() else [output]
        assert any(task in file.read_text() for file in files)


def test_every_class_and_field_that_its_plans_name_is_still_there():
    parts = []

    def note(mapping):
        if ":" in str(mapping.get("kind")):
            parts.append(Part(**mapping))
        return mapping

    for run in map(Store(RELEASED).run, (BENCH, EVAL)):
        assert run.plan().trials
        json.loads(run.plan_file.read_bytes(), object_hook=note)
    assert len({part.kind for part in parts}) >= 10
    for part in parts:
        assert part.settings.keys() <= set(part.build().__struct_encode_fields__), part.kind


def test_it_takes_new_runs_and_a_clean_keeps_the_old(opened):
    opened.bench({"a": "true"}, {"x": "true"})
    opened("bench", "run", "task")
    opened("clean")
    assert len(opened("runs", "--json").json["runs"]) == 3
    assert " Hello\n+world\n" in opened("show", BENCH, "script", "--diff").stdout
