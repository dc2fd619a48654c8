"""A request to a model: which ones are let through, and what the provider is sent."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from fairtrial.model import Api, Provider, Usage

_NAME = r"[\w@+-][\w.@+-]*"
_PATH = re.compile(
    rf"(?P<version>/v1(?:beta|alpha)?|/openai(?:/v1|/deployments/(?P<deployment>{_NAME}))?)?"
    rf"(?P<rest>/models/(?P<model>{_NAME})(?P<action>:\w+)?|[a-z_/]+)",
    re.ASCII,
)
_BILLED: dict[str, Api] = {
    "/chat/completions": "chat",
    "/completions": "chat",
    "/embeddings": "chat",
    "/responses": "responses",
    "/responses/compact": "responses",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    ":embedContent": "gemini",
    ":batchEmbedContents": "gemini",
}
_FREE: dict[str, Api] = {
    "/messages/count_tokens": "anthropic",
    "/responses/input_tokens": "responses",
    ":countTokens": "gemini",
}
_USUAL_ROUTES: dict[Api, tuple[str, str]] = {
    "chat": ("", "/chat/completions"),
    "responses": ("", "/responses"),
    "anthropic": ("/v1", "/messages"),
    "gemini": ("/v1beta", "enerateContent"),
}
# Other headers can change who is billed, or where a relay sends the key.
_HEADERS = {
    *("accept", "user-agent", "http-referer", "x-title", "x-app", "originator"),
    *("anthropic-version", "anthropic-beta", "openai-beta", "x-goog-api-client"),
    *("session_id", "session-id", "x-session-id", "x-session-affinity", "x-client-request-id"),
}
_QUERY = {"alt", "beta", "api-version"}
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_STORED_INPUT = ("previous_response_id", "conversation", "cachedContent", "prompt")
_WEB_TOOL = re.compile(r"web_?(search|fetch)|google_?search|url_?context|mcp$", re.IGNORECASE)
_WEB_SETTINGS = ("web_search_options", "search_parameters", "mcp_servers", "plugins")
_CONVERSATION = ("messages", "input", "contents")
_LONGEST_INPUT, _LONGEST_OUTPUT = 1_000_000, 128_000


class Route(NamedTuple):
    method: str
    version: str
    rest: str
    api: Api | None
    billed: bool
    model: str | None
    """The model, where the path names it."""

    @classmethod
    def find(cls, method: str, path: str) -> Route | None:
        """`None` for all that is not a model route, such as files, batches and the account."""
        if not (found := _PATH.fullmatch(path)):
            return None
        name = found["action"] or found["rest"]
        listing = name == "/models" or (found["model"] and not found["action"])
        api = _BILLED.get(name) or _FREE.get(name)
        if not ((method == "POST" and api) or (method == "GET" and listing)):
            return None
        model = found["deployment"] or found["model"]
        return cls(method, found["version"] or "", found["rest"], api, name in _BILLED, model)


@dataclass
class Call:
    """Raises `ValueError` for a body that cannot be metered."""

    provider: Provider
    route: Route
    body: bytes
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    usage_forced: bool = False
    """Whether the stream will end with counts that the caller did not ask for."""

    def __post_init__(self) -> None:
        self._fields = _fields(self.body) if self.route.billed else {}
        self.model = self.route.model or str(self._fields.get("model") or "")[:200]
        if self._fields.get("background"):
            raise ValueError("a background response cannot be metered")
        if self.route.api == "chat" and self._fields.get("stream"):
            options = _mapping(self._fields.get("stream_options"))
            # Mistral always sends the counts, and refuses fields that it does not know.
            if options.get("include_usage") is not True and self.provider.name != "mistral":
                self._fields["stream_options"] = options | {"include_usage": True}
                self.body, self.usage_forced = _encoded(self._fields), True

    @property
    def url(self) -> str:
        base = urlsplit(self.provider.base_url)
        root, version = base.path.rstrip("/"), self.route.version
        if self.provider.name == "azure" and (version.startswith("/openai") or root == "/openai"):
            root = root.partition("/openai")[0]
        if not root and not version:
            version = self._usual_version()
        query = dict(parse_qsl(base.query)) | {k: v for k, v in self.query.items() if k in _QUERY}
        path = root.removesuffix(version) + version + self.route.rest
        return base._replace(path=path, query=urlencode(query), fragment="").geturl()

    @property
    def is_usual(self) -> bool:
        """Whether any server with the provider's protocol has this route."""
        version, rest = _USUAL_ROUTES[self.provider.api]
        return self.route.version == version and self.route.rest.endswith(rest)

    @property
    def upstream_headers(self) -> dict[str, str]:
        headers = {k.lower(): v for k, v in self.headers.items() if k.lower() in _HEADERS}
        headers |= {"content-type": "application/json", "accept-encoding": "identity"}
        if self.route.api == "anthropic":
            headers.setdefault("anthropic-version", "2023-06-01")
        if key := self.provider.key:
            name = self._key_header()
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        return headers | {name.lower(): value for name, value in self.provider.headers.items()}

    @property
    def ceiling(self) -> Usage:
        """The most that it can use. No token is shorter than a byte."""
        settings = self._fields | _mapping(self._fields.get("generationConfig"))
        stored = any(settings.get(name) for name in _STORED_INPUT)
        limit = max(whole(settings.get(name)) for name in _OUTPUT_LIMITS) or _LONGEST_OUTPUT
        copies = max(1, whole(settings.get("n")), whole(settings.get("candidateCount")))
        embeds = "embed" in self.route.rest.rpartition(":")[2].lower()
        return Usage(len(self.body) + stored * _LONGEST_INPUT, 0 if embeds else limit * copies)

    @property
    def reaches_the_web(self) -> bool:
        """Whether it asks the provider to search or fetch, which no proxy would see."""
        tools = self._fields.get("tools")
        declared = [_mapping(tool) for tool in (tools if isinstance(tools, list) else [tools])]
        kinds = (str(kind) for tool in declared for kind in (tool.get("type"), *tool))
        asked = self.model.endswith(":online") or any(
            self._fields.get(name) not in (None, []) for name in _WEB_SETTINGS
        )
        return asked or any(map(_WEB_TOOL.match, kinds))

    def _usual_version(self) -> str:
        if self.provider.name == "azure":
            return "/openai/v1"
        return "/v1beta" if self.provider.api == "gemini" else ""

    def _key_header(self) -> str:
        if self.provider.name == "azure":
            return "api-key"
        names = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}
        return names.get(self.provider.api, "authorization")


def whole(value: object) -> int:
    """A count from JSON that nobody has checked: 0 unless it is one."""
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def parse(content: bytes) -> Any:
    """JSON as leniently as providers read and write it, or `None`."""
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError):
        with suppress(ValueError, RecursionError):
            return json.loads(content.decode(errors="replace"))
    return None


def _fields(body: bytes) -> dict[str, Any]:
    try:  # The conversation is nearly all of a request, and is passed on unread.
        raw = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        return {k: v if k in _CONVERSATION else msgspec.json.decode(v) for k, v in raw.items()}
    except (ValueError, RecursionError):
        fields = parse(body)
    if not isinstance(fields, dict):
        raise ValueError("the request's body is not a JSON object")
    return fields


def _encoded(fields: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(fields)
    except UnicodeEncodeError:  # Half of a surrogate pair, so `parse` has read all of it.
        return json.dumps(fields).encode()
