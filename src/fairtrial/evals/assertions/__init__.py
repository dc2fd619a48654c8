"""AgentV's assertions, read into graders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fairtrial.evals.assertions.context import Context
from fairtrial.model import Part

__all__ = ["Context", "parse", "parse_conversation"]


def parse(entries: Sequence[Any], context: Context) -> tuple[Part, ...]:
    """A grader for each of a test's assertions. What is wrong goes to `context.problems`."""
    raise NotImplementedError


def parse_conversation(
    turns: Sequence[Sequence[Any]],
    entries: Sequence[Any],
    context: Context,
    aggregation: str = "mean",
    stop_on_failure: bool = False,
) -> tuple[Part, ...]:
    """The grader of a conversation, from each turn's assertions and the test's own."""
    raise NotImplementedError
