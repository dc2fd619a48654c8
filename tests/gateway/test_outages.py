import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairtrial.model import Provider
from tests.support.command import wait_until
from tests.support.gateway import PROVIDERS, call, open_call, send
from tests.support.scripted_model import Fail, Say
from tests.support.web_server import Page

NOW = {"Retry-After": "0"}
UNKNOWN_MODEL = [
    Fail(404, "The model `m` does not exist or you do not have access to it."),
    Fail(400, "m is not a valid model ID"),
    Fail(403, "Project `p` does not have access to model `m`"),
    Fail(503, "Unknown model: m"),
]
PROVIDERS_FAULT = [
    *(Fail(status, headers=NOW) for status in (401, 402, 403, 429, 500, 503, 529)),
    Fail(400, "Your credit balance is too low to access the Anthropic API."),
    Fail(400, "API key not valid. Please pass a valid API key."),
    Fail(400, "You have reached your specified workspace API usage limits."),
    Fail(400, "This organization has been disabled."),
    Fail(400, "User location is not supported for the API use."),
    Fail(400, "Your organization must be verified to stream this model."),
    Fail(429, "Rate limit of input tokens per minute. Reduce the prompt length.", NOW),
]
CALLERS_FAULT = [
    Fail(400, "This model's maximum context length is 8192 tokens."),
    Fail(400, "prompt is too long: 300000 tokens > 200000 maximum"),
    Fail(400, "Unknown parameter: 'Your credit balance is too low'."),
    Fail(403, "Your input was flagged by moderation."),
    Fail(500, "prompt too long; exceeded max context length by 9 tokens"),
    Fail(413),
    Fail(422),
    Fail(429, "Request too large for m on tokens per min."),
    Fail(500, "the request exceeds the available context size"),
]


@pytest.mark.parametrize("earlier", [[], ["Hi."]])
@pytest.mark.parametrize("step", PROVIDERS_FAULT + CALLERS_FAULT, ids=lambda s: s.status)
def test_whose_fault_an_error_is(ticket, model, earlier, step):
    model.script = [*earlier, step]
    statuses = [call(ticket)[0] for _ in model.script]
    assert statuses[-1] == step.status
    assert bool(ticket.outage) == (step in PROVIDERS_FAULT)


def test_an_outage_ends_with_the_next_answer_and_not_with_a_stray_request(ticket, model):
    model.script = [Fail(500, "Down."), "Hi."]
    call(ticket)
    call(ticket, headers={"Authorization": "wrong"})
    send(ticket.port, "GET", "/model/openai/models", None, {"api-key": ticket.token})
    assert ticket.outage == "openai answered 500 for m: Down."
    call(ticket)
    assert ticket.outage is None


def test_a_slow_answer_does_not_hide_a_later_outage(ticket, model):
    model.script = [Say("Hi.", hold=(rest := threading.Event())), Fail(500)]
    with open_call(ticket, stream=True) as slow:
        call(ticket)
        rest.set()
        slow.read()
    assert ticket.outage


@pytest.mark.parametrize("step", UNKNOWN_MODEL)
@pytest.mark.parametrize("chosen_by", ["the user", "the CLI", "the agent"])
def test_an_unknown_first_model_is_an_outage_unless_the_agent_chose_it(
    desk, model, step, chosen_by
):
    model.script = [step]
    ticket = desk().admit(models=[("openai", "mistyped")] * (chosen_by == "the user"))
    ticket.has_default_model = chosen_by == "the CLI"
    call(ticket, model="mistyped")
    assert bool(ticket.outage) == (chosen_by != "the agent")
    assert step.message in (ticket.outage or ticket.refused[0])


@pytest.mark.parametrize(("api", "is_outage"), [("chat", True), ("responses", False)])
def test_a_wrong_address_is_an_outage_but_a_route_that_it_lacks_is_not(desk, site, api, is_outage):
    ticket = desk().admit([Provider("openai", "chat", f"http://{site.host}")])
    assert call(ticket, api)[0] == 404
    assert bool(ticket.outage) == is_outage


