"""Ids and labels as users write them, checked and turned into numbers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from unicodedata import normalize

from msgspec import Struct

from fairtrial.formats import Findings, did_you_mean
from fairtrial.formats.tables import Table
from fairtrial.ml.data.metadata import Metadata
from fairtrial.model import InputError, Problem

MOST_CLASSES = 10_000
_MOSTLY = 0.9
_MANY = 10


class Labels(Struct, frozen=True):
    """One split's labels, still as text."""

    table: Table
    ids: list[str]
    cells: list[str]
    position: int
    """The label's column in `table`."""
    are_class_numbers: bool = False
    groups: list[str] | None = None
    """Each row's value of `group_column`, where this table has that column."""


def read_labels(file: Path, metadata: Metadata, found: Findings) -> Labels:
    """A `labels.csv` with `id,numeric_label` or `id,label`."""
    table = Table(file, ["id", "numeric_label", "label"])
    id_at, label_at = table.find("id"), table.find("numeric_label", "label")
    if id_at is None or label_at is None:
        message = f"the columns are {', '.join(table.header)[:200]}"
        fix = "It needs id, and numeric_label or label."
        raise InputError(Problem(message, table.path, table.header_line, fix))
    group_at = table.find(metadata.group_column) if metadata.group_column else None
    for at, name in enumerate(table.header):
        if at not in (id_at, label_at, group_at):
            message = f"the column '{name}' is left out"
            found.add([Problem(message, table.path, table.header_line)], as_warnings=True)
    ids, cells, *groups = table.columns(id_at, label_at, *([] if group_at is None else [group_at]))
    check_ids(table, ids)
    numeric = label_at == table.find("numeric_label")
    return Labels(table, ids, cells, label_at, numeric, groups[0] if groups else None)


def check_ids(table: Table, ids: list[str]) -> None:
    if not ids:
        raise InputError(Problem("has no rows", table.path, fix="Add some, or delete the split."))
    if len(set(ids)) == len(ids) and all(ids) and "".join(ids).isprintable():
        return
    seen = set()
    for row, name in enumerate(ids):
        if not name or not name.isprintable():
            what = f"{name!r} holds an invisible character" if name else "is blank"
            raise table.error(row, f"the id {what}", "Give each row an id of its own.")
        if name in seen:
            raise table.error(row, f"the id '{name}' is repeated", "Give each row its own id.")
        seen.add(name)


def encode(
    splits: Mapping[str, Labels], metadata: Metadata
) -> tuple[dict[str, list[float]], dict[str, int] | None]:
    """Each split's labels as numbers, and the number of each class."""
    if metadata.task_type == "regression":
        return {name: as_numbers(labels, metadata) for name, labels in splits.items()}, None
    public = [labels for name, labels in splits.items() if name != "test"]
    mapping = metadata.label_to_scalar or _number_classes(public)
    encoded = {name: _apply(mapping, labels, metadata) for name, labels in splits.items()}
    if len(set(encoded["train"])) < 2:
        fix = "Classification needs two classes or more."
        raise InputError(Problem("all rows have the same label", public[0].table.path, fix=fix))
    return encoded, mapping


def as_numbers(labels: Labels, metadata: Metadata) -> list[float]:
    """For a task whose classes, if it has any, are already numbered."""
    if metadata.label_to_scalar:
        return _apply(metadata.label_to_scalar, labels, metadata)
    return labels.table.numbers(labels.cells, labels.position)


def number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _class_name(cell: str) -> str:
    """Spreadsheets write the class 1 as 1.0 too."""
    value = number(cell)
    is_respelled = value is not None and value.is_integer() and not cell.isdigit()
    return str(int(value or 0)) if is_respelled else normalize("NFC", cell)


def _classes_in(labels: Labels) -> dict[str, str]:
    """The class that each distinct cell names."""
    names = {cell: _class_name(cell) for cell in dict.fromkeys(labels.cells)}
    for cell in names:
        if not cell:
            raise _at(labels, cell, "the label is blank", "Fill it in, or delete the row.")
        if cell.startswith("[") and cell.endswith("]"):
            raise _at(labels, cell, f"the label {cell} is a list", "Give each row one class.")
        if labels.are_class_numbers and not names[cell].lstrip("-").isdecimal():
            fix = "Call the column 'label' for class names, or set task_type to regression."
            raise _at(labels, cell, f"numeric_label is '{cell}', not a whole number", fix)
    return names


def _number_classes(splits: list[Labels]) -> dict[str, int]:
    """Sort the classes, by value if all are numbers, and count from 0."""
    names = {name for labels in splits for name in _classes_in(labels).values()}
    if len(names) > MOST_CLASSES:
        message = f"has {len(names):,} classes, and the limit is {MOST_CLASSES:,}"
        raise InputError(Problem(message, splits[0].table.path, fix="Is the task regression?"))
    if all(labels.are_class_numbers for labels in splits):
        return {str(value): value for value in sorted(map(int, names))}
    for labels in splits:
        _refuse_strays(labels, names)
    by_value = all(number(name) is not None for name in names)
    return {name: at for at, name in enumerate(sorted(names, key=float if by_value else str))}


def _refuse_strays(labels: Labels, names: set[str]) -> None:
    """A slip of the hand must not become a class of its own."""
    classes = _classes_in(labels)
    counts = Counter(map(classes.__getitem__, labels.cells))
    numbers = sum(count for name, count in counts.items() if number(name) is not None)
    spellings = Counter(name.casefold() for name in names)
    commonest = {_letters(name): name for name, _ in reversed(counts.most_common())}
    for cell, name in sorted(classes.items(), key=lambda item: counts[item[1]]):
        twin = commonest[_letters(name)]
        faults = {
            "is not a number, as the others are": numbers >= _MOSTLY * len(labels.cells),
            "also occurs in another letter case": spellings[name.casefold()] > 1,
            f"occurs once, and is much like {twin!r}": counts[name] == 1 and counts[twin] >= _MANY,
        }
        for fault in filter(faults.get, faults) if number(name) is None else ():
            fix = "Correct it. If it is a class of its own, list every class in label_to_scalar."
            raise _at(labels, cell, f"the label {cell!r} {fault}", fix)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, normalize("NFKC", text).casefold())) or text


def _apply(mapping: dict[str, int], labels: Labels, metadata: Metadata) -> list[float]:
    known = {_class_name(name): value for name, value in mapping.items()}
    names = _classes_in(labels)
    is_renamed = metadata.positive_class is not None and known.keys() >= set(names.values())
    if labels.are_class_numbers and not is_renamed:
        known = {str(value): value for value in mapping.values()}
        names = {cell: str(int(name)) for cell, name in names.items()}
    for cell, name in names.items():
        if name not in known:
            message = f"the class '{cell}' is not one of {', '.join(known)[:200]}"
            fix = "Every class must be in label_to_scalar, or else occur outside the test split."
            raise _at(labels, cell, message, did_you_mean(name, known) or fix)
    values = {cell: known[name] for cell, name in names.items()}
    return [values[cell] for cell in labels.cells]


def _at(labels: Labels, cell: str, message: str, fix: str) -> InputError:
    return labels.table.error(labels.cells.index(cell), message, fix)
