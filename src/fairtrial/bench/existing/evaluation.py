"""The `evals/<id>/` files of 1ShotBench's judge."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.bench.artifacts import copy_log, times, write_json
from fairtrial.bench.existing.planning import Request
from fairtrial.engine import Run
from fairtrial.grading.browser.grader import NOTE, WebApp, evidence_file
from fairtrial.model import Check, Record, slug
from fairtrial.report.text import aligned, clipped, code_span, markdown_table, one_line
from fairtrial.store import remove, write_atomically
from fairtrial.workspace.head import head_of

_FOLDERS = ("evidence", "judgments", "screenshots", "jobs", "logs")
_SCORING = "100 * passed / total_features, unweighted. An uncertain feature earns nothing."


class Evaluation:
    def __init__(
        self, run: Run, record: Record, features: str | None, eval_id: str, folder: Path
    ) -> None:
        self._run, self._record, self._folder = run, record, folder
        self._request, self._logs = Request.of(run.plan), run.folder.trial(record.id)
        graders = (part.build() for part in run.plan.trials[0].task.graders)
        self._web = next((grader for grader in graders if isinstance(grader, WebApp)), WebApp(()))
        self._app: dict[str, Any] = record.notes.get(NOTE, {})
        self._summary = self._summarize(eval_id, features)

    def write(self) -> None:
        folder, record, run = self._folder, self._record, self._run
        for name in _FOLDERS:
            remove(folder / name)
            (folder / name).mkdir(parents=True)
        for log in self._logs.glob("*.log"):
            copy_log(log, folder / "logs" / log.name)
        for check, judgment in zip(record.checks, self._summary["judgments"], strict=True):
            write_json(folder / f"judgments/{slug(check.name)}.json", judgment)
            self._write_browsing(check)
        write_json(folder / "summary.json", self._summary)
        ids = {"run_id": run.id, "trial": record.id, "sandbox": record.provenance.sandbox}
        write_json(folder / "run.json", ids | run.plan.data | {"usage": record.judge_usage})
        steps = {name: self._app.get(name) or [] for name in ("setup", "services")}
        write_json(folder / "setup.json", steps | {"start": self._app.get("start")})
        write_json(folder / "setup-context.json", {"stated": self._web.app, "used": self._app})
        write_atomically(folder / "report.md", self._report())

    def brief(self) -> dict[str, Any]:
        """What the run's JSON gains, with the lines that the terminal shows."""
        summary = self._summary
        rows = [
            [each["feature_id"], each["verdict"], clipped(one_line(each["reason"]), 100)]
            for each in summary["judgments"]
        ]
        lines = [aligned([["feature", "verdict", "reason"], *rows], left=3), ""] if rows else []
        counts = ("eval_id", "total_features", "passed", "failed", "uncertain", "correctness_pct")
        return {name: summary[name] for name in counts} | {
            "output_dir": str(self._folder),
            "summary": [*lines, self._score(), f"Evidence and report: {self._folder}"],
        }

    def _summarize(self, eval_id: str, features: str | None) -> dict[str, Any]:
        record, request, panel = self._record, self._request, self._web.panel
        judgments = [_judgment(check) for check in record.checks]
        counts = Counter(judgment["verdict"] for judgment in judgments)
        is_known = record.score is not None and not counts["ungraded"]
        return {
            "eval_id": eval_id,
            "label": request.label,
            **times(record.started, record.ended),
            "project_path": request.project,
            "features_path": features,
            "prd_path": request.prd or (None if request.features else str(request.prds()[0])),
            "base_url": self._app.get("url"),
            "status": record.status,
            "total_features": len(judgments),
            "passed": counts["pass"],
            "failed": counts["fail"],
            "uncertain": counts["uncertain"],
            "ungraded": counts["ungraded"],
            "correctness_pct": round(100 * (record.score or 0), 2) if is_known else None,
            "judgments": judgments,
            "git_commit": head_of(Path(self._run.plan.project or "")),
            "judge_model": panel.judge.name if panel else None,
            "notes": [note for note in (record.error, *record.flags) if note],
            "scoring": _SCORING,
        }

    def _write_browsing(self, check: Check) -> None:
        feature = next((each for each in self._web.features if each.id == check.name), None)
        if not feature:
            return
        steps = [*msgspec.to_builtins(feature.steps), *check.details.get("extra_steps", ())]
        job = {"featureId": feature.id, "baseURL": self._app.get("url"), "steps": steps}
        write_json(self._folder / f"jobs/{slug(feature.id)}.json", job)
        for name in (name for name in check.files if name.startswith("screenshots/")):
            copy_log(self._logs / name, self._folder / name)
        evidence: dict[str, Any] = {"feature_id": feature.id, "error": check.reason}
        if (name := evidence_file(feature.id)) in check.files:
            evidence = json.loads((self._logs / name).read_bytes())
        if screenshot := evidence.get("screenshot_path"):
            evidence["screenshot_path"] = str(self._folder / screenshot)
        write_json(self._folder / name, evidence)

    def _score(self) -> str:
        summary = self._summary
        if not summary["judgments"]:
            return "Nothing was judged."
        names = ("passed", "failed", "uncertain", *(["ungraded"] if summary["ungraded"] else []))
        counts = ", ".join(f"{summary[name]} {name}" for name in names)
        share = summary["correctness_pct"]
        return f"{counts}: {'no score' if share is None else f'{share:g}%'}"

    def _report(self) -> str:
        summary = self._summary
        facts = ("label", "project_path", "features_path", "base_url", "judge_model")
        bullets = [f"- {name}: {code_span(summary[name])}" for name in facts if summary[name]]
        bullets += (f"- note: {code_span(note)}" for note in summary["notes"])
        rows = [
            [code_span(each["feature_id"]), each["verdict"], code_span(each["reason"])]
            for each in summary["judgments"]
        ]
        table = markdown_table([["feature", "verdict", "reason"], *rows])
        title = f"# Evaluation {summary['eval_id']}"
        return "\n\n".join([title, self._score(), "\n".join(bullets), table]) + "\n"


def _judgment(check: Check) -> dict[str, Any]:
    details = check.details
    plain = {True: "pass", False: "fail", None: "ungraded"}[check.passed]
    return {
        "feature_id": check.name,
        "verdict": "uncertain" if details.get("verdict") == "uncertain" else plain,
        "confidence": details.get("confidence"),
        "reason": check.reason,
        "evidence_used": details.get("evidence_used", []),
        "raw_response": details.get("raw_response"),
        **{name: details[name] for name in ("votes", "agreement") if name in details},
    }
