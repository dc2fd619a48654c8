"""Where trials start: each recipe's base and set-up, made once in a run."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.engine.room import Context, Room
from fairtrial.engine.workshop import Workshop
from fairtrial.model import (
    Cancelled,
    FairtrialError,
    HarnessError,
    Part,
    Recipe,
    Record,
    Snapshot,
)
from fairtrial.sandbox.stage import Hook
from fairtrial.store import RunFolder, from_json, to_json, write_atomically
from fairtrial.store.blobs import digest_of
from fairtrial.workspace import Built, build_base

PINNED = "base.json"


class Start(Struct, frozen=True):
    snapshot: Snapshot
    built: Built
    notes: dict[str, Any] = {}
    flags: tuple[str, ...] = ()
    inherited: bool = False
    """Whether an agent has had a hand in it."""
    setup: tuple[Part, ...] = ()
    made_at: str | None = None
    """The workspace's path when `setup` ran. Virtual environments bake it in."""

    def after(self, earlier: Sequence[Record]) -> Start:
        """This start, with what the earlier trials left on top of it."""
        ends = [record.end for record in earlier if record.end]
        if not ends:
            return self
        alike = (end for end in ends if end.base == ends[0].base)
        deltas = dict.fromkeys(delta for end in alike for delta in end.deltas)
        return replace(self, snapshot=Snapshot(ends[0].base, tuple(deltas)), inherited=True)


def run_hooks(hooks: Sequence[Part], context: Context, *, trusted: bool) -> None:
    with Room(context, trusted=trusted) as site:
        for part in hooks:
            hook: Hook = part.build()
            context.lent.exposed = True
            hook.run(site)


def set_up_here(start: Start, context: Context) -> None:
    """With no mounts, each lent folder has a path of its own, and so needs its own set-up."""
    shop, lent, path = context.shop, context.lent, _workspace_path(context)
    if start.inherited or start.made_at in (None, path):
        return
    if (path, start.snapshot) not in shop.local_setups:
        lent.become(shop.archive.tree(Snapshot(start.snapshot.base)))
        fresh = replace(context, notes={}, flags=[])
        run_hooks(start.setup, fresh, trusted=True)
        shop.local_setups[path, start.snapshot] = lent.capture(after_hooks=True), fresh.notes
    tree, notes = shop.local_setups[path, start.snapshot]
    lent.become(tree)
    context.notes = deepcopy(notes)


def _workspace_path(context: Context) -> str:
    return context.shop.sandbox.paths(context.lent.path, None, trusted=True).workspace


def _key(recipe: Recipe) -> str:
    return digest_of(to_json(recipe))[:16]


class Starts:
    def __init__(self, shop: Workshop, folder: RunFolder) -> None:
        self._shop, self._folder = shop, folder
        self._made: dict[str, tuple[Recipe, Start] | str] = {}
        """For a set-up that failed, the reason. Its trials do not try it again."""
        self._locks: dict[str, threading.Lock] = {}

    def get(self, recipe: Recipe) -> Start:
        key = _key(recipe)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                try:
                    self._made[key] = recipe, self._make(recipe, self._folder.setups / key)
                except Cancelled:
                    raise
                except (FairtrialError, OSError) as error:
                    self._made[key] = f"set-up failed: {error}"
        made = self._made[key]
        if isinstance(made, str):
            raise HarnessError(made)
        return made[1]

    def pinned(self, worked: Record, recipe: Recipe) -> Start:
        """The start of a trial whose work is stored, for which no set-up has to run."""
        assert worked.start
        file = self._folder.setups / _key(recipe) / PINNED
        known = from_json(file.read_bytes(), Built, file) if file.exists() else None
        return Start(worked.start, known or Built(worked.start.base))

    def tear_down(self) -> Iterator[str]:
        """Run each recipe's last hooks, and give what went wrong."""
        for key, made in self._made.items():
            if not isinstance(made, str) and made[0].teardown:
                recipe, start = made
                try:
                    with self._context(start, self._folder.setups / key) as context:
                        run_hooks(recipe.teardown, context, trusted=True)
                except (FairtrialError, OSError) as error:
                    yield f"A clean-up hook failed: {error}"
        self._made.clear()

    def _make(self, recipe: Recipe, logs: Path) -> Start:
        built = self._pinned(recipe, logs / PINNED)
        start = Start(Snapshot(built.base), built)
        if not recipe.setup:
            return start
        with self._context(start, logs) as context:
            run_hooks(recipe.setup, context, trusted=True)
            snapshot = context.lent.capture(after_hooks=True).snapshot
            path = _workspace_path(context)
        return Start(
            snapshot, built, context.notes, tuple(context.flags), False, recipe.setup, path
        )

    def _pinned(self, recipe: Recipe, file: Path) -> Built:
        """A resumed run keeps its base, although the user's files or a branch may have moved on."""
        if file.exists():
            return from_json(file.read_bytes(), Built, file)
        shop = self._shop
        built = build_base(
            shop.store, recipe, shop.options.caches, shop.policy.private, shop.policy.hidden
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, to_json(built))
        return built

    @contextmanager
    def _context(self, start: Start, logs: Path) -> Iterator[Context]:
        with self._shop.folders.lend(self._shop.archive.tree(start.snapshot)) as lent:
            yield Context(self._shop, lent, logs, deepcopy(start.notes))
