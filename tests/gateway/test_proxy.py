"""The proxy, between the test's own client and the test's own servers."""

import gzip
import http.client
import socket
import ssl
import subprocess
from base64 import b64encode

import pytest

from fairtrial.gateway.server import MOST_CONNECTIONS
from fairtrial.model import Provider
from tests.support.gateway import call, send
from tests.support.web_server import Page, WebServer

PASSWORD = "made-up-password"
LOGIN = "Basic " + b64encode(f"me:{PASSWORD}".encode()).decode()


def plain(ticket, host, headers=None):
    with send(ticket.port, "GET", f"http://{host}/", None, headers) as reply:
        return reply.status, reply.read().decode()


def tunnelled(ticket, host, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", ticket.port, timeout=60)
    connection.set_tunnel(host, headers=headers)
    try:
        connection.request("GET", "/")
    except OSError as error:
        return int(str(error).split()[3]), ""
    with connection.sock, connection.getresponse() as reply:
        return reply.status, reply.read().decode()


both_ways = pytest.mark.parametrize("fetch", [plain, tunnelled])


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The only names that resolve, each to a list of answers whose last repeats."""
    table = {"inside.example": ["127.0.0.1"]}
    real = socket.getaddrinfo

    def resolve(name, *rest, **options):
        answers = table.get(name, [name])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        options.pop("flags", None)
        return real(answer, *rest[:4], **options, flags=socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return table


@both_ways
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "inside.example", "2130706433"])
def test_this_machine_is_refused_under_any_name(ticket, site, fetch, name):
    host = f"{name}:{site.port}"
    assert (fetch(ticket, host)[0], site.seen, ticket.hosts) == (403, [], [])
    reason = "it is on this machine or a private network"
    assert ticket.refused == [f"Refused {host}: {reason}. To allow it: --allow-host {host}"]


@both_ways
def test_the_flag_allows_that_port_only(desk, site, keep, fetch):
    other = keep(WebServer({}))
    host = f"inside.example:{site.port}"
    ticket = desk(network="none", allow_hosts=(host,)).admit()
    assert fetch(ticket, host) == (200, "hello")
    assert fetch(ticket, f"inside.example:{other.port}")[0] == 403
    assert (ticket.hosts, other.seen, site.seen[0].headers["host"]) == ([host], [], host)


@both_ways
def test_a_public_host_is_reached(ticket, site, fetch, monkeypatch):
    monkeypatch.setattr("fairtrial.gateway.outbound._is_inside", lambda _: False)
    assert fetch(ticket, f"inside.example:{site.port}") == (200, "hello")


def test_a_public_address_of_this_machine_is_refused(ticket, site, monkeypatch):
    monkeypatch.setattr("fairtrial.gateway.outbound.is_private", lambda _: False)
    assert tunnelled(ticket, site.host)[0] == 403


@both_ways
def test_a_name_cannot_change_its_address_after_the_check(ticket, site, names, fetch, monkeypatch):
    monkeypatch.setattr("fairtrial.gateway.outbound._is_inside", lambda a: a == "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", site.port))
        names["shifty.example"] = ["127.0.0.2", "127.0.0.1"]
        assert (fetch(ticket, f"shifty.example:{site.port}")[0], site.seen) == (502, [])


@both_ways
def test_a_host_that_is_not_there_is_noted(ticket, fetch):
    assert fetch(ticket, "nowhere.example:80")[0] == 502
    assert (ticket.unreachable, ticket.hosts, ticket.outage) == (["nowhere.example"], [], None)


def test_plain_requests_pass_unchanged_and_redirects_are_left_to_the_client(desk, site):
    packed = gzip.compress(b"x" * 1000)
    headers = (("Content-Encoding", "gzip"), ("Location", "/"))
    site.pages["/a%2Fb"] = Page(packed, status=302, headers=headers)
    ticket = desk(allow_hosts=(site.host,)).admit()
    reply = send(ticket.port, "POST", f"http://{site.host}/a%2Fb?x=%2B", packed, dict(headers[:1]))
    assert (reply.status, reply.read()) == (302, packed)
    assert [(seen.path, seen.body) for seen in site.seen] == [("/a%2Fb?x=%2B", packed)]


def test_a_forwarded_port_and_its_end(desk, site):
    run = desk(allow_hosts=(site.host,))
    ticket = run.admit()
    assert ticket.forwarded == (site.port,)
    port = run.listen(lambda connection: ticket.forward(site.port, connection))
    client = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    client.request("GET", "/")
    assert client.getresponse().read() == b"hello"
    ticket.close()
    assert (client.sock.recv(1), ticket.hosts) == (b"", [site.host])


@pytest.mark.parametrize("junk", [b"\x16\x03\x01\r\n\r\n", b"CONNECT \x1b[2J HTTP/1.1\r\n\r\n"])
def test_junk_gets_an_answer_and_prints_nothing(ticket, junk, capfd):
    with socket.create_connection(("127.0.0.1", ticket.port)) as client:
        client.sendall(junk)
        assert b" 400 " in client.recv(100)
    assert (capfd.readouterr().err, ticket.refused) == ("", [])


def test_one_ticket_cannot_take_every_connection(desk, keep):
    run = desk()
    greedy = run.admit()
    address = ("127.0.0.1", greedy.port)
    held = [keep(socket.create_connection(address, 60)) for _ in range(MOST_CONNECTIONS + 1)]
    assert held[-1].recv(1) == b""
    assert call(run.admit())[0] == 200


@both_ways
def test_on_the_hosts_loopback_the_proxy_needs_the_token(desk, site, fetch):
    ticket = desk(network="host").admit()
    assert (ticket.proxy_environment(), fetch(ticket, site.host)[0], site.seen) == ({}, 407, [])
    login = "Basic " + b64encode(f"fairtrial:{ticket.token}".encode()).decode()
    assert fetch(ticket, site.host, {"Proxy-Authorization": login}) == (200, "hello")
    assert "proxy-authorization" not in site.seen[0].headers


@pytest.fixture
def company(keep, site):
    pages = {"http://outside.example/": "hello", "http://down.example/": Page(LOGIN, status=503)}
    proxy = keep(WebServer(pages, beyond=site.port))
    url = f"http://me:{PASSWORD}@{proxy.host}"
    proxy.environ = {"http_proxy": url, "HTTPS_PROXY": url, "NO_PROXY": "inside.example"}
    return proxy


@both_ways
def test_the_users_proxy_is_used_and_its_login_stays_outside(desk, site, company, fetch):
    ticket = desk(company.environ).admit(allow=[f"inside.example:{site.port}"])
    assert fetch(ticket, "outside.example:80") == (200, "hello")
    assert fetch(ticket, f"inside.example:{site.port}") == (200, "hello")
    assert fetch(ticket, f"127.0.0.1:{company.port}")[0] == 403
    assert fetch(ticket, "intranet:80")[0] == 502
    assert [seen.headers["proxy-authorization"] for seen in company.seen] == [LOGIN]
    assert plain(ticket, "down.example") == (503, "Basic [redacted]")
    assert PASSWORD not in str(ticket.proxy_environment())
    assert LOGIN not in str(site.seen)


def test_a_model_call_over_tls_through_the_users_proxy(desk, company, keep, tmp_path):
    pem = tmp_path / "server.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=m -addext subjectAltName=DNS:m.example"
    )
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    secure = keep(WebServer({"/chat/completions": Page("{}", "application/json")}, tls=tls))
    company.beyond = secure.port
    providers = [Provider("openai", "chat", "https://m.example", "key")]
    doubting = desk(company.environ).admit(providers)
    assert (call(doubting)[0], secure.seen) == (502, [])
    assert "CERTIFICATE_VERIFY_FAILED" in doubting.outage and PASSWORD not in doubting.outage
    assert call(desk(company.environ | {"SSL_CERT_FILE": str(pem)}).admit(providers))[0] == 200
    assert company.seen[-1].headers["proxy-authorization"] == LOGIN
    assert LOGIN not in str(secure.seen)


def test_a_mirror_is_read_with_a_login_that_stays_outside(desk, site):
    links = f'<a href="http://me:{PASSWORD}@{site.host}/r/a.whl"> <a href="/r/b.whl">'
    site.pages["/r/simple/a/"] = Page(links, "text/html")
    site.pages["/r/simple/a"] = Page(status=301, headers=(("Location", "/r/simple/a/"),))
    run = desk({"PIP_INDEX_URL": f"http://me:{PASSWORD}@{site.host}/r/simple"}, network="packages")
    ticket = run.admit()
    path = f"/mirror/{site.host}"
    inside = f"http://127.0.0.1:{ticket.port}{path}"
    assert ticket.proxy_environment()["PIP_INDEX_URL"] == f"{inside}/r/simple"
    moved = send(ticket.port, "GET", f"{path}/r/simple/a")
    assert moved.headers["Location"] == f"{inside}/r/simple/a/"
    page = send(ticket.port, "GET", f"{path}/r/simple/a/").read().decode()
    assert page == f'<a href="{inside}/r/a.whl"> <a href="{inside}/r/b.whl">'
    assert send(ticket.port, "GET", f"{path}/").read() == b"hello"
    assert send(ticket.port, "PUT", f"{path}/r/a.whl", b"planted").status == 403
    assert send(run.admit(network="none").port, "GET", f"{path}/r/simple/a/").status == 403
    assert send(run.admit(network="host").port, "GET", f"{path}/r/simple/a/").status == 401
    assert [seen.headers.get("authorization") for seen in site.seen] == [LOGIN, LOGIN, None]


def test_without_a_sandbox_other_users_cannot_borrow_a_login(desk, company):
    assert not desk(sandbox="none").admit().guarded
    ticket = desk(company.environ, sandbox="none").admit()
    assert (plain(ticket, "outside.example")[0], company.seen) == (407, [])
    assert ticket.token in ticket.proxy_environment()["HTTPS_PROXY"]
