"""Proxies, hosts, the main key, and the sessions of signed-in browsers."""

import time
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from benchmarks.processes import run
from lookalike import Library
from lookalike.api.app import create_app
from lookalike.library.keys import SESSION_SECONDS
from lookalike.main_key import key_for_server
from lookalike.settings import Settings
from tests.pictures import picture

KEY = {"Authorization": "Bearer secret"}


@pytest.fixture
def browse(tmp_path):
    """Make a server, and a client of it. Given another client, the two share one browser's cookies."""

    def make(folder="data", key="secret", port=8000, beside=None, **settings):
        library = stack.enter_context(Library(tmp_path / folder, **settings))
        client = TestClient(create_app(library, key), base_url=f"http://localhost:{port}/api/v1")
        if beside:
            client.cookies = beside.cookies.jar
        return client

    with ExitStack() as stack:
        yield make


def is_signed_in(client, cookie=None):
    return {200: True, 401: False}[client.get("/images", headers=cookie).status_code]


def sign_in(client, headers=KEY):
    """Return the header that a copy of the cookie would be sent in."""
    return {"Cookie": client.post("/session", headers=headers).headers["set-cookie"].split(";")[0]}


@pytest.mark.parametrize(
    "header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "x-forwarded-port", "X-Real-IP", "Via"]
)
def test_a_server_with_no_key_refuses_what_came_through_a_proxy(browse, header):
    client = browse(key=None, allowed_hosts=["*"])
    for path in ("/images", "/collections/default", "http://localhost/", "http://localhost/metrics"):
        reply = client.get(path, headers={header: "x"})
        assert reply.status_code == 403 and "LOOKALIKE_API_KEY" in reply.json()["detail"]
    assert is_signed_in(browse(), KEY | {header: "x"})


def test_a_server_with_no_key_refuses_a_proxy_that_adds_no_header(browse):
    def behind_nginx(app):
        async def proxy(scope, receive, send):
            await app(scope | {"http_version": "1.0"}, receive, send)

        return TestClient(proxy, base_url="http://localhost:8000/api/v1")

    client = behind_nginx(browse(key=None).app)
    for reply in client.get("/images"), client.delete("/collections/default"):
        assert reply.status_code == 403 and "LOOKALIKE_API_KEY" in reply.json()["detail"]
    assert client.get("http://localhost/healthz").status_code == 200
    assert is_signed_in(behind_nginx(browse().app), KEY)


def test_a_host_must_be_a_name_and_a_port_and_nothing_more(browse):
    client = browse(key=None, allowed_hosts=["photos.example"])
    hosts = ["localhost:80@evil.test", "localhost:evil.test", "localhost:80/x", "localhost:80 evil.test"]
    hosts += ["[::1]evil.test", "[::1]:80@evil.test", "[localhost]", "photos.example:80@evil.test", "::1:80"]
    assert [host for host in hosts if client.get("/images", headers={"Host": host}).status_code != 403] == []


def test_the_cookie_is_secure_behind_any_tls_proxy(browse):
    client = browse()
    signs = [{"X-Forwarded-Proto": "https"}, {"Forwarded": 'for=10.0.0.9;proto="https"'}]
    for headers in [*signs, {"Origin": "https://localhost:8000"}, {"X-Forwarded-Proto": "http"}, {}]:
        cookie = client.post("/session", headers=KEY | headers).headers["set-cookie"]
        assert ("Secure" in cookie) == ("https" in str(headers))


def test_sessions_differ_and_end_on_every_server_of_the_index(browse, database_url):
    first, second, elsewhere = (browse(port=port, database_url=database_url) for port in (8000, 8000, 8001))
    cookie, other = sign_in(first), sign_in(second)
    assert cookie != other and is_signed_in(elsewhere, cookie)
    assert first.delete("/session").headers["clear-site-data"] == '"cache"'
    assert not first.cookies and not is_signed_in(first, cookie) and not is_signed_in(elsewhere, cookie)
    assert first.post("/images", files={"image": picture(1)}, headers=cookie).status_code == 401
    assert is_signed_in(second)


def test_a_session_ends_with_its_key_or_its_time_and_cannot_renew_itself(browse, monkeypatch):
    client = browse(read_only_key="look")
    looking, cookie = sign_in(browse(read_only_key="look"), {"Authorization": "Bearer look"}), sign_in(client)
    assert client.get("/session", headers=looking).json()["role"] == "read"
    browse(read_only_key="look").delete("/session", headers=looking)
    assert not is_signed_in(client, looking)
    assert not is_signed_in(browse(key="changed"), cookie)
    assert "set-cookie" not in client.post("/session").headers and is_signed_in(client)
    assert client.post("/session", headers={"Authorization": "Bearer wrong"}).status_code == 401
    later = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not is_signed_in(client, cookie)


@pytest.mark.parametrize(("folder", "key"), [("other", "secret"), ("other", "its own"), ("data", "its own")])
def test_two_servers_on_one_host_do_not_sign_each_other_out(browse, folder, key):
    first = browse()
    second = browse(folder, key, 8001, beside=first)
    sign_in(first)
    assert not is_signed_in(second)
    sign_in(second, {"Authorization": f"Bearer {key}"})
    assert is_signed_in(first) and is_signed_in(second)
    second.delete("/session")
    assert is_signed_in(first) and not is_signed_in(second)


def test_browsers_may_show_nothing_private_from_their_caches(browse):
    client = browse()
    sign_in(client)
    client.post("/images", files={"image": picture(1)})
    for path in ("http://localhost:8000/", "/images", "/images/1", "/collections"):
        assert client.get(path).headers["cache-control"] == "no-store"
    thumbnail = client.get("/images/1/thumbnail")
    assert thumbnail.headers["cache-control"] == "private, no-cache"
    client.delete("/session")
    assert (
        client.get("/images/1/thumbnail", headers={"If-None-Match": thumbnail.headers["etag"]}).status_code
        == 401
    )


def test_the_key_command_never_shows_a_key_that_the_server_refuses(tmp_path):
    generated = run(tmp_path, "key").stdout.strip()
    assert key_for_server(Settings(data=tmp_path, api_key="mine"), "0.0.0.0") == "mine"
    refused = run(tmp_path, "key", status=1)
    assert not refused.stdout and "LOOKALIKE_API_KEY" in refused.stderr
    assert run(tmp_path, "key", api_key="mine").stdout == "mine\n"
    assert (
        key_for_server(Settings(data=tmp_path), "0.0.0.0") == generated == run(tmp_path, "key").stdout.strip()
    )
