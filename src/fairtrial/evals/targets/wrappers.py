"""Agents that are made of other agents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents.protocol import Needs, Seat
from fairtrial.evals.suites.messages import dialogue
from fairtrial.model import Entrant, Event, HarnessError, Message, Part, Prompt, Reply, Usage


class Conversation(Struct, frozen=True):
    """Plays each of the task's turns, with the history so far, in one workspace."""

    agent: Part

    def needs(self, environ: Mapping[str, str]) -> Needs:
        return self.agent.build().needs(environ)  # type: ignore[no-any-return]

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        agent, facts = self.agent.build(), seat.trial.task.data
        history, reply, usage = list(prompt.messages), Reply(), Usage()
        answered = seat.notes["turns"] = []
        for number, turn in enumerate(facts["turns"], 1):
            history.append(Message("user", turn["input"]))
            seat.emit(Event("user", turn["input"], call_id=f"turn-{number}"))
            reply = agent.act(
                seat, dialogue(_recent(history, facts.get("window_size")), prompt.files)
            )
            usage += reply.usage
            if reply.failure or reply.timed_out:
                break
            history.append(Message("assistant", reply.text))
            answered.append({"output": reply.text, "messages": seat.notes.pop("messages", None)})
            seat.notes.pop("duration_ms", None)
        return replace(reply, usage=usage)


def _recent(history: Sequence[Message], turns: int | None) -> Sequence[Message]:
    if not turns:
        return history
    system = [message for message in history if message.role == "system"]
    return system + [message for message in history if message.role != "system"][-2 * turns :]


class Fallback(Struct, frozen=True):
    """Asks each target in turn, until one neither crashes nor is out of reach."""

    targets: tuple[Entrant, ...]

    def needs(self, environ: Mapping[str, str]) -> Needs:
        each = [target.agent.build().needs(environ) for target in self.targets]
        joined = {
            name: tuple(item for needs in each for item in getattr(needs, name))
            for name in Needs.__struct_fields__
            if name != "access"
        }
        return Needs(access=reduce(or_, (needs.access for needs in each)), **joined)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        for target, following in zip(self.targets, self.targets[1:], strict=False):
            try:
                reply: Reply = target.agent.build().act(seat, prompt)
            except HarnessError as error:
                reply = Reply(failure=str(error))
            if not reply.failure:
                return reply
            seat.flag(f"fell back to {following.name}, as {target.name} failed: {reply.failure}")
            seat.ticket.outage = None
            for note in ("messages", "duration_ms"):
                seat.notes.pop(note, None)
        return self.targets[-1].agent.build().act(seat, prompt)  # type: ignore[no-any-return]
