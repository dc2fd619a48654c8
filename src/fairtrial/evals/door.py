"""The `eval` door, as the engine calls it."""

from __future__ import annotations

import os
from collections import Counter

from msgspec.structs import replace

from fairtrial.engine import Run
from fairtrial.evals.request import Facts
from fairtrial.evals.results.index import write_results
from fairtrial.evals.results.outcomes import Outcome, outcomes_of
from fairtrial.formats import Findings
from fairtrial.model import InputError, Plan, Problem, Trial, trial_id


def conduct(run: Run) -> None:
    facts = Facts.of(run.plan)
    try:
        os.makedirs(facts.output, exist_ok=True)
    except OSError as error:
        message = f"cannot take the results: {error.strerror}"
        raise InputError(Problem(message, facts.output, fix="Give another --output.")) from error
    run.execute(run.plan.trials)
    while further := [_next_attempt(each) for each in _outcomes(run) if _goes_on(each)]:
        run.execute(further)


def publish(run: Run) -> None:
    facts = Facts.of(run.plan)
    rows = write_results(run, facts, _outcomes(run))
    tally = Counter(row["execution_status"] for row in rows)
    run.result["eval"] = {"output_dir": facts.output, "tests": len(rows), "passed": tally["ok"]}
    run.say(
        f"{tally['ok']} of {len(rows)} tests passed. Results are in {os.path.relpath(facts.output)}"
    )


def replan(plan: Plan) -> Plan:
    from fairtrial.evals.planning import plan_run

    request = replace(Facts.of(plan).request, rerun_failed=None, retry_errors=None)
    fresh = plan_run(request, plan.options, Findings())
    tasks = {(trial.task.id, trial.entrant.name): trial.task for trial in fresh.trials}
    trials, problems = [], []
    for trial in plan.trials:
        old, new = trial.task, tasks.get((trial.task.id, trial.entrant.name))
        if new is None:
            message = f"the suite no longer runs '{old.id}' on {trial.entrant.name}"
            problems.append(
                Problem(message, old.data["eval_path"], fix="Put it back, or run anew.")
            )
        else:
            # What the agent was asked stays as it was.
            data = new.data | {key: old.data[key] for key in ("input",) if key in old.data}
            task = replace(old, graders=new.graders, threshold=new.threshold, data=data)
            trials.append(replace(trial, task=task))
    if problems:
        raise InputError(*problems)
    return replace(plan, trials=tuple(trials), hidden=fresh.hidden, env_files=fresh.env_files)


def succeeded(run: Run) -> bool:
    kept = (row["execution_status"] for row in Facts.of(run.plan).kept)
    return all(status == "ok" for status in (*kept, *(each.status for each in _outcomes(run))))


def _outcomes(run: Run) -> list[Outcome]:
    return outcomes_of(run.plan.trials, run.records(), Facts.of(run.plan).repeats)


def _goes_on(outcome: Outcome) -> bool:
    return outcome.wants_another() and all(r.status != "cancelled" for r in outcome.records)


def _next_attempt(outcome: Outcome) -> Trial:
    first, attempt = outcome.first, len(outcome.records) + 1
    return replace(first, id=trial_id(first.task.id, first.entrant.name, attempt), attempt=attempt)
