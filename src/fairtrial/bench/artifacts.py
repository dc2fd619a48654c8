"""1ShotBench's `runs/<id>/` files, with scores added."""

from __future__ import annotations

import csv
import io
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.bench import rewrite
from fairtrial.bench.config import Workspace
from fairtrial.bench.planning import DEFAULT_TIMEOUT, Facts
from fairtrial.engine import Run
from fairtrial.model import Event, Record, Usage
from fairtrial.report.result import checks_json, table
from fairtrial.report.statistics import summarize
from fairtrial.report.text import code_span, csv_cell, markdown_table
from fairtrial.store import to_json, write_atomically
from fairtrial.store.blobs import copy_file
from fairtrial.store.files import StrPath
from fairtrial.store.runs import read_events
from fairtrial.workspace.head import head_of

_LOGS = ("events.jsonl", "stdout.log", "stderr.log")
_METRICS = (
    *("input_tokens", "output_tokens", "reasoning_tokens", "cache_read_tokens"),
    *("cache_write_tokens", "prompt_tokens", "total_tokens", "cost_usd", "requests"),
)


class Artifacts:
    def __init__(self, run: Run, folder: Path) -> None:
        self._run, self._folder, self._facts = run, folder, Facts.of(run.plan)
        self._info = run.folder.info()
        self._prompt_hash = sha256(self._facts.prompt.encode(errors="replace")).hexdigest()

    def write_trial(self, workspace: Workspace, record: Record, folder: Path) -> dict[str, Any]:
        """Write a trial's files, and give its `result.json`."""
        os.makedirs(folder, exist_ok=True)
        logs = self._run.folder.trial(record.id)
        events, stdout, stderr = (f"{folder}/{name}" for name in _LOGS)
        copy_log(f"{logs}/agent.stdout.log", events)
        copy_log(f"{logs}/agent.stderr.log", stderr)
        with open(stdout, "wb") as readable:
            readable.writelines(line.encode() for line in _readable(read_events(logs)))
        reply = record.reply
        result = {
            "model_key": workspace.key,
            "workspace_path": workspace.path,
            "model_name": workspace.model,
            "provider": workspace.provider,
            "status": _status(record),
            "exit_code": reply.exit_code if reply else None,
            **times(record.started, record.ended),
            "duration_ms": None if record.seconds is None else round(record.seconds * 1000),
            "prompt_hash": self._prompt_hash,
            "stdout_path": stdout,
            "stderr_path": stderr,
            "result_path": f"{folder}/result.json",
            "command": _command(record),
            "events_path": events,
            "task_rewrite_path": _write_rewrite(workspace, record, folder),
            "attempts": record.tries,
            "error": record.error or (reply.failure if reply else None),
            "metrics": _metrics(record.usage),
            "trial": record.id,
            "repeat": record.attempt,
            "verdict": record.status,
            "score": record.score,
            "checks": checks_json(record),
            "uncertain": [c.name for c in record.checks if c.details.get("verdict") == "uncertain"],
            "flags": record.flags,
        }
        write_json(f"{folder}/result.json", result)
        return result

    def write_wall(self, record: Record, folder: Path) -> None:
        plan = self._run.plan
        denied = [*plan.hidden, *plan.private, *plan.env_files]
        wall = {"backend": self._info.sandbox, "denied_paths": denied, "overlay_dir": None}
        write_json(folder / "workspace.bwrap.json", wall | {"command": _command(record)})

    def write_summary(self, results: Sequence[dict[str, Any]]) -> None:
        run, facts, options = self._run, self._facts, self._run.plan.options
        records = run.records()
        summary = {
            "run_id": run.id,
            "label": facts.label,
            "task_dir": facts.task_dir,
            **self._run_times(),
            "mode": "parallel" if options.workers > 1 else "sequential",
            "max_concurrency": options.workers,
            "retries": options.retries,
            "timeout_seconds": DEFAULT_TIMEOUT if options.timeout is None else options.timeout,
            "warmup": False,
            "prompt_hash": self._prompt_hash,
            "selected_models": [workspace.key for workspace in facts.workspaces],
            "git_commit": head_of(Path(run.plan.project or "")),
            "results": results,
            "totals": _metrics(sum((record.usage for record in records), Usage())),
            "sandbox": self._info.sandbox,
            "agents": summarize(records),
        }
        write_atomically(self._folder / "prompt.txt", run.redact(facts.prompt))
        write_json(self._folder / "summary.json", summary)
        write_atomically(self._folder / "summary.csv", _csv(results))
        write_atomically(self._folder / "summary.md", _markdown(summary, table(records)))

    def _run_times(self) -> dict[str, Any]:
        """A run is no longer for being regraded a week later."""
        now = times(self._info.started, time.time())
        if self._info.regraded:
            with suppress(OSError, msgspec.DecodeError, KeyError):
                earlier = msgspec.json.decode(
                    (self._folder / "summary.json").read_bytes(), type=dict
                )
                return {name: earlier[name] for name in now}
        return now


