"""`fairtrial eval` and `fairtrial validate`."""

from __future__ import annotations

import math
import os
from typing import Any

import click
from msgspec.structs import asdict

from fairtrial import api
from fairtrial.cli.options import (
    Callback,
    given_over,
    refuse,
    run_options,
    was_given,
    with_run_options,
)
from fairtrial.cli.running import conduct, start, warn
from fairtrial.evals import planning
from fairtrial.evals.harbor import task_folders
from fairtrial.evals.request import Request
from fairtrial.evals.results.earlier import run_to_resume
from fairtrial.formats import Findings
from fairtrial.model import Options, Problem
from fairtrial.report.text import plural
from fairtrial.store import Store

_ALIASES = {
    "--timeout": ["--agent-timeout"],
    "--retries": ["--max-retries"],
    "--budget": ["--budget-usd"],
}
_REFUSED = {
    "--dry-run checks the suites, and runs nothing.": [
        *("--dry-run-delay", "--dry-run-delay-min", "--dry-run-delay-max"),
    ],
    "every test runs anew; `fairtrial regrade` grades stored work again.": ["--cache-path"],
    "`fairtrial report` exports a run.": [
        *("--out", "--artifacts", "--output-format", "--record-replay"),
        *("--otel-file", "--otel-backend", "--export-otel", "--otel-capture-content"),
        *("--otel-group-turns", "--record-replay-variant"),
    ],
    "results stay on this machine.": [
        *("--results-repo", "--results-branch", "--results-remote", "--results-push"),
        "--results-require-push",
    ],
}
_WITHOUT_EFFECT = {
    "--workspace-mode": "every test starts from a clean workspace",
    "--output-messages": "every message is kept",
    "--strict": "fairtrial does not check AgentV's version",
}
_ALWAYS_SO = ("--keep-workspaces", "--no-cache", "--no-results-push", "--verbose")


def _warn_of_no_effect(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        flag = parameter.opts[0]
        warn([Problem(f"{flag} has no effect: {_WITHOUT_EFFECT[flag]}")])


def _agentv_flags(callback: Callback) -> Callback:
    """AgentV's flags that are refused by name, and those that change nothing."""
    for flag in _WITHOUT_EFFECT:
        callback = click.option(
            flag,
            is_flag=flag == "--strict",
            hidden=True,
            expose_value=False,
            callback=_warn_of_no_effect,
        )(callback)
    for reason, flags in _REFUSED.items():
        for flag in flags:
            callback = refuse(flag, reason)(callback)
    for flag in _ALWAYS_SO:
        callback = click.option(flag, is_flag=True, hidden=True, expose_value=False)(callback)
    return callback


_suites = click.argument("paths", metavar="SUITE...", nargs=-1, required=True)
_targets_file = click.option(
    "--targets", "--providers", "targets_file", metavar="FILE", help="The file of targets."
)
_target = click.option(
    "--target", "--provider", "targets", multiple=True, metavar="NAME", help="Run on this target."
)


@click.command("eval")
@_suites
@_target
@_targets_file
@click.option(
    "--grader-target", "--grader-provider", metavar="NAME", help="The target that judges."
)
@click.option("--threshold", type=click.FloatRange(0, 1), help="The score that passes a test.")
@click.option("--test-id", "test_ids", multiple=True, metavar="GLOB", help="Run only these tests.")
@click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Only suites with it. K=V labels the run."
)
@click.option(
    "--exclude-tag", "exclude_tags", multiple=True, metavar="TAG", help="No suites with it."
)
@click.option("--experiment", metavar="NAME", help="A label for the run.")
@click.option("-o", "--output", metavar="DIR", help="Where the result files go.")
@click.option("--carry-over", is_flag=True, help="Start each test from what the one before left.")
@click.option(
    "--builtin-allagents", is_flag=True, help="Answer `npx allagents` without the package."
)
@click.option("--workspace-path", metavar="DIR", help="Start from a copy of this folder.")
@click.option("--transcript", metavar="FILE", help="Grade recorded sessions in place of a target.")
@click.option("--resume", is_flag=True, help="Finish the latest run of these suites.")
@click.option("--dry-run", is_flag=True, help="Check the suites, and run nothing.")
@click.option(
    "--rerun-failed",
    is_flag=False,
    flag_value="latest",
    metavar="[RUN]",
    help="Redo the tests that did not pass.",
)
@click.option("--retry-errors", metavar="RUN", help="Redo the tests that ended in an error.")
@click.option(
    "-a", "--agent", "agents", multiple=True, metavar="NAME", help="For Harbor tasks: an agent."
)
@click.option("-m", "--model", metavar="MODEL", help="That agent's model, or a suite's judge.")
@click.option("--agent-command", "command", metavar="LINE", help="A shell line as that agent.")
@_agentv_flags
@with_run_options(_ALIASES, workers=3)
def eval_command(
    paths: tuple[str, ...],
    resume: bool,
    dry_run: bool,
    options: Options,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run AgentV suites or Harbor tasks.

    A SUITE is a file, a folder or a glob; `!GLOB` leaves files out.
    """
    if paths[0] == "run" and paths[1:] and not os.path.exists("run"):
        paths = paths[1:]
    if math.isnan(flags["threshold"] or 0):
        raise click.BadParameter("it is not a number", param_hint="--threshold")
    if flags["agents"] or flags["command"] or all(map(task_folders, paths)):
        from fairtrial.cli import harbor

        if dry_run:
            harbor.validate(paths)
            return
        harbor.run(paths, flags | {"resume": resume}, options, as_json)
    del flags["agents"], flags["command"]
    model = flags["grader_model"] = flags.pop("model")
    if model is not None and (flags["grader_target"] != "agentv" or ":" not in model):
        fix = "Write --grader-target agentv --model openai:gpt-5-mini, or put it in a target."
        raise click.UsageError(f"for a suite, --model names the judge. {fix}")
    if flags["rerun_failed"] == "latest" and os.path.isdir(flags["output"] or ""):
        flags["rerun_failed"] = flags["output"]
    request = Request(paths, os.getcwd(), workers_given=was_given("workers"), **flags)
    if dry_run and as_json:
        raise click.UsageError("--dry-run gives no results for --json.")
    if dry_run:
        _check(request)
        return
    if resume and (run := run_to_resume(request)):
        changed = asdict(given_over(Store().run(run).plan().options))
        conduct(lambda progress: api.resume(run, progress=progress, options=changed), as_json)
    found = Findings()
    try:
        plan = planning.plan_run(request, options, found)
    finally:
        warn(planning.shown(found.warnings, request.cwd))
    start(plan, as_json)


@click.command()
@_suites
@_target
@_targets_file
@click.option("--run", is_flag=True, help="Show that each task's solution passes, and nop fails.")
@run_options
def validate(
    paths: tuple[str, ...], run: bool, options: Options, as_json: bool, **flags: Any
) -> None:
    """Check suites or Harbor tasks without running them, or tasks by running their solutions."""
    if as_json and not run:
        raise click.UsageError("--json needs --run.")
    if run or all(map(task_folders, paths)):
        from fairtrial.cli import harbor

        return harbor.show_soundness(paths, options, as_json) if run else harbor.validate(paths)
    return _check(Request(paths, os.getcwd(), **flags))


def _check(request: Request) -> None:
    suites, found = planning.validate(request)
    warn(found.warnings)
    found.raise_problems()
    tests = sum(len(suite.tests) for suite in suites)
    click.echo(f"Valid: {plural(tests, 'test')} in {plural(len(suites), 'suite')}.")
