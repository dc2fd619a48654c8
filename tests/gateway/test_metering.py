import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.gateway.calls import Call, Route
from fairtrial.gateway.meter import Meter
from fairtrial.model import Budget, Provider, Usage
from tests.support import model_wire
from tests.support.gateway import PROVIDERS, call, model_request, open_call
from tests.support.scripted_model import Fail, Request, Say, Tokens

quick = settings(max_examples=60)


def meter_for(api):
    path, body = model_request(api)
    return Meter(Call(Provider("p", api, "http://a.example"), Route.find("POST", path), body))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", PROVIDERS)
def test_the_counts_are_the_providers(ticket, model, api, stream, packed):
    written, reasoning = 7 * (api != "gemini"), 5 * (api != "anthropic")
    tokens = Tokens(100, 20, 30, written, reasoning)
    model.script = [Say("Hi there.", usage=tokens, model="m-2027", gzip=packed)]
    for _ in range(2):
        status, body = call(ticket, api, stream=stream)
    assert (status, "here." in body) == (200, True)
    assert ticket.usage == Usage(
        200, 40, None, 60, 2 * written, 2 * reasoning or None, 2, "gateway"
    )
    assert (ticket.models, ticket.outage, ticket.estimated) == (["m-2027"], None, 0)


def test_a_chat_stream_is_counted_but_shows_counts_only_if_asked(ticket):
    assert "prompt_tokens" not in call(ticket, stream=True)[1]
    assert "prompt_tokens" not in call(ticket, stream=True, stream_options={"include_usage": 0})[1]
    assert "prompt_tokens" in call(ticket, stream=True, stream_options={"include_usage": True})[1]
    assert ticket.usage.input_tokens == 300


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"completion_tokens": 5, "total_tokens": 45}, (35, 0)),
        ({"completion_tokens": 5, "prompt_cache_hit_tokens": 4}, (5, 4)),
        ({"completion_tokens": 5, "cached_tokens": 4, "prompt_tokens_details": None}, (5, 4)),
    ],
)
def test_other_providers_ways_of_counting(usage, expected):
    meter = meter_for("chat")
    meter.read_body(json.dumps({"usage": {"prompt_tokens": 10, **usage}}).encode())
    assert (meter.usage.output_tokens, meter.usage.cache_read_tokens) == expected


@quick
@given(st.sampled_from(list(PROVIDERS)), st.integers(1, 300), st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_may_come_in_any_pieces(api, size, line_end):
    request = Request(api, "", {}, {"stream_options": {"include_usage": True}}, None, "m", True)
    stream = b"".join(model_wire.halves(request, Say("a\n\nb"))).replace(b"\n", line_end)
    meter = meter_for(api)
    pieces = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert b"".join(map(meter.read_stream, [*pieces, b""])) == stream
    assert (meter.usage.input_tokens, meter.usage.output_tokens, meter.finished) == (100, 20, True)


@pytest.mark.parametrize("api", PROVIDERS)
@pytest.mark.parametrize("usage", [Tokens(), None])
def test_events_that_are_not_parsed_change_no_figure(api, usage):
    request = Request(api, "", {}, {"stream_options": {"include_usage": True}}, None, "m", True)
    stream = b"".join(model_wire.halves(request, Say("Some words.", usage=usage)))
    at_once, one_by_one = meter_for(api), meter_for(api)
    at_once.read_stream(stream)
    for event in stream.split(b"\n\n")[:-1]:
        one_by_one.read_stream(event + b"\n\n")
    assert vars(one_by_one) | {"_call": None} == vars(at_once) | {"_call": None}


NAMES = "usage usageMetadata choices response message model type error prompt_tokens input_tokens"
odd_json = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(NAMES.split()), inner),
    max_leaves=8,
)


@quick
@given(st.sampled_from(list(PROVIDERS)), odd_json)
def test_a_reply_of_any_shape_never_lowers_a_count(api, reply):
    meter = meter_for(api)
    meter.read_body(json.dumps(reply).encode())
    assert meter.usage is None or min(meter.usage.input_tokens, meter.usage.output_tokens) >= 0


