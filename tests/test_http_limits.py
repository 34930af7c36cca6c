"""Large requests, conditional requests and media types."""

import asyncio
import base64
import json
import mimetypes
import threading
import time

import pytest
from fastapi.testclient import TestClient

from lookalike.api.app import create_app
from lookalike.api.limits import Base64Counter
from lookalike.api.pools import STALLED_SECONDS, Pools
from lookalike_indexer import imaging
from tests.pictures import picture
from tests.test_access import send

JSON = {"Content-Type": "application/json"}
KEYS = ", ".join(f'"key{number}": 1' for number in range(800_000))
LISTS = "[]," * 3_000_000 + "[]"


@pytest.fixture
def app(sqlite_library):
    sqlite_library.images.add(picture(1))
    return create_app(sqlite_library, None)


@pytest.mark.parametrize(
    "body",
    [
        f"{{{KEYS}}}".encode(),
        f'{{"image_base64": "AAAA", {KEYS}}}'.encode(),
        f'{{"image_base64": "\\"", "like": [{LISTS}]}}'.encode(),
        f'{{"filter": {{"label": "{"x" * 9_000_000}"}}}}'.encode(),
        b'[\0"\0"image_base64":"' + f",{LISTS}]".encode("utf-16-le"),
    ],
    ids=["keys", "keys after a picture", "lists", "text", "UTF-16"],
)
def test_only_a_picture_may_make_json_large(app, body):
    read = []

    async def chunks():
        for start in range(0, len(body), 65536):
            read.append(start)
            yield body[start : start + 65536]

    [reply] = send(app, lambda client: client.post("/api/v1/search", content=chunks(), headers=JSON))
    assert reply.status_code == 413 and "512 KB" in reply.json()["detail"]
    assert len(read) <= 10


def test_a_large_picture_in_json_is_searched_wherever_its_chunks_end(app):
    encoded = base64.encodebytes(picture(1) + bytes(1_000_000)).decode()
    body = json.dumps({"limit": 1, "image_base64": encoded, "method": "fusion"}, indent=2)
    with TestClient(app, base_url="http://localhost") as client:
        assert client.post("/api/v1/search", content=body, headers=JSON).json()["results"][0]["id"] == 1
    body = b'[{"a": "b", "image_base64" : "12345"}, {"image_base64":"", "c": 1}, {"image_base64":"678"}]'
    for size in range(1, len(body)):
        counter = Base64Counter()
        for start in range(0, len(body), size):
            counter.feed(body[start : start + size])
        assert counter.total == 8


def test_weak_and_listed_etags_match(app):
    client = TestClient(app, base_url="http://localhost/api/v1")
    for path in ("/images/1/file", "/images/1/thumbnail"):
        tag = client.get(path).headers["etag"]
        expected = {tag: 304, f"W/{tag}": 304, f'"x", {tag}': 304, f'W/"x",W/{tag} , "y"': 304, "*": 304}
        expected |= {'"x"': 200, 'W/"x", "y"': 200, tag.strip('"'): 200, "": 200}
        found = {sent: client.get(path, headers={"If-None-Match": sent}).status_code for sent in expected}
        assert found == expected
    assert client.get("/images/2/file", headers={"If-None-Match": "*"}).status_code == 404


def test_the_pages_files_keep_their_types_whatever_the_system_says(sqlite_library):
    types = {"js/main.js": "text/javascript", "css/base.css": "text/css", "logo.svg": "image/svg+xml"}
    for suffix in (".js", ".css", ".svg"):
        mimetypes.add_type("text/plain", suffix)  # as reading the Windows registry does
    client = TestClient(create_app(sqlite_library, None), base_url="http://localhost")
    assert {
        name: client.get(f"/static/{name}").headers["content-type"].split(";")[0] for name in types
    } == types


def test_a_silent_body_is_dropped_and_a_slow_reply_is_not(sqlite_library, monkeypatch):
    def slow_chunks(**_):
        for chunk in (b"a", b"b"):
            time.sleep(0.5)
            yield chunk

    async def silent_body():
        yield b"{"
        await asyncio.sleep(60)

    monkeypatch.setattr("lookalike.api.limits.SILENCE_SECONDS", 0.3)
    monkeypatch.setattr(sqlite_library, "export_chunks", slow_chunks)
    silent, slow = send(
        create_app(sqlite_library, None),
        lambda client: client.post("/api/v1/search", content=silent_body(), headers=JSON),
        lambda client: client.get("/api/v1/export"),
    )
    assert (silent.json()["code"], slow.content) == ("request_timeout", b"ab")


def test_searches_that_stall_on_every_core_hold_up_no_other(sqlite_library, monkeypatch):
    stalled, freed, decode = [], threading.Event(), imaging.decode
    sqlite_library.images.add(picture(1))
    examples = [sqlite_library.images.add(picture(2)).id]

    def stalling_decode(data, **options):
        if data == picture(2):
            stalled.append(data)
            assert freed.wait(60)
        return decode(data, **options)

    async def once_both_stall(client):
        try:
            async with asyncio.timeout(30):
                while len(stalled) < 2:
                    await asyncio.sleep(0.01)
                return await client.post("/api/v1/search/upload", files={"image": picture(1)})
        finally:
            freed.set()

    sqlite_library.search(picture(1))  # which compiles the kernels
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(imaging, "decode", stalling_decode)
    by_id = [lambda client: client.post("/api/v1/search", json={"like": examples})] * 2
    replies = send(create_app(sqlite_library, None), *by_id, once_both_stall)
    assert [reply.json()["results"][0]["id"] for reply in replies] == [1, 1, 1]


def test_no_call_waits_for_a_spare_thread_while_a_core_is_free(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    pools, brief, lasting = Pools(2), threading.Event(), threading.Event()

    async def after_a_stall():
        calls = []
        for call in brief.wait, lasting.wait, lambda: "answered":
            calls.append(asyncio.create_task(pools.run(call, slow=False)))
            await asyncio.sleep(3 * STALLED_SECONDS)
        brief.set()
        try:
            return await asyncio.wait_for(calls[-1], 10)
        finally:
            lasting.set()

    assert asyncio.run(after_a_stall()) == "answered"
    pools.close()
