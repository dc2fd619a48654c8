"""What a browser is told to do, by a task's author or by the judge."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from msgspec import Struct

from fairtrial.formats import Findings, Map, Seq, locate, place

MOST_STEPS = 500
LONGEST_WAIT_MS = 3_600_000


class Step(Struct, frozen=True, omit_defaults=True):
    action: str
    timeout: float = 0
    """Milliseconds that it may take."""
    ms: float = 0
    """The pause after it."""
    url: str | None = None
    path: str | None = None
    index: int | None = None
    selector: str | None = None
    role: str | None = None
    name: str | None = None
    text: str | None = None
    texts: tuple[str, ...] = ()
    exact: bool = False
    placeholder: str | None = None
    label: str | None = None
    value: str | None = None
    option: str | None = None
    key: str | None = None
    max_chars: int | None = None
    full_page: bool = False


class Feature(Struct, frozen=True, omit_defaults=True):
    id: str
    title: str
    description: str
    acceptance: str
    steps: tuple[Step, ...]
    judged: bool = True
    """Otherwise it passes if all of its steps can be done."""


class Action(NamedTuple):
    fields: tuple[str, ...] = ()
    needs_one_of: tuple[str, ...] = ()
    timeout: float = 10_000
    ms: float = 0
    can_fail: bool = False
    """On a page that loads but is wrong."""


_TO_CLICK = ("index", "selector", "role", "text")
_TO_FILL = ("text", "selector", "placeholder", "label")
_TO_SELECT = ("value", "label", "option")
_TO_FIND = ("text", "selector")
_TEXTS = ("texts", "text")
ACTIONS = {
    "open": Action(("url", "path"), timeout=30_000, ms=500),
    "click": Action((*_TO_CLICK, "exact"), _TO_CLICK, ms=400, can_fail=True),
    "fill": Action(_TO_FILL, can_fail=True),
    "press": Action(("key", "selector"), ms=400),
    "submit": Action(("selector",), ms=600),
    "select": Action(("selector", *_TO_SELECT), _TO_SELECT, ms=400, can_fail=True),
    "wait_settle": Action(ms=800),
    "wait_for_text": Action((*_TO_FIND, "exact"), _TO_FIND, 15_000, can_fail=True),
    "wait_for_any_text": Action((*_TEXTS, "selector", "exact"), _TEXTS, 15_000, can_fail=True),
    "element_exists": Action((*_TO_FIND, "key", "exact"), _TO_FIND),
    "visible_text": Action(("selector", "key", "max_chars")),
    "get_url": Action(),
    "snapshot": Action(),
    "screenshot": Action(("fullPage", "full_page")),
}
_WORDS = (
    *("url", "path", "selector", "role", "name", "text"),
    *("placeholder", "label", "value", "option", "key"),
)


def opening() -> Step:
    return Step("open", ACTIONS["open"].timeout, ACTIONS["open"].ms)


def read_steps(holder: Map, found: Findings) -> tuple[Step, ...]:
    """The list under `steps`."""
    items = found.items(holder, "steps")
    if len(items) > MOST_STEPS:
        found.error(f"there are over {MOST_STEPS} steps", holder, "steps", "Split the feature.")
        return ()
    return tuple(filter(None, (_step(items, index, found) for index in range(len(items)))))


def _step(items: Seq, index: int, found: Findings) -> Step | None:
    node = items[index]
    if isinstance(node, str):
        node = locate({"action": node}, place(items, index))
    if not isinstance(node, Map):
        found.error("a step must be a mapping, or the name of an action", items, index)
        return None
    if not found.require(node, "action") or not (name := found.choice(node, "action", ACTIONS)):
        return None
    action = ACTIONS[name]
    found.unknown(node, ("action", "name", "timeout", "ms", *action.fields))
    given: dict[str, Any] = {key: found.text(node, key) for key in _WORDS}
    given |= {
        "timeout": found.number(node, "timeout", action.timeout, least=0, most=LONGEST_WAIT_MS),
        "ms": found.number(node, "ms", action.ms, least=0, most=LONGEST_WAIT_MS),
        "index": found.integer(node, "index", least=0, most=1_000_000),
        "max_chars": found.integer(node, "max_chars", least=1, most=100_000),
        "texts": tuple(filter(str.strip, found.texts(node, "texts"))),
        "exact": found.flag(node, "exact"),
        "full_page": found.flag(node, "fullPage") or found.flag(node, "full_page"),
    }
    # An empty text is found on every page, but an empty value is a real option.
    empty = (None,) if name == "select" else (None, "", ())
    if action.needs_one_of and all(given[key] in empty for key in action.needs_one_of):
        wanted = " or ".join(f"'{key}'" for key in action.needs_one_of)
        found.error(f"the action '{name}' needs {wanted}", node, "action", "Add one.")
    for key in ("url", "path"):
        if re.match(r"(?i)\s*(?!https?://)[a-z][a-z0-9+.-]*:", given[key] or ""):
            found.wrong(node, key, "a path, or an address that starts with http:// or https://")
    return Step(name, **given)
