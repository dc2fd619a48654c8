"""Clones that hold one commit and its ancestors, and nothing of what came later."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from fairtrial.model import HarnessError, InputError, Problem, Repository
from fairtrial.store import locked

_FULL_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}", re.IGNORECASE)
_STALLED_SECONDS = 300
_REMOTE_HEAD = "refs/fairtrial/HEAD"
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
# Set inside git's own hooks, where they would point every command at the user's repository.
_OUTER_REPOSITORY = re.compile(
    "GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|.*OBJECT_DIRECTOR.*)"
)
# A clone must not depend on the user's line endings, filters or hooks.
NO_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Pin(Struct, frozen=True):
    """A repository's commit for this run."""

    commit: str
    """The full SHA, after `ancestor`."""
    source: str
    """The git folder on this machine that holds it, and later commits too: no agent may see it."""
    withheld_host: str | None = None
    """The remote's host, if it holds later commits."""


class GitError(HarnessError):
    """What git said when it failed, without any login."""


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> str:
    """Run git on the host. Never give it a folder that an agent touched: its settings run code."""
    inherited = {k: v for k, v in os.environ.items() if not _OUTER_REPOSITORY.fullmatch(k)}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=stdin,
            capture_output=True,
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", **env},
        )
    except FileNotFoundError:
        raise InputError(Problem("git is not on PATH", fix="Install git 2.32 or newer.")) from None
    if done.returncode:
        raise GitError(without_login(" ".join(done.stderr.decode(errors="replace").split())))
    return os.fsdecode(done.stdout).rstrip("\n")


