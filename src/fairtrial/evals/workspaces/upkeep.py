"""The steps that fairtrial adds around an author's own."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from fairtrial.evals.workspaces.bridge import failure, python
from fairtrial.evals.workspaces.hooks import Upkeep
from fairtrial.model import Command, HarnessError, shell

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site


class Requirements(Upkeep, frozen=True):
    """`workspace.env`."""

    commands: tuple[str, ...]
    modules: tuple[str, ...]

    def run(self, site: Site) -> None:
        from shutil import which

        path = site.environ.get("PATH")
        missing = [f"the command {name}" for name in self.commands if not which(name, path=path)]
        for name in self.modules:
            argv = (python(path), "-c", "import sys; __import__(sys.argv[1])", name)
            if site.run(Command(argv, site.paths.tmp, timeout=120, log="env")).exit_code != 0:
                missing.append(f"the Python module {name}")
        if missing:
            raise HarnessError(
                f"workspace.env needs {', '.join(missing)}. Install what is missing."
            )


class Reset(Upkeep, frozen=True):
    """Undoes an agent's uncommitted work."""

    folders: tuple[str, ...]
    strict: bool

    def run(self, site: Site) -> None:
        clean = "-fdx" if self.strict else "-fd"
        lines = [
            f"git -C {folder} reset -q --hard && git -C {folder} clean -q {clean}"
            for folder in map(shlex.quote, self.folders)
        ]
        outcome = site.run(Command(shell(" && ".join(lines)), timeout=600, log="reset"))
        if outcome.exit_code != 0:
            raise HarnessError(f"the workspace's reset {failure(outcome)}")


class Baseline(Upkeep, frozen=True):
    """Commits what set-up left. An agent's files stay as they are."""

    def run(self, site: Site) -> None:
        from fairtrial.workspace.baseline import commit_baseline

        if site.folder:
            commit_baseline(site.folder)
