"""Drives Chromium from inside the browser's sandbox. It imports nothing of fairtrial.

It does `job-N.json` for N = 1, 2, ..., and answers each with `result-N.json`. Playwright talks to
Chromium through a pipe, so there is no port on which the app could do the same.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from playwright.async_api import (
    Dialog,
    Error,
    Locator,
    Page,
    ProxySettings,
    Request,
    Response,
    async_playwright,
)

Json = dict[str, Any]

_WIDTH, _HEIGHT, _TALLEST, _TALLEST_NAMED = 1280, 800, 2000, 7000
_TEXT, _OUTLINE, _LINE, _MOST_NOTED, _MOST_ELEMENTS = 8000, 8000, 500, 30, 60
_LONGEST_TMPDIR = 40
_IDLE_SECONDS, _SPARE_SECONDS = 2.0, 15.0
_AUTOFILL = "content-autofill.googleapis.com"
"""Chromium describes each form to it, through the page's own proxy."""
_FLAGS = ["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules=MAP {_AUTOFILL} ~NOTFOUND"]
_DIRECT = f"localhost,*.localhost,127.0.0.1,[::1],0.0.0.0,{_AUTOFILL}"
_CONTROLS = (
    "button, a, input, textarea, select, [role=button], [role=link], [role=tab], [role=menuitem]"
)
_NOT_TYPED_IN = ("hidden", "checkbox", "radio", "button", "submit", "reset", "file", "image")
_FIELDS = "textarea, [contenteditable], input" + "".join(f":not([type={t}])" for t in _NOT_TYPED_IN)
_DESCRIBE = """(elements, most) => elements.slice(0, most).map((element, index) => ({
  index,
  tag: element.localName,
  text: (element.innerText ?? "").trim().slice(0, 120),
  attributes: Object.fromEntries(
    ["id", "name", "type", "role", "aria-label", "placeholder", "href"]
      .filter((name) => element.hasAttribute(name))
      .map((name) => [name, element.getAttribute(name).slice(0, 120)])),
  disabled: element.matches(":disabled, [aria-disabled=true]"),
}))"""


