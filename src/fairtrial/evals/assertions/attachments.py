"""Files and images in an answer. The agent names them, so only its own files are read."""

from __future__ import annotations

import binascii
from collections.abc import Callable, Mapping
from hashlib import sha256
from posixpath import join
from typing import Any

from fairtrial.evals.assertions.attempt import Attempt
from fairtrial.evals.assertions.programs import Program, failure
from fairtrial.grading.protocol import Work
from fairtrial.model import HarnessError

_LARGEST_FILE = 5_000_000
_MOST_IMAGES = 8
_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MEDIA_TYPES = {
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xhtml": "application/xhtml+xml",
    "xls": "application/vnd.ms-excel",
    "htm": "text/html",
    "md": "text/markdown",
    "txt": "text/plain",
    "yml": "application/yaml",
    **{name: f"text/{name}" for name in ("csv", "html", "markdown")},
    **{name: f"application/{name}" for name in ("json", "pdf", "sql", "xml", "yaml")},
}


def media_type(name: str) -> str:
    """The media type for itself, or for a file ending such as `xlsx`."""
    name = name.strip().lower()
    return _MEDIA_TYPES.get(name, name)


def readable_answer(attempt: Attempt, preprocessors: Mapping[str, Program]) -> str:
    """The answer for a judge, with the text of each file that is attached to it."""
    blocks = _blocks(attempt, lambda block: block.get("type") == "file")
    files = [
        f"[[ file: {block.get('path')} ]]\n{_file_text(block, attempt.work, preprocessors)}"
        for block in blocks
    ]
    return "\n".join([attempt.answer, *files]).strip()


def images(attempt: Attempt) -> list[bytes]:
    blocks = _blocks(attempt, lambda block: block.get("type") == "image")[:_MOST_IMAGES]
    found = (_inline(each) or _read(attempt.work, _path(each)) for each in blocks)
    return [image for image in found if image and image.startswith(_IMAGE_STARTS)]


def image_path(block: dict[str, Any], work: Work) -> str:
    image = _inline(block)
    if image is None:
        return _path(block)
    ending = str(block.get("media_type")).rpartition("/")[2]
    ending = ending if ending.isalnum() and len(ending) < 9 else "bin"
    return work.put(f"image-{sha256(image).hexdigest()[:16]}.{ending}", image)


def _blocks(attempt: Attempt, wanted: Callable[[dict[str, Any]], bool]) -> list[dict[str, Any]]:
    replies = [
        each for each in attempt.messages if each["role"] == "assistant" and "content" in each
    ]
    content = replies[-1]["content"] if replies else None
    blocks = content if isinstance(content, list) else []
    return [block for block in blocks if isinstance(block, dict) and wanted(block)]


def _path(block: dict[str, Any]) -> str:
    return str(block.get("path") or block.get("source")).removeprefix("file://")


def _read(work: Work, path: str) -> bytes | None:
    try:
        return work.read(path, _LARGEST_FILE)
    except (HarnessError, OSError, ValueError):  # Such as for a path outside the trial's folders.
        return None


def _inline(block: dict[str, Any]) -> bytes | None:
    head, marker, data = str(block.get("source")).partition(";base64,")
    try:
        return binascii.a2b_base64(data) if marker and head.startswith("data:") else None
    except ValueError:
        return None


def _file_text(block: dict[str, Any], work: Work, preprocessors: Mapping[str, Program]) -> str:
    path = _path(block)
    content = _read(work, path)
    if content is None:
        return "(The agent left no such file.)"
    kind = media_type(str(block.get("media_type") or path.rpartition(".")[2]))
    if kind in preprocessors:
        request = {"path": join(work.paths.workspace, path), "original_path": block.get("path")}
        outcome = preprocessors[kind].run(work, {**request, "media_type": kind})
        return outcome.stdout.strip() if outcome.exit_code == 0 else f"({failure(outcome)})"
    if b"\0" in content:
        return f"(The file is not text, and there is no preprocessor for {kind}.)"
    return content.decode(errors="replace")
