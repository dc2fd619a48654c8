import ctypes
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.command import Fairtrial

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Root's containers mount on the host, and a mount that vanishes trips the plain `bwrap` that other
# tests start. So each process that runs tests has mounts of its own.
CLONE_NEWNS = 0x20000
if sys.platform == "linux" and os.getuid() == 0 and ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0:
    subprocess.run(["mount", "--make-rslave", "/"], check=True)


@pytest.fixture
def fairtrial(tmp_path):
    """The real command, in a scratch project with a scratch home and a cleared environment."""
    command = Fairtrial(tmp_path)
    yield command
    command.end_what_was_spawned()


@pytest.fixture(params=["this user", "an ordinary user"])
def any_user(request, fairtrial):
    """The same, run by whoever runs the tests and, if that is root, by an ordinary user too."""
    if request.param == "an ordinary user":
        fairtrial.drop_root()
    return fairtrial
