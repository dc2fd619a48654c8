"""The data for an ML run: what its door recorded, with the plots and code that it exported."""

from __future__ import annotations

from typing import Any

from fairtrial.model import RunInfo
from fairtrial.report.pages.files import image_type, read
from fairtrial.report.text import clipped

_LONGEST_SOURCE = 100_000
_MOST_SOURCES = 40


def model_page(info: RunInfo) -> dict[str, Any] | None:
    ml: dict[str, Any] | None = info.result.get("ml")
    if ml is None:
        return None
    plots = {name: read_plot(info, name, limit=0) for name in ml.get("plots", ())}
    sources = {
        name: _output(ml, name, _LONGEST_SOURCE + 1) for name in ml.get("code", ())[:_MOST_SOURCES]
    }
    return ml | {
        # A report is passed around, and has no use for paths on this machine.
        "output_dir": None,
        "report": None,
        "plots": [name for name, found in plots.items() if found is not None],
        "code": [
            {"name": name, "text": clipped(source.decode(errors="replace"), _LONGEST_SOURCE)}
            for name, source in sources.items()
            if source is not None
        ],
    }


def read_plot(info: RunInfo, name: str, limit: int) -> bytes | None:
    """The output folder is the user's, so only the pictures that the run lists are read."""
    ml = info.result.get("ml", {})
    return _output(ml, name, limit) if name in ml.get("plots", ()) and image_type(name) else None


def _output(ml: dict[str, Any], name: str, limit: int) -> bytes | None:
    return read(ml["output_dir"], name, limit) if ml.get("output_dir") else None
