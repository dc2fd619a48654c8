"""Sharing `workspace/` between runs, so that none harms another.

A run takes `workspace/` unless a live run has it; it then works in `workspace/runs/<id>/`. The
files of an unfinished run are moved there too when another run takes their place.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fairtrial.ml.folders import discard
from fairtrial.ml.layout import PARTS, WORKSPACE, Layout
from fairtrial.store import locked, write_atomically

_OWNER = ".owner"
_BUSY = ".busy"


@contextmanager
def claim(project: Path, run_id: str) -> Iterator[Layout]:
    """The run's workspace, where it left it or else an empty one, for this process alone."""
    main = project / WORKSPACE
    with ExitStack() as held:
        with arranging(project):
            root = main / "runs" / run_id
            if _owner(main) == run_id or not (root.exists() or is_busy(main) or _is_foreign(main)):
                _take_over(project, run_id)
                root = main
            root.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(root / _BUSY))
        yield Layout(root)


@contextmanager
def arranging(project: Path) -> Iterator[None]:
    """No run takes or moves a workspace meanwhile."""
    (project / WORKSPACE).mkdir(exist_ok=True)
    with locked(project / WORKSPACE / ".lock"):
        yield


def workspaces(project: Path) -> list[Layout]:
    """Those that fairtrial made."""
    main = project / WORKSPACE
    roots = [main, *sorted(main.glob("runs/*"))]
    return [Layout(root) for root in roots if _owner(root) or root != main]


def is_busy(root: Path) -> bool:
    try:
        with locked(root / _BUSY, wait=False):
            return False
    except BlockingIOError:
        return True


def empty(layout: Layout) -> None:
    for part in PARTS:
        discard(layout.root / part)
    if not _owner(layout.root):
        discard(layout.root)


def _owner(root: Path) -> str | None:
    with suppress(FileNotFoundError):
        return (root / _OWNER).read_text()
    return None


def _is_foreign(main: Path) -> bool:
    """Whether someone else's files lie where ours would go."""
    return _owner(main) is None and any(any((main / part).glob("*")) for part in PARTS)


def _take_over(project: Path, run_id: str) -> None:
    layout = Layout(project / WORKSPACE)
    former = _owner(layout.root)
    if former == run_id:
        return
    if former and layout.config_file.exists() and not layout.exported.exists():
        aside = layout.root / "runs" / former
        aside.mkdir(parents=True, exist_ok=True)
        # The config lies in the first part, and marks the move as still to be finished.
        for part in reversed(PARTS):
            with suppress(FileNotFoundError):
                (layout.root / part).rename(aside / part)
    for part in PARTS:
        discard(layout.root / part)
    write_atomically(layout.root / _OWNER, run_id)
