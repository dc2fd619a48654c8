"""An `assert` list in the base dialect, with each `include` spliced in."""

from __future__ import annotations

import os

from fairtrial.evals import dialects
from fairtrial.evals.suites.files import Files
from fairtrial.formats import Map, Seq, place

DEEPEST = 3


def assertions_of(owner: Map, files: Files, depth: int = 0) -> Seq:
    written = files.found.items(owner, "assert")
    entries = Seq(place(written))
    for index, entry in enumerate(written):
        if isinstance(entry, Map) and "include" in entry and "type" not in entry:
            included = _included(entry, files, depth)
            entries += included
            entries.origins += included.origins
            continue
        if isinstance(entry, Map):
            entry = dialects.assertion(entry, files.found)
            if "assert" in entry:
                entry = entry.copy()
                entry["assert"] = assertions_of(entry, files, depth)
        entries.put(entry, place(written, index))
    return entries


def _included(entry: Map, files: Files, depth: int) -> Seq:
    found = files.found
    found.unknown(entry, ("include",))
    if depth >= DEEPEST:
        fix = "Check that no file includes itself."
        found.error(f"includes go more than {DEEPEST} deep", entry, "include", fix)
        return Seq()
    name = found.text(entry, "include", "")
    if "/" in name or name.endswith((".yaml", ".yml")):
        beside = os.path.join(files.folder_of(entry), name)
        path = files.look_for(beside) or files.find(name, entry, "include")
    else:
        stem = f".agentv/templates/{name}"
        path = files.look_for(f"{stem}.yml") or files.find(f"{stem}.yaml", entry, "include")
    template = dialects.test(files.read_mapping(path, entry, "include"), found)
    if template:
        found.require(template, "assert")
    return assertions_of(template, files, depth + 1)
