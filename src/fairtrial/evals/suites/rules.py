"""Thresholds, repeats, time limits and budgets, wherever they are written."""

from __future__ import annotations

from fairtrial.evals.suites.nouns import NO_RULES, Allowance, Repeat, Rules
from fairtrial.formats import Findings, Map

STRATEGIES = ("pass_any", "pass_all", "mean", "confidence_interval")
MOST_ATTEMPTS = 10_000
RUN_KEYS = ("threshold", "repeat", "timeout_seconds", "budget_usd")


def read_rules(node: Map, found: Findings, keys: tuple[str, ...] = RUN_KEYS) -> Rules:
    """Those of `keys` that `node` sets."""
    if node.keys().isdisjoint(keys):
        return NO_RULES
    node = node.without(*(key for key in RUN_KEYS if key not in keys))
    usd = found.number(node, "budget_usd", least=0)
    return Rules(
        found.number(node, "threshold", least=0, most=1),
        _repeat(node, found),
        found.number(node, "timeout_seconds", least=0),
        None if usd is None else Allowance(usd, node),
    )


def read_run(owner: Map, found: Findings) -> Rules:
    """The `run` of a test or an import."""
    if "run" not in owner:
        return NO_RULES
    run = found.mapping(owner, "run")
    found.unknown(run, RUN_KEYS)
    return read_rules(run, found)


def _repeat(owner: Map, found: Findings) -> Repeat | None:
    repeat = owner.get("repeat")
    if not isinstance(repeat, Map):
        count = found.integer(owner, "repeat", least=1, most=MOST_ATTEMPTS)
        return None if count is None else Repeat(count)
    found.unknown(repeat, Repeat.__struct_fields__)
    found.require(repeat, "count")
    return Repeat(
        found.integer(repeat, "count", 1, least=1, most=MOST_ATTEMPTS),
        found.choice(repeat, "strategy", STRATEGIES, "pass_any"),
        found.flag(repeat, "early_exit"),
        found.number(repeat, "cost_limit_usd", least=0),
    )
