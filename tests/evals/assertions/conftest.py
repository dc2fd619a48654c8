import sys
from pathlib import Path

import pytest

from tests.evals.assertions.support import Suite
from tests.support.command import TOOLS


@pytest.fixture
def suite(fairtrial):
    fairtrial.put_on_path(TOOLS / "node/bin", TOOLS / "bun/bin", Path(sys.executable).parent)
    return Suite(fairtrial)
