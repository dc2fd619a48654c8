"""What the user asked `fairtrial eval` to do."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, convert

from fairtrial.evals.suites.nouns import Repeat
from fairtrial.model import Plan


class Request(Struct, frozen=True, omit_defaults=True):
    """It is stored with the plan, so that `regrade` can read the same suites again."""

    paths: tuple[str, ...]
    """Suite files, folders, globs, and `!` exclusions."""
    cwd: str
    """Where relative paths start."""
    targets: tuple[str, ...] = ()
    targets_file: str | None = None
    grader_target: str | None = None
    grader_model: str | None = None
    """`provider:model`, which judges in place of a target."""
    threshold: float | None = None
    test_ids: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """`name` selects the suites with that tag, and `name=value` labels the run."""
    exclude_tags: tuple[str, ...] = ()
    experiment: str | None = None
    output: str | None = None
    workers_given: bool = False
    """Whether the options' workers come from the user, and so beat the suite's."""
    rerun_failed: str | None = None
    retry_errors: str | None = None
    carry_over: bool = False
    builtin_allagents: bool = False
    workspace_path: str | None = None
    transcript: str | None = None
    """A file of recorded sessions, which takes the place of every target."""


class Facts(Struct, frozen=True):
    """What the door keeps in a plan's `data`."""

    request: Request
    output: str
    labels: dict[str, str]
    repeats: dict[str, Repeat]
    """For each task that has more than one attempt."""
    earlier: str | None
    """The results that this run redoes a part of."""
    kept: list[dict[str, Any]]
    """Their rows that it does not redo."""

    @classmethod
    def of(cls, plan: Plan) -> Facts:
        return convert(plan.data, cls)
