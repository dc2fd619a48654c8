"""Keeping keys out of everything that is stored or shown."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from urllib.parse import quote_plus

import msgspec

from fairtrial.model import InputError, Problem

_SECRET_NAME = re.compile(
    r"(^|_)([A-Z]*KEY|[A-Z]*TOKEN|[A-Z]*SECRET|[A-Z]*PASSWORD|PASSWD|PASS|PAT|CREDENTIALS?|AUTH"
    r"|AUTHORIZATION|COOKIE)S?($|_(?!(FILE|PATH|DIR|SOCK|URL|ENV|NAME|TYPE|MODE|METHOD)$))",
    re.IGNORECASE,
)
_SECRET_PART = re.compile(
    r"://[^/\s:@]*:([^/\s@]+)@|://([^/\s:@]{20,})@|[?&][\w-]*(?:key|token|secret|sig)=([^&\s]+)"
    r"|\b(?:Bearer|Basic) (\S+)|^(sk-[\w-]{16,})$",
    re.IGNORECASE,
)
_PLACEHOLDER = rb"\[secret:([\w#.-]+)\]"
_TYPED = "typed-"


def secrets_in(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The label and value of each key, and of each login inside a URL or header."""
    for name, value in environ.items():
        if _SECRET_NAME.search(name) and not (_is_a_path(value) or _is_a_label(name, value)):
            yield name, value.strip()
        elif ":" in value or " " in value or value.startswith("sk-"):
            for number, match in enumerate(_SECRET_PART.finditer(value), 1):
                yield f"{name}#{number}", match[match.lastindex or 0]


def _is_a_path(value: str) -> bool:
    """One key in 64 that is written in base64 starts with a slash too."""
    return value.startswith("/") and not (
        re.fullmatch(r"(?=.*\d)(?=.*[A-Z])[A-Za-z\d+/=]{32,}", value) and not os.path.exists(value)
    )


def _is_a_label(name: str, value: str) -> bool:
    """Such as `PROJECT_KEY=todo-api`: a key that names something, and opens nothing."""
    is_vague = re.fullmatch(r"(?!.*(API|ACCESS|SECRET|PRIVATE|AUTH)).*_KEY", name, re.IGNORECASE)
    return bool(
        is_vague and re.fullmatch(r"(?!sk-)[a-z]{1,12}([-_.:]([a-z]{1,12}|\d\d?)){0,3}", value)
    )


def is_worth_hiding(value: str) -> bool:
    # Blanking a plain word such as "postgres" would change answers, and hide nothing.
    return len(value) >= 16 or (len(value) >= 8 and not value.isalpha() and not value.isdigit())


def spellings_of(value: str) -> list[str]:
    """The value, and what it becomes in JSON, in Python's `repr` and in a URL."""
    if quote_plus(value, errors="replace") == value:
        return [value]
    import json

    escaped = (json.dumps(value)[1:-1], _in_json(value).decode(), repr(value)[1:-1])
    return list(dict.fromkeys((value, *escaped, quote_plus(value, errors="replace"))))