def test_counts_that_a_server_does_not_give_are_unknown(ticket, model):
    model.script = [Say("Hi.", usage=None)]
    call(ticket, model="gpt-4o")
    assert ticket.usage == Usage(requests=1, source="gateway")


def test_a_failed_call_does_not_make_the_cost_unknown(ticket, model):
    model.script = [Fail(500), "Hi."]
    call(ticket, model="gpt-4o"), call(ticket, model="gpt-4o")
    assert ticket.usage.cost_usd == pytest.approx((100 * 2.5 + 20 * 10) / 1e6)


def test_a_call_cut_off_by_a_timeout_is_estimated(ticket, model):
    model.script = [Say("word " * 160, hold=threading.Event())]
    with open_call(ticket, stream=True, messages=["x" * 4000]) as reply:
        assert any(b"word" in line for line in reply)
        ticket.close()
    assert 1000 <= ticket.usage.input_tokens < 1050
    assert (ticket.usage.output_tokens, ticket.estimated, ticket.outage) == (200, 1, None)


def test_a_caller_that_leaves_just_before_the_counts_is_counted_exactly(ticket, model, monkeypatch):
    monkeypatch.setattr("fairtrial.gateway.model_route._GRACE_SECONDS", 60)
    model.script = [Say("Hi.", hold=(rest := threading.Event()))]
    open_call(ticket, stream=True).close()
    threading.Timer(0.1, rest.set).start()
    ticket.close()
    assert (ticket.usage.input_tokens, ticket.estimated, ticket.outage) == (100, 0, None)


def test_prices_count_the_cache(ticket, model):
    model.script = [Say("Hi.", usage=Tokens(1000, 100, 600, 300))]
    call(ticket, "anthropic", model="claude-opus-4-7")
    assert ticket.usage.cost_usd == pytest.approx((100 * 5 + 600 * 0.5 + 300 * 6.25 + 2500) / 1e6)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.yaml", "\ufeffOpenAI/GPT-4o: {input: 2, output: 10, cache_read: 0.5}\r\n"),
        ("p.json", '{"gpt-4o": {"input": "2", "output": 10, "cache_read": 0.5}}'),
        ("p.toml", "[gpt-4o]\ninput = 2\noutput = 10\ncache_read = 0.5"),
    ],
)
def test_the_users_prices_win(desk, model, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    model.script = [Say("Hi.", usage=Tokens(1000, 100, 600, 300), model="gpt-4o-2024-08-06")]
    ticket = desk(prices=str(tmp_path / name)).admit()
    call(ticket, model="gpt-4o")
    assert ticket.usage.cost_usd == pytest.approx((400 * 2 + 600 * 0.5 + 100 * 10) / 1e6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- 1", "p.yaml: this is not a table of prices"),
        ("m: 3", "p.yaml:1: 'm' must be a mapping"),
        ("m:\n  input: 1", "'output' is missing"),
        ("m:\n  input: -1\n  output: 1", "p.yaml:2: 'input' must be a number of at least 0"),
        ("m: {input: 1, output: 1, cache_red: 1}", "Did you mean 'cache_read'?"),
    ],
)
def test_a_bad_file_of_prices_fails_the_preflight(desk, tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    (problem,) = desk(prices=str(tmp_path / "p.yaml")).gateway.problems([])
    assert message in str(problem)


def test_a_dollar_budget_needs_prices(desk, model):
    models = [("openai", "gpt-4o"), ("openai", "homemade")]
    assert desk(budget=Budget(tokens=5)).gateway.problems(models) == []
    priced = desk(trial_budget=Budget(usd=1))
    (problem,) = priced.gateway.problems(models)
    assert "openai/homemade" in problem.message
    ticket = priced.admit()
    assert (call(ticket, model="homemade")[0], model.requests) == (400, [])
    assert "--prices" in ticket.outage


def test_an_agents_own_totals_are_priced_at_the_usual_rate(ticket):
    ticket.report(Usage(1_000_000, 1000, cost_usd=99), ("openai-codex", "gpt-5.5"))
    assert (ticket.usage.cost_usd, ticket.usage.source) == (pytest.approx(5.03), "agent")
