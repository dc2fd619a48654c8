"""What the shell offers for an argument, by the argument's name."""

from __future__ import annotations

import os
from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from fairtrial.model import InputError
from fairtrial.store import Store


def teach(command: click.Command) -> None:
    """Click completes flags, choices and its own paths. This adds runs, trials and other paths."""
    for parameter in command.params:
        if complete := _BY_NAME.get((parameter.metavar or parameter.name or "").upper()):
            parameter.shell_complete = complete  # type: ignore[method-assign]
    for inner in getattr(command, "commands", {}).values():
        teach(inner)


def _runs(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    return _starting(incomplete, ["latest", *Store().run_ids()])


def _trials(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    with suppress(InputError, OSError):
        return _starting(incomplete, sorted(os.listdir(Store().run(ctx.params["run"]).trials)))
    return []


def _paths(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="file")]


def _starting(incomplete: str, names: list[str]) -> list[CompletionItem]:
    return [CompletionItem(name) for name in names if name.startswith(incomplete)]


_BY_NAME = {
    **dict.fromkeys(("RUN", "[RUN]...", "RUN [RUN]..."), _runs),
    **dict.fromkeys(("TASK_DIR", "SUITE...", "DIR", "FILE", "PATH"), _paths),
    "TRIAL": _trials,
}
