"""Tab, in a real bash on a terminal."""

import os
import pty
import re
import subprocess

from tests.install.kit import BIN
from tests.support.command import REPOSITORY

SET_UP = re.search(r"eval .*bash_source.*", (REPOSITORY / "docs/install.md").read_text())[0]


def completed(fairtrial, starts):
    """What each line has become after a Tab."""
    fairtrial.put_on_path(BIN)
    # Ctrl-A goes to the start of the line, so that it is written down and not run.
    keys = "".join(f"fairtrial {start}\t\x01>>lines echo \n" for start in starts)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{SET_UP}\n{keys}exit\n".encode())
    subprocess.run(
        ["bash", "--norc", "-i"],
        stdin=terminal,
        capture_output=True,
        start_new_session=True,
        cwd=fairtrial.project,
        env=fairtrial.env | {"TERM": "dumb"},
    )
    os.close(keyboard)
    os.close(terminal)
    return (fairtrial.project / "lines").read_text().replace("fairtrial ", "").splitlines()


def test_commands_flags_runs_trials_and_paths_are_completed(fairtrial):
    fairtrial.bench({"solver": "true"})
    run = fairtrial("bench", "run", "task", "--json").json
    lines = {
        "reg": "regrade",
        "bench ru": "bench run",
        "ml run --time-l": "ml run --time-limit",
        "report latest --format ju": "report latest --format junit",
        "compare la": "compare latest",
        "resume 2": f"resume {run['run_id']}",
        "show latest ta": f"show latest {run['trials'][0]['id']}",
        "show nothing ta": "show nothing ta",
        "bench run ta": "bench run task/",
        "eval task/P": "eval task/PRD.md",
    }
    assert completed(fairtrial, lines) == list(lines.values())


def test_other_commands_do_not_load_it(fairtrial):
    imports = fairtrial("runs", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "fairtrial.store" in imports and "completion" not in imports
