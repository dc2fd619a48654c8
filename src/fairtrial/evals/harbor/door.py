"""The door for Harbor tasks, as the engine calls it. Their results are the run's own records."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from fairtrial.engine import Run
from fairtrial.evals.harbor.planning import Request, read_tasks
from fairtrial.formats import Findings
from fairtrial.model import Plan, Problem


def conduct(run: Run) -> None:
    run.execute(run.plan.trials)


def publish(run: Run) -> None:
    pass


def replan(plan: Plan) -> Plan:
    request, found = msgspec.convert(plan.data, Request), Findings()
    graders = {task.id: task.graders for _, task in read_tasks(request, plan.options, found)}
    gone = (trial.task for trial in plan.trials if trial.task.id not in graders)
    fix = "Put it back, or run anew."
    found.add(Problem(f"no longer holds '{task.id}'", task.data["path"], fix=fix) for task in gone)
    found.raise_problems()
    trials = (replace(t, task=replace(t.task, graders=graders[t.task.id])) for t in plan.trials)
    return replace(plan, trials=tuple(trials))


def succeeded(run: Run) -> bool:
    return all(record.status == "passed" for record in run.records())
