"""Installing fairtrial away from the checkout, and running that copy."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.command import Fairtrial, as_ordinary_user

BIN = Path(sys.executable).parent
UV = BIN / "uv"


def install(*argv, **variables):
    """An installer gets this user's environment, for its registry settings and its cache."""
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | variables
    ended = subprocess.run(argv, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


class Installed(Fairtrial):
    """The `fairtrial` of another environment, run by an ordinary user."""

    def __init__(self, folder, venv):
        folder.mkdir()
        super().__init__(folder)
        self.program = venv / "bin/fairtrial"
        self.env["TMPDIR"] = str(self.home)
        self.drop_root()
        if self.wrapper:
            python = (venv / "bin/python").resolve()
            self.wrapper = as_ordinary_user(folder, venv, python.parents[1])

    def _argv(self, arguments):
        super()._argv(())
        return [*self.wrapper, self.program, *map(str, arguments)]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
