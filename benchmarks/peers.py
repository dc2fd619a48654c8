"""fairtrial, sealed, beside three unsealed peers on the same jobs. All run offline."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.timing import FAIRTRIAL, report, scratch, time_command, write_tree
from tests.support.scripted_model import ScriptedModel

TOOLS = Path(__file__).parents[1] / ".tools"
ONE_LINE = "sh -c 'echo done > out.txt; echo done'"
REAL_WORK = (
    "sed -i s/VALUE/NUMBER/ app/package0/* && rm -r app/package1 && "
    "git -C app -c user.name=a -c user.email=a@localhost commit -qam change && "
    'curl -sf "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" '
    """-H 'Content-Type: application/json' -d '{"model": "gpt-4o-mini", "messages": []}'"""
)
# AgentV crashes on a grader that leaves its input unread.
GRADER = "cat >/dev/null; cd $0/app && git diff --quiet && test ! -e package1"

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def command():
    async def solve(state, generate):
        state.output.completion = (await sandbox().exec(["sh", "-c", {line!r}])).stdout
        return state
    return solve

@task
def job():
    samples = [Sample(input="go", target="done", files={files!r}) for _ in range({trials})]
    return Task(dataset=samples, solver=command(), scorer=includes(), sandbox="local")
"""


@dataclass(frozen=True)
class Job:
    name: str
    trials: int
    files: int
    goal: float | None
    peers: tuple[str, ...]
    empty_store: bool = False
    real_work: bool = False


EVERY_PEER = ("AgentV", "Inspect", "promptfoo")
OLDEST_NODE = {"AgentV": 20, "promptfoo": 22}
JOBS = (
    Job("1 trial", 1, 0, 2, EVERY_PEER),
    Job("100 trials", 100, 0, 2, EVERY_PEER),
    Job("1,000 trials", 1000, 0, 1.5, EVERY_PEER),
    Job("10 trials, 10,000 files, empty store", 10, 10_000, 10, EVERY_PEER[:2], empty_store=True),
    Job("100 trials, 10,000 files", 100, 10_000, 50, ("Inspect",)),
    Job("100 trials of real work", 100, 1000, None, ("AgentV",), real_work=True),
)

Prepared = tuple[list[str], Callable[[], int]]
Tool = Callable[[Job, Path], Prepared]
"""Writes a job's files. Gives the command, and a way to count the trials that passed."""


def write_suite(job: Job, project: Path, line: str | None = None) -> None:
    """In the spelling of AgentV's release, which fairtrial reads too."""
    workspace = {"isolation": "per_test", "template": "./template"}
    assertions: list[dict] = [{"type": "contains", "value": "done"}]
    if job.real_work:
        repos = [{"path": "./app", "repo": f"file://{project}/template"}]
        workspace = {"isolation": "per_test", "repos": repos}
        grader = ["sh", "-c", f"sh -c '{GRADER}' \"$AGENTV_WORKSPACE_PATH\""]
        assertions.append({"type": "code-grader", "command": grader})
    tests = [{"id": f"t{n}", "input": "go", "assertions": assertions} for n in range(job.trials)]
    rows = "".join(f"  - {json.dumps(test)}\n" for test in tests)
    (project / "job.eval.yaml").write_text(f"workspace: {json.dumps(workspace)}\ntests:\n{rows}")
    line = f"{{ {line or (REAL_WORK if job.real_work else ONE_LINE)}; }}"
    target = {"name": "default", "provider": "cli", "command": line + " > {OUTPUT_FILE}"}
    judge = {"name": "unused", "provider": "mock", "response": ""}
    targets = {"targets": [target | {"grader_target": "unused"}, judge]}
    (project / "targets.yaml").write_text(json.dumps(targets))


def count_in_index(project: Path) -> int:
    index = max(project.glob(".agentv/results/**/index.jsonl"), key=lambda f: f.stat().st_mtime)
    return sum(json.loads(row)["score"] == 1 for row in index.read_text().splitlines())


def reader_of_suites(program: str) -> Tool:
    def tool(job: Job, project: Path) -> Prepared:
        write_suite(job, project)
        return [program, "eval", "job.eval.yaml", "--workers", "2"], lambda: count_in_index(project)

    return tool


def inspect(job: Job, project: Path) -> Prepared:
    files = {".": "template"} if job.files else None
    source = INSPECT_TASK.format(line=ONE_LINE, files=files, trials=job.trials)
    (project / "job.py").write_text(source)
    program = str(TOOLS / "peers/inspect/bin/inspect")

    def passed() -> int:
        dump = [program, "log", "dump", "--header-only", max(project.glob("logs/*"))]
        results = json.loads(subprocess.run(dump, capture_output=True, check=True).stdout)[
            "results"
        ]
        return round(
            results["scores"][0]["metrics"]["accuracy"]["value"] * results["completed_samples"]
        )

    flags = ["--model", "none", "--max-samples", "2", "--display", "none"]
    return [program, "eval", "job.py", *flags], passed


