"""The rules alone. Nothing here makes a connection."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtrial.gateway import Gateway
from fairtrial.gateway.mirrors import Mirrors
from fairtrial.gateway.policy import Forbidden, Host, is_private
from fairtrial.model import Options, Usage

MIRROR = {"PIP_INDEX_URL": "https://mirror.corp.example/simple"}


def verdict(host, environ=MIRROR, allow_hosts=(), **settings):
    ticket = Gateway(Options(allow_hosts=allow_hosts), environ, Usage()).admit(**settings)
    try:
        return "any address" if ticket.policy.trusts(Host.parse(host)) else "public addresses"
    except Forbidden:
        return "refused"


@pytest.mark.parametrize(
    ("host", "public", "packages"),
    [
        ("example.com:443", "public addresses", "refused"),
        ("PyPI.org.:443", "any address", "any address"),
        ("pypi.org:22", "public addresses", "refused"),
        ("pypi.org.example.com:443", "public addresses", "refused"),
        ("cas-bridge.xethub.hf.co:443", "any address", "any address"),
        ("nothf.co:443", "public addresses", "refused"),
        ("github.com:443", "public addresses", "refused"),
        ("mirror.corp.example:443", "any address", "any address"),
        ("mirror.corp.example:22", "public addresses", "refused"),
        ("app.localhost:80", "refused", "refused"),
    ],
)
def test_the_four_policies(host, public, packages):
    assert verdict(host) == public
    assert verdict(host, network="packages") == packages
    assert verdict(host, network="none") == "refused"
    assert verdict(host, network="host") == "any address"


@pytest.mark.parametrize(
    ("rule", "allowed", "refused"),
    [
        ("db.example", "db.example:5432", "a.db.example:5432"),
        (" DB.example:5432 ", "db.example:5432", "db.example:80"),
        ("https://db.example/docs", "db.example:443", "example:443"),
        ("*.corp.example", "a.b.corp.example:80", "evilcorp.example:80"),
        ("localhost:8000", "127.0.0.1:8000", "127.0.0.1:8001"),
        ("2001:DB8:0::1", "[2001:db8::1]:80", "[2001:db8::2]:80"),
    ],
)
def test_allow_host(rule, allowed, refused):
    assert verdict(allowed, allow_hosts=(rule,), network="none") == "any address"
    assert verdict(refused, allow_hosts=(rule,), network="none") == "refused"


@pytest.mark.parametrize(
    "rule", ["", "a,b", "a:0", "a:99999", "a:b", "*", "10.0.0.0/8", "localhost"]
)
def test_a_bad_allow_host_fails_the_preflight(rule):
    (problem,) = Gateway(Options(allow_hosts=(rule,)), {}, Usage()).problems([])
    assert str(problem).startswith("--allow-host")


@given(st.text("ab1.:[]/@*% \r\n"))
def test_a_host_is_refused_or_survives_being_written_out(text):
    host = None
    with suppress(ValueError):
        host = Host.parse(text)
    assert host is None or (Host.parse(str(host)) == host and len(str(host).split()) == 1)


def test_the_host_of_a_pinned_repository_is_refused_under_all_its_names():
    pinned = {"refuse": ["GitHub.com"]}
    for host in ("github.com", "codeload.github.com", "raw.githubusercontent.com", "198.51.100.7"):
        assert verdict(f"{host}:443", **pinned) == "refused"
    assert verdict("notgithub.com:443", **pinned) == "public addresses"
    assert verdict("github.com:443", allow_hosts=("github.com",), **pinned) == "any address"


def test_which_addresses_are_private():
    private = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1
        224.0.0.1 255.255.255.255 :: ::1 fe80::1%lo fd00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
        64:ff9b::a00:1 2002:a00:1::"""
    public = "172.32.0.1 198.51.100.7 2001:db8::1 ::ffff:198.51.100.7 64:ff9b::c633:6407"
    assert all(map(is_private, private.split()))
    assert not any(map(is_private, public.split()))


def test_logins_are_taken_out_of_the_variables():
    mirrors = Mirrors(
        {
            "PIP_EXTRA_INDEX_URL": "https://me:p@ss@a.example/x/simple https://b.example/simple",
            "UV_INDEX": "corp=HTTPS://token@c.example:8443/simple",
            "GOPROXY": "http://localhost:3000,direct",
            "HF_ENDPOINT": "https://me:12/34@d.example",
        }
    )
    assert mirrors.environment("G") == {
        "PIP_EXTRA_INDEX_URL": "G/mirror/a.example:443/x/simple https://b.example/simple",
        "UV_INDEX": "corp=G/mirror/c.example:8443/simple",
        "GOPROXY": "G/mirror/localhost:3000,direct",
    }
    login_for = mirrors.by_host["a.example:443"].login_for
    assert login_for("/x/files/a.tar.gz") == login_for("/y/a.whl") == ("me", "p@ss")
    assert login_for("/api/user") is login_for("/x/../api/user") is login_for("/xy") is None
