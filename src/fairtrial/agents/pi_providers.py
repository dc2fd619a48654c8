"""Works out where Pi would send its calls, and with which key, from the user's own Pi files."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from functools import cache, partial
from string import Template
from typing import Any

from msgspec.structs import replace

from fairtrial.agents.logins import Login, Saved, config_folder, host_of, read_settings
from fairtrial.agents.pi_catalog import API_NAMES, APIS, BuiltIn, Listed, catalog
from fairtrial.agents.routes import Route, service, unversioned
from fairtrial.agents.settings import AgentSettings
from fairtrial.agents.untrusted import Json
from fairtrial.formats import did_you_mean, read_text
from fairtrial.formats.json_text import parse_json
from fairtrial.gateway.providers import KNOWN, canonical, provider
from fairtrial.model import InputError, Problem

_ISSUERS = {"openai-codex": "openai", "anthropic": "anthropic"}
_FOR_THE_GATEWAY = ("apiKey", "authHeader", "baseUrl", "headers")
_COMMENT_OR_LAST_COMMA = r'("(?:\\.|[^"\\])*")|//[^\n]*|,(?=(?:\s|//[^\n]*\n)*[}\]])'
_COMMAND_SECONDS = 30


class PiProviders:
    def __init__(self, settings: AgentSettings, argv: tuple[str, ...], environ: Mapping[str, str]):
        self.settings, self.argv, self.environ = settings, argv, environ
        self.folder = config_folder(environ, "PI_CODING_AGENT_DIR", ".pi/agent")

    def route(self) -> Route:
        """Its `definition` is the provider's entry for the sandbox's `models.json`."""
        if self.settings.base_url:
            return self._endpoint(self.settings.provider or "custom", self.settings.model)
        self.built_in = catalog(self.argv[0], self.environ.get("PATH")).providers
        self.own = self._models_file()["providers"]
        self.auth = Json(read_settings(self.folder / "auth.json"))
        name, model = self._choose()
        own, listed = self.own[name], self.built_in.get(name, BuiltIn()).find(model or "")
        entry = _model_entry(own, model or "", exact=bool(listed.api))
        api = entry["api"].text or own["api"].text or listed.api
        url = entry["baseUrl"].text or own["baseUrl"].text
        definition = _for_the_sandbox(own, entry)
        if login := self._login(name, url or listed.base_url):
            return Route(name, model, None, login, definition | ({"baseUrl": url} if url else {}))
        if api not in APIS:
            return self._unusual(name, model, api)
        place = Listed("", api, url or self._moved(name) or listed.base_url)
        return replace(self._brokered(name, model, place, entry), definition=definition)

    def _endpoint(self, name: str, model: str | None) -> Route:
        """A provider that Pi is told all about, whatever it knows under that name."""
        if not model:
            raise InputError(Problem("pi needs a model for this provider", fix="Set 'model'."))
        found = service(name, self.settings, self.environ, self.settings.api or "chat")
        levels = {level: level for level in ("xhigh", "max") if level == self.settings.thinking}
        entry = {"id": model, "reasoning": bool(self.settings.thinking), "thinkingLevelMap": levels}
        return Route(
            name, model, found, definition={"api": API_NAMES[found.api], "models": [entry]}
        )

    def _unusual(self, name: str, model: str | None, api: str) -> Route:
        if name in KNOWN:
            return self._endpoint(name, model)
        if name == "openai-codex":
            fix = "Start pi and use /login, or choose provider 'openai'."
            raise InputError(Problem("Pi has no login for provider 'openai-codex'", fix=fix))
        if not api and not self.own[name] and name not in self.built_in:
            fix = (
                did_you_mean(name, self._names()) or "Add it to Pi's models.json, or set base_url."
            )
            raise InputError(Problem(f"Pi knows no provider '{name}'", fix=fix))
        message = f"the gateway does not speak the protocol of Pi's provider '{name}' ({api})"
        raise InputError(Problem(message, fix="Set base_url to an OpenAI-compatible endpoint."))

    def _brokered(self, name: str, model: str | None, place: Listed, entry: Json) -> Route:
        own, variable = self.own[name], self._variable(name)
        key = self._saved_key(name) or self.environ.get(variable, "").strip()
        usual = place.base_url == self.built_in.get(name, BuiltIn()).find(model or "").base_url
        if not key and variable and (usual or self.settings.api_key_env):
            fix = "Set it in the environment or in .env, or start pi and use /login."
            raise InputError(
                Problem(f"provider '{name}' needs {variable}, which is unset", fix=fix)
            )
        label = variable or f"the key of '{name}'"
        key_env, api = label if key else None, APIS[place.api]
        found = provider(name, {label: key}, base_url=place.base_url, key_env=key_env, api=api)
        pairs = own["headers"].items() + entry["headers"].items()
        headers = {header: self._resolved(value.text, "models.json") for header, value in pairs}
        if key and (own["authHeader"] or variable == "ANTHROPIC_AUTH_TOKEN"):
            headers["Authorization"] = f"Bearer {key}"
        return Route(name, model, replace(unversioned(found), headers=found.headers | headers))

    def _login(self, name: str, url: str) -> Login | None:
        title, entry = f"Pi's {name} login", self.auth[name]
        hosts = (
            host_of(url),
            *(["*.githubcopilot.com", "api.github.com"] * (name == "github-copilot")),
        )
        if self.settings.api_key_env:
            return None
        if entry["type"].text != "oauth":
            variable = "" if entry else self._variable(name)
            token = self.environ.get(variable) if re.search("_(OAUTH|GITHUB)_", variable) else None
            return Login(title, hosts, {"type": "api_key", "key": token}) if token else None
        if name == "github-copilot":  # Its refresh token outlives its use.
            return Login(title, hosts, entry.arguments)
        saved = Saved(self.folder / "auth.json", name, _ISSUERS.get(name, ""))
        renew = None if saved.issuer else partial(self._have_pi_renew, name)
        return Login(title, hosts, entry.arguments, saved, renew)

    def _have_pi_renew(self, name: str, seconds: float) -> None:
        """Pi takes its own lock. If it fails, the login stays as it was."""
        ask = ("auth", "print-bearer-token", "--provider", name, "--min-expiry", f"{seconds:.0f}s")
        _output((*self.argv, *ask), tuple(self.environ.items()))

    def _choose(self) -> tuple[str, str | None]:
        name, model = self.settings.provider, self.settings.model
        if not (name or model):
            preferred = Json(read_settings(self.folder / "settings.json"))
            name, model = preferred["defaultProvider"].text, preferred["defaultModel"].text or None
        if name:
            return name if name in self._names() else canonical(name), model
        prefix, _, rest = (model or "").partition("/")
        if rest and prefix in self._names():
            return prefix, rest
        pattern = (model or "").partition(":")[0].lower()
        offers = [name for name in self._names() if any(pattern in i for i in self._ids(name))]
        offers.sort(key=lambda name: (not self._is_ready(name), pattern not in self._ids(name)))
        if not offers or not (model or self._is_ready(offers[0])):
            problem = f"Pi knows no model '{model}'" if model else "Pi has no key or login"
            raise InputError(Problem(problem, fix="Set 'provider' and 'model'."))
        return offers[0], model

    def _names(self) -> list[str]:
        """The user's own providers, then the models' makers, then those who resell them."""
        makers = [name for name in ("anthropic", "openai", "google") if name in self.built_in]
        return list(dict.fromkeys([*dict(self.own.items()), *makers, *self.built_in]))

    def _ids(self, name: str) -> list[str]:
        listed = [model.id for model in self.built_in.get(name, BuiltIn()).models]
        return [i.lower() for i in listed + [m["id"].text for m in self.own[name]["models"]]]

    def _is_ready(self, name: str) -> bool:
        in_files = self.auth[name] or self.own[name]["apiKey"]
        return bool(in_files or self.environ.get(self._variable(name)))

    def _variable(self, name: str) -> str:
        """The variable that holds the provider's key, or the one that should."""
        keys = self.built_in.get(name, BuiltIn()).keys
        keys = tuple(sorted(keys, key=lambda key: not key.endswith("_API_KEY")))
        chosen = next(filter(self.environ.get, keys), keys[0] if keys else "")
        return self.settings.api_key_env or chosen

    def _moved(self, name: str) -> str:
        """An address from the environment, which goes only with a key from there."""
        variables = KNOWN[name].url_envs if name in KNOWN and not self._saved_key(name) else ()
        return next(filter(None, map(self.environ.get, variables)), "")

    def _saved_key(self, name: str) -> str:
        if self.settings.api_key_env:
            return ""
        saved = self._resolved(self.auth[name]["key"].text, "auth.json")
        return saved or self._resolved(self.own[name]["apiKey"].text, "models.json")

    def _resolved(self, value: str, file: str) -> str:
        """`!command`, text with `$NAME` in it, or (as older versions have it) a bare name."""
        if value.startswith("!"):
            said = _remembered_output(("/bin/sh", "-c", value[1:]), tuple(self.environ.items()))
            if not said:
                raise InputError(Problem("a key's command printed no key", str(self.folder / file)))
            return said
        template = Template(value.replace("$!", "!"))
        for name in template.get_identifiers():
            if not self.environ.get(name):
                fix = "Set it in the environment or in .env."
                raise InputError(
                    Problem(f"needs {name}, which is unset", str(self.folder / file), fix=fix)
                )
        return self.environ.get(value) or template.safe_substitute(self.environ)

    def _models_file(self) -> Json:
        file = self.folder / "models.json"
        text = read_text(file) if os.path.isfile(file) else ""
        bare = re.sub(_COMMENT_OR_LAST_COMMA, lambda found: found[1] or "", text)
        return Json(parse_json(bare, str(file)) if bare.strip() else None)


