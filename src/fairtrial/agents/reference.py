"""The two agents that test a task: one applies its solution, and one does nothing."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from fairtrial.agents.command import crash
from fairtrial.agents.protocol import Needs, Seat
from fairtrial.model import Access, Command, Event, Mount, Prompt, Reply, shell

SOLVER = "solve.sh"

_RUN_SCRIPT = """
shell=$(command -v bash || echo sh)
if [ -x "$0" ]; then exec "$shell" -c '"$0"' "$0"; else exec "$shell" "$0"; fi
"""
_LAY_OVER = 'cp -RLf "$0/." .'


def script(path: str) -> tuple[str, ...]:
    """The `argv` for a task's script, which may lack a `#!` line or the right to be run."""
    return (*shell(_RUN_SCRIPT), path)


class Oracle(Struct, frozen=True, omit_defaults=True):
    solution: Mount
    has_solver: bool = True
    """Whether to run the solution's `solve.sh`, or else to lay its files over the workspace."""
    env: dict[str, str] = {}

    def needs(self, environ: Mapping[str, str]) -> Needs:
        return Needs(access=Access(mounts=(self.solution,)))

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        place = self.solution.place
        argv = script(f"{place}/{SOLVER}") if self.has_solver else (*shell(_LAY_OVER), place)
        env = {"DEBIAN_FRONTEND": "noninteractive", **self.env}
        outcome = seat.run(Command(argv, env=env, log="agent"))
        seat.emit(Event("text", outcome.stdout))
        # What counts is what it left, so an exit status does not fail the trial.
        if failure := crash(outcome):
            seat.flag(f"the solution ended with {failure}")
        return Reply(
            outcome.stdout.strip(), timed_out=outcome.timed_out, exit_code=outcome.exit_code
        )


class Nop(Struct, frozen=True):
    def needs(self, environ: Mapping[str, str]) -> Needs:
        return Needs()

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        return Reply()
