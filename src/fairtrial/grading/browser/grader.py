"""A web app's features as checks. One app and one browser serve them all."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairtrial.grading.browser import readme
from fairtrial.grading.browser.app import App
from fairtrial.grading.browser.chromium import Browser, Crashed, Evidence, playwright_problems
from fairtrial.grading.browser.launch import NotStarted, Running, running
from fairtrial.grading.browser.project import Project
from fairtrial.grading.browser.steps import Feature, Step
from fairtrial.grading.browser.verdicts import Hearing, Panel, Verdict
from fairtrial.grading.protocol import Work
from fairtrial.model import Access, Check, Problem, slug
from fairtrial.store import write_atomically

NOTE = "app"
"""Where a record's notes say how its app was started."""


class WebApp(Struct, frozen=True, omit_defaults=True):
    features: tuple[Feature, ...]
    app: App = App()
    panel: Panel | None = None
    """There is one if any feature is judged."""
    hidden: tuple[str, ...] = ()
    """What graders may see, but the app must not."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        of_judge = self.panel.judge.problems(environ) if self.panel else []
        named = [replace(each, message=f"the judge: {each.message}") for each in of_judge]
        return playwright_problems() + named

    def grade(self, work: Work) -> Sequence[Check]:
        work.reset()
        try:
            with Browser(work) as browser, self._served(work) as url:
                tried = (_Examination(work, browser, feature) for feature in self.features)
                checks = [examination.check(url, self.panel) for examination in tried]
        except NotStarted as error:
            verdict = Verdict("fail", f"The app did not start: {error}")
            logs = tuple(sorted(log.name for log in work.logs.glob("app[.-]*.log")))
            return [_check(feature, verdict, logs) for feature in self.features]
        if doubts := [check.name for check in checks if check.details["verdict"] == "uncertain"]:
            work.flag(f"the judge was uncertain, which earns nothing, about: {', '.join(doubts)}")
        return checks

    @contextmanager
    def _served(self, work: Work) -> Iterator[str]:
        app = self.app
        if app.elsewhere and app.url:
            work.notes[NOTE] = msgspec.to_builtins(app)
            yield app.url
            return
        project, advice = Project(work), App()
        if self.panel and app.setup is None and app.services is None:
            advice = readme.advice(work, self.panel.judge, project)
        advised, usual = (project.complete(app, each) for each in (advice, App()))
        with ExitStack() as stack:
            try:
                up = stack.enter_context(self._running(work, advised))
            except NotStarted:
                if advised == usual or not (usual.start and usual.start.command):
                    raise
                work.flag("the app did not start with its README's commands, so they were left out")
                up = stack.enter_context(self._running(work, usual))
            yield up.url
            if ended := up.service.outcome():
                work.flag(f"the app exited with status {ended.exit_code} while it was judged")

    def _running(self, work: Work, app: App) -> AbstractContextManager[Running]:
        work.notes[NOTE] = msgspec.to_builtins(app)
        _save(work, "app.json", work.notes[NOTE])
        return running(work, app, Access(hidden=self.hidden))


class _Examination:
    def __init__(self, work: Work, browser: Browser, feature: Feature) -> None:
        self._work, self._browser, self._feature = work, browser, feature
        self._evidence: Evidence | None = None
        self._details: dict[str, Any] = {}

    def check(self, url: str, panel: Panel | None) -> Check:
        try:
            verdict = self._verdict(url, panel)
        except Crashed as error:
            verdict = Verdict("fail", f"The page brought down the browser: {error}")
        return _check(self._feature, verdict, self._keep_evidence(), **self._details)

    def _verdict(self, url: str, panel: Panel | None) -> Verdict:
        began = time.monotonic()
        self._evidence = evidence = self._browser.visit(url, self._feature.steps)
        self._details = {"seconds": time.monotonic() - began, "waited": evidence.waited}
        if not (panel and self._feature.judged):
            failure = evidence.error
            return Verdict("fail", failure) if failure else Verdict("pass", "Every step succeeded.")
        hearing = Hearing(self._work, panel, self._feature, url)
        verdict = hearing.decide(evidence, self._go_on)
        self._details |= {"judge": panel.judge.name, "extra_steps": hearing.extra_steps}
        return verdict

    def _go_on(self, steps: Sequence[Step]) -> Evidence:
        self._evidence = self._browser.go_on(steps)
        return self._evidence

    def _keep_evidence(self) -> tuple[str, ...]:
        if not self._evidence:
            return ()
        name, files = slug(self._feature.id), []
        (self._work.logs / "screenshots").mkdir(exist_ok=True)
        for number, (label, image) in enumerate(self._evidence.screenshots, 1):
            files.append(f"screenshots/{name}.{number}.{slug(label)}.png")
            write_atomically(self._work.logs / files[-1], image)
        named = {"feature_id": self._feature.id, "screenshot_path": files[-1] if files else None}
        _save(self._work, evidence_file(self._feature.id), named | self._evidence.facts)
        return (*files, evidence_file(self._feature.id))


def evidence_file(feature_id: str) -> str:
    return f"evidence/{slug(feature_id)}.json"


def _check(feature: Feature, verdict: Verdict, files: tuple[str, ...], **more: Any) -> Check:
    passed = verdict.verdict == "pass"
    reason = f"Uncertain: {verdict.reason}" if verdict.verdict == "uncertain" else verdict.reason
    details = msgspec.to_builtins(verdict) | msgspec.to_builtins(more)
    del details["reason"]
    return Check(feature.id, passed, float(passed), reason, files=files, details=details)


def _save(work: Work, name: str, value: object) -> None:
    (work.logs / name).parent.mkdir(exist_ok=True)
    write_atomically(work.logs / name, work.redact(json.dumps(value, indent=2, ensure_ascii=False)))
