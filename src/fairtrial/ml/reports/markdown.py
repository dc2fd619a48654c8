"""A report as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from fairtrial.ml.reports.content import IterationReport
from fairtrial.ml.reports.document import Document, document
from fairtrial.model import printable
from fairtrial.report.text import markdown_table
from fairtrial.store.files import write_atomically

# What marks up anywhere; an underscore unless inside a word; what starts a list, rule or link.
_MARKUP = r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=:]|:(?=//)|(?<=www)\."


def write_markdown(report: IterationReport, reports: Path, content: Document | None = None) -> Path:
    path = reports / "markdown" / f"run_report_iter_{report.iteration}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, "\n\n".join(_blocks(content or document(report, []))) + "\n")
    return path


def plain(text: str) -> str:
    """Markdown that shows as this very text, with no link, image, HTML or formatting."""
    lines = (re.sub(_MARKUP, r"\\\g<0>", line.strip()) for line in printable(text).splitlines())
    return "  \n".join(re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", line) for line in lines if line)


def _blocks(content: Document) -> Iterator[str]:
    yield f"# {plain(content.title)}: {content.subtitle}"
    yield "\n".join(f"- **{label}:** {plain(value)}" for label, value in content.facts)
    if content.summary:
        yield plain(content.summary)
    yield from (f"> {plain(note)}" for note in content.notes)
    if content.table:
        yield "## Scores"
        yield markdown_table(content.table, figures=True)
        yield content.caption
    if content.figures:
        yield "## Plots"
    for count, figure in enumerate(content.figures, 1):
        yield f"![Figure {count}](../pdf/plots/{figure.file})"
        yield f"Figure {count}. {figure.caption}"
    for section in content.sections:
        yield f"## {plain(section.title)}"
        for label, text in section.fields:
            yield f"**{plain(label)}:**" + ("  \n" if "\n" in text else " ") + plain(text)
