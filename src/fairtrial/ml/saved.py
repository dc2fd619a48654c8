"""A finished run's model, opened for use. Its scripts are an agent's, so they stay sealed."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from fairtrial.engine.steps import step
from fairtrial.ml import environment
from fairtrial.ml.data.metadata import Metadata
from fairtrial.ml.data.source import structure
from fairtrial.ml.layout import ENVIRONMENT, INFERENCE, PINS, STATE, Iteration, Layout, read
from fairtrial.ml.planning import open_output
from fairtrial.ml.predictions import Breach
from fairtrial.ml.scripts import Model, Scripts
from fairtrial.ml.snapshot import members_of
from fairtrial.model import InputError, Options, Problem
from fairtrial.sandbox.stage import Stage
from fairtrial.store import Store, remove


class Saved:
    def __init__(self, layout: Layout, code_path: str, scripts: Scripts, scratch: Path) -> None:
        self.layout, self.scripts, self.scratch = layout, scripts, scratch
        self.config, self.metadata = layout.config(), scripts.metadata
        self.members = self._find(layout.root / code_path)

    def say(self, text: str) -> None:
        if self.scripts.say:
            self.scripts.say(text)

    def ready(self) -> Sequence[Model]:
        for model in self.members:
            if not environment.is_usable(model.environment):
                self.say(f"Building the environment from {model.folder / PINS}")
                with self.scripts.stages("environment") as stage:
                    environment.rebuild(model.environment, model.folder / PINS, stage)
        return self.members

    def remove_environments(self) -> None:
        """All but pretrained weights, which the pins cannot bring back."""
        for model in self.members:
            for path in (model.folder / ENVIRONMENT).glob("*"):
                if path.name != environment.WEIGHTS:
                    remove(path)
            with suppress(OSError):
                (model.folder / ENVIRONMENT).rmdir()

    def require_structure(self, inputs: Path, named: Path) -> None:
        known = self.metadata.input_structure
        missing = sorted(set(known) - set(structure(inputs)))
        are_samples = self.metadata.input_kind == "files" and not any(
            "/" in name for name in missing
        )
        if missing and not are_samples:
            fix = f"The model was trained on an input/ with {', '.join(known[:5])}."
            raise InputError(Problem(f"lacks {', '.join(missing[:5])}", str(named), fix=fix))

    def _find(self, folder: Path) -> Sequence[Model]:
        if not (folder / INFERENCE).is_file() or read(folder / STATE, Iteration).failure:
            fix = f"{self.layout.root / 'README.md'} lists the iterations that worked."
            raise InputError(Problem("holds no working model", str(folder), fix=fix))
        if folder.parent == self.layout.run:
            return [Model.at(folder, self.layout.frozen(read(folder / STATE, Iteration)))]
        return members_of(folder)


@contextmanager
def opened(
    folder: Path,
    code_path: str = "best_iteration_snapshot",
    *,
    cpu_only: bool = False,
    sandbox: str = "auto",
    say: Callable[[str], None] | None = None,
) -> Iterator[Saved]:
    layout = open_output(folder)
    config, options = layout.config(), Options(network="packages", sandbox=sandbox)
    metadata = Metadata.load(layout.datasets / config.dataset)
    with tempfile.TemporaryDirectory(prefix="fairtrial-") as scratch:
        # A store of its own: the run's may be gone, and nothing here is worth keeping.
        store = Store(Path(scratch, "store"))

        def stages(name: str) -> AbstractContextManager[Stage]:
            return step(store, options, project=str(Path.cwd()))

        scripts = Scripts(stages, metadata, cpu_only, config.run_python_tool_timeout, say)
        try:
            yield Saved(layout, code_path, scripts, Path(scratch).resolve())
        except Breach as breach:
            raise InputError(Problem(f"the model failed on this data: {breach}")) from None
