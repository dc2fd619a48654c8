"""The actions that a step can name."""

from __future__ import annotations

import asyncio
import json
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from playwright.async_api import Error, Locator, Page

from .witness import CONTROLS, HEIGHT, LINE, SPARE_SECONDS, Json, Witness, cut

_TALLEST_NAMED, _IDLE_SECONDS = 7000, 2.0
_NOT_TYPED_IN = ("hidden", "checkbox", "radio", "button", "submit", "reset", "file", "image")
_FIELDS = "textarea, [contenteditable], input" + "".join(f":not([type={t}])" for t in _NOT_TYPED_IN)


class Visit(Witness):
    """One feature's page. Each action is the method of its name."""

    def __init__(self, page: Page, url: str) -> None:
        super().__init__(page)
        self.url, self.waited = url, 0.0
        self.log: list[str] = []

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
        return await self.state() | {"action_log": self.log, "error": error, "waited": self.waited}

    async def open(self, step: Json) -> None:
        target = step.get("url") or step.get("path") or "/"
        url = self.url if target == "/" else urljoin(self.url, target)
        self.pending.clear()
        await self.page.goto(url, wait_until="domcontentloaded")

    async def click(self, step: Json) -> None:
        page = self.page
        if "index" in step:
            await page.locator(CONTROLS).nth(step["index"]).click()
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
            self.checks[f"{key}:matched_text"] = cut(await found.inner_text(timeout=500), 1200)

    wait_for_any_text = wait_for_text

    async def element_exists(self, step: Json) -> None:
        key = step.get("key") or step.get("text") or step["selector"]
        self.checks[f"element_exists:{key}"] = await self._find(step, step.get("text")).count() > 0

    async def visible_text(self, step: Json) -> None:
        found = self.page.locator(step.get("selector") or "body").first
        text = await found.inner_text() if await found.count() else ""
        self.checks[step.get("key") or "visible_text"] = cut(text, step.get("max_chars", 1500))

    async def get_url(self, step: Json) -> None:
        self.checks["current_url"] = cut(self.page.url, LINE)

    async def snapshot(self, step: Json) -> None:
        await self.visible_text({"key": f"snapshot:{len(self.log)}"})

    async def screenshot(self, step: Json) -> None:
        height = _TALLEST_NAMED if step.get("full_page") else HEIGHT
        await self.shoot(step.get("name") or str(len(self.log)), height)

    async def _attempt(self, step: Json) -> str | None:
        timeout, pause = max(step.get("timeout", 0), 1), step.get("ms", 0) / 1000
        self.page.set_default_timeout(timeout)
        try:
            # Playwright has no limit on some calls, and a script can keep a page busy for ever.
            async with asyncio.timeout(timeout / 1000 + SPARE_SECONDS):
                await getattr(self, step["action"])(step)
        except TimeoutError:
            return "the page does not respond"
        except Error as error:
            return cut(re.sub(r"^\w+\.\w+: ", "", error.message).split("Call log:")[0], LINE)
        began = time.monotonic()
        await asyncio.sleep(pause)
        while pause and self.pending and time.monotonic() - began < pause + _IDLE_SECONDS:
            await asyncio.sleep(0.02)
        self.waited += time.monotonic() - began
        return None

    def _find(self, step: Json, text: str | None) -> Locator:
        exact = step.get("exact", False)
        if not step.get("selector"):
            return self.page.get_by_text(text or "", exact=exact)
        within = self.page.locator(step["selector"])
        if not text:
            return within
        # `has_text` would also find words in a hidden child. A menu's options count as shown.
        words = self.page.get_by_text(text, exact=exact)
        menus = self.page.locator("select").filter(has=words)
        return within.filter(has=words.locator("visible=true")).or_(within.and_(menus))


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
