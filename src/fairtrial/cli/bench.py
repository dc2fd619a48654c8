"""`fairtrial bench`."""

from __future__ import annotations

import os
from typing import Literal

import click
from msgspec.structs import replace

from fairtrial.bench.planning import Request, plan_run
from fairtrial.bench.task_folder import TaskFolder
from fairtrial.cli.options import refuse, taking_many, with_run_options
from fairtrial.cli.running import start, warn
from fairtrial.formats import Findings, read_text
from fairtrial.model import Options, printable

_DEFAULT_TASK = "experiments/frontend"


def _task_folder(*given: str | None) -> TaskFolder:
    named = next(filter(None, (*given, os.environ.get("ONESHOT_BENCH_TASK_DIR"))), None)
    if named is None and not os.path.isdir(_DEFAULT_TASK):
        raise click.UsageError("Missing argument 'TASK_DIR'.")
    return TaskFolder(named or _DEFAULT_TASK)


@click.group()
def bench() -> None:
    """Compare agents on a 1ShotBench task folder."""


@bench.command("init")
@click.argument("task_dir", required=False)
@click.option("--force", is_flag=True, help="Overwrite existing bench.toml files.")
def init_command(task_dir: str | None, force: bool) -> None:
    """Create the eight standard workspaces in TASK_DIR."""
    from fairtrial.bench.init import init

    for action, file in init(_task_folder(task_dir), force=force):
        click.echo(printable(f"{action} {os.path.relpath(file)}"))


@bench.command("run", cls=taking_many("--models"))
@click.argument("task_dir", required=False)
@click.option("--task-dir", "task_dir_flag", hidden=True)
@click.option("--models", multiple=True, metavar="KEY...", help="Which workspaces.  [default: all]")
@click.option("--prompt", help="What to ask.  [default: to implement the task files]")
@click.option("--prompt-file", metavar="FILE", help="A file that holds the prompt.")
@click.option("--fresh", is_flag=True, help="Start from the task files and starter/ alone.")
@click.option("--continue", "carry_on", is_flag=True, help="Start from each workspace as it is.")
@click.option("--label", default="benchmark", help="A name for the run in its summary.")
@click.option("--mode", type=click.Choice(["parallel", "sequential"]), hidden=True)
@click.option("--task-rewrite/--no-task-rewrite", help="Each model first restates the task files.")
@click.option("--rewrite-timeout-seconds", type=click.FloatRange(0), default=600.0, hidden=True)
@click.option("--deploy", hidden=True, default="none")
@refuse("--warmup", "every trial starts clean, so a warm-up would leave nothing behind.")
@with_run_options({"--workers": ["--max-concurrency"], "--timeout": ["--timeout-seconds"]})
def run_command(
    task_dir: str | None,
    task_dir_flag: str | None,
    models: tuple[str, ...],
    prompt: str | None,
    prompt_file: str | None,
    fresh: bool,
    carry_on: bool,
    label: str,
    mode: str | None,
    task_rewrite: bool,
    rewrite_timeout_seconds: float,
    deploy: str,
    options: Options,
    as_json: bool,
) -> None:
    """Run each model on the task in TASK_DIR, grade its work, and compare."""
    if deploy != "none":
        raise click.UsageError(
            "--deploy is not supported. `fairtrial preview` serves an app locally."
        )
    if fresh and carry_on:
        raise click.UsageError("Give --fresh or --continue, not both.")
    beginning: Literal["fresh", "continue"] = "fresh" if fresh else "continue"
    request = Request(
        tuple(dict.fromkeys(key for listed in models for key in listed.split(",") if key)),
        read_text(prompt_file) if prompt is None and prompt_file else prompt,
        beginning if fresh or carry_on else None,
        label,
        rewrite_timeout_seconds if task_rewrite else None,
    )
    options = replace(options, workers=1) if mode == "sequential" else options
    found = Findings()
    plan = plan_run(_task_folder(task_dir, task_dir_flag), request, options, found)
    warn(found.warnings)
    start(plan, as_json, found.problems)
