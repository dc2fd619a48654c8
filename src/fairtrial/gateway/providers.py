"""The model services that are known by name, and the variables that people set for them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec.structs import replace

from fairtrial.model import Api, InputError, Problem, Provider


class Known(NamedTuple):
    api: Api
    base_url: str | None
    key_envs: tuple[str, ...]
    """The first that is set wins. A local server has none."""
    url_envs: tuple[str, ...]


def _usual(prefix: str, base_url: str, api: Api = "chat") -> Known:
    return Known(api, base_url, (f"{prefix}_API_KEY",), (f"{prefix}_BASE_URL",))


KNOWN: dict[str, Known] = {
    "openai": Known(
        "chat",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ),
    "anthropic": _usual("ANTHROPIC", "https://api.anthropic.com", "anthropic"),
    "google": Known(
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
    ),
    "azure": Known("chat", None, ("AZURE_OPENAI_API_KEY",), ("AZURE_OPENAI_ENDPOINT",)),
    "cerebras": _usual("CEREBRAS", "https://api.cerebras.ai/v1"),
    "deepseek": _usual("DEEPSEEK", "https://api.deepseek.com"),
    "fireworks": _usual("FIREWORKS", "https://api.fireworks.ai/inference/v1"),
    "groq": _usual("GROQ", "https://api.groq.com/openai/v1"),
    "minimax": _usual("MINIMAX", "https://api.minimax.io/anthropic", "anthropic"),
    "mistral": _usual("MISTRAL", "https://api.mistral.ai/v1"),
    "moonshotai": _usual("MOONSHOT", "https://api.moonshot.ai/v1"),
    "ollama": Known("chat", "http://localhost:11434/v1", (), ("OLLAMA_BASE_URL",)),
    "openrouter": _usual("OPENROUTER", "https://openrouter.ai/api/v1"),
    "together": _usual("TOGETHER", "https://api.together.ai/v1"),
    "xai": _usual("XAI", "https://api.x.ai/v1"),
    "xiaomi": _usual("XIAOMI", "https://api.xiaomimimo.com/v1"),
    "zai": _usual("ZAI", "https://api.z.ai/api/coding/paas/v4"),
}
_ALIASES = {"gemini": "google", "azure-openai": "azure", "moonshot": "moonshotai"}
_STANDARD: dict[Api, str] = {
    "chat": "openai",
    "responses": "openai",
    "anthropic": "anthropic",
    "gemini": "google",
}


def canonical(name: str) -> str:
    return _ALIASES.get(name.lower(), name.lower() if name.lower() in KNOWN else name)


def provider(
    name: str,
    environ: Mapping[str, str],
    *,
    base_url: str | None = None,
    key_env: str | None = None,
    api: Api | None = None,
) -> Provider:
    """A service with its key. A name that is not known needs `base_url`.

    With a `base_url` of the user's own the usual key is optional, as local servers have none.
    """
    name = canonical(name)
    known = KNOWN.get(name, Known("chat", None, (), ()))
    url = base_url or _first(known.url_envs, environ) or known.base_url
    if not url:
        fix = f"Give it a base URL, or use one of: {', '.join(KNOWN)}."
        fix = f"Set {known.url_envs[0]}." if known.url_envs else fix
        raise InputError(Problem(f"the address of provider '{name}' is not known", fix=fix))
    _check_url(name, url)
    key_envs = (key_env,) if key_env else known.key_envs
    key = _first(key_envs, environ)
    url = url.rstrip("/")
    if not key and key_envs and (key_env or name == "azure" or url == known.base_url):
        fix = "Set it in the environment or in .env."
        raise InputError(Problem(f"provider '{name}' needs {key_envs[0]}, which is unset", fix=fix))
    if key and not (key.isascii() and key.isprintable()):
        message = f"{key_envs[0]} holds a character that cannot be part of a key"
        raise InputError(Problem(message, fix="Copy the key again."))
    return _with_login_apart(Provider(name, api or known.api, url, key))


def providers_in(environ: Mapping[str, str]) -> tuple[Provider, ...]:
    """The known services whose key or address is set, and that can be used as they are."""
    found = []
    for name, known in KNOWN.items():
        if _first(known.key_envs + known.url_envs, environ):
            try:
                found.append(provider(name, environ))
            except InputError:
                continue  # Half set up, perhaps for another program; nobody asked for it by name.
    return tuple(found)


def variables(service: Provider) -> Known:
    """The names under which programs look for a service, or else for its protocol."""
    return KNOWN.get(service.name) or KNOWN[_STANDARD[service.api]]


def _first(names: tuple[str, ...], environ: Mapping[str, str]) -> str | None:
    return next(filter(None, (environ.get(name, "").strip() for name in names)), None)


def _with_login_apart(service: Provider) -> Provider:
    """A login in the address goes as a header, in place of any key that would use the same one."""
    parts = urlsplit(service.base_url)
    login, _, host = parts.netloc.rpartition("@")
    if not login:
        return service
    from base64 import b64encode

    pair = unquote_to_bytes(login if ":" in login else f"{login}:")
    headers = {"Authorization": f"Basic {b64encode(pair).decode()}"}
    return replace(service, base_url=parts._replace(netloc=host).geturl(), headers=headers)


def _check_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        fix = "Write it like https://example.com/v1."
        raise InputError(Problem(f"the base URL of provider '{name}' is not a URL", fix=fix))
