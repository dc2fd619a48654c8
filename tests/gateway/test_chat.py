import threading
from base64 import b64encode

import pytest

from fairtrial.gateway.chat import Refused, ask, embed, problems
from fairtrial.model import Budget, Cancelled, HarnessError, Message, Model, Usage
from tests.support.gateway import PROVIDERS, call
from tests.support.scripted_model import Fail, Say
from tests.support.web_server import Page

QUESTION = [Message("system", "Be fair."), Message("user", "Is it right?")]
JUDGE = Model("openai", "gpt-4o")
NOW = {"Retry-After": "0"}


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_question_in_each_protocol(desk, model, api):
    model.script = [Say("Yes.", thinking="Let me see.", model="m-1")]
    run, picture = desk(), b"\xff\xd8picture"
    ticket = run.admit([])
    settings = {"temperature": 0, "max_tokens": 77, "json": True, "seed": 5}
    judge = Model(PROVIDERS[api], "m", api=api, settings=settings)
    answer = ask(ticket, judge, QUESTION, run.environ, images=[picture])
    assert (answer.text, answer.model, answer.usage) == ("Yes.", "m-1", ticket.usage)
    (request,) = model.requests
    assert (request.api, request.key, ticket.usage.input_tokens) == (api, model.key, 100)
    for part in ("Be fair.", "Is it right?", b64encode(picture).decode(), "image/jpeg"):
        assert part in request.text
    for part in ("'temperature': 0", ": 77", "'seed': 5"):
        assert part in str(request.body)
    assert call(ticket, api)[0] == 404, "the judge's provider must stay shut to the sandbox"


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({}, "/openai/v1/chat/completions"),
        ({"api_version": "2025-01"}, "/openai/deployments/d/chat/completions?api-version=2025-01"),
    ],
)
def test_azure(ticket, model, settings, path):
    ask(ticket, Model("azure", "d", settings=settings), QUESTION, model.environ("azure"))
    assert (model.requests[0].path, model.requests[0].headers["api-key"]) == (path, model.key)


@pytest.mark.parametrize(
    ("step", "error", "tries"),
    [
        (Fail(500, headers=NOW), HarnessError, 3),
        (Fail(429, headers=NOW), HarnessError, 3),
        (Fail(401), HarnessError, 1),
        (Fail(404), HarnessError, 1),
        (Fail(400, "Unsupported value: 'temperature'."), HarnessError, 1),
        (Fail(400, "This model's maximum context length is 8192 tokens."), Refused, 1),
        (Fail(413), Refused, 1),
    ],
)
def test_failures(ticket, model, step, error, tries):
    model.script = [step]
    with pytest.raises(error, match=f"openai answered {step.status}"):
        ask(ticket, JUDGE, QUESTION, model.environ())
    assert len(model.requests) == tries


def test_a_passing_failure_is_tried_again(ticket, model):
    model.script = [Fail(503, headers=NOW), Say("No.", broken=True), "Yes."]
    assert ask(ticket, JUDGE, QUESTION, model.environ()).text == "Yes."


def test_retry_after_is_honoured_and_the_timeout_covers_the_wait(ticket, model):
    ask(ticket, JUDGE, QUESTION, model.environ())
    model.script = [Fail(503, headers={"Retry-After": "50"})]
    with pytest.raises(HarnessError, match="no answer in 1 seconds") as caught:
        ask(ticket, JUDGE, QUESTION, model.environ(), timeout=1)
    assert isinstance(caught.value.__cause__, TimeoutError)
    assert len(model.requests) <= 2


@pytest.mark.parametrize(
    ("api", "path", "reply"),
    [
        ("chat", "/chat/completions", '{"choices": [{"finish_reason": "content_filter"}]}'),
        ("anthropic", "/v1/messages", '{"content": [], "stop_reason": "refusal"}'),
        ("gemini", "/v1beta/models/m:generateContent", '{"promptFeedback": {"blockReason": "X"}}'),
    ],
)
def test_an_answer_blocked_for_its_content(ticket, site, api, path, reply):
    site.pages[path] = Page(reply, "application/json")
    with pytest.raises(Refused):
        ask(ticket, Model("mine", "m", f"http://{site.host}", api=api), QUESTION, {})


@pytest.mark.parametrize(("scope", "error"), [("budget", Cancelled), ("trial_budget", Refused)])
def test_judges_are_held_to_budgets(desk, model, scope, error):
    ticket = desk(**{scope: Budget(tokens=100)}).admit()
    ask(ticket, JUDGE, QUESTION, model.environ())
    with pytest.raises(error, match="budget is spent"):
        ask(ticket, JUDGE, QUESTION, model.environ())


@pytest.mark.parametrize("whole_run", [False, True])
def test_closing_interrupts_a_question(ticket, model, whole_run):
    def close(_):
        threading.Thread(target=(ticket.gateway if whole_run else ticket).close).start()
        return Say("Yes.", hold=threading.Event())

    model.script = close
    with pytest.raises(Cancelled):
        ask(ticket, JUDGE, QUESTION, model.environ())


def test_embeddings(ticket, model):
    small = Model("openai", "text-embedding-3-small")
    same, again, other = embed(ticket, small, ["red fox", "fox red", "tree"], model.environ())
    assert same == again != other
    assert ticket.usage == Usage(100, 0, pytest.approx(2e-6), 0, 0, None, 1, "gateway")


def test_the_preflight_names_a_missing_key():
    (problem,) = problems(Model("openai", "m", key_env="JUDGE_KEY"), {"OPENAI_API_KEY": "k"})
    assert "JUDGE_KEY" in problem.message
    assert problems(Model("openai", "m", "http://localhost:8000/v1"), {}) == []
