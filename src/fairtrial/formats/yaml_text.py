"""YAML 1.2's core schema, built from libyaml's events. PyYAML's own loaders follow YAML 1.1."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, NoReturn

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent
from yaml.cyaml import CParser  # type: ignore[attr-defined]

from fairtrial.formats.located import DEEPEST, Map, Origin, Seq, place
from fairtrial.model import InputError, Problem

MOST_ALIASED = 2_000_000
"""How many values a file's aliases may stand for in all. Each 100 characters count as a value."""

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,100})|(?P<based>0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100})"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]{1,100}(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_CORE_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float", "map", "seq")
}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}
_CAUSES = {
    "^```": "Delete the code fence.",
    "^ *\t": "Indent with spaces, not tabs.",
    "(^ *|[:-])\xa0": "Replace the no-break space with a plain one.",
}


def parse_yaml(text: str, file: str) -> Any:
    try:
        return _Builder(text, file).document()
    except yaml.MarkedYAMLError as error:
        message = f"is not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(Problem(message, file, line, _likely_fix(text, line))) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        fix = "Remove it, and save the file as UTF-8."
        raise InputError(Problem("holds a control character", file, line, fix)) from None


def _likely_fix(text: str, line: int) -> str:
    """From the line that the parser stopped at, and the one before it."""
    near = "\n".join(text.split("\n")[max(0, line - 2) : line])
    causes = (fix for sign, fix in _CAUSES.items() if re.search(sign, near, re.MULTILINE))
    return next(
        causes, "Check the indentation, and quote text that holds ': ' or starts with a symbol."
    )


def plain_value(text: str) -> Any:
    """What unquoted text means: null, a boolean, a number or itself."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if number.lastgroup in ("decimal", "based"):
        return int(text, 10 if number.lastgroup == "decimal" else 0)
    return float(text if number.lastgroup else text.replace(".", ""))


def _spelling(event: Any, value: Any) -> str | None:
    return getattr(event, "value", None) if isinstance(value, (int, float)) else None


class _Anchor(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    def __init__(self, text: str, file: str) -> None:
        self.next = CParser(text).get_event
        self.file = file
        self.anchors: dict[str, _Anchor] = {}
        self.size = self.aliased = self.deepest = 0
        self.problems: list[Problem] = []

    def document(self) -> Any:
        found = []
        while not isinstance(event := self.next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self.node(event, 0)) is not None:
                found.append(value)
                if len(found) > 1:
                    self.refuse("holds a second document", event, "Move it to a file of its own.")
        if self.problems:
            raise InputError(*self.problems)
        return found[0] if found else None

    def refuse(self, message: str, event: Any, fix: str) -> NoReturn:
        raise InputError(*self.problems, Problem(message, *self.origin(event)[:2], fix))

    def origin(self, event: Any, spelling: str | None = None) -> Origin:
        return Origin(self.file, event.start_mark.line + 1, spelling)

    def node(self, event: Any, depth: int) -> Any:
        if type(event) is AliasEvent:
            return self.alias(event, depth)
        if event.tag and event.tag not in _CORE_TAGS and event.tag not in _TEXT_TAGS:
            self.refuse(f"the tag {event.tag} is not known", event, "Quote the text.")
        if not event.anchor:
            return self.content(event, depth)
        size, deepest, self.deepest = self.size, self.deepest, depth
        value = self.content(event, depth)
        self.anchors[event.anchor] = _Anchor(value, self.size - size, self.deepest - depth)
        self.deepest = max(deepest, self.deepest)
        return value

    def content(self, event: Any, depth: int) -> Any:
        if type(event) is ScalarEvent:
            self.size += 1 + len(event.value) // 100
            typed = event.tag in _CORE_TAGS if event.tag else not event.style
            return plain_value(event.value) if typed else event.value
        self.size += 1
        self.descend(event, depth + 1)
        return (self.mapping if type(event) is MappingStartEvent else self.items)(event, depth + 1)

    def descend(self, event: Any, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        if depth > DEEPEST:
            self.refuse(f"is nested more than {DEEPEST} deep", event, "Flatten it.")

    def alias(self, event: Any, depth: int) -> Any:
        anchor = self.anchors.get(event.anchor)
        if anchor is None:
            fix = "Define it further up, or quote the text."
            self.refuse(f"there is no finished anchor &{event.anchor}", event, fix)
        self.size += anchor.size
        self.aliased += anchor.size
        if self.aliased > MOST_ALIASED:
            message = f"its aliases stand for more than {MOST_ALIASED:,} values"
            self.refuse(message, event, "Use fewer aliases.")
        self.descend(event, depth + anchor.height)
        return anchor.value

    def items(self, start: Any, depth: int) -> Seq:
        items = Seq(self.origin(start))
        while type(event := self.next()) is not SequenceEndEvent:
            value = self.node(event, depth)
            items.put(value, self.origin(event, _spelling(event, value)))
        return items

    def mapping(self, start: Any, depth: int) -> Map:
        mapping, bases = Map(self.origin(start)), []
        while type(key := self.next()) is not MappingEndEvent:
            if type(key) is not ScalarEvent:
                fix = "If this is a template such as {{ name }}, put it in quotes."
                self.refuse("a key must be text", key, fix)
            value = self.node(event := self.next(), depth)
            if key.value == "<<" and not key.style:
                bases += value if isinstance(value, list) else [value]
                continue
            origin = self.origin(key, _spelling(event, value))
            if key.value in mapping:
                first = place(mapping, key.value).line
                message = f"'{key.value}' is given twice, first on line {first}"
                self.problems.append(Problem(message, self.file, origin.line, "Keep one of them."))
            mapping.put(key.value, value, origin)
        for base in bases:
            if not isinstance(base, Map):
                self.refuse("'<<' can merge only mappings", start, "Point it at a mapping.")
            mapping = mapping.over(base)
        return mapping