class Secrets:
    """Replaces each known value with `[secret:NAME]`."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.restorable: dict[str, str] = {}
        """By label, each spelling of the values that a later process can find again."""
        self.graders_only: set[str] = set()
        """The labels of typed logins that no agent or hook is given."""
        self._shown: dict[bytes, bytes] = {}
        self._stored: dict[bytes, bytes] = {}
        self._in_plan_only: dict[bytes, bytes] = {}
        self._recalled: dict[str, str] = {}
        self._lock = threading.Lock()
        self.longest = 0
        for label, value in secrets_in(environ):
            self._add(value, label, label)

    def add(self, value: str, label: str = "login") -> None:
        """A secret that a plan does not depend on, such as a CLI's saved key."""
        self._add(value, label, None)

    def add_typed(self, value: str, *, only_in_plan: bool, is_given: bool) -> None:
        """A login that the plan spells out. Only the store gets its fingerprint."""
        if only_in_plan:
            self._in_plan_only[_in_json(value)] = f"[secret:{_fingerprint(value)}]".encode()
        elif value not in self.restorable.values():
            self._add(value, "login", _fingerprint(value))
            self.graders_only.add(_fingerprint(value))
        if is_given:
            self.graders_only.discard(_fingerprint(value))

    @staticmethod
    def is_typed(label: str) -> bool:
        return label.startswith(_TYPED)

    def _add(self, value: str, shown: str, label: str | None) -> None:
        if not is_worth_hiding(value):
            return
        with self._lock:
            for number, spelling in reversed(list(enumerate(spellings_of(value)))):
                suffix = f"#as-{number}" if number else ""
                self._shown = _with(self._shown, spelling, shown + suffix)
                if label:
                    self._stored = _with(self._stored, spelling, label + suffix)
                    self.restorable[label + suffix] = spelling
            self.longest = len(next(iter(self._shown)))

    def blank(self, content: bytes) -> bytes:
        return _replaced(content, self._shown)

    def blank_text(self, text: str) -> str:
        return self.blank(text.encode(errors="replace")).decode()

    def blank_reversibly(self, json: bytes) -> bytes:
        """Text that only looks like a placeholder is escaped, or `restore` would fill a key in."""
        json = _replaced(json.replace(b"[secret:", rb"\u005bsecret:"), self._stored)
        unnamed = self._shown.keys() - self._stored.keys()
        return _replaced(json, {form: _placeholder_of(form) for form in unnamed if form in json})

    def blank_plan(self, json: bytes) -> bytes:
        return _replaced(self.blank_reversibly(json), self._in_plan_only)

    def recall(self, plan: bytes, words: Iterable[str]) -> None:
        """Take note of those words that are logins which the plan knows by their fingerprints."""
        if f"[secret:{_TYPED}".encode() in plan:
            self._recalled = {_fingerprint(word): word for word in words}

    def restore(
        self, plan: bytes, source: str, lost: dict[bytes, InputError] | None = None
    ) -> bytes:
        """Undo `blank_reversibly`, with the values that the variables have now.

        With `lost`, a placeholder whose value is not to be had stays, and is noted there.
        """

        def restored(placeholder: re.Match[bytes]) -> bytes:
            try:
                return _in_json(self.value_of(placeholder[1].decode(), source))
            except InputError as error:
                if lost is None:
                    raise
                lost[placeholder[0]] = error
                return placeholder[0]

        return re.sub(_PLACEHOLDER, restored, plan)

    def value_of(self, label: str, source: str) -> str:
        """Raises `InputError` if this process does not have it."""
        name, _, number = label.partition("#as-")
        if label in self.restorable:
            return self.restorable[label]
        if not self.is_typed(label):
            message = f"the run used the variable {label.partition('#')[0]}, which is not set"
            raise InputError(Problem(message, source, fix="Set it again."))
        known = {_fingerprint(value): value for value in list(self.restorable.values())}
        if value := known.get(name) or self._recalled.get(name):
            return spellings_of(value)[int(number or 0)]
        message = "the run used a login that was typed into its files, and logins are not stored"
        fix = "Put it back there, or in a variable such as LOGIN_SECRET on this machine."
        raise InputError(Problem(message, source, fix=fix))


def _fingerprint(value: str) -> str:
    return _TYPED + sha256(value.encode(errors="replace")).hexdigest()[:8]


def _placeholder_of(form: bytes) -> bytes:
    return f"[secret:{_fingerprint(form.decode())}]".encode()


def _with(placeholders: dict[bytes, bytes], value: str, label: str) -> dict[bytes, bytes]:
    """A copy with one more value, the longest first."""
    forms = {value.encode(errors="replace"), _in_json(value)}
    # Output is blanked line by line, so a key of several lines needs each of them.
    forms.update(line.encode(errors="replace") for line in value.split("\n") if len(line) > 31)
    merged = placeholders | dict.fromkeys(forms, f"[secret:{label}]".encode())
    return dict(sorted(merged.items(), key=lambda pair: -len(pair[0])))


def _replaced(content: bytes, placeholders: dict[bytes, bytes]) -> bytes:
    for spelling, placeholder in placeholders.items():
        content = content.replace(spelling, placeholder)
    return content


def _in_json(value: str) -> bytes:
    return msgspec.json.encode(value.encode(errors="replace").decode())[1:-1]
