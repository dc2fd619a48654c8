"""A test's `vars`, and the templates that they fill."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from fairtrial.evals.suites.files import Files
from fairtrial.evals.suites.sources import paths_at
from fairtrial.formats import Map, Origin, did_you_mean, map_strings, place
from fairtrial.formats.templates import Templates, has_template
from fairtrial.store import to_json

MOST_COMBINATIONS = 100_000

_VARIABLE = re.compile(r"\{\{\s*(?:vars\.)?([A-Za-z_]\w*)[\w.]*\s*\}\}")
_JUDGES_OWN = {
    name: f"{{{{ {name} }}}}"
    for name in (
        *("input", "output", "expected_output", "criteria", "file_changes", "tool_calls"),
        *("rubric", "rubrics", "rubrics_json", "metadata", "metadata_json"),
        "EVALUATOR_RESULTS_JSON",
    )
}
"""These are filled in when a judge is asked, so an assertion's template keeps them."""


class Renderer:
    def __init__(self, suite: Map, files: Files) -> None:
        self.files, self.found = files, files.found
        named = self.found.mapping(suite, "nunjucks_filters")
        self._templates = Templates({name: _filter(named, name, files) for name in named})

    def combinations(self, values: Map) -> Iterator[Map]:
        """The vars once for each choice from those that are lists of text."""
        lists = {
            name: value
            for name, value in values.items()
            if isinstance(value, list) and value and isinstance(value[0], str)
        }
        if prod(map(len, lists.values())) > MOST_COMBINATIONS:
            message = f"these vars multiply the test more than {MOST_COMBINATIONS:,} times"
            self.found.error(message, values, fix="Use shorter lists.")
            return
        for choice in product(*lists.values()):
            chosen = values.copy()
            chosen.update(zip(lists, choice, strict=True))
            yield chosen

    def resolved(self, values: Map) -> Map:
        """Vars with the other vars that they name filled in. All else in them is only data."""
        scope = self._scope(values)

        def fill(text: str, _: Origin) -> str:
            return _VARIABLE.sub(
                lambda use: self._templates.text(use[0], scope) if use[1] in values else use[0],
                text,
            )

        return map_strings(values, fill)  # type: ignore[no-any-return]

    def render(self, node: Map, keys: tuple[str, ...], values: Map) -> Map:
        """`node` with the templates under `keys` filled in."""
        scope, rendered = self._scope(values), node.copy()
        for key in keys:
            if key in node:
                fill = self._filler(_JUDGES_OWN | scope if key == "assert" else scope)
                rendered[key] = map_strings(node[key], fill, place(node, key))
        return rendered

    def _scope(self, values: Map) -> dict[str, Any]:
        """A spreadsheet's column `Home City` is also `home_city`."""
        named = {name.lower().replace(" ", "_"): value for name, value in values.items()} | values
        return {"env": self.files.project.environment.variables, **named, "vars": values}

    def _filler(self, scope: dict[str, Any]) -> Callable[[str, Origin], Any]:
        def fill(text: str, at: Origin) -> Any:
            if not has_template(text):
                return text
            for name in () if "{%" in text else _VARIABLE.findall(text):
                if name not in scope:
                    message = f"'{name}' is not among the vars, so it gives no text"
                    self.found.warn(message, at, fix=did_you_mean(name, scope["vars"]))
            with self.found.catching(at):
                return self._templates.value(text, scope)
            return text

        return fill


def _filter(named: Map, name: str, files: Files) -> Callable[..., Any]:
    """A filter in the user's JavaScript. It is called once for each distinct input."""
    paths = paths_at(files.found.text(named, name, ""), place(named, name), files)
    files.project.hidden.update(map(Path, paths))
    results: dict[bytes, Any] = {}

    def apply(*arguments: Any) -> Any:
        from jinja2 import Undefined

        from fairtrial.evals.workspaces.bridge import Function, call_now

        plain = [None if isinstance(each, Undefined) else each for each in arguments]
        key = to_json(plain)
        if paths and key not in results:
            function = Function(paths[-1], ("default", name))
            [results[key]] = call_now(function, [plain], files.project.environment.variables)
        return results.get(key)

    return apply
