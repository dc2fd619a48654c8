"""The data for one trial: its record, its files and its changes."""

from __future__ import annotations

import re
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from fairtrial.model import Check, InputError, Problem, Record
from fairtrial.report.pages.files import listing
from fairtrial.report.pages.runs import Row, brief, unfinished
from fairtrial.report.text import clipped
from fairtrial.store import RunFolder, Secrets, to_json
from fairtrial.workspace import Archive

_LONGEST_TEXT = 100_000
_LONGEST_REASON = 20_000
_LONGEST_LINE = 1000
_MOST_LINES_IN_FILE = 3000
_MOST_LINES = 100_000
_MOST_FILES = 5000


def trial_page(folder: RunFolder, trial_id: str) -> dict[str, Any]:
    live = folder.is_live()
    if record := folder.record(trial_id):
        row = Row.of(record)
    else:
        found = [row for row in unfinished(folder, set(), live) if row.id == trial_id]
        if not found:
            raise InputError(Problem(f"run {folder.id} has no trial '{trial_id}'"))
        row = found[0]
    return {
        "info": brief(folder.info()),
        "trial": row,
        "record": _record(record) if record else None,
        "files": listing(folder.trial(trial_id)),
    }


def diff_page(archive: Archive, record: Record | None, secrets: Secrets) -> dict[str, Any]:
    if not record or not record.start or not record.end:
        return {"files": [], "notes": ["No workspace was stored for this trial."]}
    try:
        # A stored workspace keeps a key that its set-up wrote.
        text = secrets.blank_text(archive.diff(record.start, record.end))
    except InputError as error:
        return {"files": [], "notes": [str(error)]}
    # A file's own lines start with a space or a sign, so they cannot pass for a header or a note.
    notes = re.findall(r"^\[(.*)\]$", text, re.MULTILINE)
    sections = re.split(r"^diff --git a/", text, flags=re.MULTILINE)[1:]
    files, room = [], _MOST_LINES
    for section in sections[:_MOST_FILES]:
        files.append(_changed_file(section, min(room, _MOST_LINES_IN_FILE)))
        room = max(0, room - len(files[-1]["lines"]))
    if len(sections) > _MOST_FILES:
        notes.append(f"Only the first {_MOST_FILES:,} of {len(sections):,} files are listed.")
    return {"files": files, "notes": notes}


def _changed_file(section: str, most_lines: int) -> dict[str, Any]:
    head, hunk, rest = section.partition("\n@@")
    names, *remarks = head.split("\n")
    lines = [line for line in (hunk + rest).split("\n") if line and line[0] != "["]
    kinds = {"new file": "added", "deleted file": "removed", "new mode": "mode changed"}
    shown = [clipped(line.removesuffix("\r"), _LONGEST_LINE) for line in lines[:most_lines]]
    if len(lines) > most_lines:
        shown.append(f"\\ {len(lines) - most_lines:,} more lines: see `fairtrial checkout`")
    if any(remark.startswith("Binary files") for remark in remarks):
        shown.append("\\ A binary or very large file")
    return {
        "path": names[: (len(names) - len(" b/")) // 2],
        "kind": next((kind for mark, kind in kinds.items() if f"\n{mark}" in head), "changed"),
        "added": sum(line[0] == "+" for line in lines),
        "removed": sum(line[0] == "-" for line in lines),
        "lines": shown,
    }


def _record(record: Record) -> dict[str, Any]:
    """Only what the page shows, since a report is passed around."""
    return {
        "status": record.status,
        "output": clipped(record.output, _LONGEST_TEXT),
        "checks": list(map(_check, record.checks)),
        "flags": record.flags,
        "error": record.error,
        "usage": record.usage,
        "judge_usage": record.judge_usage,
        "tries": record.tries,
        "provenance": replace(record.provenance, command=(), worker=None),
    }


def _check(check: Check) -> dict[str, Any]:
    details = msgspec.json.format(to_json(check.details)).decode() if check.details else ""
    return asdict(check) | {
        "reason": clipped(check.reason, _LONGEST_REASON),
        "details": clipped(details, _LONGEST_REASON),
    }
