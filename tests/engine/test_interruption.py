"""However a run ends, no process is left, nothing finished is lost, and `resume` completes it."""

import json
import os
import random
import signal
import time

import pytest

from tests.support.command import processes_named, wait_until
from tests.support.kills import kill_and_resume, records_by_file


@pytest.fixture
def marker():
    """A number of seconds to sleep that no other process on the machine has on its command line."""
    return f"9999.{int.from_bytes(os.urandom(6))}"


def lingering(marker):
    sleep = f"sleep 9999.$(echo {marker[5:]})"
    return f"setsid {sleep} & (trap '' TERM HUP; {sleep} &); echo working; {sleep}"


def records(fairtrial):
    files = fairtrial.store.glob("runs/*/trials/*/record.json")
    return {file.parent.name: json.loads(file.read_text()) for file in files}


def test_a_timeout_ends_every_process_and_keeps_the_work(any_user, marker):
    any_user.bench({"a": f"echo half > work; {lingering(marker)}"}, {"x": "test -f work"})
    done = any_user("bench", "run", "task", "--timeout", "1.5", "--json")
    assert (done.trial["status"], done.trial["score"]) == ("timeout", 0)
    assert done.json["agents"][0]["graded"] == 1
    assert processes_named(marker) == []
    assert (any_user.project / "task/a-workspace/work").read_text() == "half\n"


def test_a_background_child_that_holds_the_pipe_does_not_hold_the_trial(fairtrial, marker):
    fairtrial.bench({"a": f"setsid sleep {marker} & echo done"})
    assert fairtrial("bench", "run", "task", "--json").trial["output"] == "done"
    assert processes_named(marker) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, "cancel file"])
def test_resume_finishes_an_interrupted_run(fairtrial, marker, how):
    slow = f'test -f "$FAIRTRIAL_PROJECT/gate/open" || {{ {lingering(marker)}; }}; echo slow'
    fairtrial.write({"gate/shut": ""})
    agents = {"a": "date +%N", "b": {"command": slow, "reads": ["gate"]}, "c": "echo last"}
    fairtrial.bench(agents, {"x": "true"})
    harness = fairtrial.spawn("bench", "run", "task", "--workers", "1", "--json")
    wait_until(lambda: len(processes_named(marker)) == 3)
    (transcript,) = fairtrial.store.glob("runs/*/trials/task.b.1/transcript.jsonl")
    wait_until(lambda: "working" in transcript.read_text())
    first = records(fairtrial)["task.a.1"]
    assert "is still running" in fairtrial("resume", "latest", expect=2).stderr

    if how == "cancel file":
        (transcript.parents[2] / "cancel").touch()
    else:
        harness.send_signal(how)
    stdout, _ = harness.communicate()
    if how == signal.SIGKILL:
        wait_until(lambda: not processes_named(marker), seconds=10)
    else:
        assert (harness.returncode, processes_named(marker)) == (130, [])
        statuses = [trial["status"] for trial in json.loads(stdout)["trials"]]
        assert statuses == ["passed", "cancelled", "cancelled"]
    assert "fairtrial resume" in fairtrial("show", "latest").stdout

    fairtrial.write({"gate/open": "", "task/PRD.md": "Changed since the run began."})
    trials = fairtrial("resume", "latest", "--json").trials
    assert [trial["status"] for trial in trials] == ["passed"] * 3
    assert records(fairtrial)["task.a.1"] == first
    assert "working" in (transcript.parent / "earlier-1/transcript.jsonl").read_text()
    assert (fairtrial.project / "task/b-workspace/PRD.md").read_text() == "Do the task.\n"


def test_work_that_was_stored_is_graded_but_not_done_again(fairtrial, marker):
    check = f'test -f "$FAIRTRIAL_HIDDEN/open" || sleep 9999.$(echo {marker[5:]})'
    fairtrial.write({"task/hidden/shut": ""})
    fairtrial.bench({"a": "date +%N"}, {"x": check})
    harness = fairtrial.spawn("bench", "run", "task")
    wait_until(lambda: processes_named(marker))
    harness.kill()
    harness.wait()
    (log,) = fairtrial.store.glob("runs/*/trials/*/agent.stdout.log")
    answer = log.read_text().strip()
    fairtrial("clean")
    fairtrial.write({"task/hidden/open": ""})
    trial = fairtrial("resume", "latest", "--json").trial
    assert (trial["status"], trial["output"]) == ("passed", answer)


def test_fifty_kills_lose_no_finished_trial(fairtrial):
    line = "test ! -e out && date +%N > out && cat out"
    fairtrial.bench({"a": line, "b": line}, {"x": "test -s out"})
    moments = random.Random(7)

    def wait(harness):
        for _ in range(moments.choice([1, 2])):  # Once it has begun, or has finished a trial.
            harness.stderr.readline()
        time.sleep(moments.uniform(0, 0.04))

    seen = kill_and_resume(fairtrial, ("bench", "run", "task", "--repeat", "150"), 50, wait)
    trials = fairtrial("resume", "latest", "--json").trials
    assert [trial["status"] for trial in trials] == ["passed"] * 300
    assert seen
    assert seen.items() <= records_by_file(fairtrial).items()
    wait_until(lambda: not processes_named(str(fairtrial.store)), seconds=10)


def test_a_timeout_holds_for_an_unsealed_agent_that_closed_its_output(fairtrial, marker):
    fairtrial.bench({"a": f"exec >log 2>&1; sleep {marker}"})
    done = fairtrial("bench", "run", "task", "--sandbox", "none", "--timeout", "0.5", "--json")
    assert done.trial["status"] == "timeout"
