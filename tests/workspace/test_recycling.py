"""Whatever an agent does to a folder, it is stored exactly, and the next agent sees none of it."""

import os
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.model import Copy, Recipe, Snapshot
from fairtrial.store import Store, remove
from fairtrial.workspace import Archive, FolderPool, build_base
from tests.support.command import NOBODY, REPOSITORY, as_ordinary_user

NAMES = [b"a", b"b", b"src", b"new\nline", b"\xff\xfe", b"-rf", b" ", "é".encode(), b"x" * 255]
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map(b"/".join) | st.sampled_from(
    [b"a", b"src", b"src/a", b"src/b", b"src/b/a", b"b"]
)
edits = st.one_of(
    st.tuples(st.just("write"), paths, st.binary(max_size=8)),
    st.tuples(st.just("disguise"), paths),
    st.tuples(st.just("remove"), paths),
    st.tuples(st.just("mkdir"), paths),
    st.tuples(st.just("fifo"), paths),
    st.tuples(st.just("rename"), paths, paths),
    st.tuples(st.just("hard link"), paths, paths),
    st.tuples(st.just("symlink"), paths, paths | st.just(b"OUTSIDE")),
    st.tuples(st.just("chmod"), paths | st.just(b"."), st.sampled_from([0, 0o400, 0o555, 0o777])),
)


