"""The viewer's server. What it says of a run is read from the store each time."""

from __future__ import annotations

import asyncio
import secrets
import socket
from collections.abc import Callable
from contextlib import closing

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from fairtrial.model import FairtrialError, InputError, Problem, printable
from fairtrial.report.pages.document import document
from fairtrial.store import Store, to_json
from fairtrial.web.guard import add_headers, guard
from fairtrial.web.launcher import Launcher
from fairtrial.web.routes import Asked, Route, Routes

_LARGEST_REQUEST = 8 << 20


def serve(store: Store, port: int, announce: Callable[[str], None]) -> None:
    """Serve on loopback until Ctrl-C or SIGTERM."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        fix = "Give another --port, or leave it out for a free one."
        raise InputError(
            Problem(f"cannot listen on port {port}: {error.strerror}", fix=fix)
        ) from None
    token = secrets.token_urlsafe(24)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
    with closing(Launcher(store)) as launcher:
        web.run_app(
            _application(Routes(store, launcher), token),
            sock=listener,
            access_log=None,
            shutdown_timeout=1,
            print=lambda _: announce(url),
        )


def _application(routes: Routes, token: str) -> web.Application:
    app = web.Application(middlewares=[guard(token)], client_max_size=_LARGEST_REQUEST)
    app.on_response_prepare.append(add_headers)
    app.router.add_get("/", _page)
    for method, path, route in routes.table():
        app.router.add_route(method, f"/api/{path}", _handler(route))
    return app


async def _page(request: web.Request) -> web.Response:
    return web.Response(text=document(), content_type="text/html")


def _handler(route: Route) -> Handler:
    """Routes read the disk, so they run in threads, and a large run holds up no other page."""

    def answer(asked: Asked) -> web.Response:
        try:
            result = route(asked)
        except (FairtrialError, msgspec.DecodeError, OSError) as error:
            return web.Response(status=400, text=printable(str(error)))
        if isinstance(result, web.Response):
            return result
        return web.Response(body=to_json(result), content_type="application/json")

    async def handle(request: web.Request) -> web.Response:
        names = {**request.query, **request.match_info}
        return await asyncio.to_thread(answer, Asked(names, await request.read()))

    return handle
