"""Every agent names its tools in its own way. These are the names that graders can share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_OWN_NAMES = {
    "Read": ("read", "read_file", "view"),
    "Write": ("write", "write_file", "create"),
    "Edit": ("edit", "multiedit", "replace", "apply_patch", "file_change"),
    "Bash": ("bash", "shell", "run_shell_command", "command_execution"),
    "Skill": ("skill", "activate_skill"),
}
_COMMON_NAMES = {own: common for common, names in _OWN_NAMES.items() for own in names}

_FILE = {"path": "file_path", "filePath": "file_path"}
_COMMON_KEYS = {
    "Read": _FILE,
    "Write": _FILE | {"file_text": "content"},
    "Edit": _FILE
    | dict.fromkeys(("old_str", "oldString", "oldText"), "old_string")
    | dict.fromkeys(("new_str", "newString", "newText"), "new_string"),
    "Skill": {"name": "skill"},
}


def common_name(tool: str) -> str:
    """`Read`, `Write`, `Edit`, `Bash` or `Skill` where one fits, or else the tool's own name."""
    return _COMMON_NAMES.get(tool.lower(), tool)


def common_call(tool: str, arguments: Mapping[str, Any] | None) -> tuple[str, dict[str, Any]]:
    """A call under its common name, with arguments named as Claude Code names them."""
    name = common_name(tool)
    keys = _COMMON_KEYS.get(name, {})
    return name, {keys.get(key, key): value for key, value in (arguments or {}).items()}
