"""The three things that allagents does to a workspace: init, add a marketplace, and sync."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fairtrial.evals.plugins.clients import CLIENTS
from fairtrial.evals.plugins.config import CONFIG, Config, parse_config, read_mapping
from fairtrial.evals.plugins.content import Chosen, copy_content
from fairtrial.evals.plugins.ledger import Ledger, pretty
from fairtrial.evals.plugins.settings import Settings
from fairtrial.evals.plugins.sources import Sources
from fairtrial.formats import Findings, Map, read_text
from fairtrial.model import InputError, Problem

_RULES_FILES = ("AGENTS.md", "CLAUDE.md")
_START, _END = "<!-- WORKSPACE-RULES:START -->", "<!-- WORKSPACE-RULES:END -->"


@contextmanager
def opened(folder: Path, found: Findings, seen_at: str | None = None) -> Iterator[Workspace]:
    """`seen_at` is the folder's path as agents see it, if that is another."""
    with TemporaryDirectory(prefix="fairtrial-plugins-") as scratch:
        try:
            yield Workspace(folder, Sources(folder, Path(scratch)), found, seen_at or str(folder))
        except OSError as error:
            message = f"plugins cannot be installed: {error.strerror or error}"
            raise InputError(Problem(message, error.filename and str(error.filename))) from error


def find_config(template: Path) -> Path:
    """The file that `--from` means."""
    for file in (template, template / CONFIG, template / os.path.basename(CONFIG)):
        if os.path.isfile(file):
            return file
    fix = f"Give a workspace.yaml, or a folder that holds {CONFIG}."
    raise InputError(Problem(f"there is no workspace.yaml at {template}", fix=fix))


class Workspace:
    """Warnings go to `found`. What stops the work is an `InputError`."""

    def __init__(self, folder: Path, sources: Sources, found: Findings, seen_at: str) -> None:
        self.folder, self.sources, self.found, self.seen_at = folder, sources, found, seen_at

    def init(self, template: Path | None, changes: dict[str, object] | None = None) -> None:
        """Write the settings, from the file `template` with `changes`, over any that are there."""
        node = read_mapping(template) if template else Map()
        changed = dict(changes or {})
        root = template.parent if template else self.folder
        if root.name == os.path.dirname(CONFIG):
            root = root.parent
        files = self.found.mapping(node, "workspace")
        if (source := self.found.text(files, "source")) and os.path.exists(root / source):
            changed["workspace"] = files | {"source": os.path.abspath(root / source)}
        ledger = Ledger(self.folder)
        # JSON is YAML. A file that needs no change is copied, and keeps its comments.
        content = template.read_bytes() if template and not changed else pretty(node | changed)
        ledger.rewrite(CONFIG, content)
        ledger.rewrite(".allagents/.gitignore", b"sync-state.json\n")
        config = self.config()
        for name in _RULES_FILES if config.repositories else ():
            if os.path.isfile(root / name) and not os.path.lexists(self.folder / name):
                ledger.rewrite(name, (root / name).read_bytes())
        _write_rules(config, ledger)

    def config(self) -> Config:
        file = self.folder / CONFIG
        if not file.exists():
            fix = "Run `allagents workspace init` first."
            raise InputError(Problem(f"there is no {CONFIG}", str(self.folder), fix=fix))
        found = Findings()
        config = parse_config(read_mapping(file), found)
        found.raise_problems()
        self.found.add(found.warnings, as_warnings=True)
        return config

    def sync(self, *, strict: bool) -> int:
        """Install the plugins, and give their number. Unless `strict`, one of them is enough."""
        config = self.config()
        chosen, missing = [], Findings()
        for wanted in dict.fromkeys(config.plugins):
            with missing.catching():
                chosen.append(Chosen(self.sources.plugin(wanted.source), wanted))
        if strict or not chosen:
            missing.raise_problems()
        self.found.add(missing.problems, as_warnings=True)
        ledger = Ledger(self.folder)
        ledger.undo_earlier()
        try:
            copy_content(chosen, config, ledger, self.found)
            Settings(ledger, self.seen_at, self.found).merge(chosen, config)
            for path, source in config.files.items():
                self._copy_file(self.sources.find(source, self.folder), path, ledger)
            _write_rules(config, ledger)
        finally:
            ledger.save()
        self.found.raise_problems()
        return len(chosen)

    def _copy_file(self, source: Path, path: str, ledger: Ledger) -> None:
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if file.is_file():
                ledger.copy(file, os.path.normpath(path / file.relative_to(source)), "workspace")


def _write_rules(config: Config, ledger: Ledger) -> None:
    if not config.repositories:
        return
    listed = [f"- {' - '.join(filter(None, entry))}" for entry in config.repositories.items()]
    advice = "Read, search and edit files under these paths. Do not guess others."
    block = "\n".join([_START, "## Workspace Repositories", *listed, "", advice, _END])
    for name in {"AGENTS.md", *(CLIENTS[client].rules for client in config.every_client)}:
        file = ledger.inside(name)
        text = read_text(file) if file.exists() else ""
        text, count = re.subn(f"(?s){_START}.*?{_END}", lambda _: block, text)
        whole = text if count else f"{text.rstrip()}\n\n{block}\n".lstrip("\n")
        ledger.rewrite(name, whole.encode())
