"""Earlier runs, for --resume, --rerun-failed and --retry-errors."""

from __future__ import annotations

import os
from typing import Any

from msgspec import to_builtins

from fairtrial.evals.request import Facts, Request
from fairtrial.formats import read_jsonl
from fairtrial.model import InputError, Problem
from fairtrial.store import Store

INDEX = os.path.join(".internal", "index.jsonl")


def rows_to_keep(request: Request) -> tuple[str | None, dict[tuple[str, str, str], dict[str, Any]]]:
    """The earlier results' folder, and its rows that need no new run, by file, test and target."""
    name = request.rerun_failed or request.retry_errors
    if not name:
        return None, {}
    folder = _folder(os.path.join(request.cwd, name)) or _output_of(name)
    done = ("ok",) if request.rerun_failed else ("ok", "quality_failure", "ungraded")
    rows = [
        row for row in to_builtins(read_jsonl(os.path.join(folder, INDEX))) if isinstance(row, dict)
    ]
    return os.path.realpath(folder), {
        (str(row.get("eval_path")), str(row.get("test_id")), str(row.get("target"))): row
        for row in rows
        if row.get("execution_status") in done
    }


def run_to_resume(request: Request) -> str | None:
    """The latest run of the same suites and targets, into the same folder if one is named."""
    store = Store()
    for run in map(store.run, store.run_ids()):
        if run.info().door == "eval" and "request" in (plan := run.plan()).data:
            earlier = Facts.of(plan).request
            same = ("paths", "cwd", "targets", "test_ids", "output")
            if all(getattr(earlier, name) == getattr(request, name) for name in same):
                return run.id
    return None


def _folder(path: str) -> str | None:
    if os.path.isfile(path):
        path = os.path.dirname(path).removesuffix("/.internal")
    return path if os.path.isdir(path) else None


def _output_of(run: str) -> str:
    plan = Store().run(run).plan()
    if plan.door != "eval":
        raise InputError(Problem(f"run {run} is not a run of suites", fix="Name a results folder."))
    return Facts.of(plan).output
