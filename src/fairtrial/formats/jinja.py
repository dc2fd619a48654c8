"""Jinja's sandbox, set up to behave like Nunjucks, with limits on what a template may build."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from jinja2 import ChainableUndefined, Template, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from fairtrial.model import InputError, Problem

LONGEST = 20_000_000
"""Characters that one template may produce."""
MOST_STEPS = 1_000_000
"""Loop steps that one template may take."""
_WIDEST = 10_000
_PADDING_FILTERS = ("center", "indent", "batch")
_AS_IN_JINJA = {"===": "==", "!==": "!=", "elseif": "elif"}
_IN_A_TAG = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[=!]==|\belseif\b""")
_TAG = re.compile(r"(\{%-?\s*raw\s*-?%\}.*?endraw)|\{\{[^{}]*\}\}|\{%[^{}]*%\}", re.DOTALL)
_METHODS: dict[str, Callable[..., Any]] = {
    "toUpperCase": str.upper,
    "toLowerCase": str.lower,
    "trim": str.strip,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "includes": lambda whole, part: part in whole,
    "slice": lambda whole, start=0, end=None: whole[start:end],
}
"""JavaScript's, for texts and lists."""


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self, filters: Mapping[str, Any], printed: Callable[[Any], str]) -> None:
        super().__init__(
            undefined=ChainableUndefined,
            keep_trailing_newline=True,
            finalize=lambda value: "" if isinstance(value, Undefined) else printed(value),
        )
        self.filters.update(load=json.loads, dump=_dump, **filters)
        self.filters.update(_counted=self._counted)
        for name in _PADDING_FILTERS:
            self.filters[name] = _bounded(self.filters[name])
        self.globals = {"null": None, "range": self.globals["range"]}
        self._compiled: dict[str, Template] = {}
        self._steps, self._printed = 0, printed

    def render(self, template: str, values: Mapping[str, Any]) -> str:
        self._steps, pieces, length = 0, [], 0
        try:
            if template not in self._compiled:
                self._compiled[template] = self._compile_counting(template)
            for piece in self._compiled[template].generate(values):
                pieces.append(piece)
                length += len(piece)
                if length > LONGEST:
                    raise SecurityError(f"it gives more than {LONGEST:,} characters")
        except InputError:
            raise
        except Exception as error:  # A template can raise anything that its filters can.
            fix = "Mend it, or wrap text that is no template in {% raw %} and {% endraw %}."
            raise InputError(Problem(f"the template cannot be used: {error}", fix=fix)) from None
        return "".join(pieces)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # As in JavaScript, `order.items` is a key and never a method, and lists have a `length`.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        if attribute == "length" and isinstance(obj, str | list):
            return len(obj)
        if attribute in _METHODS and isinstance(obj, str | list):
            return partial(_METHODS[attribute], obj)
        if attribute == "join" and isinstance(obj, list):
            return lambda between=",": between.join(map(self._printed, obj))
        return super().getattr(obj, attribute)

    def unsafe_undefined(self, obj: Any, attribute: str) -> Undefined:
        raise SecurityError(f"'{attribute}' is out of a template's reach")

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            too_large = abs(right) > 1000 or abs(left) > 1e15
        else:
            sizes = [len(side) if hasattr(side, "__len__") else side for side in (left, right)]
            too_large = sizes != [left, right] and sizes[0] * sizes[1] > LONGEST
        if too_large:
            raise SecurityError(f"the result of '{operator}' is too large")
        return super().call_binop(context, operator, left, right)

    def _compile_counting(self, template: str) -> Template:
        tree = self.parse(_TAG.sub(_in_jinjas_words, template))
        for loop in tree.find_all(nodes.For):
            loop.iter = nodes.Filter(loop.iter, "_counted", [], [], None, None, lineno=loop.lineno)
        return self.from_string(tree.set_environment(self))  # type: ignore[arg-type]

    def _counted(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._steps += 1
            if self._steps > MOST_STEPS:
                raise SecurityError(f"it loops more than {MOST_STEPS:,} times")
            yield item


def _in_jinjas_words(tag: re.Match[str]) -> str:
    return tag[1] or _IN_A_TAG.sub(lambda word: _AS_IN_JINJA.get(word[0], word[0]), tag[0])


def _bounded(padding: Callable[..., Any]) -> Callable[..., Any]:
    def pad(value: Any, *sizes: Any, **named: Any) -> Any:
        if any(isinstance(size, int) and size > _WIDEST for size in (*sizes, *named.values())):
            raise SecurityError(f"a width cannot be over {_WIDEST:,}")
        return padding(value, *sizes, **named)

    return pad


def _dump(value: Any, indent: int | None = None) -> str:
    separators = (",", ": " if indent else ":")
    return json.dumps(value, indent=indent, separators=separators, ensure_ascii=False)
