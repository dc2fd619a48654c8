"""What Dask adds to a trial, and how full it keeps a hundred slots.

The scheduler, two workers and the client all run on this machine, and so share its cores.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.timing import FAIRTRIAL, report, scratch, time_command
from tests.cluster.dask_cluster import DaskCluster

FEW, MANY = 2, 302
SLEEPERS, SLOTS, SLEEP = 2000, 100, 10
"""Ten trials end each second, which two cores can start and store."""
GOAL_RATIO = 1.2
"""As docs/scale.md advises."""


@contextmanager
def cluster_of(threads: int, project: Path) -> Iterator[str]:
    """Its two workers cannot see the project."""
    with scratch() as folder, DaskCluster(folder, project) as cluster:
        for worker in [cluster.add_worker(threads // 2) for _ in range(2)]:
            worker.wait()
        yield cluster.address


def seconds_for(project: Path, line: str, trials: int, *flags: str, runs: int) -> float:
    target = {"provider": "cli", "command": f"{line}; echo done > {{OUTPUT_FILE}}"}
    check = [{"type": "contains", "value": "done"}]
    tests = [{"id": f"t{number}", "input": "Go.", "assert": check} for number in range(trials)]
    (project / "suite.yaml").write_text(json.dumps({"target": target, "tests": tests}))
    argv = [FAIRTRIAL, "eval", "suite.yaml", "--json", *flags]
    timing = time_command(argv, project, runs=runs, warm_up=runs > 1)
    if [trial["status"] for trial in json.loads(timing.stdout)["trials"]] != ["passed"] * trials:
        sys.exit("not every trial passed")
    return timing.seconds


def added_cost() -> None:
    with scratch() as project, cluster_of(2, project) as address:
        start, each = {}, {}
        for where, flags in {"local": ("--workers", "2"), "Dask": ("--scheduler", address)}.items():
            few, many = (
                seconds_for(project, "echo done > out.txt", trials, *flags, runs=3)
                for trials in (FEW, MANY)
            )
            start[where], each[where] = few, (many - few) / (MANY - FEW) * 1000
            report(f"{FEW} trials, {where}", few)
            report(f"each further trial, two at once, {where}", each[where], unit="ms")
    report("Dask adds to a run", start["Dask"] - start["local"])
    report("Dask adds to a trial", each["Dask"] - each["local"], unit="ms")


def sleepers() -> None:
    with scratch() as project, cluster_of(SLOTS, project) as address:
        seconds = seconds_for(project, f"sleep {SLEEP}", SLEEPERS, "--scheduler", address, runs=1)
    ideal = SLEEPERS / SLOTS * SLEEP
    report(f"{SLEEPERS:,} trials that sleep {SLEEP} s, on {SLOTS} slots", seconds)
    report(f"against the ideal {ideal:g} s", seconds / ideal, GOAL_RATIO, unit="x")


if __name__ == "__main__":
    added_cost()
    sleepers()
