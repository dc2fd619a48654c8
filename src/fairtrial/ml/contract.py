"""Holding an agent to the contract while it can still put things right."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents import Agent, Needs, Seat
from fairtrial.ml.data.splits import Split
from fairtrial.ml.folders import link_tree
from fairtrial.ml.predictions import Breach
from fairtrial.ml.scripts import Model, Overtime
from fairtrial.ml.study import Site, Study
from fairtrial.ml.submission import EXTRAS, Proposal, collect, require_scripts
from fairtrial.model import Event, Part, Prompt, Reply, Usage
from fairtrial.store import remove

BREACH = "breach"
"""The key in a trial's notes for a fault of `inference.py` that was not put right.

There is then no use in training. A `train.py` that fails on the sample may still work on all rows.
"""


class Contracted(Struct, frozen=True):
    """Any agent, sent back to its work with the reason when that breaks the contract."""

    agent: Part
    site: Site
    split_version: int
    may_split: bool
    dry_run_seconds: float

    def needs(self, environ: Mapping[str, str]) -> Needs:
        agent: Agent = self.agent.build()
        return agent.needs(environ)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        agent: Agent = self.agent.build()
        study, asked, usage = self.site.open(), prompt, Usage()
        tries_left, last = study.config.max_validation_retries, None
        while True:
            seat.notes.pop(BREACH, None)
            reply = agent.act(seat, asked)
            usage += reply.usage
            fault = None if reply.failure or reply.timed_out else self._fault(seat, study)
            if fault is None or fault == last or not tries_left or seat.seconds_left() == 0:
                return replace(reply, usage=usage)
            tries_left, last = tries_left - 1, fault
            complaint = _COMPLAINT.format(fault=fault)
            seat.say(f"  sent back to the agent: {fault.splitlines()[0]}")
            seat.emit(Event("user", complaint))
            asked = replace(prompt, text=f"{prompt.text}\n{complaint}")

    def _fault(self, seat: Seat, study: Study) -> str | None:
        try:
            collect(seat, study.layout.step)
            require_scripts(study.layout.step)
            Proposal(study, self.split_version, self.may_split)
            self._dry_run(seat, study)
        except Overtime:
            return None  # Slow is not broken: the real run has a longer limit.
        except Breach as breach:
            return str(breach)
        return None

    def _dry_run(self, seat: Seat, study: Study) -> None:
        """Both scripts on `mini_train/`, behind the same walls as in the real run."""
        layout = study.layout
        sample = layout.current / "mini_train"
        try:
            remove(sample)
            link_tree(layout.split(self.split_version) / "mini_train", sample, without=(EXTRAS,))
            if (layout.step / EXTRAS).is_dir():
                link_tree(layout.step / EXTRAS, sample / EXTRAS)
            remove(layout.step / EXTRAS)
            model = Model.at(layout.step, layout.environment)
            scripts = study.scripts(seat.aside, self.dry_run_seconds)
            scripts.train(model, sample, sample, "dry-run-train")
            try:
                scripts.answer(model, Split(sample), "dry-run-inference")
            except Overtime:
                raise
            except Breach as breach:
                seat.notes[BREACH] = str(breach)
                raise
        finally:
            remove(sample)


_COMPLAINT = """\
## Your work was sent back

You have worked on this iteration already, and your files are as you left them. The harness checked
them, and tried your scripts on `mini_train/`. Put this right, and end again:

{fault}
"""
