"""Running a model's two scripts. Each run has a sandbox of its own, with no network."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairtrial.ml import environment
from fairtrial.ml.data.metadata import Metadata
from fairtrial.ml.data.splits import Split
from fairtrial.ml.folders import building, tame
from fairtrial.ml.layout import ARTIFACTS, INFERENCE, TRAIN
from fairtrial.ml.predictions import Answers, Breach, read_answers
from fairtrial.model import Access, Command, Mount, Outcome
from fairtrial.report.text import duration, one_line
from fairtrial.sandbox.stage import OnLine, Stage

Stages = Callable[[str], AbstractContextManager[Stage]]
"""Gives a new, empty stage each time, so that no script can leave a message for the next."""

_LARGEST_PREDICTIONS = 1 << 30
_ERROR_TAIL = 2000
_REPORT = "TRAINING_REPORT:"
_OFFLINE = {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}


class Overtime(Breach):
    """A script ran out of time."""


class Model(Struct, frozen=True):
    folder: Path
    """It holds `model_training/` and `model_inference/`."""
    environment: Path
    artifacts: Path

    @classmethod
    def at(cls, folder: Path, environment: Path) -> Model:
        return cls(folder, environment, folder / ARTIFACTS)


def hardware(cpu_only: bool) -> Access:
    return Access(env={"CUDA_VISIBLE_DEVICES": ""}) if cpu_only else Access(gpu=True)


class Scripts(Struct, frozen=True):
    stages: Stages
    metadata: Metadata
    cpu_only: bool
    seconds: float
    """For each run."""
    say: Callable[[str], None] | None = None
    """Gets the progress of training."""

    def train(self, model: Model, train: Path, validation: Path, name: str = "train") -> float:
        """Fill `model.artifacts`, wholly or not at all. Gives the seconds that it took."""
        with self.stages(name) as stage, building(model.artifacts) as draft:
            arguments = {"train-data": train, "validation-data": validation, "artifacts-dir": draft}
            mounts = (Mount(str(train)), Mount(str(validation)), Mount(str(draft), writable=True))
            progress = _Progress(self.say) if self.say else None
            outcome = self._run(stage, model, TRAIN, arguments, mounts, progress)
            try:
                draft.chmod(0o755)
                links = tame(draft)
            except OSError as error:
                raise Breach(f"what train.py wrote cannot be read: {error.strerror}") from None
            if links:
                raise Breach(f"train.py left {links[0]!r}, which is a link or a special file")
        return outcome.seconds

    def answer(self, model: Model, split: Split, name: str) -> Answers:
        """Predict a split's rows. Only its `input/` is in view."""
        answers = self.predict(model, split.input, split.shown_ids, name)
        return replace(answers, ids=list(split.labels))

    def predict(
        self, model: Model, inputs: Path, ids: Collection[str] | None, name: str = "predict"
    ) -> Answers:
        with self.stages(name) as stage:
            output = Path(stage.paths.workspace, "predictions.csv")
            arguments = {"input": inputs, "output": output, "artifacts-dir": model.artifacts}
            mounts = (Mount(str(inputs)), Mount(str(model.artifacts)))
            self._run(stage, model, INFERENCE, arguments, mounts, None)
            content = stage.read(output.name, _LARGEST_PREDICTIONS)
        if content is None:
            raise Breach("inference.py wrote no regular file at its --output path")
        if len(content) >= _LARGEST_PREDICTIONS:
            raise Breach(f"the predictions take {_LARGEST_PREDICTIONS >> 30} GB or more")
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            is_whole = self.metadata.input_kind == "opaque"
            return read_answers(Path(file.name), self.metadata.classes, ids, allow_others=is_whole)

    def _run(
        self,
        stage: Stage,
        model: Model,
        script: str,
        arguments: dict[str, Path],
        mounts: tuple[Mount, ...],
        on_line: OnLine | None,
    ) -> Outcome:
        file = model.folder / script
        flags = (word for name, path in arguments.items() for word in (f"--{name}", str(path)))
        access = Access(mounts=(Mount(str(model.folder)), *mounts), env=_OFFLINE)
        command = Command(
            # Through `env`, a Python that the agent broke is its failure, not the harness's error.
            ("env", f"{model.environment}/bin/python", file.name, *flags),
            cwd=str(file.parent),
            timeout=self.seconds,
            access=environment.access(model.environment) | hardware(self.cpu_only) | access,
            log=file.stem,
        )
        outcome = stage.run(command, on_line)
        if outcome.timed_out:
            raise Overtime(f"{file.name} was stopped at its limit of {duration(self.seconds)}")
        if outcome.exit_code:
            said = (outcome.stderr.strip() or outcome.stdout.strip())[-_ERROR_TAIL:]
            raise Breach(
                f"{file.name} exited with status {outcome.exit_code}:\n{said}".strip(":\n")
            )
        return outcome


class _Progress:
    """Passes on what `train.py` prints, at a pace that a person can follow."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._last = -float("inf")

    def __call__(self, line: bytes) -> None:
        text = line[:2000].decode(errors="replace").strip()
        pause = 2 if text.startswith(_REPORT) else 10
        if text and time.monotonic() - self._last >= pause:
            self._last = time.monotonic()
            self._say(f"  train.py: {one_line(_readable(text))[:160]}")


def _readable(text: str) -> str:
    try:
        report = msgspec.json.decode(text.removeprefix(_REPORT), type=dict[str, object])
    except (msgspec.DecodeError, RecursionError):
        return text
    return ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in report.items()
        if name != "event" and value is not None
    )
