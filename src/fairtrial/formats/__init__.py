"""YAML, JSON, TOML, CSV, `.env` and templates, with errors that name file and line."""

from fairtrial.formats.findings import Findings, as_text, did_you_mean
from fairtrial.formats.located import Map, Origin, Seq, locate, map_strings, place, problem_at
from fairtrial.formats.readers import (
    read_env,
    read_json,
    read_jsonl,
    read_text,
    read_toml,
    read_yaml,
)

__all__ = [
    "Findings",
    "Map",
    "Origin",
    "Seq",
    "as_text",
    "did_you_mean",
    "locate",
    "map_strings",
    "place",
    "problem_at",
    "read_env",
    "read_json",
    "read_jsonl",
    "read_text",
    "read_toml",
    "read_yaml",
]
