"""Subscription logins, which the gateway cannot broker.

Most issuers void a refresh token when it is used, so an agent that refreshed a copy would log the
user out. The sandbox therefore gets the access token alone, and refreshing is done here, in the
user's own file and under the lock that the CLI itself takes.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from msgspec import Struct

from fairtrial.agents.untrusted import Json
from fairtrial.formats import read_json
from fairtrial.model import HarnessError, InputError, Problem

_SHORTEST_SECRET = 16
_STALE_LOCK_SECONDS = 60
_REFRESH_SECONDS = 8
"""Less than the 10 seconds after which the CLIs take a lock for abandoned."""


class Issuer(NamedTuple):
    url: str
    client_id: str
    """Public: it names the program that the login was made for."""
    takes_json: bool


ISSUERS = {
    "openai": Issuer("https://auth.openai.com/oauth/token", "app_EMoamEEZ73f0CkXaXp7hrann", False),
    "anthropic": Issuer(
        "https://platform.claude.com/v1/oauth/token", "9d1c250a-e61b-44d9-88ed-5944d1962f5e", True
    ),
}


class Saved(Struct, frozen=True):
    """Where a CLI keeps an OAuth login: one section of a JSON file, and the keys in it."""

    file: Path
    section: str
    issuer: str
    access: str = "access"
    refresh: str = "refresh"
    expires: str | None = "expires"
    """In milliseconds. Without it, the access token is a JWT that says when it expires."""
    lock: str = "auth.json.lock"

    def entry(self) -> dict[str, Any]:
        entry = read_settings(self.file).get(self.section)
        usable = isinstance(entry, dict) and Json(entry)[self.access].text
        return dict(entry or {}) if usable else {}

    def seconds_left(self) -> float:
        entry = Json(self.entry())
        if self.expires:
            end, unit = entry[self.expires].value, 1000
        else:
            end, unit = _claims(entry[self.access].text)["exp"].value, 1
        return end / unit - time.time() if isinstance(end, int | float) else float("inf")

    def renew(self, seconds: float) -> None:
        """Refresh the login, unless someone else did while we waited for the lock."""
        with _locked(self.file.with_name(self.lock)):
            if self.seconds_left() >= seconds:
                return
            # The file is opened first: a new refresh token that cannot be saved is a logout.
            with _replacing(self.file.resolve()) as write:
                entry = self.entry()
                issued = _exchange(ISSUERS[self.issuer], Json(entry)[self.refresh].text)
                entry[self.access] = issued["access_token"].text
                entry[self.refresh] = issued["refresh_token"].text or entry[self.refresh]
                if self.expires:
                    entry[self.expires] = int(time.time() + issued["expires_in"].count) * 1000
                if "id_token" in entry:
                    entry["id_token"] = issued["id_token"].text or entry["id_token"]
                write(json.dumps(read_settings(self.file) | {self.section: entry}, indent=2))


class Login(Struct, frozen=True):
    """A login that is passed into the sandbox."""

    title: str
    hosts: tuple[str, ...]
    entry: dict[str, Any]
    saved: Saved | None = None
    """Without it, `entry` never has to be refreshed by the harness, and is passed as it is."""
    renew: Callable[[float], None] | None = None
    """In place of `Saved.renew`, for an issuer that only the CLI knows."""

    def fresh(self, seconds: float) -> dict[str, Any]:
        """The entry, good for `seconds` if it can be made so, with no refresh token."""
        if not self.saved:
            return self.entry
        try:
            if self.saved.seconds_left() < seconds:
                (self.renew or self.saved.renew)(seconds)
            entry = self.saved.entry()
        except (OSError, InputError) as error:
            raise HarnessError(f"cannot refresh {self.title}: {error}. Log in again.") from None
        if not entry or self.saved.seconds_left() <= 0:
            raise HarnessError(f"{self.title} has expired. Log in again.")
        return entry | {self.saved.refresh: ""}


def saved_login(title: str, hosts: tuple[str, ...], saved: Saved) -> Login | None:
    entry = saved.entry()
    return Login(title, hosts, entry, saved) if entry else None


def tokens_in(entry: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(v for v in entry.values() if isinstance(v, str) and len(v) >= _SHORTEST_SECRET)


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def config_folder(environ: Mapping[str, str], variable: str, default: str) -> Path:
    """The user's own folder for a CLI: the one that `variable` names, or `default` under home."""
    home = Path(environ.get("HOME") or Path.home())
    return home / (environ.get(variable) or default).removeprefix("~/")


def read_settings(file: Path) -> dict[str, Any]:
    """One of a CLI's JSON files, which it may not have written yet."""
    if not os.path.isfile(file) or not file.stat().st_size:
        return {}
    content = read_json(file)
    if not isinstance(content, dict):
        raise InputError(Problem("does not hold a JSON object", str(file)))
    return content


def _claims(jwt: str) -> Json:
    from base64 import urlsafe_b64decode

    try:
        return Json.parse(urlsafe_b64decode(jwt.split(".")[1] + "=="))
    except (IndexError, ValueError):
        return Json()


def _exchange(issuer: Issuer, refresh_token: str) -> Json:
    from urllib.request import Request, urlopen

    form = {
        "grant_type": "refresh_token",
        "refresh_token": refresh_token,
        "client_id": issuer.client_id,
    }
    body = json.dumps(form) if issuer.takes_json else urlencode(form)
    kind = "application/json" if issuer.takes_json else "application/x-www-form-urlencoded"
    request = Request(issuer.url, body.encode(), {"Content-Type": kind, "User-Agent": "fairtrial"})
    with urlopen(request, timeout=_REFRESH_SECONDS) as response:
        issued = Json.parse(response.read())
    if not issued["access_token"].text:
        raise OSError(f"{host_of(issuer.url)} sent no token")
    return issued


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock of npm's proper-lockfile: a folder that exists while the lock is held."""
    while True:
        try:
            folder.mkdir()
            break
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > _STALE_LOCK_SECONDS:
                    folder.rmdir()
            time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _replacing(file: Path) -> Iterator[Callable[[str], object]]:
    """Replace a file, whole or not at all, with one that only its owner can read."""
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile("w", dir=file.parent, delete=False) as partial:
        try:
            yield partial.write
            partial.flush()
            os.fsync(partial.fileno())
            os.replace(partial.name, file)
        except BaseException:
            os.unlink(partial.name)
            raise
