"""Every way in which a stored run comes out again."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.support.viewer import Viewer

FORMATS = ("html", "markdown", "csv", "junit", "atif")


def export(fairtrial, trials):
    """Write each report and checkout of the latest run under `out/`. Gives what is printed."""
    started = [trial["id"] for trial in trials if trial["seconds"] is not None]
    commands = [
        *(("report", "latest", "--format", kind, "--output", f"out/{kind}") for kind in FORMATS),
        *(("runs",), ("show", "latest"), ("compare", "latest", "latest")),
        *(("show", "latest", trial["id"]) for trial in trials),
        *(("show", "latest", trial, "--diff") for trial in started),
        *(("checkout", "latest", trial, f"out/checkout/{trial}") for trial in started),
    ]
    with ThreadPoolExecutor(2) as pool:
        ended = pool.map(lambda command: fairtrial(*command), commands)
        return {" ".join(c): e.stdout + e.stderr for c, e in zip(commands, ended, strict=True)}


def browse(fairtrial, trials):
    """What the viewer answers about the latest run, by path."""
    viewer, run = Viewer(fairtrial), "/api/runs/latest"
    paths = ["/api/runs", run, f"{run}/compare/score"]
    for trial in (f"{run}/trials/{each['id']}" for each in trials):
        files = (f"{trial}/files/{quote(file['name'])}" for file in viewer.json(trial)["files"])
        paths += [trial, f"{trial}/transcript", f"{trial}/diff", *files]
    answers = {path: viewer.request(path) for path in paths}
    assert {path: a.content for path, a in answers.items() if a.status != 200} == {}
    for path, answer in answers.items():
        if "/files/" not in path:
            json.loads(answer.content.decode(), parse_constant=int)
    return {path: answer.content.decode(errors="replace") for path, answer in answers.items()}


def entries(folder):
    """Each path below a folder with its `lstat`, however deep. No link is followed."""
    pending = [str(folder)]
    while pending:
        for entry in os.scandir(pending.pop()):
            info = entry.stat(follow_symlinks=False)
            pending += [entry.path] if stat.S_ISDIR(info.st_mode) else []
            yield entry.path, info