def _command(record: Record) -> list[str]:
    return [*record.provenance.command, "<prompt>"]


def _status(record: Record) -> str:
    """1ShotBench's status says how the agent ended. `verdict` says how its work was graded."""
    if record.reply is None:
        return record.status
    return (
        "timeout" if record.reply.timed_out else "failed" if record.reply.failure else "completed"
    )


def _metrics(usage: Usage) -> dict[str, Any]:
    """Here, `input_tokens` leaves out the cached ones."""
    prompt, output = usage.input_tokens, usage.output_tokens
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    figures = msgspec.structs.asdict(usage) | {
        "input_tokens": None if prompt is None else prompt - cached,
        "prompt_tokens": prompt,
        "total_tokens": None if prompt is None else prompt + (output or 0),
    }
    return {name: figures[name] for name in _METRICS}


def times(started: float | None, ended: float | None) -> dict[str, Any]:
    first, last = (at and datetime.fromtimestamp(at, UTC).isoformat() for at in (started, ended))
    taken = round((ended - started) * 1000) if started and ended else None
    return {"started_at": first, "ended_at": last, "duration_ms": taken}


def _readable(events: Iterator[Event]) -> Iterator[str]:
    tools: dict[str | None, str | None] = {}
    for event in events:
        if event.kind == "text":
            yield f"{event.text}\n"
        elif event.kind == "tool_call":
            tools[event.call_id] = event.tool
            yield f"[tool start] {event.tool}\n"
        elif event.kind == "tool_result":
            tool = event.tool or tools.get(event.call_id)
            yield f"[tool end] {tool}: {'error' if event.failed else 'ok'}\n"


def _write_rewrite(workspace: Workspace, record: Record, folder: Path) -> str | None:
    if not (note := record.notes.get(rewrite.NOTE)):
        return None
    copies, rewritten = folder / "rewritten-task-files", []
    copies.mkdir(exist_ok=True)
    for name, text in note["files"].items():
        if text.strip():
            write_atomically(copies / name, text)
            source, in_workspace = Path(workspace.path).with_name(name), Path(workspace.path, name)
            paths = {
                "source": source,
                "workspace_path": in_workspace,
                "artifact_path": copies / name,
            }
            rewritten.append({role: str(path) for role, path in paths.items()})
    account = {
        "status": "failed" if note["error"] else "completed",
        "error": note["error"],
        "task_files": list(note["files"]),
        "rewrite_dir": rewrite.FOLDER,
        "rewritten_files": rewritten,
        "command": _command(record),
        "exit_code": note["exit_code"],
        "stdout_path": f"{folder}/stdout.log",
        "stderr_path": f"{folder}/stderr.log",
        "events_path": f"{folder}/events.jsonl",
    }
    write_json(folder / "task-rewrite.json", account)
    return f"{folder}/task-rewrite.json"


def _csv(results: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["model", "status", "duration_ms", *_METRICS, "exit_code", "verdict", "score"])
    for result in results:
        metrics = result["metrics"] | {"cost_usd": _cost(result)}
        first = [csv_cell(result["model_key"]), result["status"], result["duration_ms"]]
        writer.writerow(
            [*first, *metrics.values(), result["exit_code"], result["verdict"], result["score"]]
        )
    return text.getvalue()


def _markdown(summary: dict[str, Any], comparison: str) -> str:
    facts = {name: summary[name] for name in ("label", "mode", "duration_ms", "sandbox")}
    facts["concurrency"] = summary["max_concurrency"]
    rows = [["model", "status", "duration_ms", "total_tokens", "cost_usd", "verdict", "score"]]
    for r in summary["results"]:
        figures = (r["status"], r["duration_ms"], r["metrics"]["total_tokens"], _cost(r))
        cells = (
            code_span(r["model_key"]),
            *figures,
            r["verdict"],
            r["score"] and round(r["score"], 3),
        )
        rows.append(["" if cell is None else str(cell) for cell in cells])
    bullets = "\n".join(f"- {name}: {code_span(str(value))}" for name, value in facts.items())
    indented = "\n".join(f"    {line}" for line in comparison.split("\n"))
    return (
        "\n\n".join([f"# Run {summary['run_id']}", bullets, markdown_table(rows), indented]) + "\n"
    )


def _cost(result: dict[str, Any]) -> str | None:
    cost = result["metrics"]["cost_usd"]
    return None if cost is None else f"{cost:.4f}"


def copy_log(source: StrPath, target: StrPath) -> None:
    """A program that printed nothing has no log, and gets an empty one."""
    with open(target, "wb", 0) as copy, suppress(FileNotFoundError), open(source, "rb", 0) as log:
        copy_file(log.fileno(), copy.fileno(), os.fstat(log.fileno()).st_size)


def write_json(path: StrPath, value: object) -> None:
    write_atomically(path, msgspec.json.format(to_json(value)) + b"\n")
