import os
import tempfile
from pathlib import Path

import pytest

from tests.cluster.dask_cluster import DaskCluster
from tests.support.command import SYSTEM_PATH, TOOLS, Fairtrial
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(scope="package")
def clients(tmp_path_factory):
    """Where each test's project lies. Workers cannot see it."""
    return tmp_path_factory.mktemp("clients")


@pytest.fixture
def fairtrial(clients):
    command = Fairtrial(Path(tempfile.mkdtemp(dir=clients)))
    yield command
    command.end_what_was_spawned()


@pytest.fixture(scope="package")
def model():
    with ScriptedModel(["Hi."]) as scripted:
        yield scripted


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, clients, model):
    """Two workers of two threads. Only they have Pi and the model's key, and one is not root."""
    with DaskCluster(tmp_path_factory.mktemp("cluster"), clients) as dask:
        env = model.environ("openai") | {"DEPLOY_TOKEN": "the-workers-own-token-1"}
        env["PATH"] = f"{TOOLS}/agents/pi/bin:{TOOLS}/node/bin:{SYSTEM_PATH}"
        for worker in (dask.add_worker(env=env), dask.add_worker(env=env, drop_root=True)):
            worker.wait()
        yield dask


@pytest.fixture
def marker():
    """A number of seconds to sleep that no other process on the machine has on its command line."""
    return f"9999.{int.from_bytes(os.urandom(6))}"
