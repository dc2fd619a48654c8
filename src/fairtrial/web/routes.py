"""What the page can ask for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from aiohttp import web

from fairtrial import api
from fairtrial.bench.init import init
from fairtrial.engine.workshop import secrets_of
from fairtrial.model import InputError
from fairtrial.report.pages import files, runs, transcript, trials
from fairtrial.report.pages.ml import read_plot
from fairtrial.report.statistics import By
from fairtrial.store import TRANSCRIPT, RunFolder, Store
from fairtrial.web import tasks
from fairtrial.web.launcher import Launch, Launcher
from fairtrial.workspace import Archive

_RUN = "runs/{run}"
_TRIAL = _RUN + r"/trials/{trial:[\w-][\w.-]*}"


class Asked(NamedTuple):
    names: dict[str, str]
    """From the path and the query."""
    body: bytes


Route = Callable[[Asked], object]
"""Gives a response, or data to send as JSON."""


class Routes:
    def __init__(self, store: Store, launcher: Launcher) -> None:
        self.store, self.launcher = store, launcher

    def table(self) -> list[tuple[str, str, Route]]:
        return [
            ("GET", "runs", lambda _: runs.history(self.store)),
            ("POST", "runs", self.start),
            ("GET", "tasks", lambda _: tasks.task_names()),
            ("GET", "task", self.task),
            ("POST", "task/workspaces", self.create_workspaces),
            ("GET", _RUN, self.run),
            ("POST", _RUN + "/cancel", self.cancel),
            ("GET", _RUN + "/compare/{by}", self.compare),
            ("GET", _RUN + "/compare/{by}/{baseline}", self.compare),
            ("GET", _RUN + "/plots/{name:.+}", self.plot),
            ("GET", _TRIAL, self.trial),
            ("GET", _TRIAL + "/transcript", self.transcript),
            ("GET", _TRIAL + "/diff", self.diff),
            ("GET", _TRIAL + "/files/{name:.+}", self.file),
        ]

    def start(self, asked: Asked) -> object:
        return {"id": self.launcher.start(msgspec.json.decode(asked.body, type=Launch))}

    def task(self, asked: Asked) -> object:
        return tasks.describe(tasks.task_called(asked.names.get("name", "")))

    def create_workspaces(self, asked: Asked) -> object:
        name = msgspec.json.decode(asked.body, type=str)
        return [action for action, _ in init(tasks.task_called(name))]

    def run(self, asked: Asked) -> object:
        folder = self._run(asked)
        return runs.run_page(folder) | {"messages": self.launcher.messages(folder.id)}

    def cancel(self, asked: Asked) -> object:
        api.cancel(asked.names["run"], self.store)
        return {}

    def compare(self, asked: Asked) -> object:
        baseline = self._run(asked, "baseline") if "baseline" in asked.names else None
        return runs.comparisons(self._run(asked), msgspec.convert(asked.names["by"], By), baseline)

    def plot(self, asked: Asked) -> web.Response:
        name = asked.names["name"]
        return _file(name, read_plot(self._run(asked).info(), name, files.LARGEST_FILE))

    def trial(self, asked: Asked) -> object:
        return trials.trial_page(self._run(asked), asked.names["trial"])

    def transcript(self, asked: Asked) -> object:
        path = self._run(asked).trial(asked.names["trial"]) / TRANSCRIPT
        if end := asked.names.get("end"):
            return transcript.page_before(path, None if end == "last" else _offset(end))
        return transcript.page_from(path, _offset(asked.names.get("start", "0")))

    def diff(self, asked: Asked) -> object:
        folder = self._run(asked)
        record = folder.record(asked.names["trial"])
        return trials.diff_page(Archive(self.store), record, secrets_of(folder.plan()))

    def file(self, asked: Asked) -> web.Response:
        root, name = self._run(asked).trial(asked.names["trial"]), asked.names["name"]
        return _file(name, files.read(root, name))

    def _run(self, asked: Asked, name: str = "run") -> RunFolder:
        return self.store.run(asked.names[name])


def _offset(text: str) -> int:
    return msgspec.convert(text, int, strict=False)


def _file(name: str, content: bytes | None) -> web.Response:
    if content is None:
        raise InputError("there is no such file")
    if kind := files.image_type(name):
        return web.Response(body=content, content_type=kind)
    if len(content) == files.LARGEST_FILE:
        content += b"\n[cut: the rest is in the store]\n"
    return web.Response(body=content, content_type="text/plain", charset="utf-8")