def apply(root, outside, edit, path, other=None):
    at = root + b"/" + path
    for touched in (at, root + b"/" + other if edit in ("rename", "hard link") else at):
        if os.path.realpath(os.path.dirname(touched)) != os.path.dirname(touched):
            return  # A sandbox would keep the edit from following a link out.
    is_file = os.path.isfile(at) and not os.path.islink(at)
    if edit == "write" and (is_file or not os.path.lexists(at)):
        Path(os.fsdecode(at)).write_bytes(other)
    elif edit == "disguise" and is_file:
        before = os.stat(at)
        Path(os.fsdecode(at)).write_bytes(b"?" * before.st_size)
        os.utime(at, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif edit == "remove":
        remove(at)
    elif edit == "mkdir":
        os.makedirs(at)
    elif edit == "fifo":
        os.mkfifo(at)
    elif edit == "rename":
        os.rename(at, root + b"/" + other)
    elif edit == "hard link" and is_file:
        os.link(at, root + b"/" + other)
    elif edit == "symlink":
        remove(at)
        os.symlink(other.replace(b"OUTSIDE", outside), at)
    elif edit == "chmod" and not os.path.islink(at):
        os.chmod(at, other)


def picture(root, path=b"", inodes=None):
    """All there is to see below a folder. Whatever it has to unlock, it locks again."""
    inodes, seen = {} if inodes is None else inodes, {}
    at = root + path
    info = os.lstat(at)
    locked = not stat.S_ISLNK(info.st_mode) and info.st_mode & 0o500 != 0o500 and os.getuid()
    locked = locked and (stat.S_ISDIR(info.st_mode) or not info.st_mode & 0o400)
    if locked:
        os.chmod(at, 0o700)
    content = None
    if stat.S_ISDIR(info.st_mode):
        for name in sorted(os.listdir(at)):
            seen |= picture(root, path + b"/" + name, inodes)
    elif stat.S_ISLNK(info.st_mode):
        content = os.readlink(at)
    elif stat.S_ISREG(info.st_mode):
        content = Path(os.fsdecode(at)).read_bytes(), inodes.setdefault(info.st_ino, path)
    if locked:
        os.chmod(at, stat.S_IMODE(info.st_mode))
    return seen | {path: (info.st_mode, info.st_mtime_ns, content)}


class Bench:
    def __init__(self, top):
        self.top, template = top, top / "template"
        (template / "src/b").mkdir(parents=True)
        for name in ("a", "src/a", "src/b/a"):
            (template / name).write_text(f"base {name}")
        (template / "b").symlink_to("src")
        (top / "outside").mkdir()
        (top / "outside/a").write_text("the host's")
        self.store = Store(top / "store")
        self.store.create()
        self.archive = Archive(self.store)
        base = build_base(self.store, Recipe((Copy(str(template)),))).base
        self.base = self.archive.tree(Snapshot(base))
        self.pool = FolderPool(self.store, 1)


@pytest.fixture(params=["/var/tmp", "/var/tmp, as a large folder", "/dev/shm"])
def where(request, monkeypatch):
    if "large" in request.param:
        monkeypatch.setattr("fairtrial.workspace.stamps.WORTH_A_PROCESS", 0)
        monkeypatch.setattr("fairtrial.workspace.writing.WORTH_A_PROCESS", 0)
    return request.param.partition(",")[0]


@settings(max_examples=60)
@given(trials=st.lists(st.lists(edits, max_size=12), min_size=1, max_size=3), new_run=st.booleans())
def test_any_edits_are_stored_exactly_and_undone(where, trials, new_run):
    top = Path(tempfile.mkdtemp(dir=where))
    try:
        bench, outside = Bench(top), os.fsencode(top / "outside")
        pristine, host = picture(bench.base.base.root), picture(outside)
        for number, trial in enumerate(trials):
            with bench.pool.lend(bench.base) as folder:
                root = os.fsencode(folder.path)
                assert picture(root) | {b"": None} == pristine | {b"": None}
                folder.exposed = True
                for edit in trial:
                    with suppress(OSError):
                        apply(root + b"/workspace", outside, *edit)
                left = picture(root + b"/workspace")
                stored = folder.capture().snapshot
            Archive(bench.store).export(stored, top / f"out{number}", care="exact")
            assert picture(os.fsencode(top / f"out{number}")) | {b"": None} == left | {b"": None}
            if new_run:
                bench.pool.close()
        with bench.pool.lend(bench.base) as folder:
            assert picture(os.fsencode(folder.path)) | {b"": None} == pristine | {b"": None}
        bench.pool.close()
        assert picture(outside) == host
    finally:
        remove(top)


def test_the_same_holds_for_a_user_whom_modes_do_bind(tmp_path):
    wrapper = []
    if os.getuid() == 0:
        os.chown(tmp_path, NOBODY, NOBODY)
        wrapper = as_ordinary_user(tmp_path)
    test = f"{__file__}::test_any_edits_are_stored_exactly_and_undone"
    pytest_ = [sys.executable, "-m", "pytest", "-qp", "no:cacheprovider", "--rootdir", REPOSITORY]
    argv, env = [*wrapper, *pytest_, test], {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr


def test_a_write_through_mmap_is_found(where):
    import mmap

    with tempfile.TemporaryDirectory(dir=where) as top:
        bench = Bench(Path(top))
        for _ in range(3):  # The later rounds start from stamps that have settled.
            with bench.pool.lend(bench.base) as folder:
                folder.exposed = True
                folder.capture()
                folder.exposed = True
                file = Path(folder.path, "workspace/src/a")
                assert file.read_text() == "base src/a"
                with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as memory:
                    memory[0] = memory[1]
                assert bench.archive.read(folder.capture().snapshot, "src/a") == b"aase src/a"
        bench.pool.close()


def test_a_folder_that_was_in_use_at_a_crash_is_rebuilt(tmp_path):
    bench = Bench(tmp_path)
    with bench.pool.lend(bench.base) as folder:
        Path(folder.path, "workspace/a").write_text("left behind")
    os.close(folder.lock)
    with FolderPool(bench.store, 1).lend(bench.base) as again:
        assert again.path == folder.path
        assert Path(again.path, "workspace/a").read_text() == "base a"


def test_swapped_folders_are_told_apart(where):
    """Nothing below a folder that was moved has a new ctime."""
    with tempfile.TemporaryDirectory(dir=where) as top:
        for side in "xy":
            Path(top, "template", side, "deep/deeper").mkdir(parents=True)
            Path(top, "template", side, "deep/deeper/file").write_text(side)
        bench = Bench(Path(top))
        with bench.pool.lend(bench.base) as folder:
            time.sleep(0.02)  # Past the tick in which the folder was made.
            for moves in ([], [("x", "t"), ("y", "x"), ("t", "y")]):
                folder.exposed = True
                for old, new in moves:
                    Path(folder.path, "workspace", old).rename(Path(folder.path, "workspace", new))
                stored = folder.capture().snapshot
        assert bench.archive.read(stored, "x/deep/deeper/file") == b"y"
        bench.pool.close()
