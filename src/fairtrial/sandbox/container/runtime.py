"""The `podman` or `docker` command, and the janitor that leaves none of its containers behind."""

from __future__ import annotations

import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import msgspec

from fairtrial.model import HarnessError, InputError, Limits, Problem
from fairtrial.sandbox.limits import PROCESSES, memory_mb
from fairtrial.sandbox.tools import which

# Its input ends when the harness and every `create` under way are gone, however they went.
_JANITOR = """
label=$1; shift; read -r _
for _ in 1 2 3; do
  left=$("$0" ps --all --quiet --filter "label=$label") && [ -z "$left" ] && exit
  "$0" "$@" $left
done
"""
_HOLD_INPUT = '"$@" </dev/null; exit $?'
_DYING_WITH_US = ("setpriv", "--pdeathsig", "TERM")
_LONGEST_REASON = 1500
_PACKAGES = {"podman": "podman", "docker": "docker.io"}
_DOCKER_CONTROLLERS = {"memory": "MemoryLimit", "pids": "PidsLimit", "cpu": "CpuCfsQuota"}


class Runtime:
    def __init__(self, name: str) -> None:
        if sys.platform != "linux":
            fix = "Its virtual machine cannot share a loopback with the harness. Run on Linux."
            raise InputError(Problem(f"{name} is a sandbox on Linux only", fix=fix))
        if not (program := which(name, os.environ)):
            fix = f"Install it; on Debian or Ubuntu: sudo apt-get install {_PACKAGES[name]}"
            raise InputError(Problem(f"`{name}` is not on PATH", fix=fix))
        self.name, self.program, self.is_podman = name, program, name == "podman"
        try:
            rootless, self._controllers = self._examine()
        except HarnessError as error:
            raise InputError(Problem(str(error), fix=f"Check that `{name} info` works.")) from None
        self.owner = (0, 0) if rootless else (os.getuid(), os.getgid())
        """Who, in a container, owns this user's files."""
        self._label = f"fairtrial={os.urandom(8).hex()}"
        self._removal = ("rm", "--force", "--volumes", *(["--time=0"] if self.is_podman else []))
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, program, self._label, *self._removal],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def __call__(self, *arguments: str, stdin: IO[bytes] | None = None) -> str:
        return self._finish([self.program, *arguments], arguments[0], stdin)

    def create(self, *arguments: str) -> str:
        """Make a container, and give its id."""
        argv = [self.program, "create", "--label", self._label, *arguments]
        held = ["/bin/sh", "-c", _HOLD_INPUT, "sh", *argv]
        return self._finish(held, "create", self._janitor.stdin)

    def remove(self, container: str) -> None:
        self(*self._removal, container)

    def fetch(self, *arguments: str, timeout: float) -> None:
        """A pull or a build. These are slow, so Ctrl-C reaches them, and they die with us."""
        argv = [*_DYING_WITH_US, self.program, *arguments]
        with subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as client:
            try:
                said = client.communicate(timeout=timeout)[0]
            except subprocess.TimeoutExpired:
                raise HarnessError(
                    f"`{self.name} {arguments[0]}` took over {timeout:g} s"
                ) from None
            finally:
                client.terminate()
        if client.returncode:
            raise self._failure(arguments[0], said)

    @contextmanager
    def reading(self, *arguments: str) -> Iterator[tarfile.TarFile]:
        """The archive that a command writes, to be read once, from start to end."""
        with subprocess.Popen(
            [*_DYING_WITH_US, self.program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as client:
            trouble = b""
            try:
                with tarfile.open(fileobj=client.stdout, mode="r|") as archive:
                    yield archive
            except tarfile.TarError as error:
                trouble = str(error).encode()
            except BaseException:
                client.kill()  # Podman hangs, with the container locked, if nobody reads on.
                raise
            said = client.communicate()[1]
        if client.returncode or trouble:
            raise self._failure(arguments[0], said or trouble)

    def limits(self, limits: Limits) -> list[str]:
        """The options for those limits that this user's cgroups can enforce."""
        memory, cores = f"{memory_mb(limits)}m", os.cpu_count() or 1
        options = {
            "memory": [f"--memory={memory}", f"--memory-swap={memory}"],
            "pids": [f"--pids-limit={limits.processes or PROCESSES}"],
            "cpu": [f"--cpus={min(limits.cpus, cores)}"] if limits.cpus else [],
        }
        return [word for name in options if name in self._controllers for word in options[name]]

    def leader(self, container: str) -> int | None:
        """A running container's first process, if the harness has to enforce the limits itself."""
        if self._controllers >= {"memory", "pids"}:
            return None
        with suppress(HarnessError):
            return int(self("inspect", "--format={{.State.Pid}}", container)) or None
        return None

    def ran_out_of_memory(self, container: str, started_in: str) -> bool:
        """Podman 4 knows only by the file that its monitor leaves where `start` was run."""
        if os.path.exists(f"{started_in}/oom"):
            return True
        with suppress(HarnessError):
            return self("inspect", "--format={{.State.OOMKilled}}", container) == "true"
        return False

    def close(self) -> None:
        self._janitor.communicate()

    def _examine(self) -> tuple[bool, set[str]]:
        """Whether it is rootless, and the cgroup controllers that it has."""
        if self.is_podman and os.getuid() == 0:
            return False, set(_DOCKER_CONTROLLERS)  # `podman info` is slow.
        info = msgspec.json.decode(self("info", "--format", "{{json .}}"))
        if host := info.get("host"):
            delegated = host.get("cgroupControllers") if host["cgroupVersion"] == "v2" else None
            return host["security"]["rootless"], set(delegated or ())
        if errors := info.get("ServerErrors"):
            raise self._failure("info", " ".join(errors).encode())
        controllers = {name for name, key in _DOCKER_CONTROLLERS.items() if info.get(key)}
        return "name=rootless" in (info.get("SecurityOptions") or ()), controllers

    def _finish(self, argv: list[str], verb: str, stdin: IO[bytes] | None) -> str:
        done = subprocess.run(
            argv, stdin=stdin or subprocess.DEVNULL, capture_output=True, start_new_session=True
        )
        if done.returncode:
            raise self._failure(verb, done.stderr)
        return os.fsdecode(done.stdout).strip()

    def _failure(self, verb: str, said: bytes) -> HarnessError:
        reason = said.decode(errors="replace").strip()[-_LONGEST_REASON:]
        return HarnessError(f"`{self.name} {verb}` failed: {reason}")
