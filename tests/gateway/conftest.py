from contextlib import ExitStack

import pytest

from tests.support.gateway import Desk
from tests.support.scripted_model import ScriptedModel
from tests.support.web_server import WebServer


@pytest.fixture
def keep():
    """Enters a context, and leaves it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def model(keep):
    return keep(ScriptedModel())


@pytest.fixture
def desk(keep, model):
    """Makes a gateway with these options, whose providers are all the scripted model."""

    def make(environ=None, **options):
        return keep(
            Desk(model.environ("openai", "anthropic", "google") | (environ or {}), **options)
        )

    return make


@pytest.fixture
def ticket(desk):
    return desk().admit()


@pytest.fixture
def site(keep):
    return keep(WebServer({"/": "hello"}))
