import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from threading import Barrier

import pytest

from fairtrial.gateway.pace import retry_after
from fairtrial.model import Budget, Usage
from tests.support.command import wait_until
from tests.support.gateway import call
from tests.support.scripted_model import Fail, Say, Tokens

PRICE = (100 * 2.5 + 20 * 10) / 1e6


@pytest.mark.parametrize("scope", ["run", "trial"])
@pytest.mark.parametrize("budget", [Budget(tokens=300), Budget(usd=3 * PRICE)])
def test_a_loop_is_stopped_within_one_request(desk, model, scope, budget):
    run = desk(**{"budget" if scope == "run" else "trial_budget": budget})
    ticket = run.admit()
    assert [call(ticket, model="gpt-4o")[0] for _ in range(3)] == [200] * 3
    assert ticket.over_budget is None
    assert [call(ticket, model="gpt-4o")[0] for _ in range(2)] == [402] * 2
    assert (ticket.over_budget, ticket.outage, len(model.requests)) == (scope, None, 3)
    assert run.gateway.exhausted == (scope == "run")
    assert call(run.admit(), model="gpt-4o")[0] == (402 if scope == "run" else 200)


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 20}])
def test_parallel_calls_overshoot_by_less_than_one(desk, model, limit):
    model.script = lambda _: time.sleep(0.02) or "Hi."
    run = desk(budget=Budget(tokens=1000))
    tickets = [run.admit() for _ in range(4)]
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda t: call(t, messages=["x" * 100], **limit), tickets * 5))
    assert sorted(status for status, _ in replies) == [200] * 9 + [402] * 11
    assert sum(ticket.usage.input_tokens or 0 for ticket in tickets) == 900


def test_calls_run_side_by_side_while_the_budget_is_ample(desk, model):
    together = Barrier(8, timeout=30)
    model.script = lambda _: str(together.wait())
    ticket = desk(budget=Budget(usd=100)).admit()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: call(ticket, model="gpt-4o")[0], range(8))) == {200}


def test_earlier_spending_counts(desk):
    spent = Usage(90, 10)
    assert desk(spent=spent, budget=Budget(tokens=100)).gateway.exhausted
    assert call(desk(trial_budget=Budget(tokens=100)).admit(spent=spent))[0] == 402


def test_a_server_that_gives_no_counts_is_charged_by_length(desk, model):
    model.script = [Say("word " * 100, usage=None)]
    ticket = desk(trial_budget=Budget(tokens=200)).admit()
    assert [call(ticket)[0] for _ in range(3)] == [200, 200, 402]


def test_a_broken_stream_costs_what_the_provider_had_counted(ticket, model):
    model.script = [Say("Half.", usage=Tokens(500, 50), broken=True)]
    with pytest.raises(Exception, match="IncompleteRead"):
        call(ticket, "anthropic", stream=True)
    assert (ticket.usage.input_tokens, ticket.usage.output_tokens) == (500, 1)


def test_an_agents_own_count_is_held_to_the_budget(desk):
    ticket = desk(trial_budget=Budget(tokens=100)).admit()
    ticket.report(Usage(50, 10))
    assert ticket.over_budget is None
    ticket.report(Usage(50, 10))
    assert (ticket.over_budget, ticket.usage.source) == ("trial", "agent")


def test_a_429_holds_back_other_trials_on_that_provider_only(desk, model):
    model.script = [Fail(429, headers={"Retry-After": "60"}), "Hi."]
    run = desk()
    assert call(run.admit())[0] == 429
    held = run.admit()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, held)
        wait_until(lambda: (visit := held.server()._visits.get(held)) and visit.history.started)
        assert call(run.admit(), "anthropic")[0] == 200
        assert not waiting.done()
        held.close()
    assert "429" in held.outage, "a trial whose time ran out while it was held has not failed"
    assert ([request.api for request in model.requests], held.usage) == (
        ["chat", "anthropic"],
        Usage(),
    )


def test_retry_after_is_seconds_or_a_date():
    assert retry_after({"retry-after": "2.5"}) == 2.5
    assert retry_after({"retry-after": "2", "retry-after-ms": "1500"}) == 1.5
    assert 3000 < retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600
    assert retry_after({"retry-after": "soon"}) is None
