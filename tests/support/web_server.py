"""A loopback web server for the tests, which can also play a company's proxy."""

import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Page(NamedTuple):
    body: str | bytes = b""
    kind: str = "text/plain"
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


class WebServer(ThreadingHTTPServer):
    """`pages` maps paths to pages or bodies. A CONNECT to any host leads to the port `beyond`."""

    def __init__(self, pages, *, address="127.0.0.1", beyond=None, tls=None):
        super().__init__((address, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages = pages
        self.beyond = beyond
        self.seen: list[Seen] = []
        self.port = self.server_port
        self.host = f"{address}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def _note(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, body))

    def do_GET(self):
        self._note()
        page = self.server.pages.get(self.path.partition("?")[0], Page(status=404))
        page = page if isinstance(page, Page) else Page(page)
        body = page.body.encode() if isinstance(page.body, str) else page.body
        self.send_response(page.status)
        for header in (("Content-Type", page.kind), ("Content-Length", len(body)), *page.headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_POST = do_PUT = do_GET

    def do_CONNECT(self):
        self._note()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.beyond)) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
