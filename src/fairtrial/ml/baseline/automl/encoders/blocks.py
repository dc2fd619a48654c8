"""What every encoder gives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
Part = Literal["basic", "derived", "sparse"]

_NARROW = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)} | {0x3000: ord(" ")}
"""The full-width digits, letters and signs that East Asian keyboards type, as plain ones."""


class Block(NamedTuple):
    name: str
    part: Part
    """The search tries models with and without the derived and the sparse features."""
    values: Any
    scaling: Literal["each", "together", "none"] = "each"


class Encoder(Protocol):
    """It is made from the training inputs, and never sees a label."""

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]: ...


def strings(column: pd.Series) -> list[str]:
    """The cells as text, with gaps as empty text."""
    cells = (str(cell).strip() for cell in column.astype(object).where(column.notna(), ""))
    return [cell if cell.isascii() else cell.translate(_NARROW) for cell in cells]


def one_hot(codes: Array, size: int) -> Array:
    """Codes from `size` up, which mark padding or the unknown, become all zeros."""
    flags = np.eye(size + 1, size, dtype=np.float32)[np.minimum(codes, size)]
    return np.asarray(flags.reshape(len(codes), -1))