def promptfoo(job: Job, project: Path) -> Prepared:
    tests = [
        {"vars": {"n": n}, "assert": [{"type": "contains", "value": "done"}]}
        for n in range(job.trials)
    ]
    config = {"prompts": ["go {{n}}"], "providers": [f"exec: {ONE_LINE}"], "tests": tests}
    (project / "promptfooconfig.json").write_text(json.dumps(config))
    program = str(TOOLS / "peers/promptfoo/node_modules/.bin/promptfoo")
    flags = ["-j", "2", "--no-cache", "--no-table", "--no-progress-bar", "-o", "out.json"]

    def passed() -> int:
        return json.loads((project / "out.json").read_text())["results"]["stats"]["successes"]

    return [program, "eval", "-c", "promptfooconfig.json", *flags], passed


TOOLS_BY_NAME: dict[str, Tool] = {
    "fairtrial": reader_of_suites(FAIRTRIAL),
    "AgentV": reader_of_suites(str(TOOLS / "agentv/bin/agentv")),
    "Inspect": inspect,
    "promptfoo": promptfoo,
}


@cache
def fastest_node(tool: str) -> str:
    """The folder of the quickest Node here that is new enough. Builds differ by a fifth."""
    check = f"process.exitCode = +(parseInt(process.versions.node) < {OLDEST_NODE.get(tool, 0)})"
    found = filter(None, (shutil.which("node", path=os.defpath), f"{TOOLS}/node/bin/node"))
    usable = [node for node in found if subprocess.run([node, "-e", check]).returncode == 0]
    with scratch() as folder:
        fastest = min(usable, key=lambda node: time_command([node, "-e", "0"], folder).seconds)
    return os.path.dirname(fastest)


def seconds_of(name: str, job: Job, model: ScriptedModel, home: Path) -> float:
    """Jobs share `home`, so a job that runs once finds what a tool keeps there from the last."""
    with scratch() as project:
        write_tree(project / "template", job.files or 1)
        if job.real_work:
            for step in (
                "init -q",
                "add -A",
                "-c user.name=a -c user.email=a@localhost commit -qm all",
            ):
                subprocess.run(["git", *step.split()], cwd=project / "template", check=True)
        argv, passed = TOOLS_BY_NAME[name](job, project)
        env = {
            "PATH": f"{fastest_node(name)}:/usr/bin:/bin",
            "HOME": str(home),
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
            **(model.environ("openai") if job.real_work else {}),
        }

        def before() -> None:
            if job.empty_store:
                shutil.rmtree(project / ".fairtrial", ignore_errors=True)
            os.sync()

        is_slow = name != "fairtrial" and (job.files or job.trials > 100)
        runs = 1 if is_slow else 3 if job.files or job.trials > 100 else 5
        timing = time_command(argv, project, runs=runs, warm_up=not is_slow, before=before, env=env)
        if (count := passed()) != job.trials:
            sys.exit(f"{name} passed only {count} trials of '{job.name}'")
        return timing.seconds


def rows(names: list[str], jobs: list[Job]) -> Iterator[list[str]]:
    yield ["job", *TOOLS_BY_NAME, "ahead by", "goal"]
    with ScriptedModel(lambda request: "done") as model, scratch() as home:
        for job in jobs:
            tools = [name for name in ("fairtrial", *job.peers) if name in names]
            times = {name: seconds_of(name, job, model, home) for name in tools}
            peers = [times[name] for name in job.peers if name in times]
            ratio = min(peers) / times["fairtrial"] if peers and "fairtrial" in times else None
            verdict = (
                f"{job.goal:g}x: {'met' if ratio >= job.goal else 'MISSED'}"
                if ratio and job.goal
                else ""
            )
            cells = [f"{times[name]:.2f} s" if name in times else "" for name in TOOLS_BY_NAME]
            yield [job.name, *cells, f"{ratio:.1f}x" if ratio else "", verdict]


def floors() -> None:
    """The one-line job with no harness at all: two at once, from `xargs`."""
    bare = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --bind . /tmp --chdir /tmp"
    for name, wall in {"with no sandbox": "", "in bare bubblewrap": bare}.items():
        with scratch() as folder:
            line = f"seq 1000 | xargs -P 2 -n 1 {wall} {ONE_LINE}"
            timing = time_command(["sh", "-c", line], folder, runs=3)
        if timing.stdout.count("done") != 1000:
            sys.exit(f"The shell lines {name} did not all run.")
        report(f"floor: 1,000 such lines {name}", timing.seconds)


def main() -> None:
    """Arguments name the tools and the jobs to time; by default, all."""
    if not os.environ.get("OFFLINE"):
        offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--setenv", "OFFLINE", "1"]
        argv = [*offline, sys.executable, "-m", "benchmarks.peers", *sys.argv[1:]]
        sys.exit(subprocess.run(argv).returncode)
    names = [name for name in TOOLS_BY_NAME if name in sys.argv] or list(TOOLS_BY_NAME)
    jobs = [job for job in JOBS if job.name in sys.argv] or list(JOBS)
    for first, *cells in rows(names, jobs):
        print(f"{first:<38}" + "".join(f"{cell:>13}" for cell in cells), flush=True)
    floors()


if __name__ == "__main__":
    main()
