"""Running an app: its set-up, its services and itself, each in a sandbox of its own."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os.path import dirname
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from msgspec.structs import replace

from fairtrial.grading.browser.app import App, Line, port_of
from fairtrial.grading.browser.registries import raise_if_down
from fairtrial.model import Access, Command, HarnessError, Outcome
from fairtrial.sandbox.stage import Service, Stage

_SHOWN = 1500
_POLL, _SLOW_POLL, _LONGEST_REPLY = 0.03, 0.25, 30.0
_PATIENCE = 20.0
"""Seconds before an app is looked for on other ports, or a service is taken to need none."""
_BLIND_WAIT = 5.0
_ONE_APP_AT_A_TIME = threading.Lock()

_TOOL_SETTINGS = {
    "BROWSER": "none",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NEXT_TELEMETRY_DISABLED": "1",
    "YARN_NODE_LINKER": "node-modules",  # Scripts are run by npm, which has no Plug'n'Play.
    **{f"npm_config_{name}": "false" for name in ("audit", "fund", "update_notifier")},
    "npm_config_fetch_retry_mintimeout": "500",
    "npm_config_fetch_retry_maxtimeout": "5000",
}
_RUN = """\
for venv in "$PWD/.venv" "$PWD/venv" "$0/.venv" "$0/venv"; do
  [ -x "$venv/bin/python" ] && PATH="$venv/bin:$PATH" && break
done
PATH="$PATH:$2"
"""
# A start script may leave its server in the background. Its children inherit descriptor 9, so
# the sandbox lasts until the last of them is gone.
_SERVE = _RUN + 'exec 3>&1; exit "$( (eval "$1") 9>&1 >&3 3>&-; echo $?)"'
_SET_UP = _RUN + 'eval "$1"'
_PYTHON = '#!/bin/sh\nexec python3 "$@"\n'
"""For systems that have only `python3`."""
_LISTENING = "grep -hs ' 0A ' /proc/net/tcp /proc/net/tcp6 | cut -d: -f3 | cut -c-4"


class NotStarted(Exception):
    """The app's own fault. The text has the end of its log."""


class Running(NamedTuple):
    url: str
    service: Service
    other_ports: tuple[int, ...]
    """Those of its services."""


@contextmanager
def running(stage: Stage, app: App, access: Access) -> Iterator[Running]:
    """`app` is complete. Raises `NotStarted`, or `HarnessError` if it is not the app's fault."""
    if not app.start or not app.start.command:
        raise NotStarted("There is no start command, package.json, Python server or index.html.")
    with ExitStack() as stack:
        launch = _Launch(stage, app, access, stack)
        try:
            for number, line in enumerate(app.setup or (), 1):
                launch.set_up(line, f"app-setup-{number}")
            launch.claim_ports(app.start)
            for number, line in enumerate(app.services or (), 1):
                launch.start_service(line, f"app-service-{number}")
            up = launch.start_app(app.start)
        except NotStarted:
            raise_if_down(stage)
            raise
        yield up


