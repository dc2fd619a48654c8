"""The stage on which graders examine what an agent left."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from fairtrial.agents.protocol import Agent
from fairtrial.engine.room import Context, Room
from fairtrial.engine.seat import AgentRoom
from fairtrial.model import (
    Access,
    Entrant,
    Event,
    Mount,
    Part,
    Prompt,
    Record,
    Reply,
    Task,
    Trial,
    Usage,
)
from fairtrial.store.runs import read_events
from fairtrial.workspace import Tree
from fairtrial.workspace.archive import changes_between
from fairtrial.workspace.tree import WORKSPACE
from fairtrial.workspace.turns import IN_TURN


class ConsultingRoom(Room):
    _consulted = Usage()

    @property
    def spent(self) -> Usage:
        return super().spent + self._consulted

    def consult(self, agent: Agent, prompt: Prompt, timeout: float | None) -> Reply:
        judge = Entrant("judge", Part.of(agent))
        agent, needs = self.shop.agent(judge.agent)
        with self.elsewhere("judge") as context:
            trial = Trial("judge", Task("judge", replace(prompt, files=())), judge)
            seat = AgentRoom(context, trial, needs, timeout)
            # Evidence lies in the store, where only a mount reaches.
            seat.access |= Access(mounts=tuple(map(Mount, prompt.files)))
            try:
                return seat.ask(agent, prompt)
            finally:
                self._consulted += seat.spent


class GradingRoom(ConsultingRoom):
    def __init__(self, context: Context, trial: Trial, worked: Record) -> None:
        super().__init__(context)
        assert worked.reply and worked.start and worked.end
        self.trial, self.usage, self.seconds = trial, worked.usage, worked.seconds or 0.0
        self.reply = replace(worked.reply, text=worked.output)
        self._snapshots = worked.start, worked.end
        self._put_back: dict[bytes, str] = {}
        self._is_ready = False
        self._diff: str | None = None

    def events(self) -> Iterator[Event]:
        return read_events(self.logs)

    def changes(self) -> dict[str, str]:
        return changes_between(*self._trees)

    def diff(self) -> str:
        from fairtrial.workspace.diff import unified_diff

        if self._diff is None:
            with IN_TURN:
                self._diff = self.redact(unified_diff(*self._trees))
        return self._diff

    def reset(self) -> None:
        self._put_back.clear()
        self._is_ready = False

    def put_back(self, path: str, why: str) -> None:
        self._put_back[WORKSPACE + b"/" + os.fsencode(path)] = why
        self._is_ready = False

    def prepare(self) -> None:
        if not self._is_ready:
            from fairtrial.grading.protect import Guard

            task = self.trial.task
            needs = self.shop.agent(self.trial.entrant.agent)[1]
            seen = self.shop.policy.view(task.access | needs.access, grading=False)
            guard = Guard(*self._trees, self.paths, seen)
            tree = guard.protected(task, self._put_back)
            if self.lent.holds_cache and not self.lent.has_harmless_cache(guard.leads_astray):
                self.flag("emptied ~/.cache for grading: it links out of the workspace")
                self.lent.become(tree)
            else:
                self.lent.become(tree, keep_cache=True)
            for flag in guard.flags():
                self.flag(flag)
            self._is_ready = True
        super().prepare()

    @cached_property
    def _trees(self) -> tuple[Tree, Tree]:
        start, end = self._snapshots
        held = self.lent.tree
        archive = self.shop.archive
        return archive.tree(start), held if held.snapshot == end else archive.tree(end)
