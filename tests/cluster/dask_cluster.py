"""A real Dask scheduler and workers, on loopback only."""

import json
import os
import subprocess
import sys

from tests.support.command import NOBODY, SYSTEM_PATH, as_ordinary_user, wait_until

_DASK = (sys.executable, "-m", "dask")
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Worker:
    def __init__(self, folder, process):
        self.store, self.process = folder / "store", process
        self._log, self._pid_file = folder / "log", folder / "pid"

    def wait(self):
        wait_until(lambda: "Registered to" in self._log.read_text() or self.process.poll())
        assert self.process.poll() is None, self._log.read_text()

    @property
    def pid(self):
        return int(self._pid_file.read_text())


class DaskCluster:
    """Its workers have a store each, and see an empty folder in place of `hidden`."""

    def __init__(self, folder, hidden, env=None):
        self.folder, self.hidden, self.workers = folder, hidden, []
        self.env = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"} | (env or {})
        self.file = folder / "scheduler.json"
        argv = [*_DASK, "scheduler", *_LOOPBACK, "--port", "0", "--scheduler-file", self.file]
        self.scheduler = self._start(argv, folder, {})
        wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def add_worker(self, threads=2, env=None, *, sees_client=False, drop_root=False):
        folder = self.folder / f"worker-{len(self.workers)}"
        folder.mkdir()
        argv = [*_DASK, "worker", self.address, *_LOOPBACK, "--no-nanny", "--nthreads", threads]
        argv += ["--local-directory", folder, "--pid-file", folder / "pid"]
        if drop_root and os.getuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            argv = as_ordinary_user(folder) + argv
        if not sees_client:
            blind = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", self.hidden]
            argv = blind + argv
        own = {"FAIRTRIAL_STORE": str(folder / "store")} | (env or {})
        self.workers.append(Worker(folder, self._start(argv, folder, own)))
        return self.workers[-1]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in (*(worker.process for worker in self.workers), self.scheduler):
            process.kill()
            process.wait()

    def _start(self, argv, folder, env):
        with open(folder / "log", "wb") as log:
            return subprocess.Popen(
                list(map(str, argv)),
                cwd=folder,
                env=self.env | {"HOME": str(folder)} | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