def without_login(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def host_of(url: str) -> str | None:
    """The host in a URL or in `user@host:path`; `None` for a local repository."""
    if "://" in url:
        return None if url.startswith("file://") else urlsplit(url).hostname
    match = re.match(r"(?:[^/@]+@)?([^/:]+):", url)
    return match[1].lower() if match else None


def _local_path(repository: Repository) -> Path | None:
    """Where on this machine the repository is, if it is."""
    place = repository.mirror or repository.url
    if place.startswith("file://"):
        return Path(unquote(urlsplit(place).path))
    return None if host_of(place) else Path(place)


def resolve(repository: Repository, cache: Path) -> Pin:
    """Find the commit. A branch or tag is looked up anew; a past SHA needs the network once."""
    local = _local_path(repository)
    if local and not local.is_file():  # A file is a bundle, which is fetched like a remote.
        return _pin(repository, _git_folder(local))
    mirror = cache / "mirrors" / sha256(without_login(repository.url).encode()).hexdigest()[:24]
    mirror.mkdir(parents=True, exist_ok=True)
    with locked(mirror.with_suffix(".lock")):
        git(mirror, "init", "--bare", "--template=")
        return _refresh(repository, mirror)


def _git_folder(local: Path) -> Path:
    try:
        if not git(local, "rev-parse", "--show-prefix"):
            return Path(git(local, "rev-parse", "--absolute-git-dir"))
        reason = "it is a folder inside one"
    except GitError as error:
        reason = str(error)
    fix = "Give a clone URL, or the top folder of a git repository."
    raise InputError(Problem(f"cannot read the repository {local}: {reason}", fix=fix))


def _refresh(repository: Repository, mirror: Path) -> Pin:
    """Bring a locked mirror up to date, unless the commit is already known to be a past one."""
    is_sha = _FULL_SHA.fullmatch(repository.commit)
    known = None
    if is_sha and _commit(mirror, repository.commit):
        known = _pin(repository, mirror, _REMOTE_HEAD)
        if known.withheld_host:
            return known
    try:
        _fetch(repository, mirror, "--prune", *_BRANCHES_AND_TAGS, f"+HEAD*:{_REMOTE_HEAD}*")
    except GitError as error:
        if known:  # The remote may have moved on.
            return Pin(known.commit, known.source, host_of(repository.url))
        fix = "Check the URL and your login, or name a local copy under git_cache.mirrors."
        message = f"cannot fetch {without_login(repository.url)}: {error}"
        raise InputError(Problem(message, fix=fix)) from None
    if repository.commit.startswith("refs/") or (is_sha and not _commit(mirror, repository.commit)):
        with suppress(GitError):  # Such as a pull request's commit, which no branch holds.
            name = repository.commit
            _fetch(repository, mirror, f"+{name}:{f'refs/pins/{name}' if is_sha else name}")
    return _pin(repository, mirror, _REMOTE_HEAD)


def _fetch(repository: Repository, mirror: Path, *arguments: str) -> None:
    for stale in mirror.rglob("*.lock"):  # Left by a fetch that was killed.
        stale.unlink()
    # The URL may hold a login, so it is neither stored nor put on the command line. Without
    # garbage collection no object ever leaves the mirror, and `clone` needs no lock.
    url = ("--config-env", "remote.origin.url=FAIRTRIAL_URL")
    fetch = ("fetch", "--quiet", "--no-auto-gc", "--no-write-fetch-head", "origin")
    patience = ("-c", "http.lowSpeedLimit=1", "-c", f"http.lowSpeedTime={_STALLED_SECONDS}")
    git(mirror, *url, *patience, *fetch, *arguments, env={"FAIRTRIAL_URL": repository.url})


def _commit(source: Path, name: str) -> str | None:
    try:
        return git(source, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GitError:
        return None


def _pin(repository: Repository, source: Path, head: str = "HEAD") -> Pin:
    name = re.sub(r"^(origin/)?HEAD\b(?![-/])", head, repository.commit)
    named = without_login(repository.url)
    for spelling in (name, f"origin/{name}", name.removeprefix("origin/")):
        if tip := _commit(source, spelling):
            break
    else:
        fix = "Give a SHA, tag or branch that it holds."
        raise InputError(Problem(f"{named} has no commit '{repository.commit}'", fix=fix))
    commit = _commit(source, f"{tip}~{repository.ancestor}") if repository.ancestor else tip
    if not commit:
        message = f"in {named}, '{repository.commit}' has no ancestor {repository.ancestor}"
        raise InputError(Problem(message, fix="Lower `ancestor`."))
    host = host_of(repository.url)
    if host and commit == tip and _is_current(source, spelling, head, bool(repository.mirror)):
        host = None
    return Pin(commit, str(source), host)


def _is_current(source: Path, name: str, head: str, may_be_stale: bool) -> bool:
    """Whether `name` is a branch that the default one has not passed, or the very last commit."""
    full_name = git(source, "rev-parse", "--verify", "--symbolic-full-name", name)
    later = ("rev-list", "-1", "--ancestry-path", f"^{name}")
    if name == head or full_name.startswith(("refs/heads/", "refs/remotes/")):
        return not _commit(source, head) or not git(source, *later, head, "--")
    is_head = _commit(source, name) == _commit(source, head)
    return is_head and not may_be_stale and not git(source, *later, "--all", "--")


def clone(repository: Repository, pin: Pin, destination: Path) -> None:
    """Check the commit out at `destination`, which may hold files, with a detached head."""
    destination.mkdir(parents=True, exist_ok=True)

    def run(*arguments: str) -> None:
        git(destination, "-c", "core.logAllRefUpdates=false", *arguments, env=NO_USER_SETTINGS)

    try:
        hashes = "sha1" if len(pin.commit) == 40 else "sha256"
        run("init", "--template=", f"--object-format={hashes}")
        _copy_history(pin, destination)
        if repository.sparse:
            run("sparse-checkout", "set", "--cone", "--", *repository.sparse)
        run("checkout", "--quiet", "--force", "--detach", pin.commit)
    except GitError as error:
        message = f"cannot check out {without_login(repository.url)} at {pin.commit[:12]}: {error}"
        fix = "`sparse` must list folders, and a local copy must not be a partial clone."
        raise InputError(Problem(message, fix=fix)) from None


def _copy_history(pin: Pin, destination: Path) -> None:
    """Pack the commit's ancestry. Unlike a fetch, this reuses deltas without unpacking them."""
    source = Path(git(Path(pin.source), "rev-parse", "--path-format=absolute", "--git-common-dir"))
    if (source / "shallow").exists():
        edge = set((source / "shallow").read_text().split())
        reached = edge.intersection(git(source, "rev-list", pin.commit).split())
        (destination / ".git/shallow").write_text("".join(f"{sha}\n" for sha in sorted(reached)))
    # Git would split an unquoted path at its colons.
    quoted = re.sub(r'["\\]', r"\\\g<0>", str(source / "objects"))
    borrowed = {**NO_USER_SETTINGS, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{quoted}"'}
    pack = ("pack-objects", "--quiet", "--revs", "--delta-base-offset", ".git/objects/pack/pack")
    git(destination, *pack, stdin=f"{pin.commit}\n".encode(), env=borrowed)


def holds_later_commits(repository: Path) -> bool:
    """Whether any git command could show a commit outside HEAD's history. For trusted folders."""
    if not _commit(repository, "HEAD"):
        return False
    kinds = ("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype)")
    in_history = int(git(repository, "rev-list", "--count", "HEAD", "--"))
    return git(repository, *kinds).count("commit") > in_history
