"""Dividing and merging `input/` folders, for tables with an id column and files named by id."""

from __future__ import annotations

import filecmp
import os
import re
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, compress, islice, pairwise, repeat
from pathlib import Path

from msgspec.structs import replace

from fairtrial.formats.tables import Table
from fairtrial.ml.data.metadata import InputKind
from fairtrial.ml.folders import link, walk
from fairtrial.model import InputError, Problem


class KeyedTable:
    """A table with an id column. Its rows are copied as they were written, byte for byte."""

    def __init__(self, table: Table, id_position: int) -> None:
        self.table = table
        self.id_position = id_position
        self.ids: list[str] = []
        self._starts = array("q")
        for line, cells in table.numbered():
            self.ids.append(cells[id_position].strip())
            self._starts.append(line)

    @classmethod
    def open(cls, path: str) -> KeyedTable | None:
        """Raises `InputError` for a table that cannot be read."""
        if not path.lower().endswith((".csv", ".tsv")):
            return None
        table = Table(path, ["id"])
        position = table.find("id")
        return None if position is None else cls(table, position)

    @property
    def form(self) -> tuple[str, ...]:
        return (self.table.separator, *self.table.header)

    def lines(self, wanted: Collection[str], *, with_header: bool) -> Iterator[str]:
        starts = self._starts
        lengths = [end - start for start, end in pairwise(starts)]
        keep = [name in wanted for name in self.ids]
        each_line = chain(chain.from_iterable(map(repeat, keep, lengths)), repeat(keep[-1]))
        with open(self.table.path, encoding="utf-8", newline="") as file:
            header = list(islice(file, starts[0] - 1))
            yield from header if with_header else ()
            for line in compress(file, each_line):
                yield _ended(line)

    def rearranged(self, names: Mapping[str, str]) -> Iterator[str]:
        """The header, and then the rows of these ids in this order, each under its new name."""
        with open(self.table.path, encoding="utf-8", newline="") as file:
            yield from islice(file, self._starts[0] - 1)
            lengths = [*(end - start for start, end in pairwise(self._starts)), None]
            rows: dict[str, list[str]] = {name: [] for name in names}
            for name, length in zip(self.ids, lengths, strict=True):
                row = "".join(islice(file, length))
                if name in rows:
                    rows[name].append(_ended(row))
        mark = re.escape(self.table.separator)
        before_id = re.compile(rf'(?:(?: *(?:"[^"]*")++)?[^{mark}]*{mark}){{{self.id_position}}}')
        # A first column with no name is the row number that pandas and R write.
        row_number = None if self.table.header[0] else re.compile(rf'^"?\d+"?(?={mark})')
        for place, (name, new_name) in enumerate(names.items()):
            for written in rows[name]:
                row = row_number.sub(str(place), written) if row_number else written
                at = found.end() if (found := before_id.match(row)) else 0
                yield row[:at] + row[at:].replace(name, new_name, 1)


class Inputs:
    """One split's `input/`, with each file traced to the ids that it holds."""

    def __init__(self, folder: Path, ids: Collection[str]) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        """The id that each file is named by."""
        self.tables: dict[str, KeyedTable] = {}
        self.unlabelled: list[str] = []
        """Files among those named by id, whose own id has no label."""
        self.others: list[str] = []
        self.faults: list[Problem] = []
        """Why tables among the others could not be read."""
        known = set(ids)
        strangers = []
        for path, entry in walk(folder):
            if entry.is_file():
                if owner := _owner(path, known):
                    self.files[path] = owner
                else:
                    strangers.append(path)
        places = set(map(_place, self.files))
        for path in strangers:
            if _place(path) in places:
                self.unlabelled.append(path)
            elif (table := self._open(path)) and table.ids:
                self.tables[path] = table
                if isinstance(ids, list) and table.ids == ids:
                    table.ids = ids  # A million ids need not be held twice.
            else:
                self.others.append(path)
        self.missing = known.difference(self.files.values(), *(t.ids for t in self.tables.values()))
        """Ids with no input that can be traced."""

    def _open(self, path: str) -> KeyedTable | None:
        try:
            return KeyedTable.open(f"{self.folder}/{path}")
        except InputError as error:
            self.faults.append(
                replace(error.problems[0], file=f"{self.folder.parent.name}/input/{path}")
            )
            return None


def kind_of(splits: Sequence[Inputs]) -> InputKind:
    """`opaque` unless every id is traced, and any other file is the same in every split."""
    first = splits[0]
    if any(split.missing or split.others != first.others for split in splits):
        return "opaque"
    # In a lone split, such a file could be an array whose rows follow those of a table.
    if first.others and len(splits) == 1:
        return "opaque"
    for split in splits[1:]:
        if any(filecmp.cmpfiles(first.folder, split.folder, first.others, shallow=False)[1:]):
            return "opaque"
    return "table" if first.tables else "files"


def can_merge(one: Inputs, other: Inputs) -> bool:
    forms = [{path: table.form for path, table in each.tables.items()} for each in (one, other)]
    return forms[0] == forms[1]


def assemble(
    parts: Sequence[tuple[Inputs, Collection[str]]],
    folder: Path,
    names: Mapping[str, str] | None = None,
) -> None:
    """Make an `input/` folder that holds the given ids of each part, and no others.

    For a lone part, `names` may give the order of the ids in its tables, and what to call them.
    """
    first = parts[0][0]
    shared = [(first, path) for path in first.others]
    own = [(of, path) for of, ids in parts for path, name in of.files.items() if name in ids]
    paths = chain(first.tables, (path for _, path in shared + own))
    for parent in {"", *map(os.path.dirname, paths)}:
        os.makedirs(folder / parent, exist_ok=True)
    for inputs, path in shared + own:
        link(f"{inputs.folder}/{path}", f"{folder}/{path}")
    for path in first.tables:
        with open(folder / path, "w", encoding="utf-8", newline="") as file:
            for inputs, ids in parts:
                table = inputs.tables[path]
                file.writelines(
                    table.rearranged(names)
                    if names
                    else table.lines(ids, with_header=inputs is first)
                )


def are_row_numbers(inputs: Inputs, ids: Collection[str], total: int) -> bool:
    """Whether ids such as `17` or `test-17` only count the `total` rows, and name nothing else."""
    if inputs.files or inputs.others:
        return False
    prefix = next(iter(ids)).rstrip("0123456789")
    numbered = re.compile(rf"{re.escape(prefix)}([0-9]{{1,18}})")
    return all(found and int(found[1]) < 10 * total for found in map(numbered.fullmatch, ids))


def ids_in(folder: Path, kind: InputKind) -> list[str] | None:
    """The ids of an input that comes with no labels, where a table tells them."""
    if kind != "table":
        return None
    tables = Inputs(folder, ()).tables.values()
    return list(dict.fromkeys(name for table in tables for name in table.ids if name)) or None


def _owner(path: str, ids: Collection[str]) -> str | None:
    """The id that a file is named by: `a.png`, `a.nii.gz`, `a/scan.png`, or its path."""
    *folders, name = path.split("/")
    below_top = path.partition("/")[2]
    for candidate in (name.rpartition(".")[0], name, name.partition(".")[0], path, below_top):
        if candidate in ids:
            return candidate
    return next((folder for folder in reversed(folders) if folder in ids), None)


def _ended(line: str) -> str:
    return line if line.endswith(("\n", "\r")) else line + "\n"


def _place(path: str) -> tuple[str, str]:
    return path.rpartition("/")[0], path.rpartition(".")[2]
