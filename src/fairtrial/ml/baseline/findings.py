"""What a search found, and the two scripts that follow from it."""

from __future__ import annotations

from pathlib import Path
from pprint import pformat
from string import Template
from typing import Any

from msgspec import Struct

SCRIPTS = Path(__file__).parent / "scripts"


class Member(Struct, frozen=True):
    weight: float
    settings: dict[str, Any]
    most_rows: int | None
    calibration: tuple[float, ...]


class Attempt(Struct, frozen=True):
    settings: dict[str, Any]
    loss: float | None
    out_of_time: bool


class Findings(Struct, frozen=True):
    """`search_state/summary.json`."""

    rows: int
    search_rows: int
    groups: int
    gaps: int
    labels: dict[str, float]
    """Rows in each class, or the least, median and greatest label."""
    columns: dict[str, str]
    unused: list[str]
    blocks: list[tuple[str, str, int]]
    """The name, part and width of each block of features."""
    folds: int
    trials: list[Attempt]
    inherited: int
    """How many of the trials come from earlier iterations."""
    exhausted: bool
    """Whether it gained nothing on those, and gave up for that reason, not for time."""
    members: list[Member]
    class_weights: tuple[float, ...]


def scripts(found: Findings, metric: str, classes: tuple[int, ...], seed: int) -> dict[str, str]:
    """The two scripts, by their paths. Names from the data enter them only as Python literals."""
    train = Template((SCRIPTS / "train.py.in").read_text()).substitute(
        task=f"Task(metric={metric!r}, classes={classes!r}, seed={seed!r})",
        columns="{\n" + "".join(f"    {k!r}: {v!r},\n" for k, v in found.columns.items()) + "}",
        members="[\n" + "".join(map(_member, found.members)) + "]",
        class_weights=repr(found.class_weights),
    )
    inference = (SCRIPTS / "inference.py.in").read_text()
    return {"model_training/train.py": train, "model_inference/inference.py": inference}


def _member(member: Member) -> str:
    lines = []
    for name in member.__struct_fields__:
        if value := getattr(member, name):
            start = f"        {name}="
            text = pformat(value, width=99 - len(start), compact=True, sort_dicts=False)
            lines.append(start + text.replace("\n", "\n" + " " * len(start)) + ",\n")
    return f"    Member(\n{''.join(lines)}    ),\n"
