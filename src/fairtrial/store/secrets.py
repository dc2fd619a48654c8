"""Keeping keys out of everything that is stored or shown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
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


def secrets_in(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The label and value of each key, and of each login inside a URL or header."""
    for name, value in environ.items():
        if _SECRET_NAME.search(name) and not value.startswith("/") and not _is_a_label(name, value):
            yield name, value
        elif ":" in value or " " in value or value.startswith("sk-"):
            for number, match in enumerate(_SECRET_PART.finditer(value), 1):
                yield f"{name}#{number}", match[match.lastindex or 0]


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
        self._values: dict[str, str] = {}
        self._spellings: list[tuple[bytes, bytes]] = []
        self.longest = 0
        for label, value in secrets_in(environ):
            self.add(value, label)

    def add(self, value: str, label: str = "login") -> None:
        if is_worth_hiding(value):
            for number, spelling in reversed(list(enumerate(spellings_of(value)))):
                self._add(spelling, f"{label}#as-{number}" if number else label)

    def _add(self, value: str, label: str) -> None:
        self._values[label] = value
        forms = {value.encode(errors="replace"), _in_json(value)}
        # Output is blanked line by line, so a key of several lines needs each of them.
        forms.update(line.encode(errors="replace") for line in value.split("\n") if len(line) > 31)
        spellings = dict(self._spellings) | dict.fromkeys(forms, f"[secret:{label}]".encode())
        self._spellings = sorted(spellings.items(), key=lambda pair: -len(pair[0]))
        self.longest = len(self._spellings[0][0])

    def blank(self, content: bytes) -> bytes:
        for spelling, placeholder in self._spellings:
            content = content.replace(spelling, placeholder)
        return content

    def blank_text(self, text: str) -> str:
        return self.blank(text.encode(errors="replace")).decode()

    def blank_reversibly(self, json: bytes) -> bytes:
        """Text that only looks like a placeholder is escaped, or `restore` would fill a key in."""
        return self.blank(json.replace(b"[secret:", rb"\u005bsecret:"))

    def restore(self, plan: bytes, source: str) -> bytes:
        """Undo `blank_reversibly` on a stored plan, with the values that the variables have now."""

        def value_of(match: re.Match[bytes]) -> bytes:
            label = match[1].decode()
            if label not in self._values:
                message = f"the run used the variable {label.partition('#')[0]}, which is not set"
                raise InputError(Problem(message, source, fix="Set it again."))
            return _in_json(self._values[label])

        return re.sub(_PLACEHOLDER, value_of, plan)


def _in_json(value: str) -> bytes:
    return msgspec.json.encode(value.encode(errors="replace").decode())[1:-1]
