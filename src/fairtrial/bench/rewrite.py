"""`--task-rewrite`: each model restates the task files before it starts."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents import Agent, Needs, Seat
from fairtrial.model import Command, Event, Part, Prompt, Reply

FOLDER = ".1shot-bench-rewrites"
NOTE = "task_rewrite"

_REQUEST = """\
Do not start on the task yet. First restate each of these files in your own words: {names}.
Keep every requirement, name, number and example, and add none.
Save each restatement under the same file name in the folder {folder}/, and change nothing else.
"""
_SWAP = f'for name; do mv -f "{FOLDER}/$name" "./$name" || exit; done; rm -rf {FOLDER}'


class Rewriting(Struct, frozen=True):
    agent: Part
    files: tuple[str, ...]
    timeout: float

    def needs(self, environ: Mapping[str, str]) -> Needs:
        agent: Agent = self.agent.build()
        return agent.needs(environ)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        agent: Agent = self.agent.build()
        request = _REQUEST.format(names=", ".join(self.files), folder=FOLDER)
        seat.emit(Event("user", request))
        with seat.allowance(self.timeout):
            first = agent.act(seat, Prompt(request))
        texts = {
            n: (seat.read(f"{FOLDER}/{n}") or b"").decode(errors="replace") for n in self.files
        }
        missing = [name for name, text in texts.items() if not text.strip()]
        trouble = first.failure or ("it ran out of time" if first.timed_out else None)
        trouble = trouble or (f"it did not restate {', '.join(missing)}" if missing else None)
        if not trouble and seat.run(Command(("/bin/sh", "-c", _SWAP, "sh", *self.files))).exit_code:
            trouble = "the restatements could not be moved into place"
        seat.notes[NOTE] = {"error": trouble, "exit_code": first.exit_code, "files": texts}
        if trouble:
            return replace(first, timed_out=False, failure=f"the task rewrite failed: {trouble}")
        seat.flag("worked from its own restatement of the task files")
        seat.emit(Event("user", prompt.text))
        reply = agent.act(seat, prompt)
        return replace(reply, usage=first.usage + reply.usage)
