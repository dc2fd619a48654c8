"""One function for each kind of file. Each loads its parser on demand, and raises `InputError`."""

from __future__ import annotations

import io
import os
import re
from typing import Any

from fairtrial.formats.findings import Findings
from fairtrial.formats.located import Map, Origin, Seq, locate
from fairtrial.model import InputError, Problem

StrPath = str | os.PathLike[str]

LARGEST_MB = 256


def read_text(path: StrPath) -> str:
    """A UTF-8 file without its byte order mark, and with `\\n` for every line ending."""
    file = os.fspath(path)
    try:
        with open(file, encoding="utf-8-sig") as stream:
            if os.fstat(stream.fileno()).st_size > LARGEST_MB << 20:
                raise InputError(Problem(f"is over {LARGEST_MB} MB", file, fix="Split the file."))
            return stream.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(Problem("is not UTF-8 text", file, line, "Save it as UTF-8.")) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(Problem(f"cannot be read: {reason}", file)) from None


def read_yaml(path: StrPath) -> Any:
    """YAML 1.2 with merge keys. An empty file gives `None`."""
    from fairtrial.formats.yaml_text import parse_yaml

    return parse_yaml(read_text(path), os.fspath(path))


def read_json(path: StrPath) -> Any:
    from fairtrial.formats.json_text import parse_json

    return parse_json(read_text(path), os.fspath(path))


def read_jsonl(path: StrPath) -> Seq:
    """A value for each line that is not blank. All bad lines are reported at once."""
    from fairtrial.formats.json_text import parse_json

    file = os.fspath(path)
    values, problems = Seq(Origin(file, 1)), []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                values.put(parse_json(line, file, number, " on each line"), Origin(file, number))
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return values


def read_toml(path: StrPath) -> Map:
    """TOML. Top-level keys know their lines; what is inside them takes the same line."""
    import tomllib

    file, text = os.fspath(path), read_text(path)
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"\(at line (\d+)", str(error))
        message = f"is not valid TOML: {error}"
        raise InputError(Problem(message, file, int(line[1]) if line else None)) from None
    lines: dict[str, int] = {}
    for number, row in enumerate(text.split("\n"), 1):
        if start := re.match(r"""\s*\[*\s*["']?([\w-]+)["']?\s*[=.\]]""", row):
            lines.setdefault(start[1], number)
    mapping = Map(Origin(file))
    for key, value in table.items():
        origin = Origin(file, lines.get(key))
        mapping.put(key, locate(value, origin), origin)
    return mapping


def read_env(path: StrPath, found: Findings | None = None) -> dict[str, str]:
    """A `.env` file, with no `${NAME}` expansion.

    Shells read these too, so a line that sets no variable is only a warning, which never quotes it.
    """
    from dotenv.parser import parse_stream

    bindings = list(parse_stream(io.StringIO(read_text(path))))
    for binding in bindings:
        if binding.error and found:
            text = binding.original.string
            blank_lines = text[: len(text) - len(text.lstrip())].count("\n")
            at = Origin(os.fspath(path), binding.original.line + blank_lines)
            found.warn("this line sets no variable", at, fix="Write NAME=value, or start with #.")
    return {each.key: each.value for each in bindings if each.key and each.value is not None}
