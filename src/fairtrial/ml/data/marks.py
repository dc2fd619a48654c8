"""Hashes of files: of their bytes, and of how pictures look."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fairtrial.ml.folders import content_hash

_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_THUMBNAIL = (16, 16)
_BATCH = 500
_WORTH_PROCESSES = 20 << 20
_FILE_OVERHEAD = 4096
"""Opening a picture costs about as much as decoding this many bytes."""


def mark_files(paths: Sequence[str]) -> NDArray[np.uint64]:
    """A row for each file: a hash of its bytes, and one that pictures with one outline share."""
    sample = paths[:: len(paths) // 100 + 1]
    work = sum(os.path.getsize(path) + _FILE_OVERHEAD for path in sample) * (len(paths) // 100 + 1)
    size = min(_BATCH, len(paths) // 64 + 1)
    batches = [paths[at : at + size] for at in range(0, len(paths), size)]
    if work < _WORTH_PROCESSES:
        marks = list(map(_mark_batch, batches))
    else:
        # Unlike the standard library's, its workers neither fork nor run the caller's script again.
        from joblib.externals.loky import ProcessPoolExecutor, cpu_count

        with ProcessPoolExecutor(
            min(cpu_count(), 16),
            timeout=10,  # Then idle workers end, even if this process was killed.
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
            env={"PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1"},
        ) as pool:
            marks = list(pool.map(_mark_batch, batches))
    return np.array([mark for batch in marks for mark in batch], np.uint64).reshape(-1, 2)


def short_hash(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=8).digest())


def _mark_batch(paths: Sequence[str]) -> list[tuple[int, int]]:
    contents = [short_hash(content_hash(path)) for path in paths]
    thumbnails = {at: found for at, path in enumerate(paths) if (found := _thumbnail(path))}
    pixels = np.frombuffer(b"".join(thumbnails.values()), np.float32)
    pixels = pixels.reshape(len(thumbnails), _THUMBNAIL[0] * _THUMBNAIL[1])
    outlines = pixels > pixels.mean(axis=1, keepdims=True)
    looks = {at: short_hash(row.tobytes()) for at, row in zip(thumbnails, outlines, strict=True)}
    return [(content, looks.get(at, content)) for at, content in enumerate(contents)]


def _thumbnail(path: str) -> bytes | None:
    if not path.lower().endswith(_IMAGES):
        return None
    try:
        with Image.open(path) as image:
            image.draft("L", _THUMBNAIL)
            return image.convert("F").resize(_THUMBNAIL, Image.Resampling.BOX).tobytes()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
