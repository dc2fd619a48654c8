"""`bench init`: the eight standard workspaces."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from fairtrial.bench import skills
from fairtrial.bench.task_folder import CONFIG, SUFFIX, TaskFolder
from fairtrial.store import write_atomically

STANDARD = {
    "gpt": ("GPT", "openai-codex", "gpt-5.5"),
    "claude": ("Claude", "anthropic", "claude-opus-4-7"),
    "gemini": ("Gemini", "google", "gemini-3.1-pro-preview"),
    "deepseek": ("DeepSeek", "deepseek", "deepseek-v4-pro"),
    "glm": ("GLM", "zai", "glm-5.1"),
    "kimi": ("Kimi", "moonshotai", "kimi-k2.6"),
    "minimax": ("MiniMax", "minimax", "MiniMax-M3"),
    "mimo": ("Xiaomi MiMo", "xiaomi", "mimo-v2.5-pro"),
}
_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"]
_ANSERINI_SKILLS = ("install-anserini-fatjar", "anserini-cli", "anserini-reproduction")


def init(task: TaskFolder, *, force: bool = False) -> Iterator[tuple[str, Path]]:
    """Gives each thing done, as `wrote`, `kept`, `copy` or `skip`, and its file."""
    installed = skills.skills_in(skills.project_folders(task.root))
    for key, (name, provider, model) in STANDARD.items():
        workspace = task.path / f"{key}{SUFFIX}"
        workspace.mkdir(exist_ok=True)
        settings = {
            "name": f"{name} workspace",
            "provider": provider,
            "model": model,
            "thinking": "high",
            "tools": _TOOLS,
            "required_skills": [skill for skill in _ANSERINI_SKILLS if skill in installed],
        }
        if (workspace / CONFIG).exists() and not force:
            yield "kept", workspace / CONFIG
        else:
            lines = (f"{setting} = {json.dumps(value)}\n" for setting, value in settings.items())
            write_atomically(workspace / CONFIG, "".join(lines))
            yield "wrote", workspace / CONFIG
        yield from task.refresh(workspace)
