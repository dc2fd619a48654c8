"""`{{ env.NAME }}`, and release 4's `${{ NAME }}`."""

from __future__ import annotations

import re
from typing import Any

from fairtrial.formats import Findings, Origin, map_strings
from fairtrial.formats.located import NOWHERE
from fairtrial.formats.templates import Templates

_REFERENCE = re.compile(
    r"\$\{\{\s*(?P<bare>[A-Za-z_]\w*)\s*\}\}"
    r"|(?<!\$)\{\{\s*env(?:\.(?P<name>\w+)|(?=\[))(?P<rest>.{0,1000}?)\s*\}\}"
)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(?P<fraction>\.\d{0,9}[1-9])?")


def sole_reference(text: object) -> str | None:
    """The variable's name, if `text` is nothing but a reference to one."""
    reference = _REFERENCE.fullmatch(text.strip()) if isinstance(text, str) else None
    return reference["bare"] or reference["name"] if reference and not reference["rest"] else None


class Environment:
    def __init__(
        self, variables: dict[str, str], found: Findings, *, keep_unset: bool = False
    ) -> None:
        """`keep_unset` leaves such references as they are, for checking a suite without them."""
        self.variables, self.found, self.keep_unset = variables, found, keep_unset
        self.unset: set[tuple[str | None, int | None]] = set()
        """The files and lines that use a variable which is not set."""
        self._templates = Templates()

    def fill(self, value: Any, at: Origin = NOWHERE) -> Any:
        return map_strings(value, self.text, at) if _has_reference(value) else value

    def text(self, text: str, at: Origin) -> Any:
        """Text that is one reference becomes a number or a boolean if it looks like one."""
        if "{{" not in text:
            return text
        filled = _REFERENCE.sub(lambda reference: self._value(reference, at), text)
        if filled == text or not _REFERENCE.fullmatch(text):
            return filled
        if number := _NUMBER.fullmatch(filled):
            return float(filled) if number["fraction"] else int(filled)
        return {"true": True, "false": False}.get(filled, filled)

    def _value(self, reference: re.Match[str], at: Origin) -> str:
        name = reference["bare"] or reference["name"]
        if name and name not in self.variables and "default" not in (reference["rest"] or ""):
            # In `costs ${{ price }}` the name is one of the test's vars.
            if reference["name"] or name.isupper():
                self.unset.add(at[:2])
                self.found.warn(f"the variable {name} is not set", at)
            if reference["bare"] or self.keep_unset:
                return reference[0]
        if reference["bare"]:
            return self.variables[name]
        with self.found.catching(at):
            return self._templates.text(reference[0], {"env": self.variables})
        return ""


def _has_reference(value: Any) -> bool:
    """Most files have none, and are then not copied."""
    if isinstance(value, str):
        return "{{" in value and bool(_REFERENCE.search(value))
    if isinstance(value, dict):
        return any(map(_has_reference, value.values()))
    return isinstance(value, list) and any(map(_has_reference, value))