def _model_entry(own: Json, pattern: str, *, exact: bool) -> Json:
    """The user's own entry for a model. It is matched loosely if Pi has none of its own."""
    same = [entry for entry in own["models"] if entry["id"].text == pattern]
    alike = [entry for entry in own["models"] if pattern in entry["id"].text and not exact]
    return next(iter(same + alike), Json())


def _for_the_sandbox(own: Json, entry: Json) -> dict[str, Any]:
    """A provider's definition with its chosen model alone, and with no address or secret."""

    def bare(part: Json) -> dict[str, Any]:
        return {key: value for key, value in part.arguments.items() if key not in _FOR_THE_GATEWAY}

    definition = {key: value for key, value in bare(own).items() if not key.endswith("Overrides")}
    if overrides := own["modelOverrides"].items():
        definition["modelOverrides"] = {model: bare(changes) for model, changes in overrides}
    if own["models"]:
        definition["models"] = [bare(model) for model in ([entry] if entry else own["models"])]
    return definition


def _output(argv: tuple[str, ...], environ: tuple[tuple[str, str], ...]) -> str:
    """What one of the user's own commands prints on the host, or nothing if it fails."""
    try:
        return subprocess.run(
            argv,
            env=dict(environ),
            cwd="/",
            input="",
            capture_output=True,
            text=True,
            timeout=_COMMAND_SECONDS,
            check=True,
        ).stdout.strip()
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""


_remembered_output = cache(_output)
