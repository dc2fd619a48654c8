"""How time, memory and disk grow with the job, and the commands on stored runs."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.peers import TOOLS, Job, write_suite
from benchmarks.timing import (
    FAIRTRIAL,
    Timing,
    disk_mb,
    report,
    scratch,
    time_command,
    time_once,
    write_tree,
)

EVAL = ("eval", "job.eval.yaml", "--workers", "2")
API_SCRIPT = """
from fairtrial import api
tasks = [api.task(f"t{n}", "go") for n in range(100)]
assert {t.output for t in api.run(tasks, {"line": api.command("echo done")}).trials} == {"done"}
"""


def fairtrial(project: Path, *arguments: str) -> Timing:
    os.sync()
    return time_once([FAIRTRIAL, *arguments], project)


def suite(project: Path, trials: int, line: str | None = None) -> None:
    (project / "template").mkdir(exist_ok=True)
    write_suite(Job("", trials, 0, None, ()), project, line)


def many_trials(project: Path) -> None:
    for trials in (100, 1000, 10_000):
        suite(project, trials)
        timing = fairtrial(project, *EVAL)
        report(f"each of {trials:,} trials", 1000 * timing.seconds / trials, unit="ms")
    report("memory at 10,000 trials", timing.peak_mb, 150, "MB")
    for command in (
        "show latest",
        "compare latest latest",
        "report latest --format html --output report.html",
        "report latest --format junit --output report.xml",
        "checkout latest t0 out",
        "regrade latest",
        "clean",
    ):
        name = " ".join(command.split(" --output")[0].replace(" latest", "").split()[:3])
        report(f"{name}, 10,000 trials", fairtrial(project, *command.split()).seconds)


def many_runs(project: Path) -> None:
    suite(project, 100)
    report("100 trials, no earlier run", time_command([FAIRTRIAL, *EVAL], project, runs=3).seconds)
    suite(project, 1)
    fairtrial(project, *EVAL)
    run = max((project / ".fairtrial/runs").iterdir())
    for number in range(1000):
        shutil.copytree(run, run.with_name(f"20000101-000000-{number:08x}"))
    suite(project, 100)
    timing = time_command([FAIRTRIAL, *EVAL], project, runs=3, before=os.sync)
    report("100 trials, 1,000 earlier runs", timing.seconds)
    report("runs --limit 0, 1,000 runs", fairtrial(project, "runs", "--limit", "0").seconds)


def loud_agent(project: Path) -> None:
    suite(project, 1, "yes 'a line of output' | head -c 1G >&2; echo done")
    timing = fairtrial(project, *EVAL)
    report("an agent that prints 1 GB", timing.seconds)
    report("memory meanwhile", timing.peak_mb, 150, "MB")


def installed_packages(project: Path) -> None:
    """Real files: this environment's own packages, as often as it takes to reach 50,000."""
    packages = next(Path(sys.prefix).glob("lib/*/site-packages"))
    template, files = project / "template", 0
    while files < 50_000:
        shutil.copytree(packages, template / f"copy{files}")
        files = sum(len(names) for _, _, names in os.walk(template))
    suite(project, 100)
    job = f"100 trials, {files:,} files, {disk_mb(template):,.0f} MB"
    report(f"{job}, empty store", fairtrial(project, *EVAL).seconds)
    report(f"{job}, again", fairtrial(project, *EVAL).seconds)
    report(
        "the store, in copies of that", disk_mb(project / ".fairtrial") / disk_mb(template), 4, "x"
    )
    report("checkout of that", fairtrial(project, "checkout", "latest", "t0", "out").seconds)


def large_file(project: Path) -> None:
    suite(project, 100)
    with open(project / "template/large", "wb") as file:
        for _ in range(2048):
            file.write(os.urandom(1 << 20))
    report("100 trials, a 2 GB file, empty store", fairtrial(project, *EVAL).seconds)
    report("100 trials, a 2 GB file, again", fairtrial(project, *EVAL).seconds)


def installing_agent(project: Path) -> None:
    write_tree(project / "package", 20_000)
    subprocess.run(["tar", "cf", "package.tar", "package"], cwd=project, check=True)
    suite(project, 10, "tar xf package.tar; echo done")
    (project / "package.tar").rename(project / "template/package.tar")
    report("10 trials that each unpack 20,000 files", fairtrial(project, *EVAL).seconds)


def long_history(project: Path) -> None:
    commits = "".join(
        f"commit refs/heads/main\ncommitter a <a@localhost> {n} +0000\ndata 0\n"
        f"M 644 inline src/{n % 500}.txt\ndata <<END\nversion {n}\nEND\n"
        for n in range(50_000)
    )
    subprocess.run(["git", "init", "-qb", "main", "origin"], cwd=project, check=True)
    importer = ["git", "-C", "origin", "fast-import", "--quiet"]
    subprocess.run(importer, input=commits.encode(), cwd=project, check=True)
    suite(project, 100)
    tests = (project / "job.eval.yaml").read_text().partition("\n")[2]
    repos = "workspace: {repos: [{path: app, repo: ./origin, commit: main, ancestor: 100}]}"
    (project / "job.eval.yaml").write_text(f"{repos}\n{tests}")
    report("100 trials, 50,000 commits, empty store", fairtrial(project, *EVAL).seconds)
    report("100 trials, 50,000 commits, again", fairtrial(project, *EVAL).seconds)


def start_up(project: Path) -> None:
    report("--help", time_command([FAIRTRIAL, "--help"], project).seconds, 0.1)
    report(
        "100 trials from Python", time_command([sys.executable, "-c", API_SCRIPT], project).seconds
    )


def core_install(project: Path) -> None:
    uv, source = shutil.which("uv") or f"{TOOLS}/uv/bin/uv", TOOLS.parent
    for step in (
        ["venv", "--seed", "--python", sys.executable, "env"],
        ["pip", "install", "--compile-bytecode", "--link-mode=copy", "--python", "env", source],
    ):
        subprocess.run([uv, "--quiet", *step], cwd=project, check=True)
    report("the core install, with pip and bytecode", disk_mb(project / "env"), 100, "MB")


MEASURES = (
    start_up,
    core_install,
    many_trials,
    many_runs,
    loud_agent,
    installed_packages,
    large_file,
    installing_agent,
    long_history,
)


def main() -> None:
    """Arguments name the measures to take; by default, all."""
    for measure in MEASURES:
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with scratch() as project:
                measure(project)


if __name__ == "__main__":
    main()
