"""The `bench` door, as the engine calls it."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from fairtrial.bench.artifacts import Artifacts
from fairtrial.bench.config import Workspace
from fairtrial.bench.features import read_grading
from fairtrial.bench.landing import land, place_for_previous
from fairtrial.bench.planning import Facts, task_of
from fairtrial.bench.task_folder import FEATURES
from fairtrial.engine import Run
from fairtrial.formats import Findings
from fairtrial.model import Plan, Record


def conduct(run: Run) -> None:
    task = task_of(run.plan)
    _output_of(run).mkdir(parents=True, exist_ok=True)
    facts, trials = Facts.of(run.plan), run.plan.trials
    if facts.derive and not trials[0].task.graders:
        if not task.features_file:
            from fairtrial.bench.deriving import derive

            derive(run, task.task_files, facts.judging, task.path / FEATURES[0])
        trials = replan(run.plan).trials
    run.execute(trials)


def publish(run: Run) -> None:
    output, records, results = _output_of(run), run.records(), []
    output.mkdir(parents=True, exist_ok=True)
    artifacts, task = Artifacts(run, output), task_of(run.plan)
    without_result = task.workspaces()
    for workspace in Facts.of(run.plan).workspaces:
        attempts = [record for record in records if record.agent == workspace.key]
        folder = output / workspace.key
        # The first attempt, not the best: a workspace should show what one run gives.
        shown = next((record for record in attempts if record.reply), None)
        for record in attempts:
            on_top = record is (shown or attempts[0])
            place = folder if on_top else folder / f"attempt-{record.attempt}"
            results.append(artifacts.write_trial(workspace, record, place))
            if on_top:
                artifacts.write_wall(record, folder)
        if shown:
            _land(run, workspace, shown, folder)
            without_result.pop(workspace.key, None)
    for key, path in without_result.items():
        list(task.refresh(path, place_for_previous(output / key)))
    artifacts.write_summary(results)
    run.say(f"Results are in the workspaces, and in {output}")


def replan(plan: Plan) -> Plan:
    task, found = task_of(plan), Findings()
    grading = read_grading(task, found, Facts.of(plan).judging)
    found.raise_problems()
    trials = grading.of(plan.trials)
    hidden, private = {*plan.hidden, *task.answers()}, {*plan.private, *task.private()}
    return replace(
        plan, trials=trials, hidden=tuple(sorted(hidden)), private=tuple(sorted(private))
    )


def succeeded(run: Run) -> bool:
    """A comparison has done its job whatever the scores are."""
    return True


def _land(run: Run, workspace: Workspace, record: Record, folder: Path) -> None:
    assert record.end
    if left := land(run, workspace, record.end, folder):
        notable = [path for path in left if not path.endswith((".sample", "COMMIT_EDITMSG"))]
        if notable:
            listed = ", ".join(notable[:5]) + (", ..." if notable[5:] else "")
            run.say(f"{workspace.key}: not copied out, as they could act on this machine: {listed}")


def _output_of(run: Run) -> Path:
    return Path(run.plan.project or "", "runs", run.id)
