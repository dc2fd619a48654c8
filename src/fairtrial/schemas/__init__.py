"""JSON Schemas of the files that users write, for editors. The readers do not use them."""

from __future__ import annotations

from fairtrial.model import load
from fairtrial.schemas.words import Schema

SCHEMAS = {
    "bench": "bench:WORKSPACE",
    "features": "bench:FEATURES",
    "suite": "suite:SUITE",
    "targets": "targets:TARGETS",
    "metadata": "data:METADATA",
    "prices": "data:PRICES",
}

# Editors know this draft best.
_DRAFT = "http://json-schema.org/draft-07/schema#"


def schema_of(name: str) -> Schema:
    return {"$schema": _DRAFT, "title": f"fairtrial {name}", **load(f"{__name__}.{SCHEMAS[name]}")}
