"""Who may talk to the viewer, and what a browser may do with its answers."""

from __future__ import annotations

import hmac
import re

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

# Any port will do, so that `ssh -L` works. A rebound DNS name is what this keeps out.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_INERT = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def guard(token: str) -> Middleware:
    """The token stays out of cookies, which browsers also send to every other local port."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            raise web.HTTPForbidden(text="The viewer answers only at 127.0.0.1 and localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="The viewer answers only its own page.")
        given = request.query.get("token", "").encode(errors="replace")
        if not hmac.compare_digest(given, token.encode()):
            words = "Open the address that `fairtrial view` printed, with its token."
            raise web.HTTPForbidden(text=words)
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if request.path != "/":
        # The page has a policy of its own. Nothing else runs, even when opened in a tab.
        response.headers["Content-Security-Policy"] = _INERT
