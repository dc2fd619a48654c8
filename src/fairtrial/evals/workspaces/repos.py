"""Reads `workspace.repos`, and the local copies that `git_cache.mirrors` names for them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from fairtrial.formats import Findings, Map, did_you_mean, place, read_yaml
from fairtrial.model import Repository

_KEYS = ("path", "repo", "commit", "ancestor", "sparse")
_GITHUB_NAME = re.compile(r"(?!\.\.?/)[\w.-]+/[\w.-]+")
_URL = re.compile(r"(?:\w[\w+]*://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]+@)?([^/:]+):(?!//))(.*)")
_CONFIG_FILES = ("config.yaml", "config.override.yaml")


def path_at(text: str, node: object, key: str | None, otherwise: Path) -> Path:
    """A path that starts at the file where `node[key]` was written."""
    file = place(node, key).file
    start = os.path.dirname(file) if file else otherwise
    return Path(os.path.abspath(os.path.join(start, os.path.expanduser(text))))


def identity(repo: str) -> str:
    """`host/owner/name`, whichever way a repository is spelled."""
    if _GITHUB_NAME.fullmatch(repo):
        repo = f"github.com/{repo}"
    elif url := _URL.fullmatch(repo):
        repo = f"{(url[1] or url[2]).lower()}/{url[3].lstrip('/')}"
    repo = repo.rstrip("/").removesuffix(".git")
    return repo.lower() if repo.lower().startswith("github.com/") else repo


class RepoReader:
    def __init__(
        self, folder: Path, found: Findings, environ: Mapping[str, str], hidden: set[Path]
    ) -> None:
        self.folder, self.found, self.environ, self.hidden = folder, found, environ, hidden

    def read(self, workspace: Map) -> tuple[Repository, ...]:
        by_path: dict[str, Repository] = {}
        for entry in self.found.mappings(workspace, "repos"):
            for key in entry.keys() - _KEYS:
                fix = did_you_mean(key, _KEYS) or f"Its keys are {', '.join(_KEYS)}."
                self.found.error(f"a repo has no key '{key}'", entry, key, fix)
            if not entry.get("path") or not entry.get("repo"):
                self.found.warn("a repo without both 'path' and 'repo' is not cloned", entry)
                continue
            repository = self._repository(entry)
            if by_path.setdefault(repository.path, repository) is not repository:
                message = f"two repos have the path '{repository.path}'"
                self.found.error(message, entry, "path", "Give each its own.")
        return tuple(by_path.values())

    def _repository(self, entry: Map) -> Repository:
        found = self.found
        path = os.path.normpath(found.text(entry, "path", "."))
        if os.path.isabs(path) or {"..", ".git"} & set(Path(path).parts):
            found.wrong(entry, "path", "a folder inside the workspace")
        repo = found.text(entry, "repo", "").strip()
        local = path_at(repo.removeprefix("file://"), entry, "repo", self.folder)
        mirror = self._mirror(repo)
        if _GITHUB_NAME.fullmatch(repo) and not _history(local):
            repo = f"https://github.com/{repo.removesuffix('.git')}.git"
        elif not _URL.fullmatch(repo) and not repo.startswith("file:///"):
            repo = str(local)
        if source := _history(mirror or local):
            self.hidden.add(source)
        return Repository(
            path,
            repo,
            found.text(entry, "commit", "").strip() or "HEAD",
            found.integer(entry, "ancestor", 0, least=0),
            tuple(found.texts(entry, "sparse")),
            str(mirror) if mirror else None,
        )

    def _mirror(self, repo: str) -> Path | None:
        if identity(repo) not in self._mirrors:
            return None
        mirrors, key = self._mirrors[identity(repo)]
        text = os.path.expanduser(self.found.text(mirrors, key, "").strip())
        config_folder = path_at(".", mirrors, key, self.folder)
        for start in (Path.cwd(), config_folder.parent, config_folder):
            if os.path.isdir(start / text) and _history(start / text):
                return Path(os.path.normpath(start / text))
        message = f"there is no git repository at {text}, so {identity(repo)} is fetched"
        self.found.warn(message, mirrors, key)
        return None

    @cached_property
    def _mirrors(self) -> dict[str, tuple[Map, str]]:
        """Where each repository's local copy is named. The project's settings beat the user's."""
        files = [Path(self.environ.get("AGENTV_HOME") or Path.home() / ".agentv", _CONFIG_FILES[0])]
        for folder in (self.folder, *self.folder.parents):
            own = [folder / ".agentv" / name for name in _CONFIG_FILES]
            if any(map(os.path.isfile, own)) or os.path.exists(folder / ".git"):
                files += own
                break
        entries = {}
        for file in filter(os.path.isfile, files):
            with self.found.catching():
                if isinstance(config := read_yaml(file), Map):
                    mirrors = self.found.mapping(self.found.mapping(config, "git_cache"), "mirrors")
                    entries.update({identity(key): (mirrors, key) for key in mirrors})
        return entries


def _history(path: Path) -> Path | None:
    """What holds the history of a checkout, a bare repository or a bundle, if it is one."""
    if os.path.exists(path / ".git"):
        return path / ".git"
    return path if os.path.isfile(path) or os.path.isfile(path / "HEAD") else None