class Visit:
    """One feature's page, and the evidence so far. Each action is the method of its name."""

    def __init__(self, page: Page, url: str) -> None:
        self.page, self.url = page, url
        self.checks: Json = {}
        self.log: list[str] = []
        self.console: list[str] = []
        self.network: list[str] = []
        self.screenshots: list[tuple[str, str]] = []
        self.waited = 0.0
        self.pending: set[Request] = set()
        page.on("console", lambda said: self._on_console(said.type, said.text))
        page.on("pageerror", lambda error: self._on_console("pageerror", error.message))
        page.on("request", self._on_request)
        page.on("requestfinished", lambda request: self.pending.discard(request))
        page.on("requestfailed", self._on_failure)
        page.on("response", self._on_response)
        page.on("dialog", self._on_dialog)

    async def perform(self, steps: list[Json]) -> Json:
        """The evidence, after the steps or the first of them that fails."""
        error = None
        for step in steps:
            shown = {key: value for key, value in step.items() if key not in ("timeout", "ms")}
            name = f"{shown.pop('action')} {json.dumps(shown, ensure_ascii=False) if shown else ''}"
            self.log.append(name := name.strip())
            if fault := await self._attempt(step):
                self.log.append(f"failed: {fault}")
                error = f"{name} failed: {fault}"
                break
        return await self._state() | {
            "console_errors": self.console,
            "network_errors": self.network,
            "action_log": self.log,
            "checks": self.checks,
            "error": error,
            "screenshots": self.screenshots,
            "waited": self.waited,
        }

    async def open(self, step: Json) -> None:
        target = step.get("url") or step.get("path") or "/"
        url = self.url if target == "/" else urljoin(self.url, target)
        self.pending.clear()
        await self.page.goto(url, wait_until="domcontentloaded")

    async def click(self, step: Json) -> None:
        page = self.page
        if "index" in step:
            await page.locator(_CONTROLS).nth(step["index"]).click()
            return
        if step.get("selector"):
            choices = [page.locator(step["selector"])]
        else:
            role, exact = step.get("role"), step.get("exact", False)
            name = (role and step.get("name")) or step.get("text")
            roles: list[Any] = [role] if role else ["button", "link"]
            # "Add" means the button of that name, even where "Add all" comes before it.
            choices = [
                page.get_by_role(r, name=name, exact=e) for r in roles for e in (True, exact)
            ]
            choices += [] if role else [page.get_by_text(step["text"], exact=exact)]
        await (await _first_shown(choices))[1].click()

    async def fill(self, step: Json) -> None:
        page, fields = self.page, self.page.locator(_FIELDS)
        if step.get("selector"):
            choices = [page.locator(step["selector"])]
        elif name := step.get("placeholder") or step.get("label"):
            find = page.get_by_placeholder if step.get("placeholder") else page.get_by_label
            choices = [find(name, exact=exact).and_(fields) for exact in (True, False)]
        else:
            choices = [fields]
        await (await _first_shown(choices))[1].fill(step.get("text", ""))

    async def press(self, step: Json) -> None:
        selector = step.get("selector")
        target = _shown(self.page.locator(selector)) if selector else self.page.keyboard
        await target.press(step.get("key") or "Enter")

    submit = press

    async def select(self, step: Json) -> None:
        wanted = next(step[key] for key in ("value", "label", "option") if key in step)
        await _shown(self.page.locator(step.get("selector") or "select")).select_option(wanted)

    async def wait_settle(self, step: Json) -> None:
        await self.page.wait_for_load_state("domcontentloaded")

    async def wait_for_text(self, step: Json) -> None:
        texts = step.get("texts") or [step.get("text")]
        at, found = await _first_shown([self._find(step, text) for text in texts])
        key = f"{step['action']}:{'|'.join(text or step['selector'] for text in texts)}"
        self.checks[key] = step["action"] == "wait_for_text" or texts[at]
        with suppress(Error):  # A message may be gone again at once.
            self.checks[f"{key}:matched_text"] = _cut(await found.inner_text(timeout=500), 1200)

    wait_for_any_text = wait_for_text

    async def element_exists(self, step: Json) -> None:
        key = step.get("key") or step.get("text") or step["selector"]
        self.checks[f"element_exists:{key}"] = await self._find(step, step.get("text")).count() > 0

    async def visible_text(self, step: Json) -> None:
        found = self.page.locator(step.get("selector") or "body").first
        text = await found.inner_text() if await found.count() else ""
        self.checks[step.get("key") or "visible_text"] = _cut(text, step.get("max_chars", 1500))

    async def get_url(self, step: Json) -> None:
        self.checks["current_url"] = _cut(self.page.url, _LINE)

    async def snapshot(self, step: Json) -> None:
        await self.visible_text({"key": f"snapshot:{len(self.log)}"})

    async def screenshot(self, step: Json) -> None:
        height = _TALLEST_NAMED if step.get("full_page") else _HEIGHT
        await self._shoot(step.get("name") or str(len(self.log)), height)

    async def _attempt(self, step: Json) -> str | None:
        timeout, pause = max(step.get("timeout", 0), 1), step.get("ms", 0) / 1000
        self.page.set_default_timeout(timeout)
        try:
            # Playwright has no limit on some calls, and a script can keep a page busy for ever.
            async with asyncio.timeout(timeout / 1000 + _SPARE_SECONDS):
                await getattr(self, step["action"])(step)
        except TimeoutError:
            return "the page does not respond"
        except Error as error:
            return _cut(re.sub(r"^\w+\.\w+: ", "", error.message).split("Call log:")[0], _LINE)
        began = time.monotonic()
        await asyncio.sleep(pause)
        while pause and self.pending and time.monotonic() - began < pause + _IDLE_SECONDS:
            await asyncio.sleep(0.02)
        self.waited += time.monotonic() - began
        return None

    async def _state(self) -> Json:
        """As much as the page gives."""
        page, body = self.page, self.page.locator("body").first
        page.set_default_timeout(_SPARE_SECONDS * 1000)
        readings = (
            page.title(),
            page.evaluate("document.body?.innerText ?? ''"),
            body.aria_snapshot(timeout=5000),
            page.locator(_CONTROLS).evaluate_all(_DESCRIBE, _MOST_ELEMENTS),
            self._shoot("last", _TALLEST),
        )
        timed = (asyncio.wait_for(reading, _SPARE_SECONDS) for reading in readings)
        *texts, elements, _ = await asyncio.gather(*timed, return_exceptions=True)
        title, text, outline = (each if isinstance(each, str) else "" for each in texts)
        is_sound = isinstance(elements, list) and len(repr(elements)) < 100_000
        return {
            "url": _cut(page.url, _LINE),
            "page_title": _cut(title, _LINE),
            "visible_text": _cut(text, _TEXT),
            "aria_snapshot": outline[:_OUTLINE],
            "interactive_elements": elements if is_sound else [],
        }

    async def _shoot(self, name: str, height: int) -> None:
        image = await self.page.screenshot(
            full_page=height > _HEIGHT, clip={"x": 0, "y": 0, "width": _WIDTH, "height": height}
        )
        file = Path(f"screenshot-{len(self.screenshots)}.png")
        file.write_bytes(image)
        self.screenshots.append((name, file.name))

    def _find(self, step: Json, text: str | None) -> Locator:
        exact = step.get("exact", False)
        if not step.get("selector"):
            return self.page.get_by_text(text or "", exact=exact)
        within = self.page.locator(step["selector"])
        if text and exact:
            return within.get_by_text(text, exact=True)
        return within.filter(has_text=text)

    def _on_console(self, kind: str, text: str) -> None:
        if kind in ("error", "warning", "pageerror"):
            _note(self.console, f"{kind}: {text}")

    def _on_request(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "websocket", "media"):
            self.pending.add(request)

    def _on_failure(self, request: Request) -> None:
        self.pending.discard(request)
        _note(self.network, f"{request.method} {request.url} -> {request.failure}")

    def _on_response(self, response: Response) -> None:
        if response.status >= 400:
            _note(self.network, f"{response.request.method} {response.url} -> {response.status}")

    async def _on_dialog(self, dialog: Dialog) -> None:
        """Someone who clicks "Delete" also confirms it."""
        _note(self.checks.setdefault("dialogs", []), f"{dialog.type}: {dialog.message}")
        with suppress(Error):
            await dialog.accept(dialog.default_value)


