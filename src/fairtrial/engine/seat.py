"""The stage on which an agent works."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO

from msgspec.structs import replace

from fairtrial.agents.protocol import Agent, Needs
from fairtrial.engine.room import Context, Room
from fairtrial.gateway import Ticket
from fairtrial.model import (
    Access,
    Cancelled,
    Command,
    Event,
    HarnessError,
    Network,
    Outcome,
    Prompt,
    Record,
    Reply,
    Task,
    Trial,
    Usage,
)
from fairtrial.sandbox.stage import OnLine
from fairtrial.store import TRANSCRIPT, to_json

LARGEST_TRANSCRIPT = 256 << 20


class AgentRoom(Room):
    grading = False

    def __init__(
        self,
        context: Context,
        trial: Trial,
        needs: Needs,
        timeout: float | None,
        so_far: Record | None = None,
    ) -> None:
        """`so_far` says what earlier tries have spent of the trial's budget."""
        super().__init__(context)
        self.trial, self.needs = trial, needs
        self.tries, self._before = (so_far.tries, so_far.usage) if so_far else (1, Usage())
        self.command: tuple[str, ...] = ()
        """The agent's own command line."""
        self.access |= trial.task.access | needs.access | Access(reads=trial.task.prompt.files)
        if self.access.image:
            from fairtrial.sandbox.container.guests import guests

            shop = self.shop
            self.access |= guests(needs.programs, self.environ, shop.policy.tools, shop.scratch)
        self.network = trial.task.network
        self._deadline = time.monotonic() + timeout if timeout else None
        self.held.update(needs.secrets)
        self._transcribed = 0

    def ask(self, agent: Agent, prompt: Prompt) -> Reply:
        """Let the agent work, and close the room. An outage or a spent run budget is raised."""
        with self:
            self.emit(Event("user", prompt.text))
            reply = agent.act(self, prompt)
        if ticket := self.used_ticket:
            if ticket.over_budget == "run":
                raise Cancelled("the run's budget is spent")
            if ticket.over_budget:
                return replace(reply, failure="the trial's budget is spent")
            if reply.timed_out:
                ticket.time_ran_out()
            if ticket.outage:
                raise HarnessError(ticket.outage)
        return reply

    def ask_afresh(self, agent: Agent, prompt: Prompt, timeout: float) -> Reply:
        task = self.trial.task
        access = Access(hidden=task.access.hidden)
        bare = replace(self.trial, task=Task(task.id, prompt, access=access, network=task.network))
        with self.elsewhere("afresh") as context:
            seat = AgentRoom(context, bare, self.needs, timeout)
            try:
                return seat.ask(agent, prompt)
            finally:
                self.ticket.usage += seat.spent

    def run(self, command: Command, on_line: OnLine | None = None) -> Outcome:
        self.command = command.argv if command.log == "agent" else self.command
        limits = [limit for limit in (command.timeout, self.seconds_left()) if limit is not None]
        return super().run(
            replace(command, timeout=min(limits, default=None), network=True), on_line
        )

    def emit(self, event: Event) -> None:
        if self._transcribed > LARGEST_TRANSCRIPT:
            return
        line = self.shop.secrets.blank(to_json(replace(event, at=event.at or time.time())))
        self._transcribed += len(line)
        if self._transcribed > LARGEST_TRANSCRIPT:
            line = to_json(Event("system", "[The transcript is cut here: it is too large]"))
        self._transcript.write(line + b"\n")
        self._transcript.flush()

    def seconds_left(self) -> float | None:
        return None if self._deadline is None else max(0.0, self._deadline - time.monotonic())

    @contextmanager
    def allowance(self, seconds: float | None) -> Iterator[None]:
        left = self.seconds_left()
        self._deadline = time.monotonic() + seconds if seconds else None
        try:
            yield
        finally:
            self._deadline = None if left is None else time.monotonic() + left

    def conceal(self, secret: str) -> None:
        self.held.add(secret)
        self.shop.secrets.add(secret)

    def admit(self, network: Network) -> Ticket:
        return self.shop.gateway.admit(
            self.needs.providers,
            models=self.needs.models,
            network=network,
            allow=self.needs.hosts,
            refuse=self.context.withheld_hosts,
            spent=self._before,
        )

    def is_cut_off(self) -> bool:
        return bool(self.ticket.over_budget)

    @cached_property
    def _transcript(self) -> BinaryIO:
        return self._stack.enter_context((self.logs / TRANSCRIPT).open("ab"))
