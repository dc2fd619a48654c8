"""What every run prints: the public JSON object, or a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import asdict

from fairtrial.model import FORMAT, Record
from fairtrial.report.statistics import AgentSummary, ranked, summarize
from fairtrial.report.text import UNKNOWN, Rows, aligned, dollars, duration, percent, span
from fairtrial.store import RunFolder

ONE_TASK = "The intervals are for this one task, and say nothing of other tasks."


def run_json(folder: RunFolder, records: Iterable[Record]) -> dict[str, Any]:
    """The object that `--json` prints, as plain dicts and lists."""
    records = list(records)
    info = folder.info()
    return {
        "format": FORMAT,
        "run_id": folder.id,
        "run_dir": str(folder.path),
        "sandbox": info.sandbox,
        "trials": list(map(_trial_json, records)),
        "agents": list(map(_agent_json, summarize(records))),
        **info.result,
    }


def table(records: Iterable[Record]) -> str:
    """The agents side by side, best first, safe to print on a terminal."""
    summaries = ranked(summarize(records))
    if not summaries:
        return "No trial has finished."
    return "\n".join([aligned(leaderboard(summaries)), *caveats(summaries)])


def leaderboard(summaries: Sequence[AgentSummary]) -> Rows:
    """A header and a row for each agent, less the columns that have nothing to say."""
    k = summaries[0].k
    scored = any(s.mean_score != s.pass_rate for s in summaries)
    columns: list[tuple[str, bool, Callable[[AgentSummary], str]]] = [
        ("agent", True, lambda s: s.agent),
        ("passed", True, lambda s: f"{s.passed}/{s.graded}"),
        ("rate", True, lambda s: percent(s.pass_rate)),
        ("95% interval", True, lambda s: span(s.interval)),
        ("score", scored, lambda s: percent(s.mean_score)),
        ("95% interval", scored, lambda s: span(s.score_interval)),
        (f"pass@{k}", k > 1, lambda s: percent(s.pass_at_k)),
        (f"pass^{k}", k > 1, lambda s: percent(s.pass_all_k)),
        ("timeouts", True, lambda s: str(s.timeouts or UNKNOWN)),
        ("errors", True, lambda s: str(s.errors or UNKNOWN)),
        ("ungraded", True, lambda s: str(s.ungraded or UNKNOWN)),
        ("cancelled", True, lambda s: str(s.cancelled or UNKNOWN)),
        ("cost", True, lambda s: dollars(s.cost_usd)),
        ("cost/solved", True, lambda s: dollars(s.cost_per_solved)),
        ("time/solved", True, lambda s: duration(s.seconds_per_solved)),
    ]
    filled = [[title, *map(cell, summaries)] for title, wanted, cell in columns if wanted]
    first, *others = filled
    kept = [first, *(column for column in others if set(column[1:]) != {UNKNOWN})]
    return [list(row) for row in zip(*kept, strict=True)]


def caveats(summaries: Sequence[AgentSummary]) -> list[str]:
    return [ONE_TASK] if any(s.unit == "attempt" and s.graded for s in summaries) else []


def checks_json(record: Record) -> list[dict[str, Any]]:
    return [
        {"name": c.name, "passed": c.passed, "score": c.score, "reason": c.reason}
        for c in record.checks
    ]


def _agent_json(summary: AgentSummary) -> dict[str, Any]:
    return {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(summary).items()}


def _trial_json(record: Record) -> dict[str, Any]:
    return {
        "id": record.id,
        "task": record.task,
        "agent": record.agent,
        "attempt": record.attempt,
        "status": record.status,
        "score": record.score,
        "output": record.output,
        "checks": checks_json(record),
        "flags": list(record.flags),
        "error": record.error,
        "seconds": record.seconds,
        "usage": asdict(record.usage),
    }
