"""Writes into a workspace, and remembers what it wrote so that the next sync can take it away."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fairtrial.model import InputError, Problem

_STATE = ".allagents/sync-state.json"


class State(Struct, rename="camel"):
    version: int = 1
    files: dict[str, list[str]] = {}
    """What was written for each client."""
    mcp_servers: dict[str, list[str]] = {}
    """The servers that were added for each client, to a file that may list others."""
    codex_hooks: dict[str, Any] = {}


def pretty(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="replace")


class Ledger:
    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self.earlier, self.now = State(), State()
        # A record that cannot be read costs only the clean-up: files are overwritten anyway.
        with suppress(OSError, msgspec.DecodeError):
            self.earlier = msgspec.json.decode((workspace / _STATE).read_bytes(), type=State)

    def undo_earlier(self) -> None:
        for path in {path for paths in self.earlier.files.values() for path in paths}:
            with suppress(InputError):
                target = self.inside(path)
                _delete(target)
                with suppress(OSError):  # It stops at `.allagents`' parent at the latest.
                    os.removedirs(target.parent)

    def save(self) -> None:
        self.inside(_STATE).write_bytes(pretty(msgspec.to_builtins(self.now)))

    def inside(self, path: str) -> Path:
        """Where a path in the workspace is. Neither `..` nor a linked folder may lead out."""
        target = Path(os.path.normpath(self.workspace / path))
        if not target.parent.resolve().is_relative_to(self.workspace.resolve()):
            fix = "Use a path inside it, and no link to a folder outside."
            raise InputError(Problem(f"'{path}' leads out of the workspace", fix=fix))
        return target

    def claim(self, path: str, client: str) -> Path:
        """Clear a place for a new file."""
        target = self.inside(path)
        _delete(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        self.now.files.setdefault(client, []).append(path)
        return target

    def copy(self, source: Path, path: str, client: str) -> None:
        if source.resolve() != self.inside(path).parent.resolve() / os.path.basename(path):
            target = self.claim(path, client)
            shutil.copyfile(source, target)
            target.chmod(source.stat().st_mode & 0o777 | 0o600)

    def rewrite(self, path: str, content: bytes) -> None:
        """Change a file that the user has a share in, and that is therefore never taken away."""
        target = self.inside(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.resolve().is_relative_to(self.workspace.resolve()):
            target.unlink()
        target.write_bytes(content)


def _delete(target: Path) -> None:
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    else:
        target.unlink(missing_ok=True)
