"""What the adapters share. Each adds a command line, its settings and a `Reader`."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents.command import crash
from fairtrial.agents.installs import npm_package
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import Login, tokens_in
from fairtrial.agents.protocol import Needs, Seat
from fairtrial.agents.reader import Reader
from fairtrial.agents.routes import Route, service, split_model
from fairtrial.agents.settings import AgentSettings
from fairtrial.agents.skills import repaired
from fairtrial.agents.untrusted import Json
from fairtrial.gateway.providers import KNOWN, canonical
from fairtrial.model import (
    Access,
    Api,
    Command,
    HarnessError,
    InputError,
    Outcome,
    Problem,
    Prompt,
    Reply,
    Usage,
)

LARGEST_REPORT = 64 << 20
_LONGEST_LOGIN_SECONDS = 2 * 3600
_SPARE_LOGIN_SECONDS = 300
_CHECK, _CHECK_SECONDS = Prompt("Use no tool. Answer with one word: ready"), 120
_UNCOMMON = ("system_prompt", "max_turns", "bypass_permissions", "sandbox_mode", "approval_policy")

_work_in_image: set[object] = set()
_asked_versions: dict[tuple[object, ...], str | None] = {}


class CliAgent(Struct, frozen=True):
    settings: AgentSettings

    name: ClassVar[str]
    program: ClassVar[str]
    reader: ClassVar[type[Reader]]
    provider: ClassVar[str] = "openai"
    apis: ClassVar[tuple[Api, ...]] = ("chat", "responses", "anthropic", "gemini")
    """The protocols that it speaks. The first is taken for a `base_url`."""
    honours: ClassVar[tuple[str, ...]] = ("system_prompt",)
    """Which of the settings that not every agent has."""
    levels: ClassVar[tuple[str, ...]]
    """The values of `thinking`."""
    tools: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Its own tools for each of Pi's."""
    needs_model: ClassVar[bool] = False
    """Whether it has no default model of its own, once it is given a provider."""
    tells_version: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if problems := list(self.refusals()):
            raise InputError(*problems)

    def prepare(self, launch: Launch) -> None:
        """Fill in the command line, variables and files for one prompt."""
        raise NotImplementedError

    def login(self, environ: Mapping[str, str], provider: str) -> Login | None:
        """The user's subscription to a provider, for when there is no key."""
        return None

    def saved_key(self, environ: Mapping[str, str], provider: str) -> str:
        """The API key that the user has saved in this CLI."""
        return ""

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        """Where the user's logins are. They are hidden even if the CLI is installed beside them."""
        return ()

    def refusals(self) -> Iterator[Problem]:
        """The settings that it cannot honour."""
        settings, defaults = self.settings, AgentSettings()
        for key in _UNCOMMON:
            if key not in self.honours and getattr(settings, key) != getattr(defaults, key):
                fix = "Use append_system_prompt." if key == "system_prompt" else "Remove it."
                yield Problem(f"{self.name} cannot honour '{key}'", fix=fix)
        yield from self.one_of("thinking", self.levels)
        yield from self.one_of("api", self.apis)
        if settings.max_turns is not None and settings.max_turns < 1:
            yield Problem(f"max_turns is {settings.max_turns}", fix="Make it 1 or more.")
        names = [Path(skill).name for skill in settings.skills]
        for name in sorted({name for name in names if names.count(name) > 1}):
            yield Problem(f"two skills are called '{name}'", fix="Keep one of them.")

    def one_of(self, key: str, choices: tuple[str, ...]) -> Iterator[Problem]:
        value = getattr(self.settings, key)
        if value and value not in choices:
            message = f"{self.name} cannot honour {key} '{value}'"
            yield Problem(message, fix=f"Use one of: {', '.join(choices)}.")

    @property
    def argv(self) -> tuple[str, ...]:
        return self.settings.command or (self.program,)

    @property
    def appended(self) -> str:
        return "\n\n".join(self.settings.append_system_prompt)

    def own_tools(self, *for_skills: str) -> list[str]:
        """The `tools` setting in its own names, with those that it needs to load a skill."""
        names = [own for tool in self.settings.tools for own in self.tools.get(tool, (tool,))]
        if names and self.settings.skills:
            names += for_skills
        return list(dict.fromkeys(names))

    def route(self, environ: Mapping[str, str]) -> Route:
        """A key wins over a login, as only a key can be kept out of the sandbox."""
        settings = self.settings
        name, model = canonical(settings.provider or self.provider), settings.model
        if model and len(self.apis) > 1 and not (settings.provider or settings.base_url):
            name, model = split_model(model, name)
        known = KNOWN.get(name)
        key_envs = known.key_envs if known else ()
        if not (settings.base_url or settings.api_key_env or any(map(environ.get, key_envs))):
            if key_envs and (key := self.saved_key(environ, name)):
                environ = {**environ, key_envs[0]: key}
            elif login := self.login(environ, name):
                return Route(name, model, login=login)
        if self.needs_model and not model:
            raise InputError(Problem(f"{self.name} needs a model", fix="Set 'model'."))
        found = service(name, settings, environ, self._api(name, environ))
        return Route(found.name, model, found)

    def _api(self, provider: str, environ: Mapping[str, str]) -> Api:
        known = KNOWN.get(provider)
        if self.settings.api or self.settings.base_url or not known:
            return self.settings.api or self.apis[0]
        choices: list[Api] = ["chat", "responses"] if known.api == "chat" else [known.api]
        if provider == "openai" and not any(map(environ.get, known.url_envs)):
            choices.reverse()  # OpenAI's newer models need Responses, which others seldom have.
        for api in choices:
            if api in self.apis:
                return api
        message = f"{self.name} does not speak the protocol of provider '{provider}'"
        raise InputError(Problem(message, fix=f"Give a base_url that speaks: {self.apis[0]}."))

    def problems(self, environ: Mapping[str, str]) -> Iterator[Problem]:
        """What is missing on this machine, other than a key."""
        for skill in self.settings.skills:
            try:
                repaired(skill)
            except InputError as error:
                yield from error.problems

    def needs(self, environ: Mapping[str, str]) -> Needs:
        settings, problems = self.settings, list(self.problems(environ))
        route = Route(self.provider, None)
        try:
            route = self.route(environ)
        except InputError as error:
            problems += error.problems
        hidden = tuple(map(str, self.private_files(environ)))
        return Needs(
            programs=self.argv[:1],
            providers=(route.service,) if route.service else (),
            models=((route.priced_as, route.model),) if route.model else (),
            access=Access(settings.reads + settings.skills, (), hidden, settings.pass_env),
            hosts=route.login.hosts if route.login else (),
            secrets=route.secrets,
            problems=tuple(problems),
        )

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        self._try_in_image(seat)
        launch = self._launch(seat, prompt.text)
        version = self._version(seat)
        reader = self.reader(seat.emit, partial(_report, launch))
        argv, cwd = (*self.argv, *launch.arguments), self.settings.cwd
        stdin = launch.prompt.encode(errors="replace")
        outcome = seat.run(Command(argv, cwd, launch.env, stdin, log="agent"), reader.feed)
        report = seat.read(launch.report, LARGEST_REPORT) if launch.report else None
        reader.finish(Json.parse(report))
        failure = _failure(reader, outcome)
        if (login := launch.route.login) and not seat.ticket.over_budget:
            self._check_login(seat, login, prompt, reader.began, failure, outcome.timed_out)
        return Reply(
            reader.answer,
            failure,
            outcome.timed_out,
            outcome.exit_code,
            reader.usage,
            reader.model[:200] or launch.route.model,
            version or reader.version[:50] or None,
        )

    def _check_login(
        self, seat: Seat, login: Login, prompt: Prompt, began: bool, failure: str | None, late: bool
    ) -> None:
        """The gateway cannot see a login's outage, and a model can forge its CLI's events.

        So the CLI is believed until the model has acted, and after that is asked afresh.
        """
        is_check = prompt is _CHECK
        if (failure or (late and is_check)) and not (began or seat.notes.get("model_acted")):
            raise HarnessError(f"no model answered with {login.title}: {failure or 'it timed out'}")
        seat.notes["model_acted"] = True
        if (failure or late) and not is_check:
            elsewhere = replace(self, settings=replace(self.settings, cwd=None))
            seat.ask_afresh(elsewhere, _CHECK, _CHECK_SECONDS)

    def _try_in_image(self, seat: Seat) -> None:
        """An image may lack a library that the program needs, which is no fault of the agent's."""
        image = seat.trial.task.access.image
        if image and (key := (seat.run_id, image, self.argv)) not in _work_in_image:
            with seat.allowance(120):
                tried = seat.run(Command((*self.argv, "--help"), log="help"))
            if tried.exit_code != 0:
                reason = crash(tried) or "it does not answer"
                raise HarnessError(f"{self.name} cannot run in the image {image.name}: {reason}")
            _work_in_image.add(key)

    def _launch(self, seat: Seat, prompt: str) -> Launch:
        try:
            launch = Launch(seat, self.program, self.route(seat.environ), prompt)
        except InputError as error:
            raise HarnessError(f"{self.name}'s settings changed in the run: {error}") from None
        if login := launch.route.login:
            seconds = (seat.seconds_left() or _LONGEST_LOGIN_SECONDS) + _SPARE_LOGIN_SECONDS
            launch.login = login.fresh(min(seconds, _LONGEST_LOGIN_SECONDS))
            for secret in tokens_in(launch.login):
                seat.conceal(secret)
            seat.flag(f"{login.title} was passed into the sandbox; usage is the agent's own count")
        seat.ticket.has_default_model |= not launch.route.model
        self.prepare(launch)
        if launch.report:
            seat.remove(launch.report)
        return launch

    def _version(self, seat: Seat) -> str | None:
        """From its package if it has one. Otherwise it is asked, once for all trials."""
        path, image = seat.environ.get("PATH"), seat.trial.task.access.image
        if not image and (package := npm_package(self.argv[0], path)):
            return package.manifest["version"].text
        if self.tells_version or list(map(os.path.basename, self.argv)) != [self.program]:
            return None
        key = (seat.run_id, image, shutil.which(self.argv[0], path=path))
        if key not in _asked_versions:
            said = seat.run(Command((*self.argv, "--version"), timeout=30, log="version"))
            found = re.search(r"\d+\.\d+\.\d+", said.stdout + said.stderr)
            _asked_versions[key] = found[0] if found else None
        return _asked_versions[key]


def _report(launch: Launch, usage: Usage, model: str) -> None:
    route = launch.route
    if route.login:
        launch.seat.ticket.report(usage, (route.priced_as, model or route.model or ""))


def _failure(reader: Reader, outcome: Outcome) -> str | None:
    if outcome.timed_out:
        return None
    unfinished = None if reader.ended else "it exited before its work was over"
    return reader.failure or crash(outcome) or unfinished
