"""Skills in a form that every CLI loads.

Each CLI silently skips some skills: one with a byte order mark, with no name or description, or
with a colon in a description that is not quoted.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from fairtrial.formats import read_text
from fairtrial.formats.yaml_text import parse_yaml
from fairtrial.model import InputError

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_LONGEST_DESCRIPTION = 1024


def repaired(folder: str) -> str | None:
    """A skill's `SKILL.md` as it should be, or `None` if it is fine. Raises `InputError`."""
    file = Path(folder, "SKILL.md")
    text = read_text(file)
    found = _FRONT_MATTER.match(text.lstrip())
    head, body = (found[1], text.lstrip()[found.end() :]) if found else ("", text)
    try:
        fields = parse_yaml(head, str(file))
    except InputError:
        fields = None
    if not isinstance(fields, dict):
        fields = dict(re.findall(r"(?m)^([\w-]+):[ \t]*(.+)$", head))
    elif fields.get("name") and fields.get("description") and _starts_cleanly(file):
        return None
    first_line = body.strip().partition("\n")[0].strip("# ")[:_LONGEST_DESCRIPTION]
    defaults = {"name": file.parent.name, "description": first_line or file.parent.name}
    fields = defaults | {key: value for key, value in fields.items() if value not in (None, "")}
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{''.join(lines)}---\n{body}"


def _starts_cleanly(file: Path) -> bool:
    return file.read_bytes().startswith(b"---")
