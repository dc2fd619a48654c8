"""A row for each test and target, and the summary of them all."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import sqrt
from typing import Any

from fairtrial.engine import Run
from fairtrial.evals.request import Facts
from fairtrial.evals.results.earlier import INDEX
from fairtrial.evals.results.outcomes import Outcome
from fairtrial.evals.results.samples import Samples, metrics, score_of
from fairtrial.model import Record, slug
from fairtrial.report.statistics import AgentSummary, summarize
from fairtrial.store import to_json, write_atomically

Row = dict[str, Any]

_STATUSES = {
    "passed": "ok",
    "failed": "quality_failure",
    "errored": "execution_error",
    "skipped": "ungraded",
}
_PATHS = {
    "grading_path": "grading.json",
    "metrics_path": "metrics.json",
    "answer_path": "outputs/answer.md",
    "transcript_path": "transcript.json",
    "file_changes_path": "outputs/file_changes.diff",
}
_SUMMED_UP = ("test_id", "target", "execution_status", "token_usage", "duration_ms")
_FROM_THE_TASK = ("test_id", "suite", "eval_path", "category", "conversation_id")


def write_results(run: Run, facts: Facts, outcomes: Sequence[Outcome]) -> list[Row]:
    """4.42.4's `index.jsonl` and `benchmark.json` are written too, for scripts that read them."""
    os.makedirs(os.path.join(facts.output, ".internal"), exist_ok=True)
    samples = Samples(run)
    kept = (_moved(row, facts) for row in facts.kept)
    fresh = (_row(samples, each, facts) for each in outcomes if each.records)
    index, rows = bytearray(), []
    for row in chain(kept, fresh):  # One at a time: whole rows are 20 MB for 10,000 tests.
        index += f"{run.redact(to_json(row).decode())}\n".encode()
        rows.append({key: row[key] for key in _SUMMED_UP if key in row})
    summary = run.redact(to_json(_summary(run, facts, rows)).decode())
    for name in (INDEX, "index.jsonl"):
        write_atomically(os.path.join(facts.output, name), index)
    for name in ("summary.json", "benchmark.json"):
        write_atomically(os.path.join(facts.output, name), summary)
    return rows


def _row(samples: Samples, outcome: Outcome, facts: Facts) -> Row:
    task, shown = outcome.first.task, outcome.shown
    folder = f"{slug(task.id)}.{slug(shown.agent)}"
    changed = samples.write(outcome.records, f"{facts.output}/{folder}")
    paths = {key: f"{folder}/sample-{shown.attempt}/{name}" for key, name in _PATHS.items()}
    if shown.id not in changed:
        del paths["file_changes_path"]
    row = {
        "timestamp": _timestamp(shown.ended),
        **{key: task.data[key] for key in _FROM_THE_TASK if key in task.data},
        "target": shown.agent,
        "experiment": facts.labels.get("experiment", "default"),
        "score": outcome.score,
        "execution_status": outcome.status,
        "scores": list(map(score_of, shown.checks)),
        **metrics(outcome.records),
        **_failure(shown),
        "metadata": task.data.get("metadata", {}) | shown.notes.get("metadata", {}),
        "flags": shown.flags,
        "result_dir": folder,
        **paths,
    }
    if outcome.repeat.count > 1:
        row["attempts"] = [
            {"attempt": each.attempt, "status": each.status, "score": each.score}
            for each in outcome.records
        ]
        row["strategy"] = outcome.repeat.strategy
    return row


def _failure(record: Record) -> Row:
    if record.error:
        stage = "evaluator" if record.reply else "agent" if record.start else "setup"
        return {"error": record.error, "failure_stage": stage, "failure_reason_code": record.status}
    if record.reply and (record.reply.failure or record.reply.timed_out):
        code = "timeout" if record.reply.timed_out else "agent_failed"
        error = record.reply.failure or "it ran out of time"
        return {"error": error, "failure_stage": "agent", "failure_reason_code": code}
    return {}


def _moved(row: Row, facts: Facts) -> Row:
    """A kept row, with its paths from the new folder."""
    way = os.path.relpath(facts.earlier or facts.output, facts.output)
    keys = row.keys() & ("result_dir", *_PATHS)
    return row | {key: os.path.normpath(os.path.join(way, str(row[key]))) for key in keys}


def _summary(run: Run, facts: Facts, rows: Sequence[Row]) -> Row:
    tally = Counter(row["execution_status"] for row in rows)
    counts = {name: tally[status] for name, status in _STATUSES.items()}
    records = run.records()
    agents = {summary.agent: summary for summary in summarize(records)}
    targets = list(dict.fromkeys(str(row.get("target")) for row in rows))
    return {
        "run_id": run.id,
        "index_path": INDEX,
        "status": {
            name: {"count": count, "percentage": 100 * count / len(rows) if rows else None}
            for name, count in counts.items()
        },
        "counts": {"total": len(rows), **counts, "attempts": len(records)},
        "pass_at_k": {name: {"k": each.k, "rate": each.pass_at_k} for name, each in agents.items()},
        "usage": metrics(records),
        "run_summary": {
            target: _of_target(
                [row for row in rows if row.get("target") == target], agents.get(target)
            )
            for target in targets
        },
        "metadata": {
            "timestamp": _timestamp(None),
            "experiment": facts.labels.get("experiment", "default"),
            "tags": facts.labels,
            "targets": targets,
            "tests_run": list(dict.fromkeys(row.get("test_id") for row in rows)),
        },
    }


def _of_target(rows: Sequence[Row], trials: AgentSummary | None) -> Row:
    statuses = [row["execution_status"] for row in rows]
    usages = [row["token_usage"] for row in rows if row.get("token_usage")]
    return {
        "pass_rate": _spread([s == "ok" for s in statuses if s in ("ok", "quality_failure")]),
        "time_seconds": _spread([r["duration_ms"] / 1000 for r in rows if r.get("duration_ms")]),
        "tokens": _spread([(u.get("input") or 0) + (u.get("output") or 0) for u in usages]),
        "trials": trials,
    }


def _spread(values: Sequence[float]) -> Row:
    if not values:
        return {"mean": None, "stddev": None}
    mean = sum(values) / len(values)
    return {"mean": mean, "stddev": sqrt(sum((v - mean) ** 2 for v in values) / len(values))}


def _timestamp(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
