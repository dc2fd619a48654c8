"""`fairtrial bench`."""

from __future__ import annotations

import functools
import os
import shlex
from pathlib import Path
from typing import Any, Literal

import click
from msgspec.structs import replace

from fairtrial.agents import AgentSettings
from fairtrial.bench.judging import Judging
from fairtrial.bench.planning import Request, plan_run
from fairtrial.bench.task_folder import TaskFolder, project_here
from fairtrial.cli.options import (
    Callback,
    refuse,
    run_options,
    taking_many,
    was_given,
    with_run_options,
)
from fairtrial.cli.running import start, warn
from fairtrial.formats import Findings, read_text
from fairtrial.model import Options, printable
from fairtrial.sandbox.choose import shares_loopback

_DEFAULT_TASK = "experiments/frontend"


def _task_folder(*given: str | None) -> TaskFolder:
    named = next(filter(None, (*given, os.environ.get("ONESHOT_BENCH_TASK_DIR"))), None)
    if named is None and not any(
        os.path.isdir(at / _DEFAULT_TASK) for at in (Path(), project_here())
    ):
        raise click.UsageError("Missing argument 'TASK_DIR'.")
    return TaskFolder(named or _DEFAULT_TASK)


def _judge_options(callback: Callback) -> Callback:
    """Add the flags that choose a judge, and pass `judging`."""

    @click.option("--judge-model", metavar="[PROVIDER/]NAME", help="The model that judges apps.")
    @click.option("--judge-agent", metavar="NAME", help="An agent that judges, such as claude.")
    @click.option(
        "--judge-votes",
        type=click.IntRange(1, 25),
        default=1,
        metavar="N",
        help="Take the majority of N verdicts.",
    )
    @click.option("--judge-timeout-seconds", type=click.FloatRange(1, 86_400), hidden=True)
    @click.option("--no-agentic-evidence", is_flag=True, help="The judge adds no steps of its own.")
    @click.option("--no-judge-images", is_flag=True, help="For a judge that only reads text.")
    @click.option(
        "--max-generated-features",
        type=click.IntRange(1, 100),
        default=8,
        metavar="N",
        help="The most to derive from a PRD.  [default: 8]",
    )
    @functools.wraps(callback)
    def collect(**values: Any) -> Any:
        judging = Judging(
            model=values.pop("judge_model"),
            agent=values.pop("judge_agent"),
            seconds=values.pop("judge_timeout_seconds"),
            votes=values.pop("judge_votes"),
            explores=not values.pop("no_agentic_evidence"),
            sees_images=not values.pop("no_judge_images"),
            most_derived=values.pop("max_generated_features"),
        )
        return callback(judging=judging, **values)

    return collect


def _one_at_a_time_if(is_sequential: bool, options: Options) -> Options:
    """Where trials share the host's loopback, their apps would contend for ports."""
    if is_sequential or (shares_loopback(options) and not was_given("workers")):
        return replace(options, workers=1, fill_cluster=False)
    return options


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
@_judge_options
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
    judging: Judging,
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
    keys = [key.strip() for listed in models for key in listed.split(",") if key.strip()]
    if models and not keys:
        raise click.UsageError("--models names no workspace. Leave it out to run them all.")
    beginning: Literal["fresh", "continue"] = "fresh" if fresh else "continue"
    request = Request(
        tuple(dict.fromkeys(keys)),
        read_text(prompt_file) if prompt is None and prompt_file else prompt,
        beginning if fresh or carry_on else None,
        label,
        rewrite_timeout_seconds if task_rewrite else None,
        judging,
    )
    options = _one_at_a_time_if(mode == "sequential", options)
    found = Findings()
    plan = plan_run(_task_folder(task_dir, task_dir_flag), request, options, found)
    warn(found.warnings)
    start(plan, as_json, found.problems)


@bench.command("judge")
@click.option(
    "--project", required=True, metavar="DIR", help="The app. It is copied, and stays as it is."
)
@click.option("--features", metavar="FILE", help="What to judge.  [default: derived from the PRD]")
@click.option("--prd", metavar="FILE", help="The PRD.  [default: the task's, or the one in DIR]")
@click.option("--profile", metavar="FILE", help="A file that replaces the `app` block.")
@click.option("--base-url", metavar="URL", help="Judge the app that already runs there.")
@click.option("--no-start", is_flag=True, help="The app already runs at its `url`.")
@click.option("--setup", type=click.Choice(["auto", "never"]), help="`never` installs nothing.")
@click.option("--dry-run", is_flag=True, help="Ask no judge: a feature passes if its steps do.")
@click.option("--label", help="A name for the evaluation in its summary.")
@click.option("--eval-id", metavar="NAME", help="Its folder in evals/.  [default: the run's id]")
@click.option("--model", hidden=True)
@click.option("--provider", hidden=True)
@click.option("--thinking", hidden=True)
@click.option("--tools", hidden=True, default="")
@click.option("--system-prompt", hidden=True)
@click.option("--append-system-prompt", hidden=True, multiple=True)
@click.option("--pi-command", "--codex-command", "command", hidden=True, default="")
@click.option("--codex-sandbox", "sandbox_mode", hidden=True)
@refuse("--keep-judge-workspace", "the judge gets evidence, not a copy of the app.")
@refuse("--judge-workspace-root", "the judge gets evidence, not a copy of the app.")
@refuse("--codex-fast", "the judge runs at the provider's usual speed.")
@refuse("--search", "the judge decides from the evidence alone.")
@_judge_options
@run_options
def judge_command(
    project: str,
    features: str | None,
    prd: str | None,
    profile: str | None,
    base_url: str | None,
    no_start: bool,
    setup: str | None,
    dry_run: bool,
    label: str | None,
    eval_id: str | None,
    model: str | None,
    judging: Judging,
    options: Options,
    as_json: bool,
    **for_agent: Any,
) -> None:
    """Judge the web app in an existing folder."""
    from fairtrial.bench.existing import planning

    judging = replace(
        judging,
        model=judging.model or model,
        settings=_agent_settings(judging, **for_agent),
        steps_only=dry_run,
        sets_up=setup != "never",
        profile=profile,
        base_url=base_url,
        starts=not no_start,
    )
    label = label or f"{judging.agent or 'llm'}-judge"
    request, found = planning.Request(project, features, prd, label, eval_id, judging), Findings()
    plan = planning.plan_judging(request, _one_at_a_time_if(False, options), found)
    warn(found.warnings)
    start(plan, as_json, found.problems)


def _agent_settings(judging: Judging, tools: str, command: str, **others: Any) -> AgentSettings:
    try:
        argv = tuple(shlex.split(command))
    except ValueError as error:
        raise click.UsageError(f"The judge's command cannot be read: {error}") from None
    settings = AgentSettings(tools=tuple(filter(None, tools.split(","))), command=argv, **others)
    if not judging.agent and settings != AgentSettings(provider=settings.provider):
        raise click.UsageError("The flags of pi_judge and codex_judge need --judge-agent.")
    return settings
