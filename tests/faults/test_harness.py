"""Trouble with the harness, and bad input, through `eval` and `ml`. tests/engine has `bench`."""

import json
import random
import time

from tests.formats.test_readers import BOMB
from tests.ml import kit
from tests.support.command import wait_until
from tests.support.kills import kill_and_resume, records_by_file

WAIT_FOR_THE_GATE = 'until test -e "$GATE/open"; do sleep 0.02; done'


def write_suite(fairtrial, count, line="true", **test):
    command = f"{line}; cp {{PROMPT_FILE}} {{OUTPUT_FILE}}"
    target = {
        "label": "../x",
        "provider": "cli",
        "command": command,
        "reads": [str(fairtrial.home)],
    }
    tests = [
        {"id": f"../{number}", "input": "1", "assert": [{"type": "is-json"}]} | test
        for number in range(count)
    ]
    fairtrial.write({"suite.yaml": json.dumps({"target": target, "tests": tests})})


def ml_run(fairtrial, *turns):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 60, "test": 10}))
    return "ml", "run", "line", *kit.agent(*turns or [kit.model()])


def test_kills_of_eval_lose_no_finished_trial_and_double_none(fairtrial):
    write_suite(fairtrial, 30)
    moments = random.Random(7)

    def wait(harness):
        harness.stderr.readline()
        time.sleep(moments.uniform(0, 0.1))

    seen = kill_and_resume(fairtrial, ("eval", "suite.yaml"), 4, wait)
    fairtrial("resume", "latest")
    assert seen.items() <= records_by_file(fairtrial).items()
    (index,) = fairtrial.project.glob(".agentv/results/*/index.jsonl")
    assert [json.loads(row)["score"] for row in index.read_text().splitlines()] == [1] * 30


def test_two_evals_and_a_clean_share_a_store(fairtrial):
    write_suite(fairtrial, 2, WAIT_FOR_THE_GATE.replace("$GATE", str(fairtrial.home)))
    runs = []
    for _ in range(2):
        runs.append(fairtrial.spawn("eval", "suite.yaml", "--workers", 1))
        wait_until(lambda: len(list(fairtrial.store.glob("runs/*/trials/*"))) == len(runs))
    assert "Nothing was removed" in fairtrial("clean", "--keep", "0", expect=2).stderr
    (fairtrial.home / "open").touch()
    assert [run.wait() for run in runs] == [0, 0]
    assert len(list(fairtrial.project.glob(".agentv/results/*/index.jsonl"))) == 2


def test_a_read_only_store_is_refused_by_eval_and_ml(fairtrial):
    write_suite(fairtrial, 1)
    fairtrial.store.mkdir()
    store = str(fairtrial.store)
    fairtrial.wrapper = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", store, store]
    for command in (("eval", "suite.yaml"), ml_run(fairtrial)):
        assert "FAIRTRIAL_STORE" in fairtrial(*command, expect=2).stderr


def test_results_that_a_full_disk_kept_out_are_written_by_resume(fairtrial):
    write_suite(fairtrial, 10)
    (results := fairtrial.project / ".agentv").mkdir()
    small = ["--size", "16384", "--tmpfs", str(results)]
    fairtrial.wrapper = ["bwrap", "--dev-bind", "/", "/", *small]
    assert "No space left" in fairtrial("eval", "suite.yaml", expect=3).stderr
    fairtrial.wrapper, before = [], records_by_file(fairtrial)
    fairtrial("resume", "latest")
    (index,) = results.glob("results/*/index.jsonl")
    assert len(index.read_text().splitlines()) == 10
    assert before and before.items() <= records_by_file(fairtrial).items()


def test_bad_input_is_refused_or_harmless(fairtrial):
    fairtrial.bench({"a": "true"}, {"../x": "true"})
    assert fairtrial("bench", "run", "task", "--json").trial["status"] == "passed"
    fairtrial.write({"task/features.yaml": BOMB, "bomb.yaml": BOMB})
    for command in (("bench", "run", "task"), ("eval", "bomb.yaml")):
        assert "Use fewer aliases" in fairtrial(*command, expect=2).stderr
    write_suite(fairtrial, 1, input="{{ env.__class__.__mro__ | list }}")
    done = fairtrial("eval", "suite.yaml", "--json", expect=None)
    assert "<class" not in done.stdout + done.stderr
    assert {path.name for path in fairtrial.folder.iterdir()} == {"project", "home"}
