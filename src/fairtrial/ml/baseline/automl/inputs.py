"""An `input/` folder as one table, with a row for each id.

Tables and FASTA files give their columns. Files named by id give one column for each folder: the
text of a text file, or the `Path` of an image.
"""

from __future__ import annotations

import gzip
import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import IO

import pandas as pd

from . import files
from .files import Unreadable


def read_split(split: Path, text: Collection[str] = ()) -> tuple[pd.DataFrame, pd.Series]:
    """The inputs and labels of the rows that `labels.csv` names."""
    labels = pd.read_csv(split / "labels.csv", converters={"id": str}, index_col=False)
    table = read_input(split / "input", text)
    if missing := labels["id"][~labels["id"].isin(table.index)].tolist():
        names = files.listed(files.data_files(split / "input"))
        raise Unreadable(f"{names}: no row or file has the id {files.listed(missing)}")
    return table.loc[labels["id"]], labels.set_index("id")["numeric_label"]


def read_input(folder: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """`text` names the columns that must stay as written, even if they look like numbers."""
    names = files.data_files(folder)
    files.check(names)
    shared = [name for name in names if files.is_shared(name)]
    parts = [_read_shared(folder, name, text, prefix=len(shared) > 1) for name in shared]
    loose = {name for name in names if not files.is_shared(name)}
    for part in parts:
        loose -= _follow_file_names(part, folder, loose)
    by_folder: dict[str, dict[str, object]] = defaultdict(dict)
    for name in sorted(loose):
        column = name.split("/")[0] + "/" if "/" in name else "files"
        by_folder[column][Path(name.removesuffix(".gz")).stem] = _read_one(folder / name)
    parts += [pd.Series(cells, dtype=object).to_frame(name) for name, cells in by_folder.items()]
    return pd.concat(parts, axis=1)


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
    separator = max(",\t;|", key=file.readline().count)
    file.seek(0)
    header = list(pd.read_csv(file, sep=separator, nrows=0).columns)
    key = next((name for name in header if name.strip().lower() == "id"), header[0])
    file.seek(0)
    table = pd.read_csv(
        file,
        sep=separator,
        converters={key: str.strip},
        dtype={name: str for name in text if name != key},
        index_col=False,
        low_memory=False,
    )
    return table[table[key] != ""].set_index(key)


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
