"""A thinking level in a provider's own terms, for the CLIs that have no flag to do that."""

from __future__ import annotations

import re
from typing import Any

BUDGETS = {"off": 0, "minimal": 1024, "low": 2048, "medium": 8192, "high": 16000, "max": 24576}
"""Tokens, for the older models that take no level."""

_OLDER_CLAUDE = r"claude-(3|\w+-4([-.][015])?(-\d{8})?$)"


def for_gemini(level: str, model: str | None) -> dict[str, Any]:
    if level == "off" or "gemini-2" in (model or ""):
        return {"thinkingConfig": {"thinkingBudget": BUDGETS.get(level, BUDGETS["max"])}}
    return {"thinkingConfig": {"thinkingLevel": level}}


def for_anthropic(level: str, model: str | None) -> dict[str, Any]:
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    if "claude" in (model or "") and not re.search(_OLDER_CLAUDE, model or ""):
        return {"thinking": {"type": "adaptive"}, "effort": level}
    return {"thinking": {"type": "enabled", "budgetTokens": BUDGETS.get(level, BUDGETS["max"])}}


def for_openai(level: str | None) -> str | None:
    return "none" if level == "off" else level
