"""An agent and a grader that plug into fairtrial. `pyproject.toml` registers them.

Both are frozen `msgspec.Struct`s, as a run stores their fields and builds them again to resume.
"""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from fairtrial.agents import AgentSettings, Needs, Seat
from fairtrial.gateway import chat
from fairtrial.grading import Work
from fairtrial.model import (
    Check,
    Command,
    Event,
    InputError,
    Message,
    Model,
    Problem,
    Prompt,
    Reply,
    shell,
)

INSTRUCTION = "Answer with a shell script that does the task, and with nothing else."


class OneCall(Struct, frozen=True):
    """Asks a model for a shell script, once, and runs it in the sealed workspace."""

    model: Model

    def needs(self, environ: Mapping[str, str]) -> Needs:
        problems = chat.problems(self.model, environ)
        return Needs(models=((self.model.provider, self.model.name),), problems=tuple(problems))

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        messages = [Message("system", INSTRUCTION), Message("user", prompt.text)]
        try:
            answer = chat.ask(
                seat.ticket, self.model, messages, seat.environ, timeout=seat.seconds_left()
            )
        except chat.Refused as refusal:
            return Reply(failure=str(refusal))
        seat.emit(Event("tool_call", tool="bash", call_id="1", arguments={"command": answer.text}))
        outcome = seat.run(Command(shell("sh"), stdin=answer.text.encode(), log="agent"))
        failed = outcome.exit_code != 0
        seat.emit(Event("tool_result", outcome.stdout, "bash", "1", failed=failed))
        return Reply(outcome.stdout, timed_out=outcome.timed_out, exit_code=outcome.exit_code)


def one_call(settings: AgentSettings) -> OneCall:
    """What the entry point names. It refuses the settings that it would otherwise ignore."""
    provider, name = settings.provider, settings.model
    url, key_env = settings.base_url, settings.api_key_env
    if not name or settings != AgentSettings(provider, name, base_url=url, api_key_env=key_env):
        raise InputError("one-call needs a model, and may have provider, base_url and api_key_env")
    return OneCall(Model(provider or "openai", name, url, key_env))


class FewFiles(Struct, frozen=True, forbid_unknown_fields=True):
    """Passes work that touches at most `limit` files. Its fields are the user's settings."""

    limit: int = 1

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def grade(self, work: Work) -> list[Check]:
        touched = len(work.changes())
        passed = touched <= self.limit
        return [Check("few files", passed, float(passed), f"{touched} touched, of {self.limit}")]
