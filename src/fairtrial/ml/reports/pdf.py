"""A report as PDF. Its text reaches Typst as JSON data, so none of it is read as markup."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import typst

from fairtrial.ml.reports.content import IterationReport
from fairtrial.ml.reports.document import document
from fairtrial.ml.reports.markdown import write_markdown
from fairtrial.ml.reports.plots import draw
from fairtrial.store.files import to_json, write_atomically

_TEMPLATE = Path(__file__).with_name("report.typ")


def write_pdf(report: IterationReport, reports: Path) -> Path:
    """Write the plots, the PDF, and the Markdown with links to the plots."""
    plots = reports / "pdf" / "plots"
    plots.mkdir(parents=True, exist_ok=True)
    content = document(report, draw(report, plots))
    write_markdown(report, reports, content)
    inputs = {"report": to_json(content).decode()}
    path = reports / "pdf" / f"iteration_{report.iteration}.pdf"
    source: Any = _TEMPLATE.read_bytes()  # the stubs want a source and a root of one type
    write_atomically(path, typst.compile(source, root=plots, sys_inputs=inputs))
    return path
