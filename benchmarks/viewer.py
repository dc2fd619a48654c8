"""How long a large run and a large transcript take to open, and to compare and export.

The records are written straight into a store. A page is timed in Chromium, from the start of
loading until its content has been painted.
"""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from playwright.sync_api import Browser, sync_playwright

from benchmarks.timing import FAIRTRIAL, clean_environment, report, scratch, time_command
from fairtrial.model import Check, Event, Usage
from fairtrial.store import RunFolder, Store, to_json
from tests.support.stored_runs import record, store_run, write_transcript

_LOADS = 5
_PAINTED = """selector => new Promise(done => {
    const look = () => document.querySelector(selector)
        ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def large_run(store: Store) -> RunFolder:
    """1,000 tasks, five agents and two attempts."""
    random = Random(0)
    trials = []
    for number in range(10_000):
        task, agent, attempt = number // 10, number // 2 % 5, number % 2 + 1
        passed = random.random() < 0.4 + agent / 10
        fields = {
            "output": "An answer. " * 50,
            "checks": tuple(Check(f"check {n}", passed, float(passed), "Why. " * 40) for n in "ab"),
            "usage": Usage(9000, 800, 0.01 * (agent + 1)),
            "seconds": random.uniform(10, 60),
        }
        trials.append(record(f"task-{task}", f"agent-{agent}", passed, attempt, **fields))
    return store_run(store, trials)


def long_transcript(store: Store) -> tuple[RunFolder, str]:
    trial = record()
    folder = store_run(store, [trial])
    turn = [
        Event("text", "I will read the next file."),
        Event("tool_call", tool="read", arguments={"path": "src/module.py"}),
        Event("tool_result", "VALUE = 1\n" * 100),
    ]
    turns = 100_000_000 // sum(len(to_json(event)) for event in turn)
    write_transcript(folder, trial.id, turn * turns)
    return folder, trial.id


@contextmanager
def viewer(project: Path) -> Iterator[str]:
    options = {"cwd": project, "env": clean_environment(project), "stderr": subprocess.DEVNULL}
    with subprocess.Popen([FAIRTRIAL, "view"], stdout=subprocess.PIPE, **options) as process:
        try:
            yield process.stdout.readline().split()[-1].decode()
        finally:
            process.terminate()


def time_page(browser: Browser, url: str, selector: str) -> float:
    """The median over new tabs. Neither the server nor the browser keeps a cache."""
    seconds = []
    for _ in range(_LOADS):
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(url)
            seconds.append(page.evaluate(_PAINTED, selector) / 1000)
    return statistics.median(seconds)


def time_pages(project: Path, pages: list[tuple[str, str, str]]) -> None:
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with viewer(project) as url, sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        for job, path, selector in pages:
            report(f"view: {job}", time_page(browser, f"{url}#/{path}", selector), goal=1)


def main() -> None:
    with scratch() as project:
        store = Store(project / ".fairtrial")
        for _ in range(1000):
            store_run(store, [record()])
        run, (other, trial) = large_run(store).id, long_transcript(store)
        transcript = f"runs/{other.id}/trials/{trial}/transcript"
        pages = [
            ("the history of 1,000 runs", "", ".history tbody tr"),
            ("a run of 10,000 trials", f"runs/{run}", ".grid .mark"),
            ("a 100 MB transcript, at its start", transcript, ".entry"),
            ("a 100 MB transcript, at its end", f"runs/{other.id}/side", ".entry"),
        ]
        time_pages(project, pages)
        commands = {"compare": ["compare", run]}
        for kind in ("markdown", "csv", "junit", "html"):
            commands[f"report as {kind}"] = ["report", run, "--format", kind, "--output", "report"]
        for job, arguments in commands.items():
            timing = time_command([FAIRTRIAL, *arguments], project, runs=3, warm_up=False)
            report(f"{job}: 10,000 trials", timing.seconds)


if __name__ == "__main__":
    main()
