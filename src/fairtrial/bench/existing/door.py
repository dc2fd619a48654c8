"""The door of `bench judge`, as the engine calls it."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from fairtrial.bench.deriving import derive
from fairtrial.bench.existing.evaluation import Evaluation
from fairtrial.bench.existing.planning import Request
from fairtrial.bench.features import read_features
from fairtrial.engine import Run
from fairtrial.formats import Findings
from fairtrial.model import Plan

_DERIVED = "generated-features.yaml"


def conduct(run: Run) -> None:
    request, plan = Request.of(run.plan), run.plan
    if not request.features:
        file = _output_of(run) / _DERIVED
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            derive(run, request.prds(), request.judging, file)
        tasks = (replace(trial.task, data={"features": str(file)}) for trial in plan.trials)
        trials = tuple(replace(t, task=task) for t, task in zip(plan.trials, tasks, strict=True))
        plan = replan(replace(plan, trials=trials))
    run.execute(plan.trials)


def publish(run: Run) -> None:
    output = _output_of(run)
    for record in run.records():
        folder = output if record.attempt == 1 else output / f"attempt-{record.attempt}"
        evaluation = Evaluation(run, record, _features_of(run.plan), output.name, folder)
        evaluation.write()
        if record.attempt == 1:
            run.result["judge"] = evaluation.brief()


def replan(plan: Plan) -> Plan:
    if not (file := _features_of(plan)):
        return plan
    found = Findings()
    grading = read_features(Path(file), Request.of(plan).judging, plan.env_files, found)
    found.raise_problems()
    return replace(plan, trials=grading.of(plan.trials))


def succeeded(run: Run) -> bool:
    """Judging has done its job whatever the score is."""
    return True


def _features_of(plan: Plan) -> str | None:
    return Request.of(plan).features or plan.trials[0].task.data.get("features")


def _output_of(run: Run) -> Path:
    return Path(run.plan.project or "", "evals", Request.of(run.plan).eval_id or run.id)
