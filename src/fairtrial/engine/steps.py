"""A stage outside any run, for a door's own step or for a look at a stored workspace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from fairtrial.engine.room import Context, Room
from fairtrial.engine.workshop import Workshop, environment_of
from fairtrial.model import Options, Plan, Snapshot, Usage
from fairtrial.store import Store


@contextmanager
def step(
    store: Store,
    options: Options,
    *,
    trusted: bool = False,
    project: str | None = None,
    private: Sequence[str] = (),
    env_files: Sequence[str] = (),
    snapshot: Snapshot | None = None,
    workdir: str | None = None,
) -> Iterator[Room]:
    """The workspace is empty, or a throwaway copy of `snapshot`. No log outlasts the block."""
    plan = Plan("", "", (), options, project, private=tuple(private), env_files=tuple(env_files))
    with (
        closing(Workshop(store, plan, "", environment_of(plan), Usage())) as shop,
        shop.folders.lend(shop.archive.tree(snapshot) if snapshot else shop.empty) as lent,
        Room(Context(shop, lent, Path(shop.scratch), workdir=workdir), trusted=trusted) as room,
    ):
        yield room
