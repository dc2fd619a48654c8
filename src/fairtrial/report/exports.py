"""A run for other programs: CSV for spreadsheets, and JUnit for CI."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from fairtrial.model import Record, RunInfo, printable
from fairtrial.report.statistics import group
from fairtrial.report.text import clipped, csv_cell, plural

_LONGEST_TEXT = 100_000
_CSV_HEADER = (
    "run_id,id,task,agent,attempt,status,score,seconds,input_tokens,output_tokens,cost_usd,"
    "checks_passed,checks,reason,flags,sandbox,output"
)
_JUNIT_TAGS = {
    "failed": "failure",
    "timeout": "failure",
    "error": "error",
    "ungraded": "skipped",
    "cancelled": "skipped",
}


def trials_csv(info: RunInfo, records: Iterable[Record]) -> str:
    """A row for each trial. A figure that is not known is empty."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(_CSV_HEADER.split(","))
    for r in records:
        row = [
            *(info.id, r.id, r.task, r.agent, r.attempt, r.status, r.score, r.seconds),
            *(r.usage.input_tokens, r.usage.output_tokens, r.usage.cost_usd),
            *(sum(check.passed is True for check in r.checks), len(r.checks)),
            *("\n".join(reasons(r)), "\n".join(r.flags), info.sandbox, r.output),
        ]
        writer.writerow(csv_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return out.getvalue()


def junit(info: RunInfo, records: Sequence[Record]) -> str:
    """A suite for each agent, and a case for each trial."""
    if (missing := info.planned - len(records)) > 0:  # Or a killed run would look green.
        said = f"{plural(missing, 'trial')} did not finish"
        lack = Record(
            id="", task="unfinished trials", agent="fairtrial", status="error", error=said
        )
        records = [*records, lack]
    root = _element(None, "testsuites", name=info.title, **_totals(records))
    repeated = any(record.attempt > 1 for record in records)
    for agent, own in group(records, lambda record: record.agent).items():
        suite = _element(root, "testsuite", name=agent, **_totals(own))
        properties = _element(suite, "properties")
        _element(properties, "property", name="run_id", value=info.id)
        _element(properties, "property", name="sandbox", value=info.sandbox)
        for record in own:
            name = f"{record.task} (attempt {record.attempt})" if repeated else record.task
            case = _element(suite, "testcase", name=name, classname=agent, time=_time([record]))
            if tag := _JUNIT_TAGS.get(record.status):
                why = reasons(record)
                _element(case, tag, "\n".join(why), type=record.status, message=why[0])
            if record.output:
                _element(case, "system-out", record.output)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def reasons(record: Record) -> list[str]:
    """Why a trial did not pass. There is always a reason, unless it passed."""
    if record.status == "passed":
        return []
    found = [record.error, record.reply.failure if record.reply else None]
    if record.status == "timeout":
        found.append("ran out of time")
    for check in record.checks:
        if not check.passed:
            found.append(f"{check.name}: {check.reason}" if check.reason else check.name)
    return list(filter(None, dict.fromkeys(found))) or [record.status]


def _totals(records: Sequence[Record]) -> dict[str, str]:
    tags = [_JUNIT_TAGS.get(record.status) for record in records]
    return {
        "tests": str(len(records)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": _time(records),
    }


def _time(records: Sequence[Record]) -> str:
    return f"{sum(record.seconds or 0 for record in records):.3f}"


def _element(
    parent: ElementTree.Element | None, tag: str, text: str = "", /, **attributes: str
) -> ElementTree.Element:
    element = ElementTree.Element(tag, {key: _xml(value) for key, value in attributes.items()})
    element.text = _xml(text)
    if parent is not None:
        parent.append(element)
    return element


def _xml(text: str) -> str:
    """XML has no way to hold control codes, or these two non-characters."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(clipped(text, _LONGEST_TEXT)))
