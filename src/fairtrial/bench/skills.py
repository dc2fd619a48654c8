"""Finding skills where 1ShotBench and Pi look for them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from fairtrial.formats import read_text


def project_folders(root: Path) -> list[Path]:
    return [root / ".agents/skills", root / ".pi/skills"]


def user_folders() -> list[Path]:
    config = Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi/agent")
    return [config / "skills", Path.home() / ".agents/skills"]


def skills_in(folders: list[Path]) -> dict[str, Path]:
    """Each skill's folder, under the folder's name and under the name that it declares."""
    found: dict[str, Path] = {}
    for folder in folders:
        for place, subfolders, files in os.walk(folder, followlinks=True):
            if "SKILL.md" in files:
                subfolders.clear()
                text = read_text(Path(place, "SKILL.md"))
                for name in (
                    *re.findall(r"(?m)^name:\s*['\"]?(.+?)['\"]?\s*$", text)[:1],
                    Path(place).name,
                ):
                    found.setdefault(name, Path(place).resolve())
            subfolders[:] = sorted(name for name in subfolders if name != "node_modules")
    return found
