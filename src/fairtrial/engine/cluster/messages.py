"""What the client and a worker tell each other."""

from __future__ import annotations

from typing import TypeVar

from msgspec import Struct

from fairtrial.engine.cluster.parcels import Batch, Item
from fairtrial.engine.starts import Start
from fairtrial.model import Snapshot, Trial
from fairtrial.store import Secrets, from_json, to_json

T = TypeVar("T")


def without_keys(value: object, secrets: Secrets) -> bytes:
    """JSON with the name of each key in place of its value."""
    return secrets.blank_reversibly(to_json(value))


def with_keys(content: bytes, kind: type[T], secrets: Secrets) -> T:
    """The same value, with this machine's keys of those names."""
    return from_json(secrets.restore(content, "the plan"), kind, "the plan")


class Visit(Struct, frozen=True):
    """A run, as a worker needs to know it."""

    id: str
    ledger: str
    run_id: str
    plan: bytes
    """Without its trials."""
    roots: dict[str, int]
    """The client's files and folders that the trials name, and their inode numbers."""
    links: dict[str, str]
    """The links on the way to them."""
    landmark: str
    """A folder that only a worker on the client's own file system can see."""


class Demands(Struct, frozen=True):
    """What the preflight asks of a worker."""

    trials: bytes
    agents: bool
    installed: tuple[str, ...]
    """Paths among the client's system and tools, which do not travel."""
    fixed_paths: bool
    """Whether set-up has run on the client, and may have baked in the workspace's path."""
    machine: str
    """The client's host name."""


class Order(Struct, frozen=True):
    trial: Trial
    start: Start


class Job(Struct, frozen=True):
    """One trial. Its snapshots name their base by the hash of the base's entries."""

    order: bytes
    earlier: bytes
    """The trial's record so far."""
    snapshots: tuple[Snapshot, ...]
    transcript: str | None
    """The blob with the agent's transcript, if only the grading is left to do."""


class Done(Struct, frozen=True):
    worker: str
    parcel: str
    """The name under which the worker keeps the files until they are fetched."""
    record: bytes
    blobs: list[Item]
    logs: list[Item]
    said: list[str]
    enclosed: tuple[list[Batch], list[Batch]] | None = None
    """The blobs and the logs themselves, if they are few."""
