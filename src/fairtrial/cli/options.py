"""The flags that every command that runs trials takes."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import click
from click.core import ParameterSource
from msgspec.structs import replace

from fairtrial.model import Network, Options

Callback = Callable[..., Any]

MOST_WORKERS, MOST_REPEATS = 4096, 100_000

_AMOUNT = click.FloatRange(0, 1e12, min_open=True)
_FLAGS: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "workers": ("--workers", "N", "Trials at once.", {"type": click.IntRange(1, MOST_WORKERS)}),
    "repeat": (
        "--repeat",
        "N",
        "Attempts at each task.",
        {"type": click.IntRange(1, MOST_REPEATS)},
    ),
    "timeout": (
        "--timeout",
        "SECONDS",
        "Time limit; 0 for none.",
        {"type": click.FloatRange(0, 1e9)},
    ),
    "retries": ("--retries", "N", "More tries after an error.", {"type": click.IntRange(0, 100)}),
    "budget.usd": ("--budget", "USD", "The most that the run may cost.", {"type": _AMOUNT}),
    "budget.tokens": ("--budget-tokens", "N", "The same, in tokens.", {"type": click.IntRange(1)}),
    "trial_budget.usd": ("--trial-budget", "USD", "The most for one trial.", {"type": _AMOUNT}),
    "trial_budget.tokens": (
        "--trial-budget-tokens",
        "N",
        "The same, in tokens.",
        {"type": click.IntRange(1)},
    ),
    "prices": (
        "--prices",
        "FILE",
        "Prices to use first.",
        {"type": click.Path(exists=True, resolve_path=True)},
    ),
    "network": (
        "--network",
        "",
        "What agents may reach.",
        {"type": click.Choice(get_args(Network))},
    ),
    "allow_hosts": (
        "--allow-host",
        "HOST[:PORT]",
        "Let agents reach this too.",
        {"multiple": True},
    ),
    "pass_env": ("--pass-env", "NAME", "Pass a variable into the sandbox.", {"multiple": True}),
    "caches": (
        "--cache",
        "PATH",
        "Start each trial with a private copy of this cache.",
        {"multiple": True, "type": click.Path(exists=True, resolve_path=True)},
    ),
    "sandbox": (
        "--sandbox",
        "NAME",
        "auto, bwrap, podman, docker, container, seatbelt or none.",
        {},
    ),
    "limits.memory_mb": (
        "--max-memory",
        "MB",
        "Memory for each trial.",
        {"type": click.IntRange(16)},
    ),
    "limits.processes": (
        "--max-processes",
        "N",
        "Processes for each trial.",
        {"type": click.IntRange(8)},
    ),
    "limits.disk_mb": (
        "--max-disk",
        "MB",
        "What each trial may write.",
        {"type": click.IntRange(1)},
    ),
    "scheduler": ("--scheduler", "ADDRESS", "Run the trials on this Dask cluster.", {}),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print only a JSON object.")


def with_run_options(
    aliases: Mapping[str, Sequence[str]] | None = None, **defaults: Any
) -> Callable[[Callback], Callback]:
    """Add the flags, and pass `options` and `as_json`. `aliases` gives a flag further names."""
    base = Options(**defaults)

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def collect(**values: Any) -> Any:
            others = {name: v for name, v in values.items() if name not in map(_parameter, _FLAGS)}
            return callback(options=given_over(base), **others)

        decorated = json_option(collect)
        for field, (flag, metavar, text, settings) in reversed(_FLAGS.items()):
            names = (flag, *(aliases or {}).get(flag, ()), _parameter(field))
            default = functools.reduce(getattr, field.split("."), base)
            text += f"  [default: {default}]" if default else ""
            decorated = click.option(*names, metavar=metavar or None, help=text, **settings)(
                decorated
            )
        return decorated

    return decorate


run_options = with_run_options()


def given_over(options: Options) -> Options:
    """These options, changed by the flags that the user gave."""
    values = click.get_current_context().params
    for field in _FLAGS:
        if was_given(_parameter(field)):
            outer, _, inner = field.partition(".")
            value = values[_parameter(field)]
            if value != value:
                raise click.BadParameter("it is not a number", param_hint=_FLAGS[field][0])
            value = replace(getattr(options, outer), **{inner: value}) if inner else value
            options = replace(options, **{outer: value})
    if was_given("workers") or was_given("scheduler"):
        options = replace(options, fill_cluster=not was_given("workers"))
    return options


def was_given(parameter: str) -> bool:
    source = click.get_current_context().get_parameter_source(parameter)
    return source not in (None, ParameterSource.DEFAULT)


def refuse(flag: str, reason: str) -> Callable[[Callback], Callback]:
    """A replaced tool's flag that fairtrial does not have, with or without a value."""

    def complain(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
        if value is not None:
            raise click.UsageError(f"{flag} is not supported: {reason}")

    return click.option(
        flag,
        is_flag=False,
        flag_value="",
        hidden=True,
        expose_value=False,
        is_eager=True,
        callback=complain,
    )


def taking_many(flag: str) -> type[click.Command]:
    """A command that reads `FLAG a b` as `FLAG a FLAG b`, up to the next flag or folder."""

    class Command(click.Command):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            spelled: list[str] = []
            for arg in args:
                is_value = not (arg.startswith("-") or "/" in arg or os.path.isdir(arg))
                spelled += [flag, arg] if is_value and spelled[-2:-1] == [flag] else [arg]
            return super().parse_args(ctx, spelled)

    return Command


def _parameter(field: str) -> str:
    return field.replace(".", "_")