def test_a_rate_limit_that_passes_is_waited_out(ticket, model):
    model.script = ["Hi.", *[Fail(429, headers=NOW)] * 7, "Hi."]
    assert [call(ticket)[0], call(ticket)[0]] == [200, 200]
    assert (ticket.outage, ticket.usage.requests, len(model.requests)) == (None, 2, 9)


def test_leaving_during_a_rate_limit_is_an_outage_only_at_the_time_limit(ticket, model):
    model.script = ["Hi.", Fail(429, headers={"Retry-After": "60"})]
    call(ticket)
    with ThreadPoolExecutor() as pool:
        pool.submit(call, ticket)
        paces = ticket.server().relay._paces
        wait_until(lambda: any(pace.cause for pace in paces.values()))
        ticket.close()
    assert ticket.outage is None
    ticket.time_ran_out()
    assert "429" in ticket.outage


@pytest.mark.parametrize("step", [*UNKNOWN_MODEL, Fail(401), Fail(403), Fail(503)])
def test_a_model_that_the_agent_made_up_is_no_outage(desk, model, step):
    model.script = ["Hi.", step]
    ticket = desk().admit(models=[("openai", "real")])
    call(ticket, model="real")
    for name in ("bogus", "real-but-bogus"):
        call(ticket, model=name)
        assert ticket.outage is None


@pytest.mark.parametrize("request_", [{"model": "bogus"}, {"api": "responses"}, {}])
def test_nothing_is_missing_once_a_model_has_answered(ticket, model, request_):
    model.script = ["Hi.", Fail(404, "Not found.")]
    call(ticket), call(ticket, **request_)
    assert ticket.outage is None


@pytest.mark.parametrize("step", [*UNKNOWN_MODEL, Fail(403), Fail(529)])
def test_a_side_call_that_worked_does_not_hide_the_main_models_outage(desk, model, step):
    model.script = ["A title.", step]
    ticket = desk().admit(models=[("anthropic", "opus")])
    call(ticket, "anthropic", model="claude-haiku"), call(ticket, "anthropic", model="claude-opus")
    assert ticket.outage


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_broken_stream_is_an_outage_and_breaks_for_the_caller(ticket, model, api):
    model.script = [Say("Half of it.", broken=True)]
    with pytest.raises(http.client.IncompleteRead):
        call(ticket, api, stream=True)
    assert "broke off" in ticket.outage
    assert call(ticket, api)[0] == 502


def test_a_provider_that_cannot_be_reached_is_an_outage(desk, keep):
    deaf = keep(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    ticket = desk().admit([Provider("openai", "chat", f"http://127.0.0.1:{deaf.getsockname()[1]}")])
    assert call(ticket)[0] == 502
    assert ticket.outage.startswith("could not reach openai")
    call(ticket, messages=["x" * 32 * 10**6])
    assert ticket.outage is None, "no provider takes a request of that size"


def events(*items):
    return Page("".join(f"data: {json.dumps(item)}\n\n" for item in items), "text/event-stream")


def failed(code):
    return {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}


@pytest.mark.parametrize(
    ("page", "is_outage"),
    [
        (events({"type": "error", "error": {"type": "overloaded_error", "message": "No."}}), True),
        (events({"type": "error", "error": {"type": "invalid_request_error"}}), False),
        (events({"type": "error", "code": "server_error", "message": "key-0123456789"}), True),
        (events(failed("server_error")), True),
        (events(failed("context_length_exceeded")), False),
        (Page('{"error": {"code": 502, "message": "key-0123456789"}}', "application/json"), True),
        (Page("<h1>Sign in to the Wi-Fi</h1>", "text/html"), True),
        (Page(status=302, headers=(("Location", "/"),)), True),
    ],
)
def test_an_error_that_comes_without_an_error_status(desk, site, page, is_outage):
    site.pages["/responses"] = page
    ticket = desk().admit(
        [Provider("openai", "responses", f"http://{site.host}", "key-0123456789")]
    )
    body = call(ticket, "responses")[1]
    assert (bool(ticket.outage), len(site.seen)) == (is_outage, 1)
    assert "key-0123456789" not in f"{body} {ticket.outage}"