def _shown(locator: Locator) -> Locator:
    return locator.locator("visible=true").first


async def _first_shown(choices: list[Locator]) -> tuple[int, Locator]:
    """Wait for any of them, and give the earliest in the list that can be seen."""
    anything = choices[0]
    for choice in choices[1:]:
        anything = anything.or_(choice)
    await _shown(anything).wait_for()
    for at, choice in enumerate(choices[:-1]):
        if await _shown(choice).count():
            return at, _shown(choice)
    return len(choices) - 1, _shown(choices[-1])


def _cut(text: str, limit: int) -> str:
    """Results tend to come last on a page, so both ends are kept."""
    text = " ".join(text.split())
    half = limit // 2
    return (
        text if len(text) <= limit else f"{text[: limit - half]} [...] {text[len(text) - half :]}"
    )


def _note(notes: list[str], text: str) -> None:
    if len(notes) < _MOST_NOTED and (line := _cut(text, _LINE)) not in notes:
        notes.append(line)


def _proxy() -> ProxySettings | None:
    """For pages alone, so that Chromium's own calls home go nowhere."""
    if not (url := urlsplit(os.environ.get("HTTPS_PROXY", ""))).hostname:
        return None
    settings = ProxySettings(server=f"http://{url.hostname}:{url.port}", bypass=_DIRECT)
    if url.username:
        settings["username"], settings["password"] = url.username, unquote(url.password or "")
    return settings


def _answer(number: int, result: Json) -> None:
    text = json.dumps(result, ensure_ascii=False, default=str, skipkeys=True)
    Path("partial").write_bytes(text.encode(errors="replace"))
    os.replace("partial", f"result-{number}.json")


async def _job(number: int) -> Json:
    while True:
        with suppress(OSError, ValueError):  # It may be half written.
            job: Json = json.loads(Path(f"job-{number}.json").read_bytes())
            return job
        await asyncio.sleep(0.005)


async def main(chromium: str) -> None:
    async with async_playwright() as playwright:
        # Chromium keeps a socket in its temporary folder, and a socket's path must be short.
        is_long = len(os.environ["TMPDIR"]) > _LONGEST_TMPDIR
        env: Json = {**os.environ, **({"TMPDIR": "."} if is_long else {})}
        browser = await playwright.chromium.launch(executable_path=chromium, args=_FLAGS, env=env)
        print(f"Started Chromium {browser.version}", flush=True)
        _answer(0, {})
        for number in count(1):
            job = await _job(number)
            if "url" in job:
                for context in browser.contexts:
                    await context.close()
                page = await browser.new_page(
                    viewport={"width": _WIDTH, "height": _HEIGHT},
                    proxy=_proxy(),
                    ignore_https_errors=True,
                    accept_downloads=False,
                )
                visit = Visit(page, job["url"])
            result = await visit.perform(job["steps"])
            _answer(number, result)
            if not browser.is_connected():
                return


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
