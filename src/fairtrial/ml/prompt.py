"""What an agent is told at the start of an iteration."""

from __future__ import annotations

from importlib.resources import files

from msgspec import Struct

from fairtrial.ml.config import STEPS
from fairtrial.ml.data.source import DESCRIPTION
from fairtrial.ml.data.splits import Split
from fairtrial.ml.grader import figure
from fairtrial.ml.metrics import METRICS
from fairtrial.ml.study import Study
from fairtrial.report.text import duration


class Turn(Struct, frozen=True):
    """What is particular to one iteration."""

    iteration: int
    split_version: int
    may_split: bool
    agent_seconds: float
    train_seconds: float


def write_prompt(study: Study, turn: Turn, score_to_beat: float | None) -> str:
    from jinja2 import Environment, StrictUndefined

    config, layout = study.config, study.layout
    documents, split = layout.datasets / config.dataset, layout.split(turn.split_version)
    engine = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    engine.filters |= {"figure": figure, "duration": duration}
    template = files(__package__).joinpath("prompt.md.jinja").read_text(encoding="utf-8")
    return engine.from_string(template).render(
        config=config,
        layout=layout,
        turn=turn,
        steps=STEPS,
        metadata=study.data.metadata,
        metric=METRICS[config.metric],
        description=(documents / DESCRIPTION).read_text(encoding="utf-8").strip(),
        supplementary=documents / "supplementary",
        split=split,
        rows={side: Split(split / side).size for side in ("train", "validation")},
        history=layout.iterations(),
        best=next(iter(study.ranked()), None),
        score_to_beat=score_to_beat,
    )
