"""Harbor task folders and datasets."""

from __future__ import annotations

from pathlib import Path

SETTINGS = "task.toml"


def task_folders(path: str | Path) -> list[Path]:
    """The task at `path`, or those of a dataset there. None, if it is something else."""
    folder = Path(path).resolve()
    if (folder / SETTINGS).is_file():
        return [folder]
    return sorted(settings.parent.resolve() for settings in folder.glob(f"*/{SETTINGS}"))
