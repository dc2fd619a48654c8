"""Runs that are stopped, workers that die, and clusters that cannot do the job."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import fairtrial as package
from tests.cluster.dask_cluster import DaskCluster
from tests.cluster.test_same_results import records, workers_of
from tests.support.command import REPOSITORY, processes_named, wait_until


def sleeping(marker):
    return f"echo working; sleep 9999.$(echo {marker[5:]})"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, "cancel"])
def test_remote_trials_end_with_the_run(fairtrial, cluster, marker, how):
    fairtrial.bench({"a": f"echo half > work; {sleeping(marker)}"})
    flags = ("--repeat", "6", "--json", "--scheduler", cluster.address)
    harness = fairtrial.spawn("bench", "run", "task", *flags)
    wait_until(lambda: len(processes_named(marker)) == 4)  # As many as the cluster has threads.
    if how == "cancel":
        next(fairtrial.store.glob("runs/*")).joinpath("cancel").touch()
    else:
        harness.send_signal(how)
    stdout, stderr = harness.communicate()
    if how != signal.SIGKILL:
        assert (harness.returncode, processes_named(marker)) == (130, []), stderr
        assert [trial["status"] for trial in json.loads(stdout)["trials"]] == ["cancelled"] * 6
        transcripts = list(fairtrial.store.glob("runs/*/trials/*/transcript.jsonl"))
        assert ["working" in file.read_text() for file in transcripts] == [True] * 4
    wait_until(lambda: not processes_named(marker))
    for worker in cluster.workers:
        wait_until(lambda store=worker.store: not list(store.glob("cache/run.*")))


def test_workers_limits_the_trials_at_once(fairtrial, cluster):
    fairtrial.bench({"a": "sleep 0.1"})
    flags = ("--repeat", "4", "--workers", "1", "--json", "--scheduler", cluster.address)
    done = records(fairtrial("bench", "run", "task", *flags))
    spans = sorted((record["started"], record["ended"]) for record in done.values())
    times = [time for span in spans for time in span]
    assert times == sorted(times)


def test_a_cluster_that_changes_under_a_run(fairtrial, clients, tmp_path, marker):
    """It starts empty. One worker is killed, and the one that joins shares the client's disk."""
    fairtrial.write({"task/hidden/answer": "42\n"})
    line = (
        f'test "$PACE" = quick || {{ {sleeping(marker)}; }}; ! cat ../../*/hidden/*; echo 42 > out'
    )
    fairtrial.bench({"a": line}, {"x": 'cmp out "$FAIRTRIAL_HIDDEN/answer"'})
    with DaskCluster(tmp_path, clients) as cluster:
        flags = ("--repeat", "9", "--retries", "0", "--pass-env", "PACE", "--json")
        harness = fairtrial.spawn("bench", "run", "task", *flags, "--scheduler", cluster.address)
        assert "Waiting for a worker" in harness.stderr.readline()
        doomed = cluster.add_worker(env={"PACE": "slow"})
        wait_until(lambda: len(processes_named(marker)) == 2)
        late = cluster.add_worker(env={"PACE": "quick"}, sees_client=True)
        wait_until(lambda: list(fairtrial.store.glob("runs/*/trials/*/record.json")))
        os.kill(doomed.pid, signal.SIGKILL)
        stdout, stderr = harness.communicate()

        assert harness.returncode == 0, stderr
        trials = json.loads(stdout)["trials"]
        assert [(t["attempt"], t["status"]) for t in trials] == [
            (n, "passed") for n in range(1, 10)
        ]
        assert len(list(fairtrial.store.glob("runs/*/trials/**/record.json"))) == 9
        assert stderr.count(" passed ") == 9
        wait_until(lambda: not processes_named(marker))
        assert len(workers_of(fairtrial("show", "latest", "--json"))) == 1
        assert list(doomed.store.glob("bases/*/tree/**/hidden/answer"))
        assert not list(late.store.glob("bases/*/tree/**/hidden/answer"))

        other = tmp_path / "other/fairtrial"
        shutil.copytree(Path(package.__file__).parent, other)
        (other / "__init__.py").write_text('__version__ = "0.0.1"\n')
        cluster.add_worker(env={"PYTHONPATH": str(other.parent)}).wait()
        done = fairtrial("bench", "run", "task", "--scheduler", cluster.address, expect=2)
        assert f"has fairtrial 0.0.1, and this is {package.__version__}" in done.stderr


