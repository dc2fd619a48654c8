"""The life of a trial: lend a folder, let the agent work, store what it left, grade it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import deepcopy
from typing import Any

import msgspec
from msgspec.structs import replace

from fairtrial.engine.room import Context
from fairtrial.engine.scoring import verdict
from fairtrial.engine.seat import AgentRoom
from fairtrial.engine.starts import Start, run_hooks, set_up_here
from fairtrial.engine.trial_folder import TrialFolder
from fairtrial.engine.work import GradingRoom
from fairtrial.engine.workshop import Workshop
from fairtrial.grading.protocol import Grader
from fairtrial.model import (
    Cancelled,
    FairtrialError,
    HarnessError,
    Provenance,
    Record,
    Reply,
    Snapshot,
    Trial,
    Usage,
)
from fairtrial.store import to_json
from fairtrial.store.blobs import digest_of
from fairtrial.workspace.tree import LONGEST_PATH

LONGEST_ANSWER = 5_000_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0


def blank_record(trial: Trial) -> Record:
    return Record(
        id=trial.id,
        task=trial.task.id,
        agent=trial.entrant.name,
        attempt=trial.attempt,
        status="cancelled",
        tries=0,
    )


class Life:
    """`record` always says how far the trial has got, so it can be stored at any point."""

    def __init__(
        self, shop: Workshop, trial: Trial, start: Start, files: TrialFolder, earlier: Record | None
    ) -> None:
        if (timeout := shop.options.timeout) is not None:
            trial = replace(trial, task=replace(trial.task, timeout=timeout or None))
        self.shop, self.trial, self.start, self.files = shop, trial, start, files
        self.record = earlier or blank_record(trial)
        self._lending = ExitStack()
        self._context: Context | None = None

    def live(self) -> Record:
        """Only an `error` is retried, and only from the phase that it hit."""
        with self._lending:
            for retry in range(self.shop.options.retries + 1):
                if retry:
                    self.shop.stop.wait(min(_FIRST_PAUSE * 2 ** (retry - 1), _LONGEST_PAUSE))
                self._try(self._phases)
                if self.record.status != "error":
                    break
                self.files.checkpoint(self.record)
        return replace(self.record, ended=time.time())

    def _phases(self) -> None:
        self.shop.raise_if_stopped()
        if self.record.reply is None:
            context = self._set_up()
            self._work(context)
            self.files.checkpoint(self.record)
        else:
            context = self._take_up_stored_work()
        self._grade(context)

    def _set_up(self) -> Context:
        if self.shop.gateway.exhausted:
            raise Cancelled("the run's budget is spent")
        start, earlier = self.start, self.record
        self.files.set_aside(earlier, keep_agents=False)
        self.record = replace(
            blank_record(self.trial),
            started=earlier.started or time.time(),
            tries=earlier.tries + 1,
            usage=earlier.usage,
            judge_usage=earlier.judge_usage,
            provenance=Provenance(self.shop.sandbox.name, commits=start.built.commits),
        )
        context = self._lend(start.snapshot, start.notes, start.flags)
        set_up_here(start, context)
        if hooks := self.trial.task.before:
            run_hooks(hooks, context, trusted=not start.inherited)
            context.lent.become(context.lent.capture(after_hooks=True))
        self._note(start=context.lent.tree.snapshot)
        return context

    def _work(self, context: Context) -> None:
        trial = self.trial
        agent, needs = self.shop.agent(trial.entrant.agent)
        seat = AgentRoom(context, trial, needs, trial.task.timeout, self.record)
        reply, began = Reply(), time.monotonic()
        try:
            reply = seat.ask(agent, trial.task.prompt)
        finally:
            self._account(seat, reply, time.monotonic() - began)
            self._note(end=seat.capture().snapshot)
        if context.lent.too_deep:
            seat.flag(f"paths of over {LONGEST_PATH} bytes were not stored")
        self._note(reply=replace(reply, text=""), flags_before_grading=len(context.flags))
        self._note(left_cache=context.lent.holds_cache)

    def _take_up_stored_work(self) -> Context:
        worked = self.record
        assert worked.end
        self.record = replace(worked, status="cancelled", score=None, checks=(), error=None)
        self.files.set_aside(worked, keep_agents=True)
        flags = worked.flags[: worked.flags_before_grading]
        if self._context:  # The folder of the last try, which still has the agent's cache.
            self._context.flags[:] = flags
            return self._context
        lost = ("graded without the agent's ~/.cache, which is not stored",) * worked.left_cache
        return self._lend(worked.end, worked.notes, flags + lost)

    def _grade(self, context: Context) -> None:
        task, reply = self.trial.task, self.record.reply
        assert reply
        graders: list[Grader] = [part.build() for part in task.graders]
        work = GradingRoom(context, self.trial, self.record)
        try:
            with work:
                checks = tuple(check for grader in graders for check in grader.grade(work))
                self._clean_up(work)
        except HarnessError as error:
            if not (reply.failure or reply.timed_out):
                raise
            checks = ()
            work.flag(f"not graded: {error}")
        finally:
            self._note(judge_usage=self.record.judge_usage + work.spent)
        status, score = verdict(checks, task.threshold, reply)
        provenance = replace(self.record.provenance, definition=self._definition())
        self._note(status=status, score=score, checks=checks, provenance=provenance)
        if reply.failure:
            work.flag(f"the agent failed: {reply.failure}")

    def _clean_up(self, work: GradingRoom) -> None:
        for part in self.trial.task.after:
            try:
                part.build().run(work)
            except HarnessError as error:
                work.flag(f"a clean-up hook failed: {error}")

    def _account(self, seat: AgentRoom, reply: Reply, seconds: float) -> None:
        ticket, used = seat.used_ticket, seat.spent
        if used == Usage() and reply.usage != Usage():
            used = replace(reply.usage, source="agent")
        models = ticket.models if ticket and ticket.models else filter(None, [reply.model])
        provenance = replace(
            self.record.provenance,
            agent_version=reply.version,
            command=seat.command,
            models=tuple(models),
            hosts=tuple(ticket.hosts) if ticket else (),
        )
        output = reply.text
        if len(output) > LONGEST_ANSWER:
            output = f"{output[:LONGEST_ANSWER]}\n[The answer is cut here]"
        usage = self.record.usage + used
        self._note(output=seat.redact(output), seconds=seconds, usage=usage, provenance=provenance)

    def _definition(self) -> str:
        task = self.trial.task
        parts = (task.prompt, self.start.built.base, task.graders, task.threshold, task.data)
        # The same task in another checkout is still the same task.
        return digest_of(to_json(parts).replace(os.fsencode(self.shop.plan.project or ""), b""))[
            :16
        ]

    def _lend(self, snapshot: Snapshot, notes: dict[str, Any], flags: tuple[str, ...]) -> Context:
        shop = self.shop
        lent = self._lending.enter_context(shop.folders.lend(shop.archive.tree(snapshot)))
        self._context = Context(
            shop,
            lent,
            self.files.path,
            deepcopy(notes),
            list(flags),
            self.start.built.withheld_hosts,
            self.trial.task.access.workdir,
        )
        return self._context

    def _note(self, **changes: Any) -> None:
        if self._context:
            changes |= {"notes": self._context.notes, "flags": tuple(self._context.flags)}
        self.record = replace(self.record, **changes)

    def _try(self, phases: Callable[[], None]) -> None:
        try:
            phases()
            self._note()
        except Cancelled as error:
            self._note(status="cancelled", error=str(error))
        except (FairtrialError, OSError, msgspec.ValidationError) as error:
            self._note(status="error", error=str(error))
        except Exception as error:  # A bug in one adapter or grader must not end the whole run.
            with suppress(OSError):
                self.files.write_traceback(error)
            self._note(status="error", error=f"{error!r}; see traceback.log in the trial's folder")
        if self.record.reply is None or (self._context and self._context.lent.in_doubt):
            self._lending.close()
            self._context = None
