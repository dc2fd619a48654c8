"""A trial's diff is a true patch: git turns the starting files into the agent's with it."""

import random
import subprocess
from pathlib import Path

from fairtrial.model import Copy, Recipe, Snapshot
from fairtrial.store import Store
from fairtrial.workspace import Archive, FolderPool, build_base


def some_lines(chance, most):
    return [f"{chance.randrange(12)}\n" for _ in range(chance.randrange(most))]


def edited(chance, lines):
    lines = list(lines)
    for _ in range(chance.randrange(4)):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randrange(3)] = some_lines(chance, 3)
    return lines


def write(chance, file, lines):
    if chance.random() < 0.1:
        file.unlink(missing_ok=True)
    else:
        file.write_text("".join(lines).removesuffix("\n" if chance.random() < 0.2 else ""))


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def diff_of(tmp_path, work):
    """The diff, and the files that `work` left in a workspace that started as `start/`."""
    store = Store(tmp_path / "store")
    store.create()
    archive, pool = Archive(store), FolderPool(store, 1)
    start = Snapshot(build_base(store, Recipe(copies=(Copy(str(tmp_path / "start")),))).base)
    with pool.lend(archive.tree(start)) as lent:
        lent.exposed = True
        work(workspace := Path(lent.path, "workspace"))
        left, end = contents(workspace), lent.capture().snapshot
    pool.close()
    return archive.diff(start, end), left


def test_git_applies_the_diff_of_500_edited_files(tmp_path):
    chance, start = random.Random(1), tmp_path / "start"
    start.mkdir()
    files = {f"f{n}": some_lines(chance, chance.choice([3, 40])) for n in range(500)}
    for name, lines in files.items():
        write(chance, start / name, lines)

    def work(workspace):
        for name, lines in files.items():
            write(chance, workspace / name, edited(chance, lines))

    diff, left = diff_of(tmp_path, work)
    assert contents(start) != left
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff, text=True, cwd=start)
    assert contents(start) == left


def test_a_hunk_deep_in_a_file_has_its_own_line_numbers_and_three_lines_around_it(tmp_path):
    text = "".join(f"{n}\n" for n in range(1, 1001))
    (tmp_path / "start").mkdir()
    (tmp_path / "start/f").write_text(text)
    diff, _ = diff_of(tmp_path, lambda at: (at / "f").write_text(text.replace("500\n", "x\ny\n")))
    hunk = "@@ -497,7 +497,8 @@\n 497\n 498\n 499\n-500\n+x\n+y\n 501\n 502\n 503\n"
    assert diff == f"diff --git a/f b/f\n--- a/f\n+++ b/f\n{hunk}"
