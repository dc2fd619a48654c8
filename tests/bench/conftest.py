import socket

import pytest


@pytest.fixture
def quiet_port():
    """Nothing answers there and no other test is given it, but a server may still ask for it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
