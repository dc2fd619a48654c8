"""A loopback server that stands in for a model provider, and says what a test tells it to.

    with ScriptedModel([Say(calls=[Call("bash", {"command": "ls"})]), "Done."]) as model:
        run_an_agent(env=model.environ("anthropic"))
    assert model.keys == {model.key}

It speaks chat completions, Responses, Anthropic and Gemini, streamed or not, and embeddings.
"""

import gzip
import json
import re
import sys
import threading
import zlib
from dataclasses import astuple, dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from fairtrial.gateway.providers import KNOWN
from tests.support import model_wire

KEY = "sk-made-up-5f2c9d41b7e8a6030c1d"

_APIS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    "/embeddings": "embeddings",
}


@dataclass(frozen=True)
class Tokens:
    """As in `Usage`: `input` includes both cache counts, and `output` includes `reasoning`."""

    input: int = 100
    output: int = 20
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str
    """Text is the input of a Responses custom tool, such as `apply_patch`."""


@dataclass(frozen=True)
class Say:
    text: str = ""
    calls: tuple[Call, ...] | list[Call] = ()
    usage: Tokens | None = field(default_factory=Tokens)
    """`None` leaves the counts out, as some local servers do."""
    thinking: str = ""
    model: str | None = None
    """Who answers, if not the model that was asked for."""
    broken: bool = False
    """Drop the connection halfway through the reply."""
    hold: threading.Event | None = None
    """Stop halfway through the reply until this is set."""
    gzip: bool = False


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "The script says that this call fails."
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Request:
    api: str
    path: str
    headers: dict[str, str]
    """With names in lower case."""
    body: dict
    key: str | None
    model: str
    stream: bool
    number: int = 0
    """How many requests came before it."""

    @property
    def text(self):
        """Every string in the body, for `"..." in request.text`."""
        return "\n".join(_strings(self.body))

    @property
    def tools(self):
        """The names of the tools on offer."""
        groups = [t.get("functionDeclarations") or [t] for t in self.body.get("tools") or ()]
        return [t.get("function", t).get("name") for group in groups for t in group]

    @property
    def tool_results(self):
        """How many tool results it carries, which tells a function how far the agent has got."""
        marks = r'"role": "tool"|"type": "(tool_result|\w+_call_output)"|"functionResponse":'
        return len(re.findall(marks, json.dumps(self.body)))


class ScriptedModel:
    """`script` is a list of steps, whose last repeats, or a function from `Request` to a step.

    A step is a `Say`, a `Fail` or plain text. Embeddings count words, unless the step is a `Fail`.
    """

    def __init__(self, script=("Done.",), *, key=KEY):
        self.script = script
        self.key = key
        self.requests: list[Request] = []
        self.sent: list[Tokens] = []
        """The counts of each reply that was sent whole."""
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def base_url(self, provider="openai"):
        versioned = KNOWN[provider].api == "chat" and provider != "azure"
        return f"{self.url}/v1" if versioned else self.url

    def environ(self, *providers):
        """The variables that point known providers (by default `openai`) at this server."""
        environ = {}
        for name in providers or ("openai",):
            environ |= dict.fromkeys(KNOWN[name].key_envs[:1], self.key)
            environ[KNOWN[name].url_envs[0]] = self.base_url(name)
        return environ

    @property
    def keys(self):
        return {request.key for request in self.requests}

    @property
    def total(self):
        return Tokens(*map(sum, zip((0,) * 5, *map(astuple, self.sent), strict=True)))

    def step(self, request):
        with self.lock:
            request.number = len(self.requests)
            self.requests.append(request)
        if callable(self.script):
            step = self.script(request)
        else:
            step = self.script[min(request.number, len(self.script) - 1)]
        return Say(step) if isinstance(step, str) else step


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._json(200, {"object": "list", "data": [], "models": []})

    def do_POST(self):
        request = self._request()
        if request.path.partition("?")[0].endswith(("/count_tokens", ":countTokens")):
            return self._json(200, {"input_tokens": 100, "totalTokens": 100})
        step = self.server.model.step(request) if request.api else Fail(404, "No such route.")
        if isinstance(step, Fail):
            error = model_wire.error(request.api, step.status, step.message)
            return self._json(step.status, error, step.headers)
        if request.api == "embeddings":
            self.server.model.sent.append(Tokens((step.usage or Tokens()).input, 0))
            return self._json(200, model_wire.embeddings(request, step))
        return self._reply(request, step)

    def _request(self):
        body = json.loads(self._body())
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        keys = [headers.get(name) for name in ("x-api-key", "x-goog-api-key", "api-key")]
        keys += [headers.get("authorization", "").removeprefix("Bearer ")]
        key = next(filter(None, keys + parse_qs(url.query).get("key", [])), None)
        api = next((api for end, api in _APIS.items() if url.path.endswith(end)), "")
        named = re.search(r"/(?:models|deployments)/([^/:]+)", url.path)
        stream = bool(body.get("stream")) or ":stream" in url.path
        model = named[1] if named else body.get("model", "")
        return Request(api, self.path, headers, body, key, model, stream)

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        if self.headers.get("Content-Encoding") == "zstd":
            from backports import zstd

            return zstd.decompress(body)
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _json(self, status, value, headers=None):
        body = json.dumps(value).encode()
        self._head(status, {"Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _reply(self, request, say):
        model = self.server.model
        first, second = model_wire.halves(request, say)
        headers = {"Transfer-Encoding": "chunked"}
        headers |= {"Content-Type": "text/event-stream"} if request.stream else {}
        if say.gzip:
            headers["Content-Encoding"] = "gzip"
            packer = zlib.compressobj(wbits=31)
            first = packer.compress(first) + packer.flush(zlib.Z_SYNC_FLUSH)
            second = packer.compress(second) + packer.flush()
        self._head(200, headers)
        self.wfile.write(b"%x\r\n%b\r\n" % (len(first), first))
        while say.hold and not say.hold.wait(0.2) and not model.closing.is_set():
            pass
        if say.broken:
            self.close_connection = True
            return
        if say.usage:
            model.sent.append(say.usage)
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(second), second))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
