"""Flat CSV files, which hold inputs and labels side by side."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from fairtrial.formats import Findings, did_you_mean
from fairtrial.formats.tables import Table, plain_numbers, write_table
from fairtrial.ml.data.labels import Labels, check_ids, number
from fairtrial.ml.data.metadata import Metadata
from fairtrial.model import InputError, Problem

_USUAL_LABELS = ("numeric_label", "label", "class", "target", "y")
_GAPS = frozenset({"", "na", "n/a", "nan", "null"})
_GROUPED_DIGITS = re.compile(r"[-+]?\d{1,3}([,. \u00a0\u202f']\d{3})+([.,]\d+)?")
_PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d*")
_FULL_WIDTH = re.compile("[\\uff01-\\uff5e]+")
_SUMMARY = re.compile(r"(grand )?total:?|sum:?", re.IGNORECASE)


def open_flat(file: Path, metadata: Metadata) -> Table:
    named = (metadata.label_column, metadata.id_column or "id", *metadata.input_columns)
    return Table(file, [*filter(None, named), *([] if metadata.label_column else _USUAL_LABELS)])


def name_columns(table: Table, metadata: Metadata) -> tuple[str, tuple[str, ...]]:
    """The label's column and the inputs' columns, as the training file has them."""
    label = metadata.label_column
    if label is None:
        usual = [name for name in _USUAL_LABELS if table.find(name) is not None]
        if len(usual) != 1:
            fix = "Name it as label_column in metadata.json, or pass --label-column."
            raise InputError(
                Problem("which column holds the label is not said", table.path, 1, fix)
            )
        label = usual[0]
    taken = (_position(table, label, "label_column"), _id_position(table, metadata))
    # A column with no name is the row number that pandas and R write.
    inputs = tuple(name for at, name in enumerate(table.header) if name and at not in taken)
    if not inputs:
        raise InputError(Problem("has no column besides the id and the label", table.path, 1))
    return table.header[taken[0]], inputs


def convert(
    table: Table, split: str, metadata: Metadata, folder: Path, found: Findings
) -> Labels | None:
    """Write `folder/data.csv`, without the label. Gives the labels, if there are any."""
    id_at, label_at = _id_position(table, metadata), table.find(metadata.label_column or "")
    positions = [_position(table, name, "training input") for name in metadata.input_columns]
    columns = table.columns(*range(len(table.header)))
    ids = [f"{split}-{row}" for row in range(len(columns[0]))] if id_at is None else columns[id_at]
    check_ids(table, ids)
    if _SUMMARY.fullmatch(columns[0][-1]) and columns[0].count(columns[0][-1]) == 1:
        raise table.error(len(ids) - 1, "the last row is a total, not a sample", "Delete it.")
    inputs = [_tidy(table, columns[at], at, found) for at in positions]
    names = [f"{name}_" if name.casefold() == "id" else name for name in metadata.input_columns]
    folder.mkdir(parents=True)
    write_table(folder / "data.csv", ["id", *names], zip(ids, *inputs, strict=True))
    if label_at is None:
        return None
    numeric = label_at == table.find("numeric_label")
    return Labels(table, ids, columns[label_at], label_at, numeric)


def _id_position(table: Table, metadata: Metadata) -> int | None:
    if metadata.id_column is None:
        return table.find("id")
    return _position(table, metadata.id_column, "id_column")


def _position(table: Table, name: str, role: str) -> int:
    position = table.find(name)
    if position is None:
        fix = did_you_mean(name, table.header) or f"It has: {', '.join(table.header)[:200]}."
        message = f"the column '{name}' ({role}) is missing"
        raise InputError(Problem(message, table.path, table.header_line, fix))
    return position


def _tidy(table: Table, cells: Sequence[str], position: int, found: Findings) -> Sequence[str]:
    """A column of numbers must not pass for text because of how some of them are written."""
    written = cells
    if _FULL_WIDTH.search("".join(cells)):
        cells = [_FULL_WIDTH.sub(lambda run: normalize("NFKC", run[0]), cell) for cell in cells]
    cells = plain_numbers(cells)
    sample = [cell for cell in cells[:: max(1, len(cells) // 1000)] if cell.lower() not in _GAPS]
    numbers = sum(
        bool(_PLAIN_NUMBER.fullmatch(cell) or _GROUPED_DIGITS.fullmatch(cell) or number(cell))
        for cell in sample
    )
    if numbers <= 0.8 * len(sample):
        return written
    odd = {cell for cell in set(cells) if number(cell) is None and cell.lower() not in _GAPS}
    if not odd:
        return cells
    grouped = set(filter(_GROUPED_DIGITS.fullmatch, odd))
    row = next(row for row, cell in enumerate(cells) if cell in (grouped or odd))
    message = f"{table.header[position]} is '{cells[row][:40]}', among numbers"
    if grouped:
        raise table.error(row, message, "Write numbers like 1234.5, with no thousands separator.")
    fix = "The column may be read as text. Leave a cell empty where the value is not known."
    found.add(table.error(row, message, fix).problems, as_warnings=True)
    return cells
