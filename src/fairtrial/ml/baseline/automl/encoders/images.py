"""Small images: pixels, edges, colours, and one layer of convolution with filters from the data."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageOps

from ..files import Unreadable
from .blocks import Array, Block

SMALLEST, LARGEST = 16, 32
PATCH, FILTERS, DIRECTIONS = 5, 48, 12
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
BACKDROP = (128, 128, 128)
"""For what is transparent: both black and white strokes show on it."""


class Images:
    def __init__(self, table: pd.DataFrame, name: str) -> None:
        self.name = name
        paths = table[name].dropna().iloc[:200]
        sizes = [max(_open(path).size) for path in paths]
        self.side = int(np.clip(np.median(sizes) // 8 * 8, SMALLEST, LARGEST))
        sample = np.stack([_pixels(path, self.side) for path in paths])
        self.channels = 3 if np.ptp(sample, axis=3).any() else 1
        self.brightest = max(float(np.abs(sample).max()), 1e-9)
        self.filters = _filters(_patches(self._scaled(sample)))

    def __call__(self, table: pd.DataFrame) -> Iterator[Block]:
        pixels = self._scaled(np.stack([_pixels(path, self.side) for path in table[self.name]]))
        coarse = _pool(pixels, 16 if self.channels == 1 and self.side > 16 else 8)
        yield Block(f"{self.name}: pixels", "basic", coarse, "together")
        yield Block(f"{self.name}: edge directions", "derived", _edges(pixels), "together")
        pieces = np.array_split(pixels, len(pixels) // 32 + 1)
        responses = np.vstack([self._convolve(piece) for piece in pieces])
        yield Block(f"{self.name}: pooled convolutions", "derived", responses, "together")
        if self.channels == 3:
            yield Block(f"{self.name}: colour histogram", "derived", _colours(pixels), "together")

    def _scaled(self, pixels: Array) -> Array:
        if self.channels == 1:  # A colour picture may still turn up among grey ones.
            pixels = (pixels @ LUMA)[..., None]
        return pixels / self.brightest

    def _convolve(self, pixels: Array) -> Array:
        responses = _patches(pixels) @ self.filters
        strong = [np.maximum(sign * responses - 0.5, 0) for sign in (1, -1)]
        peaks = np.abs(responses).max(axis=(1, 2))
        pooled = [_pool(part, cells) for part in strong for cells in (1, 3)]
        return np.asarray(np.sqrt(np.hstack([*pooled, peaks])))


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            image.draft(None, (4 * LARGEST, 4 * LARGEST))  # A large JPEG is decoded in part.
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise Unreadable(f"{path.parent.name}/{path.name}: it is not a whole image") from error


def _pixels(path: object, side: int) -> Array:
    """(row, column, colour). A missing image is black."""
    if not isinstance(path, Path):
        return np.zeros((side, side, 3), np.float32)
    image = _open(path)
    is_deep = image.mode[0] in "IF"
    if image.has_transparency_data and not is_deep:
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, BACKDROP), image.convert("RGBA")
        )
    plain = image.convert("F" if is_deep or image.mode == "L" else "RGB")
    values = np.array(plain.resize((side, side), Image.Resampling.BILINEAR), np.float32)
    if image.mode.startswith("I;16"):
        values /= 257  # to the scale of any 8-bit pictures beside it
    values = np.nan_to_num(values, posinf=0, neginf=0)
    return np.broadcast_to(np.atleast_3d(values), (side, side, 3))


def _pool(maps: Array, cells: int) -> Array:
    """Means over a grid of `cells` by `cells`, flattened."""
    count, side, _, depth = maps.shape
    members = (np.arange(side) * cells // side == np.arange(cells)[:, None]).astype(np.float32)
    members /= members.sum(axis=1, keepdims=True)
    by_row = (members @ maps.reshape(count, side, -1)).reshape(count, cells, side, depth)
    return np.asarray((members @ by_row).reshape(count, -1))


def _patches(pixels: Array) -> Array:
    """Every small square, with its brightness and contrast taken out."""
    windows = sliding_window_view(pixels, (PATCH, PATCH), axis=(1, 2))
    flat = windows.reshape(*windows.shape[:3], -1)
    flat = flat - flat.mean(axis=3, keepdims=True)
    power = np.einsum("...k,...k->...", flat, flat)[..., None] / flat.shape[3]
    return np.asarray(flat / np.sqrt(power + 0.01))


def _filters(patches: Array) -> Array:
    """Patches of the data, whitened so that each filter answers to its own detail."""
    flat = patches.reshape(-1, patches.shape[-1])
    random = np.random.default_rng(0)
    flat = flat[random.integers(len(flat), size=10_000)]
    variances, axes = np.linalg.eigh(np.cov(flat.T))
    whiten = axes / np.sqrt(np.abs(variances) + 0.1) @ axes.T
    white = flat @ whiten
    norms = np.linalg.norm(white, axis=1) + 1e-9
    chosen = random.choice(len(flat), FILTERS, replace=False, p=norms**2 / (norms**2).sum())
    return np.asarray(whiten @ (white[chosen] / norms[chosen, None]).T, np.float32)


def _edges(pixels: Array) -> Array:
    down, across = np.gradient(pixels.mean(axis=3), axis=(1, 2))
    angles = np.arange(DIRECTIONS, dtype=np.float32) * np.float32(2 * np.pi / DIRECTIONS)
    strength = np.hypot(down, across)[..., None]
    along = np.stack([down, across], axis=3) @ np.stack([np.sin(angles), np.cos(angles)])
    near = np.maximum(along - 0.8 * strength, 0)
    return np.asarray(np.sqrt(np.hstack([_pool(near, 1), _pool(near, 4)])))


def _colours(pixels: Array) -> Array:
    bins = np.clip(pixels * 4, 0, 3).astype(int) @ [16, 4, 1]
    return np.sqrt([np.bincount(image.ravel(), minlength=64) / image.size for image in bins])
