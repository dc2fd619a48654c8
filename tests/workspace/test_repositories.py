from concurrent.futures import ThreadPoolExecutor

import pytest

from fairtrial.model import InputError, Repository
from fairtrial.workspace.repositories import clone, holds_later_commits, host_of, resolve
from tests.support.git import commit, git, served


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "ori:gin"
    commit(folder, "first", {"src/a.txt": "one\n" * 200, "docs/b.txt": "b\n"})
    commit(folder, "second", {"src/a.txt": "one\n" * 200 + "two\n"})
    git(folder, "tag", "--annotate", "v2", "--message", "release")
    git(folder, "branch", "old")
    commit(folder, "the answer", {"src/a.txt": "one\n" * 200 + "two\nANSWER\n"})
    git(folder, "gc", "--quiet")
    return folder


@pytest.fixture
def check_out(tmp_path):
    def check_out(url, **settings):
        repository = Repository("app", str(url), **settings)
        clone(repository, resolve(repository, tmp_path / "cache"), tmp_path / "app")
        return tmp_path / "app"

    return check_out


@pytest.mark.parametrize(
    "settings",
    [{"commit": "v2"}, {"commit": "origin/old"}, {"commit": "HEAD~1"}, {"ancestor": 1}],
)
def test_a_clone_holds_history_and_nothing_later(origin, check_out, settings):
    app = check_out(origin, **settings)
    assert git(app, "log", "--all", "--reflog", "--format=%s").split() == ["second", "first"]
    assert len(git(app, "blame", "src/a.txt").splitlines()) == 201
    stored = git(app, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    reachable = git(app, "rev-list", "--objects", "--no-object-names", "HEAD").split()
    assert sorted(stored) == sorted(reachable)
    assert git(app, "for-each-ref") == git(app, "remote") == git(app, "reflog") == ""
    assert git(app, "status", "--short") == git(app, "fsck", "--no-progress") == ""
    files = [file for file in (app / ".git").rglob("*") if file.is_file()]
    assert not any(b"ori:gin" in file.read_bytes() for file in files)
    assert not holds_later_commits(app)


def test_sparse_checks_out_the_named_folders(origin, check_out):
    app = check_out(origin, sparse=("docs",))
    assert sorted(path.name for path in app.iterdir()) == [".git", "docs"]
    assert git(app, "status", "--short") == ""


def test_a_shallow_copy_and_a_linked_worktree_can_be_sources(origin, check_out, tmp_path):
    git(tmp_path, "clone", "--quiet", "--depth=2", origin.as_uri(), "shallow")
    git(tmp_path / "shallow", "worktree", "add", "--quiet", "--detach", "../linked", "HEAD~1")
    assert git(check_out(tmp_path / "linked"), "log", "--format=%s") == "second"


def test_the_users_git_settings_do_not_change_a_clone(origin, check_out, tmp_path, monkeypatch):
    (tmp_path / "settings").write_text("[core]\nautocrlf = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    monkeypatch.setenv("GIT_DIR", str(origin / ".git"))
    assert (check_out(origin, commit="v2") / "docs/b.txt").read_bytes() == b"b\n"
    assert git(origin, "branch", "--show-current") == "main"


def test_a_remote_is_resolved_anew_and_withheld_once_it_is_ahead(origin, tmp_path):
    with served(origin) as url:

        def pin(name, **settings):
            return resolve(Repository("app", url, name, **settings), tmp_path / "cache")

        last = git(origin, "rev-parse", "HEAD")
        with ThreadPoolExecutor() as pool:
            pins = list(pool.map(pin, ["HEAD", "main", last]))
        assert {(found.commit, found.withheld_host) for found in pins} == {(last, None)}
        newer = commit(origin, "newer", {"c.txt": "c"})
        assert pin(last).withheld_host == "127.0.0.1"
        assert pin("main").commit == pin("HEAD").commit == newer
        for past in (pin("v2"), pin("old"), pin("main", ancestor=1)):
            assert past.withheld_host == "127.0.0.1"
    assert pin(last).commit == last
    assert pin(newer).withheld_host == "127.0.0.1"
    with pytest.raises(InputError, match="cannot fetch"):
        pin("main")


def test_a_commit_that_only_a_pull_request_holds(origin, tmp_path):
    proposed = commit(origin, "proposed", {"c.txt": "c"})
    git(origin, "update-ref", "refs/pull/1/head", proposed)
    git(origin, "reset", "--quiet", "--hard", "HEAD~1")
    with served(origin) as url:
        for name in (proposed, "refs/pull/1/head"):
            pin = resolve(Repository("app", url, name), tmp_path / name)
            assert (pin.commit, pin.withheld_host) == (proposed, "127.0.0.1")


def test_a_login_is_neither_stored_nor_shown(origin, tmp_path):
    with served(origin) as url:
        url = url.replace("://", "://me:made-up-token@")
        resolve(Repository("app", url), tmp_path / "cache")
        for broken in (Repository("app", url, "absent"), Repository("app", f"{url}/absent")):
            with pytest.raises(InputError, match=r"http://127\.0\.0\.1") as raised:
                resolve(broken, tmp_path / "cache")
            assert "made-up-token" not in str(raised.value)
    files = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert not any(b"made-up-token" in file.read_bytes() for file in files)


def test_a_local_copy_stands_in_for_the_remote(origin, tmp_path):
    git(tmp_path, "clone", "--quiet", origin.as_uri(), "copy")
    url, copy = "https://git.invalid/acme/app.git", str(tmp_path / "copy")
    pin = resolve(Repository("app", url, "old", mirror=copy), tmp_path / "cache")
    assert (pin.commit, pin.withheld_host) == (git(origin, "rev-parse", "old"), "git.invalid")
    assert resolve(Repository("app", url, "main", mirror=copy), tmp_path).withheld_host is None


@pytest.mark.parametrize(
    ("folder", "settings", "message"),
    [
        (".", {"commit": "absent"}, "has no commit 'absent'"),
        (".", {"commit": "--all"}, "has no commit '--all'"),
        (".", {"ancestor": 3}, "has no ancestor 3"),
        ("src", {}, "top folder of a git repository"),
    ],
)
def test_trouble_names_the_repository(origin, check_out, folder, settings, message):
    with pytest.raises(InputError, match=message) as raised:
        check_out(origin / folder, **settings)
    assert str(origin) in str(raised.value)


def test_later_commits_are_found_even_without_refs_or_reflog(origin):
    assert not holds_later_commits(origin)
    git(origin, "reset", "--quiet", "--hard", "HEAD~1")
    git(origin, "reflog", "expire", "--expire=now", "--all")
    assert holds_later_commits(origin)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://me:key@GitHub.com/a/b.git", "github.com"),
        ("git@example.com:a/b.git", "example.com"),
        ("ssh://git@example.com:2222/a", "example.com"),
        ("file:///srv/a", None),
        ("/srv/a:b", None),
    ],
)
def test_hosts(url, host):
    assert host_of(url) == host
