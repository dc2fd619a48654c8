"""Starting, resuming, regrading and cancelling any door's run."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from importlib import import_module
from typing import Any, cast

from msgspec.structs import replace

from fairtrial.api.arguments import checked
from fairtrial.api.result import Result
from fairtrial.engine import Progress, Run, step
from fairtrial.engine.door import Door
from fairtrial.engine.workshop import Workshop, environment_of, secrets_of, variables_in_files
from fairtrial.model import Cancelled, Command, InputError, Plan, Problem, Usage
from fairtrial.sandbox.tools import which
from fairtrial.store import RunFolder, Store
from fairtrial.store.typed_logins import restored_plan

DOORS = {
    "bench": "fairtrial.bench.door",
    "judge": "fairtrial.bench.existing.door",
    "eval": "fairtrial.evals.door",
    "harbor": "fairtrial.evals.harbor.door",
    "ml": "fairtrial.ml.door",
    "api": "fairtrial.api.door",
}


def start(
    plan: Plan,
    store: Store | None = None,
    progress: Progress | None = None,
    problems: Sequence[Problem] = (),
) -> Result:
    """Run a plan. The door's own `problems` are raised together with the preflight's."""
    store = store or Store()

    def begin(run: Run) -> Callable[[Run], None]:
        run.check(plan.trials, problems)
        return _door(plan).conduct

    return _conduct(store, store.new_run(), plan, progress, begin)


def resume(
    run: str = "latest",
    store: Store | None = None,
    progress: Progress | None = None,
    options: Mapping[str, Any] | None = None,
) -> Result:
    """Do the trials that did not finish, or ended in `error`. `options` replace the run's own."""
    store, folder, plan = _reopen(run, store, options)
    return _conduct(store, folder, plan, progress, lambda run: _door(plan).conduct)


def regrade(
    run: str = "latest",
    store: Store | None = None,
    progress: Progress | None = None,
    options: Mapping[str, Any] | None = None,
) -> Result:
    """Grade the stored work again, with the graders as the user's files have them now."""
    store, folder, plan = _reopen(run, store, options, afresh=True)

    def begin(run: Run) -> Callable[[Run], None]:
        trials = run.reopen()
        run.check(trials, agents=False)
        return lambda run: run.execute(trials)

    return _conduct(store, folder, plan, progress, begin)


def load(run: str = "latest", store: Store | None = None) -> Result:
    """The results that a run has so far."""
    store = store or Store()
    folder = store.run(run)
    return Result(store, folder, folder.records())


def cancel(run: str = "latest", store: Store | None = None) -> None:
    """Ask whichever process conducts a run to stop it. It can be resumed."""
    folder = (store or Store()).run(run)
    if not folder.is_live():
        raise InputError(f"Run {folder.id} is not running.")
    folder.cancel_file.touch()


def shell(run: str, trial: str, line: str | None = None, store: Store | None = None) -> int:
    """Run a shell on this terminal, sealed as the trial's agent was. Gives its exit status."""
    result = load(run, store)
    plan, record = result.folder.plan(), result.trial(trial)
    task = next(planned.task for planned in plan.trials if planned.id == record.id)
    argv: tuple[str, ...] = ("/bin/sh", "-c", line or "exec bash")
    if not line and sys.stdin.isatty() and which("script", os.environ) and not task.access.image:
        # A terminal of its own gives the shell job control without giving it ours.
        linux = sys.platform == "linux"
        argv = (
            ("script", "-qec", "bash", os.devnull)
            if linux
            else ("script", "-q", os.devnull, "bash")
        )
    with step(
        result.store,
        plan.options,
        project=plan.project,
        private=plan.private + plan.hidden,
        env_files=plan.env_files,
        snapshot=result.workspace(trial),
        workdir=task.access.workdir,
    ) as room:
        mounts = tuple(replace(mount, writable=False) for mount in task.access.mounts)
        return room.attach(Command(argv, access=replace(task.access, mounts=mounts), network=True))


def _door(plan: Plan) -> Door:
    return cast(Door, import_module(DOORS[plan.door]))


def _reopen(
    run: str, store: Store | None, options: Mapping[str, Any] | None, *, afresh: bool = False
) -> tuple[Store, RunFolder, Plan]:
    store = store or Store()
    folder = store.run(run)
    if folder.is_live():
        raise InputError(f"Run {folder.id} is still running.")

    def amended(plan: Plan) -> Plan:
        plan = replace(plan, options=checked(replace(plan.options, **options or {})))
        return _door(plan).replan(plan) if afresh else plan

    return store, folder, restored_plan(folder, secrets_of(folder.plan()), amended)


def _conduct(
    store: Store,
    folder: RunFolder,
    plan: Plan,
    progress: Progress | None,
    begin: Callable[[Run], Callable[[Run], None]],
) -> Result:
    """`begin` does the preflight, and gives the work to do."""
    door, interrupted = _door(plan), False
    so_far = filter(None, map(folder.progress, folder.started()))
    spent = sum((record.usage + record.judge_usage for record in so_far), Usage())
    with (
        closing(Workshop(store, plan, folder.id, environment_of(plan), spent)) as shop,
        closing(Run(shop, folder, progress)) as run,
    ):
        work = begin(run)
        with run.conducting():
            _name_withheld_variables(run, shop)
            try:
                work(run)
            except (Cancelled, KeyboardInterrupt):
                interrupted = not shop.gateway.exhausted
            door.publish(run)
        result = Result(store, folder, run.records())
        result.interrupted, result.succeeded = interrupted, door.succeeded(run)
    return result


def _name_withheld_variables(run: Run, shop: Workshop) -> None:
    withheld = variables_in_files(run.plan).keys() - set(shop.options.pass_env)
    if withheld := withheld - shop.variables_passed():
        names = ", ".join(sorted(withheld))
        run.say(f"Withheld from agents, from .env: {names}. To pass one in, use --pass-env NAME.")
