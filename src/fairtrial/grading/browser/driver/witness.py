"""What a page shows and does, as evidence."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.async_api import Dialog, Error, Page, Request, Response

Json = dict[str, Any]

WIDTH, HEIGHT, _TALLEST = 1280, 800, 2000
LINE, _TEXT, _OUTLINE, _MOST_NOTED, _MOST_ELEMENTS = 500, 8000, 8000, 30, 60
SPARE_SECONDS = 15.0
CONTROLS = (
    "button, a, input, textarea, select, [role=button], [role=link], [role=tab], [role=menuitem]"
)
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


class Witness:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.checks: Json = {}
        self.console: list[str] = []
        self.network: list[str] = []
        self.screenshots: list[tuple[str, str]] = []
        self.pending: set[Request] = set()
        self.crashed = False
        page.on("crash", lambda _: setattr(self, "crashed", True))
        page.on("console", lambda said: self._on_console(said.type, said.text))
        page.on("pageerror", lambda error: self._on_console("pageerror", error.message))
        page.on("request", self._on_request)
        page.on("requestfinished", lambda request: self.pending.discard(request))
        page.on("requestfailed", self._on_failure)
        page.on("response", self._on_response)
        page.on("dialog", self._on_dialog)

    async def state(self) -> Json:
        """As much as the page gives."""
        page = self.page
        page.set_default_timeout(SPARE_SECONDS * 1000)
        readings = (
            page.title(),
            page.evaluate("document.body?.innerText ?? ''"),
            page.locator("html, svg").first.aria_snapshot(),
            page.locator(CONTROLS).evaluate_all(_DESCRIBE, _MOST_ELEMENTS),
            self.shoot("last", _TALLEST),
        )
        timed = (asyncio.wait_for(reading, SPARE_SECONDS) for reading in readings)
        *texts, elements, _ = await asyncio.gather(*timed, return_exceptions=True)
        title, text, outline = (each if isinstance(each, str) else "" for each in texts)
        is_sound = isinstance(elements, list) and len(repr(elements)) < 100_000
        return {
            "url": cut(page.url, LINE),
            "page_title": cut(title, LINE),
            "visible_text": cut(text, _TEXT),
            "aria_snapshot": outline[:_OUTLINE],
            "interactive_elements": elements if is_sound else [],
            "console_errors": self.console,
            "network_errors": self.network,
            "checks": self.checks,
            "screenshots": self.screenshots,
        }

    async def shoot(self, name: str, height: int) -> None:
        image = await self.page.screenshot(
            full_page=height > HEIGHT, clip={"x": 0, "y": 0, "width": WIDTH, "height": height}
        )
        file = Path(f"screenshot-{len(self.screenshots)}.png")
        file.write_bytes(image)
        self.screenshots.append((name, file.name))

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


def cut(text: str, limit: int) -> str:
    """Results tend to come last on a page, so both ends are kept."""
    text = " ".join(text.split())
    half = limit // 2
    return (
        text if len(text) <= limit else f"{text[: limit - half]} [...] {text[len(text) - half :]}"
    )


def _note(notes: list[str], text: str) -> None:
    if len(notes) < _MOST_NOTED and (line := cut(text, LINE)) not in notes:
        notes.append(line)
