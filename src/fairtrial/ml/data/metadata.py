"""`metadata.json`, as the user writes it and as preparation completes it."""

from __future__ import annotations

from operator import itemgetter
from pathlib import Path
from typing import Literal

from msgspec import Struct

from fairtrial.formats import Findings, read_json
from fairtrial.model import InputError, Problem
from fairtrial.store import from_json

TASK_TYPES = ("classification", "regression")

InputKind = Literal["table", "files", "opaque"]


class Metadata(Struct, frozen=True, kw_only=True):
    task_type: str
    label_to_scalar: dict[str, int] | None = None
    positive_class: str | None = None
    negative_class: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    group_column: str | None = None
    numeric_label_col: str = "numeric_label"
    splits: dict[str, int | None] = {}
    input_structure: tuple[str, ...] = ()
    input_kind: InputKind = "opaque"
    """How `input/` is keyed: by a table's id column, by file names, or in some other way."""
    input_columns: tuple[str, ...] = ()
    """The columns that flat CSV files gave to `input/data.csv`, after `id`."""
    mergeable: bool = False
    """Whether rows of `train/` and `validation/` can be put in one folder."""

    @property
    def classes(self) -> tuple[int, ...]:
        return tuple(sorted(set((self.label_to_scalar or {}).values())))

    @property
    def class_names(self) -> dict[int, str]:
        return {number: name for name, number in (self.label_to_scalar or {}).items()}

    @classmethod
    def load(cls, folder: Path) -> Metadata:
        """That of a prepared dataset."""
        file = folder / "metadata.json"
        return from_json(file.read_bytes(), cls, file)


class Overrides(Struct, frozen=True, omit_defaults=True):
    """What the command line says in place of `metadata.json`."""

    task_type: str | None = None
    label_column: str | None = None
    label_to_scalar: dict[str, int] | None = None


def read_metadata(file: Path, overrides: Overrides, found: Findings) -> Metadata:
    """What the user says of a dataset. The file need not exist."""
    written = read_json(file) if file.exists() else {}
    if not isinstance(written, dict):
        fix = 'Write it like {"task_type": "classification"}.'
        raise InputError(Problem("must hold one JSON object", str(file), fix=fix))
    found.unknown(written, Metadata.__struct_fields__)
    task_type = overrides.task_type or found.choice(written, "task_type", TASK_TYPES)
    names = found.mapping(written, "label_to_scalar")
    mapping = {name.strip(): found.integer(names, name, 0) for name in names}
    positive, negative, label_column, id_column, group_column = (
        found.text(written, key, "").strip() or None
        for key in ("positive_class", "negative_class", "label_column", "id_column", "group_column")
    )
    if (positive is None) != (negative is None) or (positive and positive == negative):
        message = "positive_class and negative_class must name two classes"
        found.error(message, written, fix="Give both, or neither.")
    elif positive and negative:
        if mapping not in ({}, {negative: 0, positive: 1}):
            message = "label_to_scalar disagrees with positive_class and negative_class"
            found.error(message, written, "label_to_scalar", "Keep one or the other.")
        mapping = {negative: 0, positive: 1}
    found.raise_problems()
    mapping = overrides.label_to_scalar or dict(sorted(mapping.items(), key=itemgetter(1, 0)))
    if task_type is None:
        fix = "Set it to classification or regression there, or pass --task-type."
        raise InputError(Problem("the task_type is not given", str(file), fix=fix))
    return Metadata(
        task_type=task_type,
        label_to_scalar=mapping if mapping and task_type == "classification" else None,
        positive_class=positive,
        negative_class=negative,
        label_column=overrides.label_column or label_column,
        id_column=id_column,
        group_column=group_column,
    )
