import os

from fairtrial.workspace.baseline import LARGEST_FILE, LARGEST_TOTAL, commit_baseline
from tests.support.git import commit, git


def test_any_tree_is_committed_clean_and_can_be_committed_again(tmp_path):
    names = ['"quoted\\', "new\nline\r", os.fsdecode(b"\xff"), "deep/er/file", "crlf.txt", "run"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"one\r\n\0")
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "link").symlink_to("/absent")
    (tmp_path / ".gitattributes").write_text("*.txt text eol=crlf\n")
    (tmp_path / ".gitignore").write_text("ignored\n")
    (tmp_path / "ignored").touch()
    (tmp_path / "big *").write_bytes(bytes(LARGEST_FILE + 1))
    commit(tmp_path / "nested", "own", {"a": "a"})
    commit_baseline(tmp_path)
    assert git(tmp_path, "status", "--short") == ""
    assert len(git(tmp_path, "ls-files").splitlines()) == len(names) + 4
    (tmp_path / "run").rename(tmp_path / "walk")
    commit_baseline(tmp_path)
    assert git(tmp_path, "status", "--short") == ""
    assert git(tmp_path, "diff", "--name-status", "HEAD~").split() == ["R100", "run", "walk"]
    assert git(tmp_path, "count-objects").startswith("0 objects")


def test_a_history_of_its_own_is_left_alone(tmp_path):
    head = commit(tmp_path, "own", {"a": "a"})
    (tmp_path / "b").touch()
    commit_baseline(tmp_path)
    assert git(tmp_path, "rev-parse", "HEAD") == head
    assert git(tmp_path, "status", "--short") == "?? b"


def test_a_large_tree_gets_no_repository(tmp_path):
    for number in range(LARGEST_TOTAL // LARGEST_FILE + 1):
        with open(tmp_path / str(number), "wb") as file:
            file.truncate(LARGEST_FILE)
    commit_baseline(tmp_path)
    assert not (tmp_path / ".git").exists()
