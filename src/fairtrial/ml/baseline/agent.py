"""The agent. It takes `automl/` into the sandbox, searches there, and writes up the result."""

from __future__ import annotations

import io
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from fairtrial.agents.command import crash
from fairtrial.agents.protocol import Needs, Seat
from fairtrial.ml.baseline.automl import files
from fairtrial.ml.baseline.findings import Findings, scripts
from fairtrial.model import Access, Command, Event, HarnessError, Outcome, Problem, Prompt, Reply
from fairtrial.sandbox.stage import OnLine, Stage

if TYPE_CHECKING:
    from fairtrial.ml.metrics import Predictions

PACKAGES = ("numpy", "scipy", "scikit-learn", "pandas", "pillow")
"""What the search and the two scripts import, with the packages that these bring."""

_LIBRARY = Path(__file__).parent / "automl"
_STATE = "model_training/search_state"
# The search keeps one process on each core, and forks, which threaded libraries do not survive.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Baseline(Struct, frozen=True):
    task_type: str
    metric: str
    classes: tuple[int, ...]
    search_seconds: float
    train_seconds: float
    """How long one run of `train.py` may take."""
    seed: int = 0
    earlier: str | None = None
    """The folder of an earlier iteration of this agent, as seen in the sandbox."""
    group_column: str | None = None

    def needs(self, environ: Mapping[str, str]) -> Needs:
        return Needs()

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        from fairtrial.ml.baseline.notes import step_notes
        from fairtrial.ml.metrics import METRICS

        def show(line: bytes) -> None:
            seat.emit(Event("text", line.decode(errors="replace").rstrip()))

        outcome = self._search(seat, Access(), show)
        if outcome.exit_code != 0:
            seat.notes["baseline"] = {"score": None, "finished": True}
            return Reply(
                failure=_why(outcome), timed_out=outcome.timed_out, exit_code=outcome.exit_code
            )
        found, held_out = self._results(seat)
        notes = step_notes(found, held_out)
        outputs = {
            f"{step}/output.json": msgspec.json.encode(
                {"step_id": step, "payload": fields}
            ).decode()
            for step, fields in notes.items()
        }
        _place(seat, outputs | scripts(found, self.metric, self._classes, self.seed))
        score = METRICS[self.metric].of(held_out)
        seat.notes["baseline"] = {"score": score, "finished": found.exhausted}
        return Reply(notes["model_architecture"]["architecture"], exit_code=0)

    def quick_score(self, stage: Stage, access: Access, timeout: float) -> float | None:
        """The held-out score of a first few models, or `None` if it cannot read the input."""
        from fairtrial.ml.metrics import METRICS

        if self._search(stage, access, quick_within=timeout).exit_code != 0:
            return None
        return METRICS[self.metric].of(self._results(stage)[1])

    @property
    def _classes(self) -> tuple[int, ...]:
        return tuple(sorted(self.classes)) if self.task_type == "classification" else ()

    def _search(
        self,
        stage: Stage,
        access: Access,
        show: OnLine | None = None,
        *,
        quick_within: float | None = None,
    ) -> Outcome:
        request = {
            "metric": self.metric,
            "classes": self._classes,
            "seed": self.seed,
            "until": time.time() + self.search_seconds - 0.5,
            "train_seconds": self.train_seconds,
            "ignored": [self.group_column] if self.group_column else [],
            "earlier": self.earlier and f"{self.earlier}/model_training",
            "quick": quick_within is not None,
        }
        sources = {path.relative_to(_LIBRARY): path for path in _LIBRARY.rglob("*.py")}
        _place(stage, {f"model_training/automl/{n}": p.read_text() for n, p in sources.items()})
        command = Command(
            ("python", "-m", "automl", msgspec.json.encode(request).decode()),
            cwd=f"{stage.paths.workspace}/model_training",
            env=_ONE_THREAD | {"PYTHONDONTWRITEBYTECODE": "1"},
            timeout=quick_within,
            access=access,
            log="agent",
        )
        return stage.run(command, show)

    def _results(self, stage: Stage) -> tuple[Findings, Predictions]:
        import numpy as np

        from fairtrial.ml.metrics import Predictions

        summary, packed = (
            stage.read(f"{_STATE}/{n}", 1 << 30) for n in ("summary.json", "held_out.npz")
        )
        found = msgspec.json.decode(summary or b"", type=Findings)
        with np.load(io.BytesIO(packed or b"")) as arrays:
            truth, blend = arrays["truth"], arrays["blend"]
        if not self._classes:
            return found, Predictions(truth, blend)
        labels, named = np.array(self._classes), (blend * (found.class_weights or 1)).argmax(axis=1)
        return found, Predictions(labels[truth], labels[named], blend, self._classes)


def problems(input_dir: Path) -> list[Problem]:
    """Why the baseline cannot read a split's `input/`, as far as the files' names tell."""
    try:
        files.check(files.data_files(input_dir))
    except files.Unreadable as error:
        return [_unreadable(str(error), str(input_dir))]
    return []


def _unreadable(what: str, folder: str | None = None) -> Problem:
    fix = (
        "It reads CSV and TSV tables with an id column, FASTA files, and images or text files "
        "named by id. For other input, choose an agent that writes its own code, with --agent."
    )
    return Problem(f"the baseline agent cannot read {what}", folder, fix=fix)


def _why(outcome: Outcome) -> str | None:
    if outcome.exit_code == files.UNREADABLE_STATUS:
        return str(_unreadable(outcome.stderr.strip().rpartition("\n")[2]))
    return crash(outcome)


def _place(stage: Stage, contents: dict[str, str]) -> None:
    """Write files into the workspace, which only a command can do."""
    for name, text in contents.items():
        stage.put(f"baseline/{name}", text)
    source = f"{stage.paths.control}/baseline"
    line = 'chmod -R a+rX "$0" && cp -R "$0"/. . && rm -r "$0"'
    if reason := crash(stage.run(Command(("/bin/sh", "-c", line, source), log="baseline"))):
        raise HarnessError(f"could not write the baseline's files: {reason}")
