"""Keys, hosts, origins and limits. The application runs in this process; no request leaves it."""

import asyncio
import stat
import threading

import httpx2
import pytest
from fastapi.testclient import TestClient

from lookalike import Library
from lookalike.api.app import create_app
from lookalike.main_key import key_for_server
from lookalike.settings import Settings
from tests.pictures import picture

IMAGE = {"image": picture(1)}
KEY, READ_KEY = {"Authorization": "Bearer secret"}, {"Authorization": "Bearer look"}


@pytest.fixture
def client_with(tmp_path):
    def make(key=None, **settings):
        library = Library(tmp_path, **settings)
        opened.append(library)
        library.images.add(picture(1))
        return TestClient(create_app(library, key), base_url="http://localhost:8000")

    opened = []
    yield make
    for library in opened:
        library.close()


def test_a_key_is_needed_beyond_loopback_and_is_kept(tmp_path):
    settings = Settings(data=tmp_path)
    assert [key_for_server(settings, host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    key = key_for_server(settings, "0.0.0.0")
    assert len(key) >= 32 and key_for_server(settings, "::") == key
    assert stat.S_IMODE((tmp_path / "api-key").stat().st_mode) == 0o600
    assert key_for_server(Settings(data=tmp_path, read_only_key="look"), "127.0.0.1") == key
    assert key_for_server(Settings(data=tmp_path, api_key="mine"), "127.0.0.1") == "mine"


def test_with_no_key_foreign_hosts_and_origins_are_refused(client_with):
    client = client_with(allowed_hosts=["photos.example"], cors_origins=["https://shop.example"])
    hosts = {"localhost": 200, "127.0.0.1:1": 200, "[::1]:8000": 200, "Photos.example:80": 200}
    hosts |= {"other.example": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403, "": 403}
    assert {host: client.get("/api/v1/images", headers={"Host": host}).status_code for host in hosts} == hosts
    origins = {
        "http://localhost:8000": 200,
        "https://shop.example": 200,
        "http://localhost:3000": 403,
        "null": 403,
    }
    sent = {
        origin: client.post("/api/v1/images", files=IMAGE, headers={"Origin": origin}) for origin in origins
    }
    assert {origin: reply.status_code for origin, reply in sent.items()} == origins
    readable = [origin for origin, reply in sent.items() if "access-control-allow-origin" in reply.headers]
    assert readable == ["https://shop.example"]


def test_the_key_guards_everything_but_health_and_the_page(client_with):
    client = client_with("secret")
    document = client.get("/openapi.json", headers=KEY).json()
    routes = [
        (method, path)
        for path, methods in document["paths"].items()
        for method in methods
        if path != "/healthz"
    ]
    assert len(routes) > 25
    for method, path in [*routes, ("get", "/openapi.json"), ("get", "/static/%2e%2e/api/v1/images")]:
        for headers in (
            {},
            {"Authorization": "Bearer wrong"},
            {"Authorization": b"Bearer \xe9"},
            {"Cookie": "lookalike_session=secret"},
        ):
            reply = client.request(method, path.format(id=1, name="default"), headers=headers)
            assert reply.status_code == (404 if "static" in path else 401), (method, path)
    assert [client.get(path).status_code for path in ("/", "/healthz")] == [200, 200]
    assert client.get("/api/v1/images/1/thumbnail", headers=KEY).status_code == 200


def test_the_cookie_stands_for_the_key_on_this_origin_only(client_with):
    client = client_with("secret")
    cookie = client.post("/api/v1/session", headers=KEY).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and "secret" not in cookie
    assert client.get("/api/v1/images/1/thumbnail").status_code == 200
    assert client.get("/api/v1/images", auth=("a proxy", "its own")).status_code == 200
    assert client.delete("/api/v1/images/1", headers={"Origin": "http://localhost:3000"}).status_code == 403
    client.delete("/api/v1/session")
    assert client.get("/api/v1/images/1/thumbnail").status_code == 401


def test_a_read_only_key_can_search_and_change_nothing(client_with):
    client = client_with("secret", read_only_key="look")
    assert client.post("/api/v1/search/upload", files=IMAGE, headers=READ_KEY).status_code == 200
    client.post("/api/v1/session", headers=READ_KEY)
    writes = [
        ("POST", "images"),
        ("PATCH", "images/1"),
        ("DELETE", "images/1"),
        ("POST", "jobs"),
        ("DELETE", "collections/default"),
    ]
    for headers in (READ_KEY, {}):
        assert {
            client.request(method, f"/api/v1/{path}", headers=headers).status_code for method, path in writes
        } == {403}
    session = client.get("/api/v1/session").json()
    assert ".jpg" in session.pop("suffixes")
    assert session == {
        "key_required": True,
        "role": "read",
        "collection": None,
        "can_write": False,
        "allowed_folders": [],
    }


def send(app, *requests):
    async def everything():
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(app), base_url="http://localhost"
        ) as client:
            return await asyncio.gather(*(request(client) for request in requests))

    return asyncio.run(everything())


@pytest.mark.parametrize(
    ("headers", "status", "most_read"),
    [({}, 401, 0), (KEY | {"Content-Length": "99000000"}, 413, 0), (KEY, 413, 20)],
)
@pytest.mark.parametrize("path", ["/api/v1/search", "/api/v1/images"])
def test_a_refused_body_is_not_read(client_with, path, headers, status, most_read):
    read = []

    async def body():
        yield b'--x\r\nContent-Disposition: form-data; name="image"; filename="x"\r\n\r\n'
        for _ in range(1000):
            read.append(1)
            yield b" " * 100_000

    headers = headers | {
        "Content-Type": "multipart/form-data; boundary=x" if "images" in path else "application/json"
    }
    app = client_with("secret", max_upload_mb=1).app
    [reply] = send(app, lambda client: client.post(path, content=body(), headers=headers))
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert len(read) <= most_read


def test_each_limit_is_named_when_it_is_passed(client_with):
    client = client_with(max_upload_mb=0.01, max_megapixels=0.05)
    too_much = {
        "LOOKALIKE_MAX_UPLOAD_MB": picture(1) + bytes(11_000),
        "LOOKALIKE_MAX_MEGAPIXELS": picture(1, (250, 250), quality=10),
    }
    for setting, data in too_much.items():
        for path in ("images", "search/upload", "classify"):
            reply = client.post(f"/api/v1/{path}", files={"image": data})
            assert reply.status_code == 413 and setting in reply.json()["detail"]


def test_overload_gets_503_while_health_still_answers(client_with, monkeypatch):
    app = client_with(threads=1, max_waiting=2).app
    library, release, answered = app.state.library, threading.Event(), []
    search = library.search
    monkeypatch.setattr(
        library, "search", lambda *given, **options: release.wait(60) and search(*given, **options)
    )

    async def ask(client):
        answered.append(reply := await client.post("/api/v1/search", json={"like": [1]}))
        return reply

    async def check_health(client):
        while len(answered) < 5:
            await asyncio.sleep(0.01)
        reply = await client.get("/healthz")
        release.set()
        return reply

    *replies, health = send(app, *[ask] * 8, check_health)
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [503] * 5
    assert all(reply.headers["retry-after"] for reply in replies if reply.status_code == 503)
    assert health.status_code == send(app, ask)[0].status_code == 200
