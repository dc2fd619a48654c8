"""Which files of an `input/` folder can be read, judged by their names alone."""

from __future__ import annotations

import os
from pathlib import Path

TABLES = {".csv", ".tsv", ".tab"}
FASTA = {".fa", ".fasta", ".fna", ".faa"}
IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
TEXTS = {".txt", ".seq"}
MOST_SHARED = 12
UNREADABLE_STATUS = 65


class Unreadable(Exception):
    """The input is not in a form that the baseline knows."""


def suffix(name: str) -> str:
    return os.path.splitext(name.lower().removesuffix(".gz"))[1]


def data_files(folder: Path) -> list[str]:
    """Paths from `folder`, without hidden files and notes for people."""
    names: list[str] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = "" if parent == str(folder) else os.path.relpath(parent, folder) + "/"
        names += [prefix + name for name in files if not _is_aside(name.lower())]
    return sorted(names)


def shared(names: list[str]) -> list[str]:
    """The files that hold many samples. Any other is one sample, and is named by its id."""
    fasta = [name for name in names if suffix(name) in FASTA and "/" not in name]
    tables = [name for name in names if suffix(name) in TABLES]
    return tables + (fasta if len(fasta) <= MOST_SHARED else [])


def check(names: list[str]) -> None:
    if not names:
        raise Unreadable("an empty input folder")
    if unknown := [name for name in names if suffix(name) not in TABLES | FASTA | IMAGES | TEXTS]:
        raise Unreadable(listed(unknown))
    if len(tables := [name for name in names if suffix(name) in TABLES]) > MOST_SHARED:
        raise Unreadable(f"{listed(tables)}: it joins at most {MOST_SHARED} tables")


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def _is_aside(name: str) -> bool:
    return name.startswith((".", "readme.", "license.")) or name.endswith((".md", "thumbs.db"))
