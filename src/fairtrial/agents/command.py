"""Any program as an agent: a shell line that reads the prompt and prints its answer."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from fairtrial.agents.protocol import Needs, Seat
from fairtrial.gateway.providers import provider, providers_in
from fairtrial.model import Access, Command, Event, InputError, Outcome, Prompt, Reply, shell

MOST_LINES = 2000
LONGEST_LINE = 2000
_REASON = 500


class CommandAgent(Struct, frozen=True, omit_defaults=True):
    line: str
    reads: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    base_url: str | None = None
    """An OpenAI-compatible endpoint, which takes the place of OpenAI's own."""
    api_key_env: str | None = None

    def needs(self, environ: Mapping[str, str]) -> Needs:
        access = Access(reads=self.reads, pass_env=self.pass_env)
        providers = {found.name: found for found in providers_in(environ)}
        if self.base_url or self.api_key_env:
            # An address alone gets no key: it may be anyone's server.
            keys = environ if self.api_key_env else {}
            try:
                own = provider("openai", keys, base_url=self.base_url, key_env=self.api_key_env)
            except InputError as error:
                return Needs(problems=tuple(error.problems))
            providers[own.name] = own
        return Needs(providers=tuple(providers.values()), access=access)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        text = prompt.text.encode(errors="replace")
        env = seat.ticket.model_environment()
        env["FAIRTRIAL_PROMPT_FILE"] = seat.put("prompt.txt", text)
        if self.api_key_env:
            env[self.api_key_env] = seat.ticket.token
        command = Command(shell(self.line), env=env, stdin=text, log="agent")
        outcome = seat.run(command, _Echo(seat))
        return Reply(
            outcome.stdout.strip(),
            failure=crash(outcome),
            timed_out=outcome.timed_out,
            exit_code=outcome.exit_code,
        )


def crash(outcome: Outcome) -> str | None:
    """Why a program failed, if it exited with an error."""
    if not outcome.exit_code:
        return None
    said = outcome.stderr.strip()[-_REASON:]
    return f"exit status {outcome.exit_code}" + (f": {said}" if said else "")


class _Echo:
    """Copies the first lines of a program's output into the transcript."""

    def __init__(self, seat: Seat) -> None:
        self.seat = seat
        self.lines = 0

    def __call__(self, line: bytes) -> None:
        self.lines += 1
        if self.lines <= MOST_LINES:
            text = line[:LONGEST_LINE].decode(errors="replace").rstrip("\r\n")
            self.seat.emit(Event("text", text + (" [cut]" if len(line) > LONGEST_LINE else "")))
        elif self.lines == MOST_LINES + 1:
            self.seat.emit(Event("text", "[cut: the rest is in agent.stdout.log]"))
