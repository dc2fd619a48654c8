"""Asking the judge what an app's README says about starting it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from fairtrial.formats import Findings, Origin, locate
from fairtrial.grading.browser.app import App, read_app
from fairtrial.grading.browser.project import Project
from fairtrial.grading.judge import Judge, NoVerdict, Question, Undecided
from fairtrial.grading.protocol import Work

_MOST_READMES, _LONGEST_README, _MOST_FILES, _MOST_COMMANDS = 4, 20_000, 100, 12
_USED = ("setup", "services", "start_command", "cwd", "url")
_JOB = """\
A web app is to be started in a Linux sandbox, with no root and no Docker, so that it can be \
tested. Say what its README asks for. Packages named in package.json or requirements.txt are \
installed already. Leave out tests, deployment, and whatever the README does not call for.

Reply with one JSON object and nothing else. The lists may be empty, the other keys may be left \
out, and "cwd" is a relative path:
{"setup": [{"command": "a shell line that ends, such as a build or a download", "cwd": "."}],
 "services": [{"command": "a shell line for a back end that must run beside the app", "cwd": ".", \
"ready_url": "http://127.0.0.1:PORT/"}],
 "start_command": "the shell line that serves the pages", "cwd": ".", "url": "http://127.0.0.1:PORT"}"""


def advice(work: Work, judge: Judge, project: Project) -> App:
    """These commands run as sealed as the app, which could have run them itself."""
    names = [path for path in project.files if os.path.basename(path).lower().startswith("readme")]
    texts = [f"# {n}\n{project.text(n)[:_LONGEST_README]}" for n in names[:_MOST_READMES]]
    if not texts:
        return App()
    material = {"READMEs": "\n\n".join(texts), "Files": "\n".join(project.files[:_MOST_FILES])}
    try:
        return judge.decide(work, Question(_JOB, _text, material), _read)[0]
    except (Undecided, NoVerdict):
        work.flag("the judge could make nothing of the app's README")
        return App()


def _text(quoted: Mapping[str, str]) -> str:
    return "\n".join(f"{name}:{text}" for name, text in quoted.items())


def _read(reply: dict[str, Any]) -> App:
    found = Findings()
    block = locate({key: reply[key] for key in _USED if reply.get(key)}, Origin("reply"))
    app = read_app(block, found, "readme")
    if found.problems:
        raise ValueError(found.problems[0].message)
    if len(app.setup or ()) + len(app.services or ()) > _MOST_COMMANDS:
        raise ValueError(f"it has over {_MOST_COMMANDS} commands")
    return app
