"""A test's input and expected output as messages, and messages as a prompt."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairtrial.evals.suites.files import Files
from fairtrial.evals.suites.nouns import Messages
from fairtrial.formats import Map, Origin, as_text, locate, place, read_text
from fairtrial.model import InputError, Message, Prompt

ROLES = ("system", "user", "assistant", "tool")
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class MessageReader:
    """Finds and reads the files that messages name."""

    def __init__(self, files: Files) -> None:
        self.files, self.found = files, files.found
        self._texts: dict[str, str | None] = {}

    def input(self, owner: Map, key: str = "input", attached: Sequence[Map] = ()) -> Messages:
        """`attached` are file blocks, which go before the text."""
        value = _parsed(owner.get(key), place(owner, key))
        if isinstance(value, int | float):
            value = as_text(owner, key)
        if attached and not isinstance(value, str | None):
            fix = "Put `type: file` blocks in the messages instead."
            self.found.error("'input_files' needs an input that is text", owner, key, fix)
        elif attached:
            value = locate(
                [{"role": "user", "content": [*attached, value or ""]}], place(owner, key)
            )
        elif value == []:
            return []
        elif isinstance(value, list) and not _are_messages(value):
            self.found.wrong(owner, key, "text, or a list of messages with a 'role'")
            return []
        return self._messages(value, "user")

    def expected(self, owner: Map) -> Messages:
        value = owner.get("expected_output")
        if isinstance(value, int | float):
            value = as_text(owner, "expected_output")
        return self._messages(value, "assistant")

    def _messages(self, value: Any, role: str) -> Messages:
        """`role` is that of a value that names none. Only an expected output's is `assistant`."""
        if value is None:
            return []
        if isinstance(value, Map) and "role" in value:
            value = [value]
        if not _are_messages(value):
            return [{"role": role, "content": value}]
        return [
            self._message(each, role == "assistant")
            for each in value
            if self._is_message(each, value)
        ]

    def _is_message(self, item: Any, messages: list[Any]) -> bool:
        if not isinstance(item, Map):
            self.found.error("each message must be a mapping with 'role' and 'content'", messages)
            return False
        return self.found.require(item, "role", *(() if "tool_calls" in item else ("content",)))

    def _message(self, message: Map, is_answer: bool) -> dict[str, Any]:
        read = {**message, "role": self.found.choice(message, "role", ROLES, "user")}
        content = message.get("content")
        if isinstance(content, list):
            read["content"] = [self._block(block, is_answer) for block in content if block != ""]
        elif isinstance(content, int | float):
            read["content"] = as_text(message, "content")
        return read

    def _block(self, block: Any, is_answer: bool) -> Any:
        if isinstance(block, str):
            return {"type": "text", "value": block}
        if not isinstance(block, Map) or block.get("type") not in ("text", "file", "image"):
            if not is_answer:
                self.found.error("a block must be text, or have type text, file or image", block)
            return block
        if block["type"] == "text" and "text" in block:
            return {"type": "text", "value": self.found.text(block, "text", "")}
        self.found.require(block, "value")
        value = self.found.text(block, "value", "")
        path = value and block["type"] != "text" and self.files.find(value, block, "value")
        if not path:
            return {"type": "text", "value": value}
        if is_answer:
            self.files.project.hidden.add(Path(path))
        read = {**block, "value": value, "path": value, "resolved_path": path}
        text = self._text(path) if block["type"] == "file" else None
        return read if text is None else {**read, "text": text}

    def _text(self, path: str) -> str | None:
        """`None` for a file that is not text. The agent is given its path instead."""
        if path not in self._texts:
            try:
                text = read_text(path)
                self._texts[path] = None if "\0" in text else text
            except InputError as error:
                self._texts[path] = None
                if not os.access(path, os.R_OK):
                    self.found.add(error.problems)
        return self._texts[path]


def _parsed(value: Any, at: Origin) -> Any:
    """Text that holds a JSON list of messages stands for those messages."""
    if isinstance(value, str) and value.lstrip().startswith("[") and '"role"' in value:
        from fairtrial.formats.json_text import parse_json

        try:
            messages = parse_json(value, at.file or "", at.line or 1)
        except InputError:
            return value
        if _are_messages(messages) and all(_looks_like_a_message(each) for each in messages):
            return messages
    return value


def _looks_like_a_message(item: Any) -> bool:
    return isinstance(item, Map) and item.get("role") in ROLES and "content" in item


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(x, Map) and "role" in x for x in value[:1])


def prompt_of(messages: Messages, *, with_roles: bool = False) -> Prompt:
    """Chat APIs get the roles if there is more than one user message's worth, or `with_roles`."""
    said = [(message["role"], list(_parts(message.get("content")))) for message in messages]
    said = [(role, parts) for role, parts in said if parts]
    files = tuple(dict.fromkeys(block["resolved_path"] for block in _file_blocks(messages)))
    if with_roles or len(said) > 1 or any(role in ("assistant", "tool") for role, _ in said):
        return dialogue([Message(role, "\n".join(parts)) for role, parts in said], files)
    return Prompt("\n\n".join(part.strip() for _, parts in said for part in parts), (), files)


def dialogue(messages: Sequence[Message], files: tuple[str, ...]) -> Prompt:
    if len(messages) == 1 and messages[0].role == "user":
        return Prompt(messages[0].text.strip(), tuple(messages), files)
    text = "\n\n".join(f"@[{each.role.title()}]:\n{each.text}" for each in messages)
    return Prompt(text, tuple(messages), files)


def is_empty(messages: Messages) -> bool:
    return not any(any(_parts(message.get("content"))) for message in messages)


def plain_text(messages: Messages) -> str:
    """The text blocks alone, joined by spaces."""
    parts = (_parts(message.get("content"), with_files=False) for message in messages)
    return " ".join(part.strip() for each in parts for part in each)


def _parts(content: Any, *, with_files: bool = True) -> Iterator[str]:
    if isinstance(content, dict):
        yield json.dumps(content, indent=2, ensure_ascii=False)
    elif isinstance(content, str) and content.strip():
        yield content
    for block in content if isinstance(content, list) else ():
        if not isinstance(block, dict):
            continue
        if "resolved_path" not in block:
            yield from _parts(block.get("value"))
        elif with_files and "text" in block:
            yield f'<file path="{block["path"]}">\n{block["text"].strip()}\n</file>'
        elif with_files:
            yield f'<file: path="{block["resolved_path"]}">'


def _file_blocks(messages: Messages) -> Iterator[dict[str, Any]]:
    for message in messages:
        if isinstance(content := message.get("content"), list):
            yield from (x for x in content if isinstance(x, dict) and "resolved_path" in x)
