"""A suite's `workspace` and `extensions`, as a recipe and hooks for the engine."""

from fairtrial.evals.workspaces.planning import Case, Setup, Workspaces
from fairtrial.evals.workspaces.secrecy import Answers

__all__ = ["Answers", "Case", "Setup", "Workspaces"]
