"""Durations such as `1h30m`, as text and as seconds."""

import re
import sys

UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
PATTERN = re.compile("".join(rf"(?:\s*([0-9]+)\s*{unit})?" for unit in UNITS), re.IGNORECASE)


def parse(text):
    match = PATTERN.fullmatch(text.strip())
    if not match or not any(match.groups()):
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(n or 0) * size for n, size in zip(match.groups(), UNITS.values(), strict=True))


def render(seconds):
    if seconds < 0:
        raise ValueError("a duration cannot be negative")
    text = ""
    for unit, size in UNITS.items():
        count, seconds = divmod(seconds, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


if __name__ == "__main__":
    try:
        print(render(sum(map(parse, sys.argv[1:]))))
    except ValueError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
