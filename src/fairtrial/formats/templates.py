"""Templates in the Nunjucks manner: no escaping, and nothing for an undefined name."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

Filters = Mapping[str, Callable[..., Any]]

_NAME = r"(?!(?:true|false|none|null|loop)\b)[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*"
_VARIABLE = re.compile(r"\{\{\s*(" + _NAME + r")\s*\}\}")
_MARK = re.compile(r"\{[{%#]")


def has_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def as_written(value: Any) -> str:
    """A value as a template prints it. A mapping, or a list that holds one, prints as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        return ",".join(map(as_written, value))
    if isinstance(value, dict | list | bool):
        return msgspec.json.encode(value).decode()
    return str(value)


class Templates:
    """Renders text. Plain `{{ a.b }}` is filled in directly; all else goes to sandboxed Jinja."""

    def __init__(self, filters: Filters | None = None) -> None:
        self._filters = filters or {}
        self._render: Callable[[str, Mapping[str, Any]], str] | None = None

    def text(self, template: str, values: Mapping[str, Any]) -> str:
        """Raises `InputError`, with no place, if the template is wrong."""
        if not has_template(template):
            return template
        if not _MARK.search(_VARIABLE.sub(" ", template)) and ".length" not in template:
            return _VARIABLE.sub(lambda found: as_written(_look_up(found[1], values)), template)
        if self._render is None:
            from fairtrial.formats.jinja import Sandbox

            self._render = Sandbox(self._filters, as_written).render
        return self._render(template, values)

    def value(self, template: str, values: Mapping[str, Any]) -> Any:
        """As `text`, but a template that is exactly one variable keeps that value's type."""
        whole = _VARIABLE.fullmatch(template)
        found = _look_up(whole[1], values) if whole else None
        return self.text(template, values) if found is None else found


def _look_up(name: str, values: Any) -> Any:
    for key in name.split("."):
        values = values.get(key) if isinstance(values, Mapping) else None
    return values
