"""A dataset's inputs as arrays, a row for each sample, in which to look for leaks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct
from numpy.typing import NDArray

from fairtrial.formats.tables import column_key
from fairtrial.ml.data.inputs import Inputs, KeyedTable
from fairtrial.ml.data.marks import mark_files, short_hash

Hashes = NDArray[np.uint64]

_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"]


class Features(Struct, frozen=True):
    columns: pd.DataFrame
    """From the tables that have one row for each id, under folded names."""
    contents: Hashes
    """Of the rest: each sample's files, and its rows in longer tables."""
    looks: Hashes
    """As `contents`, but the same for two pictures that look alike."""
    places: list[str]
    """The folder that holds each sample's file."""

    def identities(self) -> Hashes:
        return sum((hashes(self.columns[name], name) for name in self.columns), self.contents)


def hashes(values: Any, salt: Hashable) -> Hashes:
    """A hash of each value, mixed so that a sum over columns tells the columns apart."""
    first = pd.util.hash_array(np.asarray(values))
    return np.asarray(pd.util.hash_array(first ^ np.uint64(short_hash(str(salt).encode()))))


def read_features(splits: Sequence[tuple[Inputs, list[str]]]) -> Features:
    """The splits' rows, one after another."""
    parts = [_read_split(inputs, ids) for inputs, ids in splits]
    return Features(
        pd.concat([part.columns for part in parts], ignore_index=True),
        np.concatenate([part.contents for part in parts]),
        np.concatenate([part.looks for part in parts]),
        [place for part in parts for place in part.places],
    )


def _read_split(inputs: Inputs, ids: list[str]) -> Features:
    index = pd.Index(ids)
    columns = pd.DataFrame(index=index)
    contents = np.zeros(len(ids), np.uint64)
    for keyed in inputs.tables.values():
        frame = _read_table(keyed)
        if frame.index.equals(index) or frame.index.is_unique:
            fresh = frame.loc[:, ~frame.columns.duplicated() & ~frame.columns.isin(columns.columns)]
            columns = pd.concat([columns, fresh.reindex(index)], axis=1)
        elif len(frame.columns):
            rows = pd.util.hash_pandas_object(frame, index=False).groupby(level=0).sum()
            contents += rows.reindex(index, fill_value=0).to_numpy(np.uint64)
    looks, places = contents.copy(), [""] * len(ids)
    if inputs.files:
        owners = index.get_indexer(pd.Index(list(inputs.files.values()), dtype=index.dtype))
        marks = mark_files([f"{inputs.folder}/{path}" for path in inputs.files])
        np.add.at(contents, owners, marks[:, 0])
        np.add.at(looks, owners, marks[:, 1])
        for row, path in zip(owners, inputs.files, strict=True):
            places[row] = path.rpartition("/")[0]
    return Features(columns.reset_index(drop=True), contents, looks, places)


def _read_table(keyed: KeyedTable) -> pd.DataFrame:
    table = keyed.table
    read: Callable[..., Any] = partial(
        pd.read_csv,
        table.path,
        sep=table.separator,
        skiprows=table.header_line - 1,
        header=0,
        index_col=False,
        names=range(len(table.header)),
        usecols=range(len(table.header)),
        converters={keyed.id_position: str.strip},
        keep_default_na=False,  # NA may be an id.
        na_values={at: _GAPS for at in range(len(table.header)) if at != keyed.id_position},
        decimal="," if table.separator == ";" else ".",
        skipinitialspace=True,
    )
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = read()
    except pd.errors.DtypeWarning:  # Read piece by piece, a column was numbers only in some.
        frame = read(low_memory=False)
    frame = frame.set_index(keyed.id_position)
    frame.columns = pd.Index([column_key(table.header[int(at)]) for at in frame.columns])
    return frame.loc[frame.index != "", frame.columns != ""]
