"""A run as one HTML file: the viewer's own pages, with the server's answers inside."""

from __future__ import annotations

from typing import Any, get_args

from msgspec import Raw

from fairtrial.engine.workshop import secrets_of
from fairtrial.model import Plan, Record, RunInfo
from fairtrial.report.pages import files
from fairtrial.report.pages.document import data_url, document
from fairtrial.report.pages.ml import read_plot
from fairtrial.report.pages.runs import comparisons, run_page
from fairtrial.report.pages.transcript import page_from
from fairtrial.report.pages.trials import diff_page, trial_page
from fairtrial.report.statistics import By
from fairtrial.store import TRANSCRIPT, RunFolder, Store, to_json
from fairtrial.store.runs import RECORD
from fairtrial.workspace import Archive

ROOM = 40 << 20
"""For trials and pictures. The leaderboard, the grid and the comparisons are always whole."""
_LONGEST_TRANSCRIPT = 2 << 20


def html_report(store: Store, folder: RunFolder, room: int = ROOM) -> str:
    """Checks go in before any transcript, and trials that did not pass before those that did."""
    folder = _ReadOnce(folder)
    run = run_page(folder)
    contents = _Contents(folder, room)
    contents.data[f"runs/{folder.id}"] = run
    for by in get_args(By):
        contents.data[f"runs/{folder.id}/compare/{by}"] = comparisons(folder, by)
    for name in run["ml"]["plots"] if run["ml"] else ():
        contents.add_image(f"plots/{name}", read_plot(folder.info(), name, files.LARGEST_FILE))
    rows = sorted(run["trials"], key=lambda row: row.status == "passed" and not row.flagged)
    trials = [row.id for row in rows if row.status not in ("waiting", "interrupted")]
    pages = {trial: contents.add_checks(trial) for trial in trials if contents.room > 0}
    archive = Archive(store)
    for trial, page in pages.items():
        if contents.room > 0:
            contents.add_work(trial, page, archive)
    return document({"run": folder.id, "data": contents.data, "images": contents.images})


class _ReadOnce(RunFolder):
    """A run as it is at one moment, so that all pages agree and none reads it again."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder.path)
        self._live, self._info, self._plan = folder.is_live(), folder.info(), folder.plan()
        self._records = {record.id: record for record in folder.records()}

    def is_live(self) -> bool:
        return self._live

    def info(self) -> RunInfo:
        return self._info

    def plan(self) -> Plan:
        return self._plan

    def record(self, trial_id: str, name: str = RECORD) -> Record | None:
        return self._records.get(trial_id) if name == RECORD else super().record(trial_id, name)

    def records(self) -> list[Record]:
        return list(self._records.values())


class _Contents:
    """Answers by the path that the page would ask the server for."""

    def __init__(self, folder: RunFolder, room: int) -> None:
        self.folder = folder
        self.room = room
        self.secrets = secrets_of(folder.plan())
        self.data: dict[str, object] = {}
        self.images: dict[str, str] = {}

    def add_checks(self, trial: str) -> dict[str, Any]:
        page = trial_page(self.folder, trial)
        self._add(f"trials/{trial}", page)
        return page

    def add_work(self, trial: str, page: dict[str, Any], archive: Archive) -> None:
        root = self.folder.trial(trial)
        transcript = page_from(root / TRANSCRIPT, length=_LONGEST_TRANSCRIPT)
        self._add(f"trials/{trial}/transcript", transcript)
        diff = diff_page(archive, self.folder.record(trial), self.secrets)
        self._add(f"trials/{trial}/diff", diff)
        for name in (file["name"] for file in page["files"] if file["image"]):
            self.add_image(f"trials/{trial}/files/{name}", files.read(root, name))

    def add_image(self, path: str, content: bytes | None) -> None:
        kind = files.image_type(path)
        if kind and content and self._take(len(url := data_url(kind, content))):
            self.images[f"runs/{self.folder.id}/{path}"] = url

    def _add(self, path: str, answer: object) -> None:
        encoded = to_json(answer)
        if self._take(len(encoded)):
            self.data[f"runs/{self.folder.id}/{path}"] = Raw(encoded)

    def _take(self, size: int) -> bool:
        self.room -= size
        return self.room >= 0
