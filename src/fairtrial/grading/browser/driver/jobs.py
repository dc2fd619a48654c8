"""Does `job-N.json` for N = 1, 2, ..., and answers each with `result-N.json`.

Playwright talks to Chromium through a pipe, so there is no port on which the app could do the same.
"""

from __future__ import annotations

import asyncio
import json
import os
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import unquote, urlsplit

from playwright.async_api import ProxySettings, async_playwright

from .visit import Visit
from .witness import HEIGHT, WIDTH, Json

_LONGEST_TMPDIR = 40
_AUTOFILL = "content-autofill.googleapis.com"
"""Chromium describes each form to it, through the page's own proxy."""
_DISABLED = (
    # For each page, Chromium would start further renderers, as for an address bar that nobody sees.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI"),
    *("WebUIReloadButton", "PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    # This list replaces Playwright's own, so it repeats what matters there.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "AvoidCorsURLLoaderRestartOnRedirect", "AimEnabled"),
    *("DestroyProfileOnBrowserClose", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable"),
    *("LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"),
    *("PaintHolding", "PreconnectToSearch", "ThirdPartyStoragePartitioning"),
)
_FLAGS = [
    *("--disable-gpu", "--no-proxy-server", f"--disable-features={','.join(_DISABLED)}"),
    f"--host-resolver-rules=MAP {_AUTOFILL} ~NOTFOUND",
]
_DIRECT = f"localhost,*.localhost,127.0.0.1,[::1],0.0.0.0,{_AUTOFILL}"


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
                    viewport={"width": WIDTH, "height": HEIGHT},
                    proxy=_proxy(),
                    ignore_https_errors=True,
                    accept_downloads=False,
                )
                visit = Visit(page, job["url"])
            result = await visit.perform(job["steps"])
            # What crashed one page, such as a lack of memory, must not reach the next feature's.
            if visit.crashed or not browser.is_connected():
                print("it crashed", file=sys.stderr)
                return
            _answer(number, result)
