"""The `cli` target: a shell line with placeholders, which writes its answer to a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from shlex import quote
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents.command import crash
from fairtrial.agents.protocol import Needs, Seat
from fairtrial.evals.once import once
from fairtrial.evals.targets.answers import Answer, answer_in, decoded, deliver
from fairtrial.gateway.budget import Charge
from fairtrial.gateway.providers import providers_in
from fairtrial.model import (
    Access,
    Command,
    HarnessError,
    Outcome,
    Problem,
    Prompt,
    Reply,
    Usage,
    shell,
)

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site, Stage

PLACEHOLDERS = ("PROMPT", "PROMPT_FILE", "OUTPUT_FILE", "FILES", "EVAL_ID", "ATTEMPT")
PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Z_]+)\}")
LARGEST_ANSWER_MB, LARGEST_BATCH_MB = 16, 64
_OUTPUT = "fairtrial-answer.json"


class CliTarget(Struct, frozen=True, omit_defaults=True):
    line: str
    files_format: str = "{path}"
    timeout: float | None = None
    access: Access = Access()
    programs: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    """What is unusual about each of its trials."""
    answers_on_stdout: bool = False
    batch: str | None = None
    """A name for the tests that one run of the line answers together, with a JSON line each."""
    batch_files: tuple[str, ...] = ()

    def needs(self, environ: Mapping[str, str]) -> Needs:
        access = self.access | Access(reads=self.batch_files)
        return Needs(self.programs, providers_in(environ), access=access)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        for flag in self.flags:
            seat.flag(flag)
        test = seat.trial.task.data.get("test_id", seat.trial.task.id)
        if self.batch:
            ending, lines = once((seat.run_id, self.batch), lambda: self._run_batch(seat))
            answer = answer_in(lines.get(test))
            missing = f"the batch's output has no usable line with the id '{test}'"
        else:
            ending, text = self._run(seat, prompt, test)
            answer = None if text is None else answer_in(decoded(text)) or Answer(text)
            missing = "it wrote no {OUTPUT_FILE}, and standard output is not its answer"
        reply = deliver(answer, seat) if answer else Reply(failure=missing)
        if reply.usage != Usage() and seat.ticket.usage.source != "gateway":
            # The budget stops later trials. This one is done, and is not cut off.
            seat.ticket.count(replace(reply.usage, source="agent"), Charge.of(reply.usage))
        failure = None if ending.timed_out else crash(ending) or reply.failure
        return replace(
            reply, failure=failure, timed_out=ending.timed_out, exit_code=ending.exit_code
        )

    def _run(self, seat: Seat, prompt: Prompt, test: str) -> tuple[Outcome, str | None]:
        output = f"{seat.paths.tmp}/{_OUTPUT}"
        argv = _command_line(self.line, seat, prompt, test, self.files_format, seat.tries - 1)
        env = seat.ticket.model_environment()
        outcome = seat.run(Command(argv, env=env, timeout=self.timeout, log="agent"))
        if self.answers_on_stdout:
            return outcome, outcome.stdout
        limit = (LARGEST_BATCH_MB if self.batch else LARGEST_ANSWER_MB) << 20
        if (written := seat.read(output, limit)) is None:
            return outcome, None
        if len(written) == limit:
            seat.flag(f"only the first {limit >> 20} MB of the output file were read")
        seat.remove(output)  # A later turn of a conversation must write its own.
        return outcome, written.decode("utf-8-sig", errors="replace")

    def _run_batch(self, seat: Seat) -> tuple[Outcome, dict[str, Any]]:
        outcome, text = self._run(seat, Prompt("", files=self.batch_files), "batch")
        lines = filter(None, map(decoded, (text or "").split("\n")))
        return outcome, {str(line.get("id")): line for line in lines}


class Healthcheck(Struct, frozen=True, omit_defaults=True):
    """A set-up hook that tries a target's `url` or `line`, once in a run."""

    target: str
    url: str | None = None
    line: str | None = None
    cwd: str | None = None
    timeout: float = 60

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def run(self, site: Site) -> None:
        once((site.run_id, self), lambda: self._check(site))

    def _check(self, site: Site) -> None:
        if trouble := self._fetch() if self.url else self._run(site):
            raise HarnessError(f"the healthcheck of {self.target} failed: {site.redact(trouble)}")

    def _run(self, site: Site) -> str | None:
        argv = _command_line(self.line or "", site, Prompt(""), "healthcheck")
        outcome = site.run(Command(argv, self.cwd, timeout=self.timeout, log="healthcheck"))
        return "it ran out of time" if outcome.timed_out else crash(outcome)

    def _fetch(self) -> str | None:
        from http.client import HTTPException
        from urllib.request import urlopen

        try:
            with urlopen(self.url or "", timeout=self.timeout):
                return None
        except (OSError, ValueError, HTTPException) as error:
            return str(error)


def _command_line(
    line: str, stage: Stage, prompt: Prompt, test: str, files_format: str = "{path}", retry: int = 0
) -> tuple[str, ...]:
    values = {
        "PROMPT": lambda: quote(prompt.text.replace("\0", "")),
        "PROMPT_FILE": lambda: quote(stage.put("prompt.txt", prompt.text)),
        "OUTPUT_FILE": lambda: quote(f"{stage.paths.tmp}/{_OUTPUT}"),
        "FILES": lambda: " ".join(_file_argument(files_format, path) for path in prompt.files),
        "EVAL_ID": lambda: quote(test),
        "ATTEMPT": lambda: str(retry),
    }
    filled = PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]](), line)
    # In a file the prompt is not seen among the host's processes, and may be of any length.
    return ("/bin/sh", stage.put("command.sh", filled)) if "{PROMPT}" in line else shell(filled)


def _file_argument(files_format: str, path: str) -> str:
    names = {"{path}": path, "{basename}": os.path.basename(path)}
    return re.sub(r"\{path\}|\{basename\}", lambda name: quote(names[name[0]]), files_format)
