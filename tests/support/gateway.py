"""A gateway with no sandbox around it: each ticket listens on a port of the host's loopback."""

import http.client
import json
import socket
import threading
from contextlib import ExitStack, suppress

from fairtrial.gateway import Gateway
from fairtrial.gateway.providers import providers_in
from fairtrial.model import Options, Usage
from fairtrial.sandbox.choose import shares_loopback

PROVIDERS = {"chat": "openai", "responses": "openai", "anthropic": "anthropic", "gemini": "google"}


class Desk(ExitStack):
    """Does the engine's part, which is to accept connections and hand them over."""

    def __init__(self, environ=None, spent=None, **options):
        super().__init__()
        self.environ = environ or {}
        self.gateway = Gateway(Options(**options), self.environ, spent or Usage())
        self.callback(self.gateway.close)

    def admit(self, providers=None, **settings):
        providers = providers_in(self.environ) if providers is None else providers
        ticket = self.gateway.admit(providers, **settings)
        ticket.shared = shares_loopback(self.gateway.options)
        ticket.port = self.listen(ticket.serve)
        return ticket

    def listen(self, serve):
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512))
        self.callback(listener.shutdown, socket.SHUT_RDWR)

        def accept():
            with suppress(OSError):
                while True:
                    serve(listener.accept()[0])

        threading.Thread(target=accept, daemon=True).start()
        return listener.getsockname()[1]


def send(port, method, target, body=None, headers=None):
    """One request to a loopback port. The reply's body is left unread."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, target, body, headers or {})
    with connection.sock:  # The reply keeps the connection open until it is closed itself.
        return connection.getresponse()


def model_request(api="chat", model="m", stream=False, **fields):
    """The path after the base URL, and the body."""
    if api == "gemini":
        action = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{model}:{action}", json.dumps(fields).encode()
    path = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/v1/messages"}
    return path[api], json.dumps({"model": model, "stream": stream, **fields}).encode()


def open_call(ticket, api="chat", *, headers=None, **request):
    path, body = model_request(api, **request)
    headers = {"Authorization": f"Bearer {ticket.token}"} | (headers or {})
    return send(ticket.port, "POST", f"/model/{PROVIDERS[api]}{path}", body, headers)


def call(ticket, api="chat", **request):
    """A model call as an agent makes it. Gives the status and the body."""
    with open_call(ticket, api, **request) as reply:
        return reply.status, reply.read().decode()
