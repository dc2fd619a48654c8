"""AgentV's assertions, read into graders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fairtrial.evals.assertions.context import Context
from fairtrial.evals.assertions.entries import read_entries
from fairtrial.model import Part

__all__ = ["Context", "parse", "parse_conversation"]


def parse(entries: Sequence[Any], context: Context) -> tuple[Part, ...]:
    """A grader for each of a test's assertions. What is wrong goes to `context.problems`."""
    return tuple(map(Part.of, read_entries(entries, context)))


def parse_conversation(
    turns: Sequence[Sequence[Any]],
    entries: Sequence[Any],
    context: Context,
    aggregation: str = "mean",
    stop_on_failure: bool = False,
) -> tuple[Part, ...]:
    """The grader of a conversation, from each turn's assertions and the test's own."""
    from fairtrial.evals.assertions.conversation import Conversation

    each_turn = tuple(read_entries(turn, context) for turn in turns)
    whole = read_entries(entries, context)
    if not whole and not any(each_turn):
        return ()
    return (
        Part.of(Conversation(each_turn, whole, context.threshold, aggregation, stop_on_failure)),
    )
