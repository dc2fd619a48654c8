"""Real Podman for the tests, with a storage of its own and one local image."""

import json
import os
import shutil
import subprocess
import tempfile

import pytest

from tests.support.command import TOOLS

IMAGE = "localhost/fairtrial-test"

# What it takes on machines that are themselves sandboxes: runc, and low hard limits.
_SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
events_logger = "none"
tmp_dir = {run}
"""
_STORAGE = """
[storage]
driver = "overlay"
graphroot = {graph}
rootless_storage_path = {graph}
runroot = {run}
"""
# No setting reaches a build, which would otherwise add a bridge to this machine's network.
_OFFLINE = """#!/bin/sh
if [ "$1" = build ]; then shift; set -- build --network=none "$@"; fi
exec {podman} "$@"
"""


class Podman:
    def __init__(self, folder, short_folder):
        places = {"graph": json.dumps(f"{folder}/graph"), "run": json.dumps(short_folder)}
        (folder / "containers.conf").write_text(_SETTINGS.format(**places))
        (folder / "storage.conf").write_text(_STORAGE.format(**places))
        self.bin = folder / "bin"
        self.bin.mkdir()
        (self.bin / "podman").write_text(_OFFLINE.format(podman=shutil.which("podman")))
        (self.bin / "podman").chmod(0o755)
        self.env = {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
        }
        for name in os.environ.keys() & {"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"}:
            self.env[name] = os.environ[name]

    def __call__(self, *arguments):
        done = subprocess.run(
            ["podman", *arguments], env=os.environ | self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def containers(self):
        return self("ps", "--all", "--quiet").split()


@pytest.fixture(scope="session")
def podman_storage(tmp_path_factory):
    # Podman refuses a long path for its run-time files.
    with tempfile.TemporaryDirectory(dir="/tmp") as short_folder:
        podman = Podman(tmp_path_factory.mktemp("podman"), short_folder)
        podman("import", "--quiet", TOOLS / "sandboxes/image.tar", IMAGE)
        yield podman
        podman("rmi", "--all", "--force")


@pytest.fixture
def podman(fairtrial, podman_storage):
    """Gives the command that storage. Afterwards, no container may be left in it."""
    fairtrial.env |= podman_storage.env
    fairtrial.put_on_path(podman_storage.bin)
    yield podman_storage
    assert podman_storage.containers() == []
