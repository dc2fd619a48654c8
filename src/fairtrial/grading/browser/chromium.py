"""Chromium, in a stage of its own that shares only the loopback with the app."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from fairtrial.grading.browser.python import own_python
from fairtrial.grading.browser.steps import Step
from fairtrial.model import Access, Command, HarnessError, Problem, missing_extra
from fairtrial.sandbox.stage import Service, Stage
from fairtrial.sandbox.tools import which

SETTING = "FAIRTRIAL_CHROMIUM"
_NAMES = (
    *("chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_LAUNCHER_SETTINGS = ("/etc/chromium.d", "/etc/chromium/chromium.conf")
_PACKAGES = ("playwright", "greenlet", "pyee", "typing_extensions")
_LOAD = """\
import asyncio, sys
sys.path += sys.argv[2:]
from fairtrial_driver.jobs import main
asyncio.run(main(sys.argv[1]))
"""
_POLL, _TIME_TO_START, _SPARE_FOR_A_STEP, _SPARE_FOR_A_JOB = 0.005, 180.0, 20.0, 90.0


class Evidence(Struct, frozen=True):
    """What the browser saw. All of it is the app's own word."""

    facts: dict[str, Any]
    """Under the names that 1ShotBench gives them."""
    screenshots: tuple[tuple[str, bytes], ...] = ()
    waited: float = 0
    """Seconds of pauses after steps."""

    @property
    def error(self) -> str | None:
        error: str | None = self.facts["error"]
        return error


class Crashed(Exception):
    """The browser had started well, and then a page brought it down."""


def playwright_problems() -> list[Problem]:
    return [] if find_spec("playwright") else missing_extra("web", "Judging a web app").problems


def find_chromium(environ: Mapping[str, str]) -> str:
    """Raises `HarnessError` if there is none."""
    names = [environ[SETTING]] if environ.get(SETTING) else _NAMES
    if path := next(filter(None, (which(name, environ) for name in names)), None):
        return os.path.abspath(path)
    if environ.get(SETTING):
        raise HarnessError(f"{SETTING} names {environ[SETTING]}, which is not a program")
    raise HarnessError(f"there is no Chromium on PATH. Install it, or name it in {SETTING}")


class Browser:
    def __init__(self, beside: Stage) -> None:
        self._beside, self._chromium = beside, find_chromium(beside.environ)
        self._stack = ExitStack()
        self._driver: tuple[Stage, Service] | None = None
        self._jobs = 0

    def __enter__(self) -> Self:
        """Only a failure here, before the app runs, is sure not to be the app's doing."""
        try:
            self._start()
        except BaseException as error:
            self.close()
            if isinstance(error, Crashed):
                raise HarnessError(f"{self._chromium} could not start: {error}") from None
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def visit(self, url: str, steps: Sequence[Step]) -> Evidence:
        """Do steps in a new page, with no cookies or storage. Raises `Crashed`."""
        if self._driver and self._driver[1].outcome():
            self.close()
        if not self._driver:
            self._start()
        return self._do(steps, url=url)

    def go_on(self, steps: Sequence[Step]) -> Evidence:
        """Do more steps in the same page."""
        return self._do(steps)

    def close(self) -> None:
        self._driver = None
        self._stack.close()

    def _start(self) -> None:
        stage = self._stack.enter_context(self._beside.aside("browser", same_network=True))
        python, access = own_python()
        libraries = _libraries()
        for module in Path(__file__).with_name("driver").glob("*.py"):
            stage.put(f"fairtrial_driver/{module.name}", module.read_bytes())
        command = Command(
            (*python, "-c", _LOAD, self._chromium, stage.paths.control, *libraries),
            cwd=stage.paths.control,
            access=access | Access(reads=(*libraries, *_install(self._chromium))),
            network=True,
            log="browser",
        )
        self._driver, self._jobs = (stage, self._stack.enter_context(stage.start(command))), 0
        self._result(_TIME_TO_START)

    def _do(self, steps: Sequence[Step], **more: str) -> Evidence:
        assert self._driver
        stage = self._driver[0]
        self._jobs += 1
        stage.put(
            f"job-{self._jobs}.json", json.dumps(msgspec.to_builtins({"steps": steps} | more))
        )
        asked = sum((step.timeout + step.ms) / 1000 + _SPARE_FOR_A_STEP for step in steps)
        facts = self._result(asked + _SPARE_FOR_A_JOB)
        files = facts.pop("screenshots")
        images = ((name, stage.read(f"{stage.paths.control}/{file}")) for name, file in files)
        waited = facts.pop("waited")
        return Evidence(facts, tuple((name, image) for name, image in images if image), waited)

    def _result(self, seconds: float) -> dict[str, Any]:
        assert self._driver
        (stage, service), deadline = self._driver, time.monotonic() + seconds
        while True:
            is_over = service.outcome() or time.monotonic() > deadline
            if content := stage.read(f"{stage.paths.control}/result-{self._jobs}.json"):
                result: dict[str, Any] = json.loads(content)
                return result
            if is_over:
                said = service.stop().stderr.strip()[-1000:]
                self.close()
                raise Crashed(said or "it stopped responding")
            time.sleep(_POLL)


def _libraries() -> list[str]:
    """The folders that hold Playwright, which an isolated Python may not search."""
    origins = (Path(spec.origin or "") for spec in map(find_spec, _PACKAGES) if spec)
    folders = (file.parents[file.stem == "__init__"] for file in origins)
    return list(dict.fromkeys(map(str, folders)))


def _install(chromium: str) -> list[str]:
    real = Path(os.path.realpath(chromium))
    bundle = [str(folder) for folder in real.parents if folder.suffix == ".app"]
    unpacked = [str(real.parent)] if real.with_name("icudtl.dat").exists() else []
    return [chromium, *bundle, *unpacked, *_LAUNCHER_SETTINGS]