class _Launch:
    def __init__(self, stage: Stage, app: App, access: Access, stack: ExitStack) -> None:
        assert app.url
        self._stage, self._app, self._access, self._stack = stage, app, access, stack
        self._url = app.url
        self._ports: list[int] = []
        self._troubles: list[str] = []
        self._last_on_path = dirname(stage.put("bin/python", _PYTHON, executable=True))

    def set_up(self, line: Line, log: str) -> None:
        command = self._command(_SET_UP, line, log, self._app.env, self._app.setup_timeout)
        outcome = self._stage.run(command)
        if outcome.exit_code != 0:
            raise_if_down(self._stage, line.command)
            if self._stage.ticket.unreachable and not outcome.timed_out:
                outcome = self._stage.run(command)  # The registry may have been down briefly.
        if outcome.exit_code != 0:
            self._failed(line, _ending(line, outcome))

    def claim_ports(self, start: Line) -> None:
        """Whatever else answers at the app's ports would be judged in its place."""
        is_shared = self._stage.ticket.shared
        if is_shared:
            self._stack.enter_context(_ONE_APP_AT_A_TIME)
        for line in (replace(start, ready_url=self._url), *(self._app.services or ())):
            if line.ready_url and _is_open(self._stage, port := port_of(line.ready_url)):
                # A README could name the gateway's own port, to turn a failure into an error.
                fault = NotStarted if line.source == "readme" and not is_shared else HarnessError
                raise fault(f"port {port} is already in use, so the app cannot have it")

    def start_service(self, line: Line, log: str) -> None:
        env = {name: value for name, value in self._app.env.items() if name != "PORT"}
        env |= {"PORT": str(port_of(line.ready_url))} if line.ready_url else {}
        before = self._listening()
        service = self._stack.enter_context(
            self._stage.start(self._command(_SERVE, line, log, env))
        )

        def is_up(waited: float) -> bool:
            if line.ready_url and _answers(self._stage, line.ready_url):
                self._ports.append(port_of(line.ready_url))
                return True
            if line.ready_url and (line.source == "task" or waited < _PATIENCE):
                return False
            time.sleep(_SLOW_POLL)
            self._ports += (opened := sorted(self._listening() - before))
            return bool(opened) or waited > min(
                _BLIND_WAIT if self._stage.ticket.shared else _PATIENCE, self._app.ready_timeout / 2
            )

        if trouble := self._wait(line, service, is_up, line.ready_url):
            self._failed(line, trouble)

    def start_app(self, line: Line) -> Running:
        if line.source != "task" and port_of(self._url) in self._ports:
            self._url = _at_port(self._url, max(self._ports) + 1)  # A back end took the usual one.
        port, before = str(port_of(self._url)), self._listening()
        env = {"FRONTEND_PORT": port} | self._app.env
        env = {"PORT": port} | env if line.source == "task" else env | {"PORT": port}
        command = self._command(_SERVE, line, "app", env)
        service = self._stack.enter_context(self._stage.start(command))
        ready_url = urljoin(self._url, self._app.ready_url or "")

        def is_up(waited: float) -> bool:
            is_late = waited > min(_PATIENCE, self._app.ready_timeout / 2)
            return _answers(self._stage, ready_url) or (is_late and self._find_elsewhere(before))

        if trouble := self._wait(line, service, is_up, ready_url):
            raise NotStarted("\n\nBefore that: ".join([trouble, *self._troubles[-2:]]))
        return Running(self._url, service, tuple(self._ports))

    def _find_elsewhere(self, before: set[int]) -> bool:
        """The agent never saw the port that the task's author chose."""
        time.sleep(_SLOW_POLL)
        opened, expected = self._listening() - before, port_of(self._url)
        for port in sorted(opened)[:20] if expected not in opened else ():
            if _answers(self._stage, url := _at_port(self._url, port), rb"(?is)[23].*text/html"):
                self._stage.flag(f"the app listens on port {port}, not {expected}")
                self._url = url
                return True
        return False

    def _wait(
        self, line: Line, service: Service, is_up: Callable[[float], bool], url: str | None
    ) -> str | None:
        """What went wrong, if it does not come up."""
        began, limit = time.monotonic(), self._app.ready_timeout
        while not is_up(waited := time.monotonic() - began):
            if outcome := service.outcome():
                return _ending(line, outcome)
            if waited > limit:
                log = _tail(service.stop())
                return f"`{line.command}` did not answer at {url} within {limit:g} s\n{log}".strip()
            time.sleep(_POLL)
        return None

    def _failed(self, line: Line, trouble: str) -> None:
        if line.source == "task":
            raise NotStarted(trouble)
        raise_if_down(self._stage)
        self._troubles.append(trouble)
        self._stage.flag(f"`{line.command}` failed in {line.cwd}/, before the app was started")

    def _listening(self) -> set[int]:
        """Only on a private loopback, where no port can be someone else's."""
        if self._stage.ticket.shared:
            return set()
        listed = self._stage.run(Command(("/bin/sh", "-c", _LISTENING), log="ports")).stdout
        return {int(port, 16) for port in re.findall(r"(?m)^[0-9A-F]{4}$", listed)}

    def _command(
        self, script: str, line: Line, log: str, env: dict[str, str], timeout: float | None = None
    ) -> Command:
        return Command(
            (
                "/bin/sh",
                "-c",
                script,
                self._stage.paths.workspace,
                line.command,
                self._last_on_path,
            ),
            cwd=line.cwd,
            env=_TOOL_SETTINGS | env | line.env,
            timeout=timeout,
            access=self._access,
            network=True,
            log=log,
        )


def _is_open(stage: Stage, port: int) -> bool:
    with suppress(OSError), stage.connect(port):
        return True
    return False


def _answers(stage: Stage, url: str, wanted: bytes = rb"[1-4]") -> bool:
    """Whether the reply matches, from its status code on."""
    parts = urlsplit(url)
    target = quote(f"{parts.path or '/'}?{parts.query}".rstrip("?"), safe="/?&=%:@+,;")
    request = f"GET {target} HTTP/1.1\r\nHost: {parts.netloc}\r\nAccept: text/html,*/*\r\n"
    with suppress(OSError), stage.connect(port_of(url)) as connection:
        if parts.scheme == "https":
            return True
        connection.settimeout(_LONGEST_REPLY)
        connection.sendall(f"{request}Connection: close\r\n\r\n".encode())
        head = connection.recv(1 << 16)
        with suppress(OSError):  # Hanging up early would fill a small server's log with errors.
            connection.settimeout(_SLOW_POLL)
            head += b"".join(connection.recv(1 << 20) for _ in range(4))
        status = re.match(rb"(?s)HTTP/[\d.]+ (.*)", head)
        return bool(status and re.match(wanted, status[1][:4096]))
    return False


def _at_port(url: str, port: int) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=f"127.0.0.1:{port}").geturl()


def _ending(line: Line, outcome: Outcome) -> str:
    how = "ran out of time" if outcome.timed_out else f"exited with status {outcome.exit_code}"
    return f"`{line.command}` {how}\n{_tail(outcome)}".strip()


def _tail(outcome: Outcome) -> str:
    return f"{outcome.stdout.strip()[-_SHOWN:]}\n{outcome.stderr.strip()[-_SHOWN:]}".strip()
