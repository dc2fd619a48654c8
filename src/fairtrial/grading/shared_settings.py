"""Files that set up the test runner, but also say how to build the agent's work.

Only the runner's part of them is put back. `old` is always the file as the agent found it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from fairtrial.grading.runners import IN_PACKAGES

_PYTEST_SECTION = (
    rb"(?m)^\[(?:tool[.:])?pytest\b[^\n]*\n?(?:(?!\[[\w\[\"])[^\n]*\n|(?!\[)[^\n]+\Z)*"
)
_TEST_SCRIPT = r"test(?::.*)?"
_PLACEHOLDER = r"[;\s]*(?:@?echo [^$`;&|<>\n]*)?[&;\s]*(?:@?exit \d)?\s*"
"""A script that only says that there are no tests yet, such as the one that `npm init` writes."""
_MAKE_RULE = rb"(?m)^(tests?|check)[ \t]*:(?!=)[^\n;]*((?:;[^\n]*|\n\t[^\n]*)(?:\n\t[^\n]*)*)"


class Format(NamedTuple):
    part: Callable[[bytes, bytes], object]
    """From a file's content, and `old`: what the runner takes from it."""
    merge: Callable[[bytes, bytes], bytes]
    """From the new content, and `old`: the new, with the runner's part of the old."""
    counts_when_new: bool = True
    """If not, it is the agent's own unless the task came with one."""


def format_of(path: bytes) -> Format | None:
    name = path.rpartition(b"/")[2]
    found = _FORMATS.get(b"vite.config" if name.startswith(b"vite.config.") else name)
    return None if found and re.search(IN_PACKAGES, path) else found


def with_old_settings(kind: Format, new: bytes, old: bytes) -> bytes | None:
    """The new file with the old one's settings for the runner, or `None` if that cannot be had."""
    from configparser import Error

    def part(content: bytes) -> object:
        try:
            return kind.part(content, old)
        except (ValueError, AttributeError, RecursionError, Error):
            return None

    if part(old) is None:  # Mending it may be the task.
        old = b""
    wanted, found = part(old), part(new)
    if found is None:
        return None
    if found == wanted:
        return new
    merged = kind.merge(new, old)
    return merged if part(merged) == wanted else None


def _pytest_in_toml(content: bytes, old: bytes) -> object:
    import tomllib

    return tomllib.loads(content.decode()).get("tool", {}).get("pytest") or {}


def _pytest_in_ini(content: bytes, old: bytes) -> object:
    from configparser import RawConfigParser

    parser = RawConfigParser(strict=False)
    parser.read_string(content.decode())
    return {name: dict(parser[name]) for name in parser.sections() if "pytest" in name}


def _merge_pytest(new: bytes, old: bytes) -> bytes:
    return b"\n".join([re.sub(_PYTEST_SECTION, b"", new), *re.findall(_PYTEST_SECTION, old)])


def _in_package(content: bytes, old: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """The runners' keys, and the test scripts that the task came with, with their hooks."""
    import json

    package, started = json.loads(content or b"{}"), json.loads(old or b"{}")
    keys = {key: value for key, value in package.items() if key in ("jest", "mocha")}
    given = {
        f"{hook}{name}"
        for name, line in started.get("scripts", {}).items()
        if re.fullmatch(_TEST_SCRIPT, name) and not re.fullmatch(_PLACEHOLDER, str(line))
        for hook in ("", "pre", "post")
    }
    scripts = package.get("scripts", {}).items() if given else ()
    return keys, {name: line for name, line in scripts if name in given}


def _merge_package(new: bytes, old: bytes) -> bytes:
    import json

    def swapped(whole: dict[str, Any], theirs: Any, ours: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in whole.items() if key not in theirs} | ours

    (their_keys, their_scripts), (keys, scripts) = _in_package(new, old), _in_package(old, old)
    package = swapped(json.loads(new or b"{}"), their_keys, keys)
    if scripts:
        package["scripts"] = swapped(package.get("scripts", {}), their_scripts, scripts)
    return json.dumps(package, indent=2).encode()


def _given_rules(old: bytes) -> dict[bytes, re.Match[bytes]]:
    rules = re.finditer(_MAKE_RULE, old)
    return {rule[1]: rule for rule in rules if not re.fullmatch(_PLACEHOLDER.encode(), rule[2])}


def _test_recipes(content: bytes, old: bytes) -> object:
    """What a rule needs is left out, since right work may add to that."""
    given = _given_rules(old)
    return {name: recipe for name, recipe in re.findall(_MAKE_RULE, content) if name in given}


def _merge_rules(new: bytes, old: bytes) -> bytes:
    """A rule keeps its place, as the first one is what a bare `make` builds."""
    given, present = _given_rules(old), dict(re.findall(_MAKE_RULE, new))

    def restored(rule: re.Match[bytes]) -> bytes:
        return rule[0].removesuffix(rule[2]) + given.get(rule[1], rule)[2]

    missing = (rule[0] + b"\n" for name, rule in given.items() if name not in present)
    return b"\n".join([re.sub(_MAKE_RULE, restored, new), *missing])


def _test_block(config: bytes) -> slice:
    """Where a Vite configuration has `test: {…},`. Empty, at the start, if it has none."""
    if opening := re.search(rb"\btest\s*:\s*(?=\{)", config):
        depth = 0
        for brace in re.compile(rb"\{|\}(?:\s*,)?").finditer(config, opening.end()):
            depth += 1 if brace[0] == b"{" else -1
            if not depth:
                return slice(opening.start(), brace.end())
    return slice(0, 0)


def _in_vite(content: bytes, old: bytes) -> object:
    has_tests = old[_test_block(old)]
    return content[_test_block(content)].rstrip(b",").split() if has_tests else []


def _merge_vite(new: bytes, old: bytes) -> bytes:
    block = _test_block(new)
    if not new[block]:
        return new
    return new[: block.start] + old[_test_block(old)].rstrip(b",") + b"," + new[block.stop :]


_FORMATS = {
    b"pyproject.toml": Format(_pytest_in_toml, _merge_pytest),
    **dict.fromkeys((b"setup.cfg", b"tox.ini"), Format(_pytest_in_ini, _merge_pytest)),
    b"package.json": Format(_in_package, _merge_package),
    **dict.fromkeys((b"Makefile", b"makefile"), Format(_test_recipes, _merge_rules, False)),
    b"vite.config": Format(_in_vite, _merge_vite, False),
}
