"""The data for the list of runs, and for one run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.model import InputError, Record, RunInfo
from fairtrial.report.compare import Findings, compare
from fairtrial.report.comparison import sides, usual_measure, within
from fairtrial.report.pages.ml import model_page
from fairtrial.report.result import caveats
from fairtrial.report.statistics import By, ranked, summarize
from fairtrial.store import RunFolder, Store


class Row(Struct, frozen=True):
    """A trial at a glance. Without a record it is `waiting`, `running` or `interrupted`."""

    id: str
    task: str
    agent: str
    attempt: int
    status: str
    score: float | None = None
    seconds: float | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    flagged: bool = False

    @classmethod
    def of(cls, r: Record) -> Row:
        counts = [n for n in (r.usage.input_tokens, r.usage.output_tokens) if n is not None]
        tokens = sum(counts) if counts else None
        figures = r.score, r.seconds, tokens, r.usage.cost_usd
        return cls(r.id, r.task, r.agent, r.attempt, r.status, *figures, bool(r.flags))


def history(store: Store) -> dict[str, Any]:
    runs, unreadable = [], []
    for run_id in store.run_ids():
        folder = RunFolder(store.runs / run_id)
        try:
            live, info = folder.is_live(), folder.info()
            if info.ended is None:  # The counts are written only when a run ends.
                info = replace(info, counts=Counter(r.status for r in folder.records()))
        except InputError as error:
            unreadable.append(str(error))
        except FileNotFoundError:
            continue  # It was deleted a moment ago.
        else:
            runs.append({"info": brief(info), "state": _state(info, live)})
    return {"runs": runs, "unreadable": unreadable}


def run_page(folder: RunFolder) -> dict[str, Any]:
    live = folder.is_live()  # Asked first: what is read after the answer "no" is final.
    info, records = folder.info(), folder.records()
    rows = list(map(Row.of, records))
    if live or len(records) < info.planned:
        rows += unfinished(folder, {record.id for record in records}, live)
        rows.sort(key=lambda row: (row.task, row.agent, row.attempt))
    by = usual_measure(info.door)
    summaries = ranked(summarize(records, agents=[row.agent for row in rows]), by)
    return {
        "info": brief(info),
        "state": _state(info, live),
        "by": by,
        "agents": summaries,
        "caveats": caveats(summaries),
        "lead": next(within(sides(folder.id, records, summaries), by), None),
        "trials": rows,
        "checks": _checks(records) if len({row.task for row in rows}) == 1 else [],
        "ml": model_page(info),
    }


def comparisons(folder: RunFolder, by: By, baseline: RunFolder | None = None) -> Findings:
    try:
        return compare([baseline, folder] if baseline else [folder], by)
    except InputError as error:
        notes = [f"{problem.message.capitalize()}." for problem in error.problems]
        return Findings(runs=(folder.id,), by=by, comparisons=[], notes=notes)


def unfinished(folder: RunFolder, finished: set[str], live: bool) -> list[Row]:
    started = set(folder.started())

    def status(trial_id: str) -> str:
        return "interrupted" if not live else "running" if trial_id in started else "waiting"

    return [
        Row(trial.id, trial.task.id, trial.entrant.name, trial.attempt, status(trial.id))
        for trial in folder.plan().trials
        if trial.id not in finished
    ]


def brief(info: RunInfo) -> RunInfo:
    return replace(info, result={})


def _state(info: RunInfo, live: bool) -> str:
    if live:
        return "running"
    if info.ended is None:
        return "interrupted"
    stopped = info.counts.get("cancelled") or sum(info.counts.values()) < info.planned
    return "cancelled" if stopped else "finished"


def _checks(records: Sequence[Record]) -> list[dict[str, Any]]:
    return [
        {"name": check.name, "agent": record.agent, "trial": record.id, "passed": check.passed}
        for record in records
        for check in record.checks
    ]
