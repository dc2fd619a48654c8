"""Timing whole commands, as a user would meet them."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

FAIRTRIAL = str(Path(sys.executable).with_name("fairtrial"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    """Of the command's largest process."""
    stdout: str


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty project on a real disk, which `/tmp` may not be."""
    with tempfile.TemporaryDirectory(prefix="fairtrial-benchmark-", dir="/var/tmp") as folder:
        yield Path(folder)


def clean_environment(home: Path) -> dict[str, str]:
    """No key, and no setting of this machine, reaches a timed command."""
    (home / ".home").mkdir(exist_ok=True)
    return {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(home / ".home"), "LANG": "C.UTF-8"}


def time_once(argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> Timing:
    """A command that fails has no time worth reporting, so that ends the benchmark."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        environment = clean_environment(cwd) | dict(env or {})
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            said = (stdout.read() + stderr.read())[-2000:].decode(errors="replace")
            sys.exit(f"{' '.join(argv)} exited with {process.returncode}:\n{said}")
        return Timing(seconds, usage.ru_maxrss / 1024, stdout.read().decode(errors="replace"))


def time_command(
    argv: Sequence[str],
    cwd: Path,
    *,
    runs: int = 5,
    warm_up: bool = True,
    before: Callable[[], object] = lambda: None,
    env: Mapping[str, str] | None = None,
) -> Timing:
    """The median of `runs`. `before` is called ahead of each, and is not timed."""
    timings = []
    for _ in range(runs + warm_up):
        before()
        timings.append(time_once(argv, cwd, env))
    kept = timings[warm_up:]
    seconds = statistics.median(timing.seconds for timing in kept)
    return Timing(seconds, max(timing.peak_mb for timing in kept), kept[-1].stdout)


def report(job: str, value: float, goal: float | None = None, unit: str = "s") -> None:
    verdict = (
        "" if goal is None else f"goal {goal:g} {unit}: {'met' if value <= goal else 'MISSED'}"
    )
    print(f"{job:<62} {value:>9.3f} {unit:<3} {verdict}".rstrip(), flush=True)


def write_tree(folder: Path, files: int) -> None:
    """Small source files, a hundred to a folder."""
    for number in range(files):
        file = folder / f"package{number // 100}" / f"module{number % 100}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"VALUE = {number}\n" * 8)


def disk_mb(folder: Path) -> float:
    du = subprocess.run(["du", "-sk", folder], capture_output=True, check=True)
    return int(du.stdout.split()[0]) / 1024
