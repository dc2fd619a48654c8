"""A dataset's inputs as arrays, a row for each sample, in which to look for leaks."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from hashlib import blake2b, file_digest
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct
from numpy.typing import NDArray
from PIL import Image

from fairtrial.formats.tables import column_key
from fairtrial.ml.data.inputs import Inputs, KeyedTable

Hashes = NDArray[np.uint64]

_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_THUMBNAIL = (16, 16)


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
    return np.asarray(pd.util.hash_array(first ^ np.uint64(_digest(str(salt).encode()))))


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
        if frame.index.is_unique:
            fresh = frame.loc[:, ~frame.columns.duplicated() & ~frame.columns.isin(columns.columns)]
            columns = pd.concat([columns, fresh.reindex(index)], axis=1)
        elif len(frame.columns):
            rows = pd.util.hash_pandas_object(frame, index=False).groupby(level=0).sum()
            contents += rows.reindex(index, fill_value=0).to_numpy(np.uint64)
    looks, places = contents.copy(), [""] * len(ids)
    rows_of_files = index.get_indexer(pd.Index(list(inputs.files.values()), dtype=index.dtype))
    marks = [_mark(f"{inputs.folder}/{path}") for path in inputs.files]
    for total, values in zip((contents, looks), zip(*marks, strict=True), strict=False):
        np.add.at(total, rows_of_files, np.array(values, np.uint64))
    for row, path in zip(rows_of_files, inputs.files, strict=True):
        places[row] = os.path.dirname(path)
    return Features(columns, contents, looks, places)


def _read_table(keyed: KeyedTable) -> pd.DataFrame:
    table = keyed.table
    frame = pd.read_csv(
        table.path,
        sep=table.separator,
        skiprows=table.header_line,
        header=None,
        names=range(len(table.header)),
        usecols=range(len(table.header)),
        converters={keyed.id_position: str.strip},
        decimal="," if table.separator == ";" else ".",
        skipinitialspace=True,
        low_memory=False,
    ).set_index(keyed.id_position)
    frame.columns = pd.Index([column_key(table.header[int(at)]) for at in frame.columns])
    return frame.loc[frame.index != "", frame.columns != ""]


def _mark(path: str) -> tuple[int, int]:
    """A hash of a file's bytes, and one of how it looks."""
    with open(path, "rb") as file:
        content = _digest(file_digest(file, "sha1").digest())
        if not path.lower().endswith(_IMAGES):
            return content, content
        try:
            with Image.open(file) as image:
                image.draft("L", _THUMBNAIL)
                pixels = np.asarray(image.convert("F").resize(_THUMBNAIL, Image.Resampling.BOX))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return content, content
    return content, _digest((pixels > pixels.mean()).tobytes())


def _digest(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest())
