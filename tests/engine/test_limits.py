"""A runaway agent fails alone. Each is bounded, so that a broken limit harms no machine."""

import pytest

ALLOCATE = "import time; held = [time.sleep(0.01) or b'x' * (10 << 20) for _ in range(100)]"
RUNAWAYS = {
    "--max-memory": f'python3 -c "{ALLOCATE}; time.sleep(60)"',
    "--max-processes": "for n in $(seq 300); do sleep 60 & done; wait",
    "--max-disk": "for n in $(seq 300); do head -c 1M /dev/zero > /tmp/$n; done; sleep 60",
}


@pytest.mark.parametrize("flag", RUNAWAYS)
def test_a_runaway_fails_alone(any_user, flag):
    neighbour = "head -c 1M /dev/zero > work; sleep 0.5 & sleep 0.5; wait"
    any_user.bench({"runaway": RUNAWAYS[flag], "neighbour": neighbour}, {"x": "true"})
    trials = any_user("bench", "run", "task", flag, "64", "--json").by_agent
    assert (trials["runaway"]["status"], trials["neighbour"]["status"]) == ("failed", "passed")
    assert flag in trials["runaway"]["flags"][0]


def test_memory_that_processes_share_counts_once(any_user):
    script = "import os, time; held = b'x' * (40 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    any_user.bench({"a": f'python3 -c "{script}"'}, {"x": "true"})
    done = any_user("bench", "run", "task", "--max-memory", "100", "--json")
    assert done.trial["status"] == "passed"


def test_doctor_says_what_is_enforced(any_user):
    assert "processes, by " in any_user("doctor").stdout
