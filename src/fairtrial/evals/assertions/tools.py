"""Reads the assertions on tool calls."""

from __future__ import annotations

from typing import Any

from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import COMMON_KEYS
from fairtrial.formats import Map
from fairtrial.grading.trajectory import Minimums, SkillUse, Step, Trajectory
from fairtrial.grading.verdict import Scorer

_MODES = ("any_order", "in_order", "exact", "superset", "subset")


def trajectory(entry: Map, context: Context) -> Scorer | None:
    found = context.problems
    found.require(entry, "mode")
    mode: Any = found.choice(entry, "mode", _MODES)
    if mode is None:
        return None
    if mode == "any_order" and "expected" in entry and "minimums" not in entry:
        mode = "superset"
    keys = ("minimums",) if mode == "any_order" else ("expected", "args_match")
    entry = context.keys(entry, (*COMMON_KEYS, "mode", *keys))
    if found.require(entry, keys[0]) and not entry[keys[0]] and mode not in ("exact", "subset"):
        found.error(
            f"'{keys[0]}' is empty, so any calls would pass", entry, keys[0], "Name a tool."
        )
    if mode == "any_order":
        counts = found.mapping(entry, "minimums")
        return Minimums({tool: found.integer(counts, tool, 1, least=0) for tool in counts})
    match = _args_match(entry, "exact", context)
    steps = (_step(node, match, context) for node in found.mappings(entry, "expected"))
    return Trajectory(mode, tuple(steps))


def skill_trigger(entry: Map, context: Context) -> Scorer:
    found = context.problems
    entry = context.keys(entry, (*COMMON_KEYS, "skill", "should_trigger"))
    if found.require(entry, "skill") and entry["skill"] == "":
        found.wrong(entry, "skill", "a skill's name")
    return SkillUse(found.text(entry, "skill", ""), found.flag(entry, "should_trigger", True))


def _step(node: Map, default_match: Any, context: Context) -> Step:
    found = context.problems
    node = context.keys(node, ("tool", "args", "args_match", "max_duration_ms"))
    found.require(node, "tool")
    tool, limit = found.text(node, "tool", ""), found.number(node, "max_duration_ms", least=0)
    match = _args_match(node, default_match, context)
    if match == "ignore" or node.get("args") in (None, "any"):
        return Step(tool, max_duration_ms=limit)
    return Step(tool, found.mapping(node, "args"), match, limit)


def _args_match(node: Map, default: Any, context: Context) -> Any:
    if isinstance(node.get("args_match"), list):
        return tuple(context.problems.texts(node, "args_match")) or default
    choices = ("exact", "superset", "subset", "ignore")
    return context.problems.choice(node, "args_match", choices, default)
