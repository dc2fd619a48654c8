import gzip
import json
import subprocess
import sys
import threading

import pytest

from fairtrial.agents import routes
from fairtrial.gateway.calls import Call, Route
from fairtrial.gateway.model_route import zstd
from fairtrial.gateway.providers import provider, providers_in
from fairtrial.model import InputError, Provider, Usage
from tests.support.gateway import PROVIDERS, call, model_request, open_call, send
from tests.support.scripted_model import Fail, Say


def post(ticket, path, body=b'{"model": "m"}', method="POST", **headers):
    with send(ticket.port, method, path, body, {"x-api-key": ticket.token} | headers) as reply:
        return reply.status


@pytest.mark.parametrize("api", PROVIDERS)
def test_the_provider_gets_the_key_and_never_the_token(ticket, model, api):
    assert call(ticket, api)[0] == 200
    assert model.keys == {model.key}
    assert ticket.token not in str(model.requests[0])


def test_a_login_in_a_providers_address_is_sent(desk, model):
    url = model.base_url().replace("//", "//me:made%20up@")
    ticket = desk().admit([provider("openai", model.environ(), base_url=url)])
    assert call(ticket)[0] == 200
    assert model.requests[0].headers["authorization"] == "Basic bWU6bWFkZSB1cA=="


def test_a_plain_header_of_a_provider_is_no_secret(desk, model):
    headers = {"Content-Type": "application/json", "X-Api-Key": "made-up-0123456789"}
    service = Provider("openai", "chat", model.base_url(), headers=headers)
    with open_call(desk().admit([service])) as reply:
        assert reply.headers["Content-Type"] == "application/json"
    assert routes.Route("openai", "m", service).secrets == ("made-up-0123456789",)


def test_the_token_is_taken_wherever_an_sdk_puts_a_key(ticket, model):
    path = "/model/google/v1beta/models/m:generateContent"
    ways = [("", {name: ticket.token}) for name in ("x-api-key", "x-goog-api-key", "api-key")]
    for query, headers in [*ways, (f"?key={ticket.token}", {})]:
        assert send(ticket.port, "POST", path + query, b"{}", headers).status == 200
    assert ticket.token not in str(model.requests)


def test_a_token_is_good_only_for_its_own_open_ticket(desk, model):
    gateway = desk()
    mine, theirs = gateway.admit(), gateway.admit()
    for token in (theirs.token, "", "\xe9"):
        assert call(mine, headers={"Authorization": f"Bearer {token}"})[0] == 401
    mine.close()
    with pytest.raises(ConnectionError):
        call(mine)
    assert not model.requests


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/model/anthropic/v1/messages"),
        ("POST", "/model/openai/files"),
        ("POST", "/model/openai/batches"),
        ("POST", "/model/openai/chat/completions/../../files"),
        ("POST", "/model/openai/openai/deployments/%2e%2e/chat/completions"),
        ("GET", "/model/openai/models/.."),
        ("GET", "/model/openai/chat/completions"),
        ("GET", "/model/openai/responses/resp_1"),
        ("DELETE", "/model/openai/models/m"),
        ("GET", "/"),
    ],
)
def test_a_token_opens_only_its_providers_model_routes(desk, model, method, path):
    ticket = desk().admit([provider("openai", model.environ())])
    assert post(ticket, path, method=method) == 404
    assert (model.requests, ticket.outage) == ([], None)


def test_listing_models_and_counting_tokens_are_free(ticket):
    assert post(ticket, "/model/openai/models", None, "GET") == 200
    assert post(ticket, "/model/anthropic/v1/messages/count_tokens?beta=true") == 200
    assert ticket.usage == Usage()


def test_headers_that_could_move_the_bill_are_dropped(ticket, model):
    call(ticket, "anthropic", headers={"OpenAI-Organization": "other", "anthropic-beta": "new"})
    assert model.requests[0].headers["anthropic-beta"] == "new"
    assert "openai-organization" not in model.requests[0].headers


@pytest.mark.parametrize("quote", ["{key}", "{key:.8}********{end}"])
def test_a_key_quoted_in_an_error_stays_outside(ticket, model, quote):
    quoted = quote.format(key=model.key, end=model.key[-4:])
    model.script = [Fail(401, f"Bad key: {quoted}.", {"X-Key": quoted, "Request-Id": model.key})]
    with open_call(ticket) as reply:
        seen = f"{reply.headers} {reply.read()} {ticket.outage}"
    assert "Bad key: [redacted]." in seen
    assert model.key[-4:] + "." not in seen and model.key not in seen


def test_a_stream_is_passed_on_as_it_comes(ticket, model):
    model.script = [Say("first second", hold=(rest := threading.Event()))]
    with open_call(ticket, stream=True) as reply:
        assert any(b"first" in line for line in reply)
        rest.set()
        assert b"second" in reply.read()


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_a_compressed_request_is_metered(ticket, model, name, pack):
    path, body = model_request(stream=True)
    headers = {"Content-Encoding": name, "api-key": ticket.token}
    send(ticket.port, "POST", f"/model/openai{path}", pack(body), headers).read()
    assert ticket.usage.input_tokens == 100
    assert post(ticket, f"/model/openai{path}", pack(bytes(65 * 2**20)), **headers) == 413
    assert post(ticket, f"/model/openai{path}", b"not packed", **headers) == 400


