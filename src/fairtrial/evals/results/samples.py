"""The files of one attempt."""

from __future__ import annotations

import os
from typing import Any

from fairtrial.engine import Run
from fairtrial.model import Check, Record, Usage
from fairtrial.store import TRANSCRIPT, remove, to_json
from fairtrial.workspace import Archive

_VERDICTS = {"passed": "pass", "failed": "fail", "timeout": "fail"}
_BUFFER = 1 << 13
"""Stated, so that `open` need not ask the system about each of thousands of files."""
_LOGS = {"agent.stdout.log": "stdout.txt", "agent.stderr.log": "stderr.txt"}


class Samples:
    def __init__(self, run: Run) -> None:
        self.run, self._diff = run, Archive(run.store).diff

    def write(self, records: list[Record], folder: str) -> set[str]:
        """One test's attempts, in place of any earlier ones. Gives those that changed a file."""
        try:
            os.mkdir(folder)
        except FileExistsError:
            remove(folder)
            os.mkdir(folder)
        return {r.id for r in records if self._attempt(r, f"{folder}/sample-{r.attempt}")}

    def _attempt(self, record: Record, folder: str) -> bool:
        os.mkdir(folder)
        os.mkdir(f"{folder}/outputs")
        _write(f"{folder}/outputs/answer.md", record.output.encode(errors="replace"))
        _write(f"{folder}/grading.json", to_json(_grading(record)))
        _write(f"{folder}/result.json", to_json(_result(record)))
        _write(f"{folder}/metrics.json", to_json(metrics([record])))
        stored = f"{self.run.folder.trials}/{record.id}"
        logs = os.listdir(stored)
        _write_transcript(f"{stored}/{TRANSCRIPT}" if TRANSCRIPT in logs else os.devnull, folder)
        for log in _LOGS.keys() & logs:
            from shutil import copyfile

            copyfile(f"{stored}/{log}", f"{folder}/{_LOGS[log]}")
        start, end = record.start, record.end
        diff = self.run.redact(self._diff(start, end)) if start and end and start != end else ""
        if diff:
            _write(f"{folder}/outputs/file_changes.diff", diff.encode())
        return bool(diff)


def metrics(records: list[Record]) -> dict[str, Any]:
    usage = sum((record.usage for record in records), Usage())
    tokens = {"input": usage.input_tokens, "output": usage.output_tokens}
    known = usage.input_tokens is not None or usage.output_tokens is not None
    times = [r.notes.get("duration_ms", r.seconds * 1000) for r in records if r.seconds is not None]
    return {
        "duration_ms": round(sum(times)) if times else None,
        "token_usage": tokens | {"cached": usage.cache_read_tokens} if known else None,
        "cost_usd": usage.cost_usd,
    }


def score_of(check: Check) -> dict[str, Any]:
    """One grader's entry."""
    verdict = "skip" if check.passed is None else "pass" if check.passed else "fail"
    usual = [{"text": check.reason or check.name, "passed": bool(check.passed)}]
    return {
        "name": check.name,
        "score": check.score,
        "weight": check.weight,
        "verdict": verdict,
        **check.details,
        "assertions": check.details.get("assertions") or usual,
    }


def _grading(record: Record) -> dict[str, Any]:
    graders = list(map(score_of, record.checks))
    results = [item for grader in graders for item in grader["assertions"]]
    passed, total = sum(bool(item.get("passed")) for item in results), len(results)
    return {
        "score": record.score,
        "verdict": _VERDICTS.get(record.status, "skip"),
        "assertion_results": results,
        "summary": {
            "passed": passed,
            "failed": total - passed,
            "total": total,
            "pass_rate": passed / total if total else None,
        },
        "graders": graders,
    }


def _result(record: Record) -> dict[str, Any]:
    return {
        "trial": record.id,
        "attempt": record.attempt,
        "status": record.status,
        "score": record.score,
        "error": record.error,
        "flags": record.flags,
    }


def _write_transcript(source: str, folder: str) -> None:
    """The stored lines as one JSON list, without holding them all."""
    with (
        open(source, "rb", _BUFFER) as lines,
        open(f"{folder}/transcript.json", "wb", _BUFFER) as file,
    ):
        file.write(b"[")
        for number, line in enumerate(line for line in lines if line.endswith(b"\n")):
            file.write(b"," + line if number else line)
        file.write(b"]\n")


def _write(path: str, content: bytes) -> None:
    with open(path, "wb", _BUFFER) as file:
        file.write(content)
