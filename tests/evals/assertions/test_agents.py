"""A real agent CLI, as the agent whose calls are graded and as the judge."""

from tests.support.command import TOOLS
from tests.support.scripted_model import Call, Say, ScriptedModel


def test_each_turn_is_graded_on_its_own_calls_and_an_agent_judges(suite):
    def reply(request):
        if "Rubric items" in request.text:
            return '{"checks": [{"id": "rubric-1", "satisfied": true}]}'
        if request.tool_results or "Now rest" in request.text:
            return "Done."
        return Say(calls=[Call("bash", {"command": "echo skills/csv/"})])

    def calls(*expected):
        return {"type": "tool-trajectory", "mode": "exact", "expected": expected}

    bash = {"tool": "Bash", "args": {"command": "echo skills/csv/"}, "max_duration_ms": 600_000}
    turns = [
        {"input": "Look", "assert": [calls(bash), {"type": "skill-trigger", "skill": "csv"}]},
        {"input": "Now rest", "assert": [calls()]},
    ]
    suite.command.put_on_path(TOOLS / "agents/pi/bin")
    with ScriptedModel(reply) as model:
        suite.env |= model.environ("openai")
        pi = {"provider": "pi-cli", "subprovider": "openai", "model": "gpt-4o"}
        suite.targets = {"agent": pi | {"grader_target": "judge"}, "judge": pi}
        trial = suite.run_one("Hi", "It looks.", calls(bash), mode="conversation", turns=turns)
    assert (trial["status"], trial["score"]) == ("passed", 1), trial
    assert "assistant: Done." in model.requests[-1].text
