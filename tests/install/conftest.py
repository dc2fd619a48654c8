import shutil
import subprocess

import pytest

from tests.install.kit import UV, install
from tests.support.command import REPOSITORY, Fairtrial


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A git repository of the working tree, in whose examples somebody has since worked."""
    user = Fairtrial(tmp_path_factory.mktemp("checkout"))
    folder = user.project
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0"):
        if (REPOSITORY / name).is_file() and "digits_png" not in name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    commit = (
        "git init -q && git add -A && git -c user.name=T -c user.email=t@invalid commit -qm All"
    )
    subprocess.run(commit, shell=True, cwd=folder, env=user.env, check=True)

    examples = folder / "examples"
    user("bench", "run", ".", cwd=examples / "bench/durations")
    user("bench", "init", ".", cwd=examples / "bench/durations")
    user("eval", "suite.yaml", cwd=examples / "eval", expect=1)
    litter = ("examples/eval/.env", "examples/eval/start/__pycache__/greet.pyc", "notes.txt")
    user.write(dict.fromkeys(litter, "MY_API_KEY=made-up"))
    return folder


@pytest.fixture(scope="session")
def dist(checkout, tmp_path_factory):
    """A folder with the sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    install(UV, "build", "--out-dir", folder, checkout)
    return folder
