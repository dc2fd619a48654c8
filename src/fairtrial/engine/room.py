"""The engine's `Stage`: a lent folder in which commands run."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.engine.listeners import Serve
from fairtrial.engine.watch import KILLED, Background, NeverRan, watch
from fairtrial.engine.wiring import Wiring, stricter
from fairtrial.engine.workshop import Workshop
from fairtrial.gateway import Ticket
from fairtrial.model import Access, Command, HarnessError, Limits, Network, Outcome, Usage, slug
from fairtrial.sandbox.environment import allowed_environment
from fairtrial.sandbox.limits import Warden
from fairtrial.sandbox.mounts import despite_lost_mounts
from fairtrial.sandbox.output import Output
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.process import anonymous_file
from fairtrial.sandbox.protocol import Launch, Loopback, Process
from fairtrial.sandbox.stage import OnLine, Service
from fairtrial.sandbox.tools import inside
from fairtrial.store.secrets import secrets_in
from fairtrial.workspace import Folder, Tree, beneath
from fairtrial.workspace.export import export

LARGEST_READ = 64 << 20
_NOT_FOUND = 127


class Context(Struct):
    """What the stages of one trial, or of one set-up, have in common."""

    shop: Workshop
    lent: Folder
    logs: Path
    notes: dict[str, Any] = {}
    flags: list[str] = []
    withheld_hosts: tuple[str, ...] = ()
    workdir: str | None = None


class Room:
    """Commands are sealed as a grader's are, unless the room is `trusted`."""

    grading = True

    def __init__(self, context: Context, *, trusted: bool = False) -> None:
        self.context, self.shop, self.lent = context, context.shop, context.lent
        self.logs, self.notes = context.logs, context.notes
        self.run_id, self.environ = self.shop.run_id, self.shop.environ
        self.paths = self.shop.sandbox.paths(self.lent.path, context.workdir, trusted=trusted)
        self.folder = Path(self.lent.path, "workspace") if trusted else None
        self.access = Access(pass_env=self.shop.options.pass_env)
        self.held: set[str] = set()
        """The secrets that sealed commands were given, and so may have written to files."""
        self.network: Network | None = None
        """A stricter policy than the run's."""
        self._trusted = trusted
        self._stack = ExitStack()
        self._wiring: Wiring | None = None
        self.lent.exposed |= trusted

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
        if ticket := self.used_ticket:
            for refusal in ticket.refused:
                self.flag(refusal)
            if ticket.estimated:
                self.flag("usage holds estimates for model calls that were cut off")

    @property
    def ticket(self) -> Ticket:
        return self.wired().ticket

    @property
    def used_ticket(self) -> Ticket | None:
        """The ticket, if anything has asked for it."""
        return self._wiring.ticket if self._wiring else None

    @property
    def spent(self) -> Usage:
        return self.used_ticket.usage if self.used_ticket else Usage()

    def run(self, command: Command, on_line: OnLine | None = None) -> Outcome:
        return self._run(command, on_line, lambda: False)

    @contextmanager
    def start(self, command: Command) -> Iterator[Service]:
        self.prepare()
        self.wired()
        service = Background(partial(self._run, command, None))
        try:
            yield service
        finally:
            service.end()

    def attach(self, command: Command) -> int:
        """Run a command on the user's own terminal."""
        return self._run(command, None, lambda: False, attached=True).exit_code or 0

    def connect(self, port: int) -> socket.socket:
        return self.wired().connect(port)

    def listen(self, serve: Serve) -> int:
        return self.wired().listen(serve)

    def put(self, name: str, content: str | bytes, *, executable: bool = False) -> str:
        path = f"{self.paths.control}/{name}"
        data = content.encode(errors="replace") if isinstance(content, str) else content
        beneath.write_beneath(
            self.lent.path, self._reach(path), data, 0o700 if executable else 0o600
        )
        return path

    def read(self, path: str, limit: int = LARGEST_READ) -> bytes | None:
        return beneath.read_beneath(self.lent.path, self._reach(path), limit)

    def remove(self, path: str) -> None:
        beneath.remove_beneath(self.lent.path, self._reach(path))

    def capture(self) -> Tree:
        """Store the workspace as it is now."""
        tree = self.lent.capture(self.held)
        if self.lent.secret_names:
            self.flag("paths and links that spell out a secret were not stored")
        return tree

    def export(self, destination: Path) -> None:
        self.prepare()
        export(self.capture(), destination)

    @contextmanager
    def aside(self, name: str, *, same_network: bool = False) -> Iterator[Room]:
        with self.elsewhere(name) as context, Room(context) as room:
            room._wiring = self.wired() if same_network else None
            yield room

    @contextmanager
    def elsewhere(self, name: str) -> Iterator[Context]:
        logs = self.logs / slug(name)
        logs.mkdir(exist_ok=True)
        with self.shop.folders.lend(self.shop.empty) as lent:
            yield replace(self.context, lent=lent, logs=logs, notes={}, workdir=None)

    def say(self, text: str) -> None:
        self.shop.progress.say(self.redact(text))

    def redact(self, text: str) -> str:
        return self.shop.secrets.blank_text(text)

    def flag(self, text: str) -> None:
        if text not in self.context.flags:
            self.context.flags.append(text)

    def prepare(self) -> None:
        """Called before anything touches the folder."""
        self.lent.exposed = True

    def admit(self, network: Network) -> Ticket:
        return self.shop.gateway.admit(network=network, refuse=self.context.withheld_hosts)

    def is_cut_off(self) -> bool:
        return False

    def wired(self) -> Wiring:
        if self._wiring is None:
            network = stricter(self.shop.options.network, self.network)
            self._wiring = Wiring(self.shop, self.admit(network), network, self._stack)
        return self._wiring

    def _run(
        self,
        command: Command,
        on_line: OnLine | None,
        cut: Callable[[], bool],
        *,
        attached: bool = False,
    ) -> Outcome:
        self.shop.raise_if_stopped()
        self.prepare()
        with self._plug(command.network) as (loopback, proxy):
            view, env = self._surroundings(command.access)
            cwd = os.path.normpath(os.path.join(self.paths.workspace, command.cwd or ""))
            env = env | proxy | command.env

            def attempt() -> Outcome:
                stdin = None if attached else anonymous_file(command.stdin)
                launch = Launch(
                    command.argv, cwd, env, stdin, self.lent.path, self.paths, view, loopback
                )
                return self._watch(self._launch(launch), command, view, on_line, cut)

            try:
                outcome = despite_lost_mounts(attempt)
            except NeverRan as error:
                outcome = self._blame(command, cwd, str(error))
        self.shop.raise_if_stopped()
        return outcome

    def _launch(self, launch: Launch) -> Process:
        try:
            return self.shop.sandbox.start(launch)
        except (OSError, ValueError) as error:
            raise HarnessError(f"{launch.argv[0]} could not start: {error}") from error
        finally:
            if launch.stdin is not None:
                os.close(launch.stdin)

    def _watch(
        self,
        process: Process,
        command: Command,
        view: View | None,
        on_line: OnLine | None,
        cut: Callable[[], bool],
    ) -> Outcome:
        shop, lent, log = self.shop, self.lent, f"{self.logs}/{slug(command.log)}"
        outputs = (
            Output(f"{log}.stdout.log", shop.secrets, on_line),
            Output(f"{log}.stderr.log", shop.secrets),
        )
        warden = Warden(
            view.limits if view else Limits(), process.leader, lent.path, lent.tree.size_on_disk
        )
        reasons = (shop.stop.is_set, cut, self.is_cut_off, warden.objects)
        with closing(warden):
            outcome = watch(process, outputs, command.timeout, lambda: any(r() for r in reasons))
        if breach := warden.breach or process.breach:
            self.flag(f"{command.log} was {breach}")
            return replace(outcome, exit_code=KILLED, stderr=f"{outcome.stderr}\n{breach}")
        return outcome

    def _plug(self, online: bool) -> AbstractContextManager[tuple[Loopback | None, dict[str, str]]]:
        return nullcontext((None, {})) if self._trusted else self.wired().plug(online)

    def _surroundings(self, asked: Access) -> tuple[View | None, dict[str, str]]:
        if self._trusted:
            return None, dict(self.environ)
        access = self.access | asked | Access(limits=self.shop.options.limits)
        view = self.shop.policy.view(access, grading=self.grading)
        self._clear_the_way(view)
        passed = {name: self.environ[name] for name in access.pass_env if name in self.environ}
        self.held.update(value for _, value in secrets_in(passed))
        if access.image:  # It has its own PATH, HOME and tools.
            return view, passed | access.env
        env = allowed_environment(self.environ, self.paths) | passed | access.env
        return view, env | {"PATH": os.pathsep.join([*access.path, env["PATH"]])}

    def _clear_the_way(self, view: View) -> None:
        """Mount points in the lent folder must not lead through a link that was planted there."""
        own = (self.paths.workspace, self.paths.home, self.paths.tmp)
        for place, source in view.places():
            if place.startswith(own) and (path := self._in_folder(place)) and "/" in path:
                if source and os.path.isdir(source):
                    beneath.make_folder_beneath(self.lent.path, path)
                else:
                    beneath.make_way_beneath(self.lent.path, path)

    def _blame(self, command: Command, cwd: str, reason: str) -> Outcome:
        """A command that an agent's files kept from starting has failed; it is not an error."""
        program = os.path.join(cwd, command.argv[0]) if "/" in command.argv[0] else ""
        culprit = cwd if "chdir" in reason else program if "execvp" in reason else ""
        if not self._trusted and inside(os.path.normpath(culprit), self.paths.workspace):
            return Outcome(_NOT_FOUND, 0.0, "", reason)
        raise HarnessError(f"{command.argv[0]} could not start: {reason}")

    def _reach(self, path: str) -> str:
        found = self._in_folder(os.path.normpath(os.path.join(self.paths.workspace, path)))
        if found is None:
            raise HarnessError(f"{path} is outside the trial's folders")
        self.prepare()
        return found

    def _in_folder(self, path: str) -> str | None:
        for name in ("workspace", "home", "tmp"):
            if inside(path, seen_at := getattr(self.paths, name)):
                return name + path[len(seen_at) :]
        return None
