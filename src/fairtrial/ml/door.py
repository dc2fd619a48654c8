"""The ML door, as the engine sees it."""

from __future__ import annotations

import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fairtrial.engine.run import Run
from fairtrial.ml import workspace
from fairtrial.ml.clock import Clock
from fairtrial.ml.config import Config
from fairtrial.ml.ending import Ending
from fairtrial.ml.folders import discard, write_json
from fairtrial.ml.grader import Evaluation, Rescoring
from fairtrial.ml.iterations import Loop
from fairtrial.ml.layout import OUTPUTS, WORKSPACE
from fairtrial.ml.outputs import export, result_of, summary
from fairtrial.ml.reporting import report_of
from fairtrial.ml.reports.markdown import write_markdown
from fairtrial.ml.snapshot import keep_best
from fairtrial.ml.start import set_up
from fairtrial.ml.study import Site, Study
from fairtrial.model import Part, Plan, Trial


def conduct(run: Run) -> None:
    if _is_finished(run):
        return
    began, project = time.time() - run.plan.data["planning_seconds"], _project(run.plan)
    # The stored plan has its secrets blanked, and config.json must too.
    blanked = msgspec.convert(run.folder.plan().data["config"], Config)
    with workspace.claim(project, run.id) as layout:
        study = Study(layout, run.folder.path / "ml")
        study.config = replace(msgspec.convert(run.plan.data["config"], Config), agent_id=run.id)
        for note in study.config.dataset_notes:
            run.say(f"Note: {note}")
        set_up(run, project, study, replace(blanked, agent_id=run.id))
        final = layout.final_model()
        if final and not final.failure:
            return
        layout.final_file.unlink(missing_ok=True)
        clock = Clock(study, began)
        ending = Ending(run, study, clock)
        if ending.has_begun or _iterate(run, Loop(run, study, clock)):
            write_json(layout.final_file, ending.conclude())


def publish(run: Run) -> None:
    if _is_finished(run):
        return
    project, sandbox = _project(run.plan), run.folder.info().sandbox
    output = project / OUTPUTS / run.id
    with workspace.claim(project, run.id) as layout:
        study = Study(layout, run.folder.path / "ml")
        if not (layout.config_file.exists() and study.selection.folder.exists()):
            return
        final = layout.final_model()
        if final:
            _write_pdfs(study, sandbox)
        export(study, output, sandbox)
        result = run.result["ml"] = result_of(study, output)
        result["finished"] = bool(final and not final.failure)
        result["summary"] = summary(study, sandbox, result["report"], output)
        if result["finished"]:
            layout.exported.touch()
            discard(study.vault / "ending")
            if layout.root != project / WORKSPACE:
                workspace.empty(layout)


def replan(plan: Plan) -> Plan:
    """Graded iterations are scored again from the output folder. No model is trained again."""

    def rescored(trial: Trial) -> Trial:
        grader: Evaluation | Rescoring = trial.task.graders[0].build()
        vault = Path(grader.site.vault)
        site = Site(str(_project(plan) / OUTPUTS / vault.parent.name), str(vault))
        rescoring = Rescoring(site, int(trial.task.id.rpartition("_")[2]))
        return replace(trial, task=replace(trial.task, graders=(Part.of(rescoring),)))

    return replace(plan, trials=tuple(rescored(t) if t.task.graders else t for t in plan.trials))


def succeeded(run: Run) -> bool:
    return _is_finished(run) and bool(run.result["ml"]["ensemble"])


def _iterate(run: Run, loop: Loop) -> bool:
    """False if a fault that is not the agent's has stopped the run, for `resume` to take up."""
    study, sandbox = loop.study, run.folder.info().sandbox
    while True:
        keep_best(study)
        for iteration in study.layout.iterations()[-1:]:
            write_markdown(report_of(study, iteration, sandbox, plots=False), study.layout.reports)
        run.result["ml"] = result_of(study, None)
        if loop.is_over():
            return True
        status = loop.iterate().status
        if status in ("error", "cancelled"):
            # Only a spent budget cancels a trial and not the run. The best so far is then final.
            return status == "cancelled"


def _write_pdfs(study: Study, sandbox: str) -> None:
    from fairtrial.ml.reports.pdf import write_pdf

    # An earlier export may share these files, so they are made anew and not written over.
    discard(study.layout.reports)
    for iteration in study.layout.iterations():
        write_pdf(report_of(study, iteration, sandbox, plots=True), study.layout.reports)


def _is_finished(run: Run) -> bool:
    return bool(run.result.get("ml", {}).get("finished"))


def _project(plan: Plan) -> Path:
    return Path(plan.project or "")