def test_the_scheduler_dies(fairtrial, clients, tmp_path, marker):
    fairtrial.bench({"a": f'test -n "$TZ" || {{ {sleeping(marker)}; }}'}, {"x": "true"})
    with DaskCluster(tmp_path, clients) as cluster:
        cluster.add_worker()
        harness = fairtrial.spawn("bench", "run", "task", "--scheduler", cluster.address)
        wait_until(lambda: processes_named(marker))
        cluster.scheduler.kill()
        _, stderr = harness.communicate()
        assert (harness.returncode, "Traceback" in stderr) == (2, False)
        assert "is gone. When it is back, run: fairtrial resume" in stderr
        wait_until(lambda: not processes_named(marker))
    done = fairtrial("resume", "latest", "--scheduler", "", "--json", env={"TZ": "UTC"})
    assert (done.trial["status"], workers_of(done)) == ("passed", {None})


def test_the_probe_runs_on_the_worker(fairtrial, cluster):
    fairtrial.write({"bin/only-here": "#!/bin/sh\n"})
    fairtrial.put_on_path(fairtrial.project / "bin")
    target = {"name": "default", "provider": "cli", "command": "only-here > {OUTPUT_FILE}"}
    suite = {"tests": [{"id": "t", "input": "x", "assert": [{"type": "regex", "value": "^"}]}]}
    fairtrial.write(
        {"targets.yaml": json.dumps({"targets": [target]}), "s.yaml": json.dumps(suite)}
    )
    done = fairtrial("eval", "s.yaml", "--scheduler", cluster.address, expect=2)
    assert "and 1 more: default: `only-here` is not on PATH" in done.stderr
    assert not list(fairtrial.store.glob("runs/*"))


def test_what_cannot_travel_is_refused(fairtrial, cluster):
    dataset = min((REPOSITORY / "examples/datasets").iterdir())
    shutil.copytree(dataset, fairtrial.project / "data")
    flags = ("--agent-command", "true", "--scheduler", cluster.address)
    assert "`ml` cannot run on a cluster" in fairtrial("ml", "run", "data", *flags, expect=2).stderr

    fairtrial.bench({"a": {"command": "true", "reads": ["~"]}})
    done = fairtrial("bench", "run", "task", "--scheduler", cluster.address, expect=2)
    assert f"{fairtrial.home}: is read by a trial, but holds logins" in done.stderr


def test_a_writable_mount_is_refused(fairtrial, cluster):
    script = """
        import sys
        from msgspec.structs import replace
        from fairtrial import api
        from fairtrial.model import Access, Mount, Options

        access = Access(mounts=(Mount(sys.path[0], writable=True),))
        task = replace(api.task("t", "Go."), access=access)
        api.run([task], {"a": api.command("true")}, Options(scheduler=sys.argv[1]))
    """
    fairtrial.write({"run.py": script})
    argv = [sys.executable, "run.py", cluster.address]
    done = subprocess.run(argv, cwd=fairtrial.project, env=fairtrial.env, capture_output=True)
    assert f"{fairtrial.project}: is a writable mount" in done.stderr.decode()


def test_a_scheduler_that_is_not_there(fairtrial):
    fairtrial.bench({"a": "true"})
    fairtrial.env["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "0.2s"
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = "127.0.0.1:{1}".format(*unheard.getsockname())
        done = fairtrial("bench", "run", "task", "--scheduler", address, expect=2)
    assert f"cannot reach the scheduler at {address}" in done.stderr
    assert "Traceback" not in done.stderr