@pytest.mark.parametrize("body", [b"", b"[]", b"[" * 100_000, b'{"background": true}'], ids=len)
def test_a_body_that_cannot_be_metered_is_refused(ticket, model, body):
    assert post(ticket, "/model/openai/responses", body) == 400
    assert (model.requests, ticket.outage) == ([], None)


def test_half_a_surrogate_pair_passes(ticket, model):
    assert call(ticket, stream=True, messages=["\ud83d"])[0] == 200
    assert model.requests[0].body["messages"] == ["\ud83d"]


@pytest.mark.parametrize(
    ("name", "base", "path", "url"),
    [
        ("openai", "/v1", "/responses", "/v1/responses"),
        ("openai", "/v1", "/v1/responses", "/v1/responses"),
        ("minimax", "/anthropic", "/v1/messages", "/anthropic/v1/messages"),
        ("groq", "/openai/v1", "/openai/v1/chat/completions", "/openai/v1/chat/completions"),
        ("google", "", "/models/m:countTokens", "/v1beta/models/m:countTokens"),
        ("google", "/v1beta", "/v1beta/models/m:countTokens", "/v1beta/models/m:countTokens"),
        ("azure", "", "/chat/completions", "/openai/v1/chat/completions"),
        (
            "azure",
            "/openai/v1",
            "/openai/deployments/d/embeddings",
            "/openai/deployments/d/embeddings",
        ),
        ("mine", "/ai?tenant=7", "/embeddings", "/ai/embeddings?tenant=7"),
    ],
)
def test_where_a_call_goes(name, base, path, url):
    service = provider(name, {"K": "k"}, base_url=f"https://a.example{base}", key_env="K")
    assert Call(service, Route.find("POST", path), b"{}").url == f"https://a.example{url}"


def test_a_command_agent_gets_the_usual_names(desk):
    ticket = desk().admit(
        [Provider("local", "chat", "http://a.example"), *providers_in({"GOOGLE_API_KEY": "k"})]
    )
    names = ticket.model_environment()
    assert names["OPENAI_API_KEY"] == names["GEMINI_API_KEY"] == ticket.token
    assert names["OPENAI_BASE_URL"] == ticket.url("local")
    assert names["GOOGLE_GEMINI_BASE_URL"] == ticket.url("google")


@pytest.mark.parametrize(
    ("name", "environ", "hint"),
    [
        ("gemini", {"GEMINI_API_KEY": " "}, "GEMINI_API_KEY"),
        ("azure", {"AZURE_OPENAI_API_KEY": "k"}, "AZURE_OPENAI_ENDPOINT"),
        ("openai", {"OPENAI_API_KEY": "a\u200bb"}, "cannot be part of a key"),
        ("openai", {"OPENAI_BASE_URL": "localhost:80"}, "is not a URL"),
        ("nobody", {}, "Give it a base URL"),
    ],
)
def test_a_provider_that_is_not_set_up_says_what_is_missing(name, environ, hint):
    with pytest.raises(InputError, match=hint):
        provider(name, environ)
    assert providers_in(environ) == ()


def test_a_run_with_no_connection_loads_nothing_heavy():
    script = """
import json, sys
from fairtrial.gateway import Gateway, chat
from fairtrial.model import Model, Options, Usage
gateway = Gateway(Options(), {}, Usage())
gateway.problems([("openai", "gpt-4o")]), chat.problems(Model("openai", "gpt-4o"), {})
ticket = gateway.admit()
ticket.proxy_environment(), ticket.close(), gateway.close()
print(json.dumps(list(sys.modules)))
"""
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert {"asyncio", "aiohttp", "genai_prices", "ssl"}.isdisjoint(loaded)


def test_warming_up_loads_the_server_and_the_prices():
    script = """
import sys, threading
from fairtrial.gateway import Gateway
from fairtrial.model import Options, Usage
Gateway(Options(), {}, Usage()).warm_up()
while loading := [t for t in threading.enumerate() if t.name.startswith("load-")]:
    loading[0].join()
assert {"aiohttp", "genai_prices.data"} <= set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_requests_in_memory_are_limited(ticket, model, monkeypatch, keep):
    monkeypatch.setattr("fairtrial.gateway.visit.LARGEST_BODY", 1000)
    large = {"stream": True, "messages": ["x" * 900]}
    assert [call(ticket, **large)[0] for _ in range(6)] == [200] * 6
    model.script = [Say("Hi.", hold=(rest := threading.Event()))]
    statuses = [keep(open_call(ticket, **large)).status for _ in range(5)]
    rest.set()
    assert statuses == [200, 200, 200, 200, 413]


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("responses", {"tools": [{"type": "mcp", "server_label": "docs"}]}),
        ("gemini", {"tools": [{"googleSearch": {}}]}),
        ("chat", {"web_search_options": {}}),
        ("chat", {"model": "m:online"}),
    ],
)
def test_a_providers_own_web_tools_follow_the_network_policy(desk, model, api, fields):
    walled = desk(network="packages").admit()
    assert call(walled, api, **fields)[0] == 400
    assert (model.requests, walled.outage) == ([], None)
    assert "--network public" in walled.refused[0]
    assert call(walled, "anthropic", tools=[{"name": "web_search", "input_schema": {}}])[0] == 200
    assert call(desk().admit(), api, **fields)[0] == 200
