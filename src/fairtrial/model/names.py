"""Names and text from users and agents, made safe for where they go."""

from __future__ import annotations

import re
from hashlib import sha256

_LONGEST_SLUG = 80


def slug(name: str) -> str:
    """A folder name that is `name` where that is safe, and distinct for distinct names."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:_LONGEST_SLUG]
    if safe and safe == name:
        return safe
    return f"{safe}-{sha256(name.encode(errors='replace')).hexdigest()[:8]}".lstrip("-")


def trial_id(task: str, agent: str, attempt: int = 1) -> str:
    return f"{slug(task)}.{slug(agent)}.{attempt}"


def printable(text: str) -> str:
    """Spell out control codes and direction overrides, so that text cannot drive a terminal."""
    unsafe = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unsafe, lambda match: ascii(match[0])[1:-1], text)
