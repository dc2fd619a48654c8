"""An `input/` folder as one table, with a row for each id.

Tables and FASTA files give their columns. Files named by id give one column for each folder: the
text of a text file, or the `Path` of an image.
"""

from __future__ import annotations

import gzip
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from . import files
from .encoders.blocks import Array
from .files import Unreadable

_ID_CELL = r'(?i)(^|[,;|\t])[ "]*id[ "]*([,;|\t]|$)'
NAMINGS: dict[str, Callable[[str], str]] = {
    "stem": lambda path: os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0],
    "name": os.path.basename,
    "path": lambda path: path,
    "path in its folder": lambda path: path.partition("/")[2],
    "folder": lambda path: os.path.basename(os.path.dirname(path)),
}
"""The ways in which a file's path can give its id."""


def read_split(split: Path, text: Collection[str] = ()) -> tuple[pd.DataFrame, pd.Series]:
    """The inputs and labels of the rows that `labels.csv` names."""
    labels, table = _read_labels(split), read_input(split / "input", text, naming_in(split))
    if missing := labels.index.difference(table.index).tolist():
        names = files.listed(files.data_files(split / "input"))
        raise Unreadable(f"{names}: no row or file has the id {files.listed(missing)}")
    return table.loc[labels.index], labels


def read_groups(splits: list[Path]) -> Array:
    """A number for each labelled row's group, from `groups.csv`. A row in none is its own."""
    parts = []
    for split in splits:  # one by one, since two splits may use the same ids
        ids, path = _read_labels(split).index, split / "groups.csv"
        groups = pd.Series(f"{split.name} row " + ids, ids)
        if path.exists():
            named = pd.read_csv(path, dtype=str, keep_default_na=False).set_index("id")["group"]
            groups.update("group " + named)
        parts.append(groups)
    return pd.factorize(pd.concat(parts))[0]


def naming_in(split: Path) -> str:
    """Which of `NAMINGS` fits the split's labels."""
    ids, names = set(_read_labels(split).index.tolist()), files.data_files(split / "input")
    return max(NAMINGS, key=lambda naming: len(ids.intersection(map(NAMINGS[naming], names))))


def read_input(folder: Path, text: Collection[str] = (), naming: str = "stem") -> pd.DataFrame:
    """`text` names the columns that must stay as written, even if they look like numbers."""
    names = files.data_files(folder)
    files.check(names)
    shared = files.shared(names)
    parts = [_read_shared(folder, name, text, prefix=len(shared) > 1) for name in shared]
    loose = set(names).difference(shared)
    for part in parts:
        loose -= _follow_file_names(part, folder, loose)
    columns: dict[str, dict[str, object]] = defaultdict(dict)
    for name in sorted(loose):
        place = name.split("/")[0] + "/*" if "/" in name else "*"
        kind = " (images)" if files.suffix(name) in files.IMAGES else ""
        column = os.path.basename(name) if naming == "folder" else place + kind
        columns[column][NAMINGS[naming](name)] = _read_one(folder / name)
    parts += [pd.Series(cells, dtype=object).to_frame(name) for name, cells in columns.items()]
    return pd.concat(parts, axis=1)


def _read_labels(split: Path) -> pd.Series:
    labels = pd.read_csv(split / "labels.csv", dtype={"id": str}, keep_default_na=False)
    return labels.set_index("id")["numeric_label"]


def _read_shared(folder: Path, name: str, text: Collection[str], prefix: bool) -> pd.DataFrame:
    start = f"{name}:" if prefix else ""
    try:
        with _open(folder / name) as file:
            if files.suffix(name) in files.FASTA:
                table = _read_fasta(file)
            else:
                table = _read_table(file, [column.removeprefix(start) for column in text])
    except (ValueError, OSError) as error:
        raise Unreadable(f"{name}: {error}") from error
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()][0]
        raise Unreadable(f"{name}: it needs an id column with one row each, but {repeated} repeats")
    return table.add_prefix(start)


def _read_table(file: IO[str], text: list[str]) -> pd.DataFrame:
    """Ids are in the column `id`, or else in the first. Lines above the header are skipped."""
    top = list(islice(file, 20))
    start = next((n for n, line in enumerate(top) if re.search(_ID_CELL, line)), 0)
    separator = max(",\t;|", key="".join(top[start : start + 1]).count)

    def read(**options: Any) -> pd.DataFrame:
        file.seek(0)
        form: Any = {"sep": separator, "skiprows": start, "skipinitialspace": separator != "\t"}
        return pd.DataFrame(pd.read_csv(file, index_col=False, low_memory=False, **form, **options))

    header = list(read(nrows=0).columns)
    key = next((name for name in header if name.strip().lower() == "id"), header[0])
    # Read apart, so that an id such as NA is not taken for a gap.
    ids = read(usecols=[key], dtype=str, keep_default_na=False)[key].str.strip()
    table = read(dtype={name: str for name in header if name == key or name.strip() in text})
    # A first column with no name is the row number that pandas and R write.
    table = table.drop(columns=[key, "Unnamed: 0"], errors="ignore")
    table = table.rename(columns=str.strip).set_axis(ids)
    return table[table.index != ""]


def _read_fasta(file: IO[str]) -> pd.DataFrame:
    records = [record.partition("\n") for record in ("\n" + file.read()).split("\n>")[1:]]
    ids = [(title.split() or [""])[0] for title, _, _ in records]
    return pd.DataFrame({"sequence": ["".join(body.split()) for _, _, body in records]}, ids)


def _follow_file_names(table: pd.DataFrame, folder: Path, loose: set[str]) -> set[str]:
    """Put files in place of the cells that name them. Gives the files of those cells' folders."""
    if not loose:
        return set()
    known = {os.path.basename(name): name for name in loose} | {name: name for name in loose}
    used: set[str] = set()
    for column in table.select_dtypes(exclude="number"):
        named = table[column].map(known.get).dropna()
        if len(named) > table[column].count() / 2:
            table[column] = pd.Series({key: _read_one(folder / n) for key, n in named.items()})
            used |= set(map(os.path.dirname, named))
    return {name for name in loose if os.path.dirname(name) in used}


def _read_one(path: Path) -> Path | str:
    if files.suffix(path.name) in files.IMAGES:
        return path
    with _open(path) as file:
        if files.suffix(path.name) in files.FASTA:
            return "".join(_read_fasta(file)["sequence"])
        return file.read()


def _open(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")
