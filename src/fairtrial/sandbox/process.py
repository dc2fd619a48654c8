"""What the walls share in starting a program."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from fairtrial.store.blobs import write_at


def anonymous_file(content: bytes) -> int:
    """An open file with no name. Unlike a pipe it never blocks, whether or not it is read."""
    if sys.platform == "linux":
        file = os.memfd_create("fairtrial")
    else:
        import tempfile

        file, name = tempfile.mkstemp()
        os.unlink(name)
    write_at(file, content)
    return file


class Child:
    """A program in a session of its own, where the terminal's signals do not reach it."""

    breach: str | None = None

    def __init__(
        self,
        argv: Sequence[str],
        stdin: int | None,
        env: Mapping[str, str],
        *,
        cwd: str | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        pipes = [] if stdin is None else [os.pipe(), os.pipe()]
        self.pipes = tuple(reader for reader, _ in pipes)
        stdout, stderr = [writer for _, writer in pipes] or (None, None)
        try:
            self.popen = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except BaseException:
            for reader in self.pipes:
                os.close(reader)
            raise
        finally:
            for _, writer in pipes:
                os.close(writer)
        self.leader: int | None = self.popen.pid

    def has_ended(self) -> bool:
        return self.popen.poll() is not None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, signal.SIGKILL)

    def wait(self) -> int | None:
        code = self.popen.wait()
        self.kill()
        return code if code >= 0 else 128 - code
