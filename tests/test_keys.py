"""Named keys. Every route in the OpenAPI document is tried, so a new one is covered as soon as it exists."""

import json
import re
import time

import pytest
from fastapi import APIRouter
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from benchmarks.processes import eventually
from lookalike import Library, cli
from lookalike.api.app import create_app
from lookalike.api.routes import jobs
from lookalike.search.methods import auto
from lookalike.search.query import Query
from lookalike.search.scope import CollectionScope
from lookalike_types.errors import Conflict, MethodUnavailable
from tests.pictures import picture, write

# The routes that each role adds, by operation id. `read` also has every GET not listed under `write`.
OPEN = {"health"}
SEARCH = {"search", "search_by_upload", "similar", "classify", "compare", "methods", "get_session"}
SEARCH |= {"preview_picture", "search_many"}
READ = {"sign_in", "sign_out"}
WRITE_ONLY_GETS = {"forgotten_thumbnail"}

IMAGE = {"files": {"image": picture(1)}}
# What a route needs in order to be valid, aimed at image 1 or at the folder that holds it.
REQUESTS = {
    "search_by_upload": IMAGE | {"data": {"like": "[1]", "explain": True}},
    "search": {"json": {"like": [1], "unlike": [2], "explain": True}},
    "search_many": {
        "json": {"queries": [{"like": [1]}, {"colors": [{"hex": "#123"}], "collection": "default"}]}
    },
    "edit_images": {"json": {"filter": {"label": "label"}, "label": "changed"}},
    "forget_images": {"params": {"filter": '{"label": "changed"}'}},
    "start_import": {"files": {"file": b"image\nlabel/HIDDEN-1.jpg\n"}},
    "export_vectors": {"params": {"method": "fusion"}},
    "dismiss": {"json": {"ids": [1, 2]}},
    "reconsider": {"json": {"ids": [1]}},
    "dedupe": {"json": {"level": "identical", "prefer": [1]}},
    "undo_dedupe": {"json": {}},
    "duplicates": {"params": {"level": "identical"}},
    "duplicates_csv": {"params": {"level": "identical"}},
    "classify": IMAGE,
    "compare": {"files": {"first": picture(1)}, "data": {"second_id": 1}},
    "preview_picture": IMAGE,
    "add_image": IMAGE,
    "edit_image": {"json": {"label": "changed"}},
    "edit_collection": {"json": {"clusters": 2}},
    "rename_collection": {"json": {"name": "renamed"}},
    "start_job": {"json": {"folder": "FOLDER"}},
}


@pytest.fixture
def library(sqlite_library, tmp_path):
    """Images 1 to 5 and job 1 are in `default`, and have HIDDEN in their names. `shop` has an upload."""
    library = sqlite_library
    files = {f"label/HIDDEN-{seed}.jpg": seed for seed in (1, 2, 3, 4)}
    folder = write(tmp_path / "HIDDEN", files | {"label/HIDDEN-copy.jpg": 1, "HIDDEN-bad.jpg": b"?"})
    library.settings.allowed_folders = [str(folder)]
    library.settings.allow_dedupe = True
    library.index(folder)
    library.jobs.submit(folder)
    library.images.forget(4)
    library.images.add(picture(9), collection="shop", label="chair")
    return library


def client_of(library, key=None, main="secret"):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return TestClient(create_app(library, main), base_url="http://localhost", headers=headers)


def routes(client):
    """Each route's name, method and path, with those that destroy what the others need last."""
    paths = client.app.openapi()["paths"]
    found = [(route["operationId"], method, path) for path in paths for method, route in paths[path].items()]
    return sorted(found, key=lambda route: (route[1] == "delete", "rename" in route[0], "{name}" in route[2]))


def ask(client, route, key, id=1, place=None, collection="default"):
    """Send a route its valid request. `place` is where the collection is named: the URL or the body."""
    name, method, path = route
    request = {part: dict(values) for part, values in REQUESTS.get(name, {}).items()}
    if "json" in request:
        folder = json.dumps(client.app.state.library.settings.allowed_folders[0])
        request["json"] = json.loads(json.dumps(request["json"]).replace('"FOLDER"', folder))
    if place:
        part = "params" if place == "url" else "json" if "json" in request else "data"
        request.setdefault(part, {})["collection"] = collection
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    client.cookies.clear()
    return client.request(method, path.format(id=id, name=collection), headers=headers, **request)


def test_every_route_against_every_role(library):
    keys = {role: library.keys.add(role, role=role) for role in ("search", "read", "write")}
    library.settings.read_only_key = "look"
    client, wrong = client_of(library), []
    for route in routes(client):
        name, method, _ = route
        may_read = name in OPEN | SEARCH | READ or (method == "get" and name not in WRITE_ONLY_GETS)
        expected = {None: name in OPEN or 401, "lk_unknown": name in OPEN or 401}
        expected |= {keys["search"]: name in OPEN | SEARCH or 403, keys["read"]: may_read or 403}
        expected |= {"look": may_read or 403, keys["write"]: True, "secret": True}
        for key, outcome in expected.items():
            reply = ask(client, route, key)
            # A 422 would mean that the route needs an entry in REQUESTS.
            if (reply.status_code in (200, 201, 202, 204, 404, 409) or reply.status_code) != outcome:
                wrong.append((name, key, reply.status_code, reply.text[:200]))
    assert wrong == []


def test_every_route_against_another_collections_key(library):
    def contents():
        listed = [library.images.list(state=state) for state in ("present", "forgotten")]
        return listed, library.collections.get("default"), library.jobs.list()

    client, key = client_of(library), library.keys.add("shop", role="write", collection="shop")
    before, wrong = contents(), []
    for route in routes(client):
        name, _, path = route
        aims_at_the_other = "{" in path or re.search(r"like|_id|ids|prefer|FOLDER", str(REQUESTS.get(name)))
        for image_id in (1, 4):
            for place in (None, "url", "body"):
                reply = ask(client, route, key, image_id, place)
                leaks = (
                    b"HIDDEN" in reply.content or b'"default"' in reply.content or reply.status_code >= 500
                )
                if leaks or (
                    reply.is_success and (aims_at_the_other or (place == "url" and name not in OPEN))
                ):
                    wrong.append((name, place, reply.status_code, reply.text[:200]))
            if "{id}" in path and ask(client, route, key, image_id, "url", "shop").is_success:
                wrong.append((name, "an id of the other collection"))
    against = {"against": "default", "level": "identical"}
    for path in ("/api/v1/duplicates", "/api/v1/duplicates.csv"):
        assert client_of(library, key).get(path, params=against).status_code == 403
    assert wrong == []
    assert contents() == before and library.collections.names() == ["default", "shop"]


def test_a_key_for_one_collection_cannot_import_anothers_pictures(library):
    hidden = library.images.get(1)
    rows = f"image\n{hidden.folder}/{hidden.path}\n{hidden.path}\nsha256:{hidden.content_hash}\n"
    with client_of(library, library.keys.add("shop", role="write", collection="shop")) as client:
        job = client.post("/api/v1/imports", files={"file": rows}, data={"images": hidden.folder}).json()
        eventually(lambda: library.jobs.get(job["id"]).state in ("done", "failed"))
        assert (library.jobs.get(job["id"]).report.failed, library.status("shop").images) == (3, 1)


def test_any_key_may_read_the_apis_own_description(sqlite_library):
    client = client_of(sqlite_library, sqlite_library.keys.add("app", role="search", collection="shop"))
    for path in ("/docs", "/openapi.json", "/static-offline-docs/swagger-ui.css"):
        assert client.get(path).status_code == 200
        assert client.get(path, headers={"Authorization": ""}).status_code == 401


def test_a_key_for_one_collection_need_not_name_it(library):
    client = client_of(library, library.keys.add("shop", role="write", collection="shop"))
    added = client.post("/api/v1/images", **IMAGE).json()
    assert added["collection"] == "shop" and client.get("/api/v1/images").json()["total"] == 2
    assert [
        found["label"]
        for found in client.post("/api/v1/search", json={"like": [added["id"]]}).json()["results"]
    ] == ["chair"]
    assert [info["name"] for info in client.get("/api/v1/collections").json()["collections"]] == ["shop"]
    assert (
        client.get("/api/v1/session").json().items() >= {"collection": "shop", "allowed_folders": []}.items()
    )
    gets = [path for name, method, path in routes(client) if method == "get" and name not in REQUESTS]
    gets = [path for path in gets if "{" not in path]
    assert [path for path in gets if not client.get(path).is_success] == ["/metrics"]


def test_a_search_key_learns_no_path(library, tmp_path):
    client, key = client_of(library), library.keys.add("storefront", role="search")
    replies = [ask(client, route, key) for route in routes(client)]
    client.headers["Authorization"] = f"Bearer {key}"
    for method in library.collections.methods():
        if method.enabled:
            replies.append(
                client.get("/api/v1/images/1/similar", params={"method": method.name, "explain": 1})
            )
    assert sum(b'"thumbnail_url"' in reply.content for reply in replies) > 5
    for field in ("folder", "path", "name"):
        for spec in ({field: "label"}, {"any": [{field: {"contains": "HID"}}]}):
            replies.append(client.post("/api/v1/search", json={"like": [1], "filter": spec}))
            assert replies[-1].status_code == 403
    (tmp_path / "HIDDEN/label/HIDDEN-2.jpg").unlink()
    whole = {"x": 0, "y": 0, "width": 1, "height": 1}
    replies.append(client.post("/api/v1/search", json={"like": [2], "crop": whole}))
    assert replies[-1].json()["code"] == "file_unavailable"
    replies.append(client.post("/api/v1/search/batch", json={"queries": [{"like": [2], "crop": whole}]}))
    assert replies[-1].json()["replies"][0]["code"] == "file_unavailable"
    assert client.post("/api/v1/search", json={"like_filter": {"folder": "label"}}).status_code == 403
    secrets = b"HIDDEN", str(tmp_path).encode(), b"/file"
    assert [reply.text for reply in replies if any(word in reply.content for word in secrets)] == []


def test_a_search_key_learns_nothing_that_a_file_records(sqlite_library, tmp_path):
    sidecar = b"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
    xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="2" xmp:CreateDate="2019-07-14"
    tiff:Model="Box"><dc:subject><rdf:Bag><rdf:li>Ann</rdf:li></rdf:Bag></dc:subject></rdf:Description>
    </rdf:RDF>"""
    sqlite_library.index(write(tmp_path / "photos", {"1.jpg": 1, "1.xmp": sidecar}))
    recorded = {"keywords": ["Ann"], "camera": "Box", "taken_at": "2019-07-14T00:00:00", "rating": 2}
    hidden = dict.fromkeys(recorded) | {"keywords": []}
    for role, facts, status in ("read", recorded, 200), ("search", hidden, 403):
        client = client_of(sqlite_library, sqlite_library.keys.add(role, role=role))
        [found] = client.post("/api/v1/search/upload", **IMAGE).json()["results"]
        assert {name: found[name] for name in facts} == facts
        for spec in (
            {"keywords": "Ann"},
            {"taken_at": "2019"},
            {"rating": 2},
            {"any": [{"camera": {"contains": "B"}}]},
        ):
            for query in ({"like": [1], "filter": spec}, {"like_filter": spec}):
                assert client.post("/api/v1/search", json=query).status_code == status


def test_a_warning_tells_a_search_key_no_path(library, monkeypatch):
    def without_models(query, descriptor):
        if descriptor in [model.descriptor for model in auto.MODELS]:
            raise MethodUnavailable("The model in /HIDDEN can no longer be read.")
        return target(query, descriptor)

    target = Query.target
    monkeypatch.setattr(Query, "target", without_models)
    monkeypatch.setattr(CollectionScope, "coverage", lambda scope, method: 1)
    for role in ("read", "search"):
        client = client_of(library, library.keys.add(role, role=role))
        warning = client.post("/api/v1/search", json={"like": [1]}).json()["warnings"][0]
        assert "was not used" in warning and ("HIDDEN" in warning) == (role == "read")


def test_a_key_for_one_collection_learns_nothing_of_the_others_names(library):
    library.settings.page_collection = "default"
    client = client_of(library, library.keys.add("shop", role="read", collection="shop"))
    assert client.get("/", follow_redirects=False).status_code == 200
    changes = client.get("/api/v1/changes").json()
    library.collections.rename("default", "private")
    assert client.get("/api/v1/changes").json() == changes


def test_a_signed_address_shows_one_thumbnail_for_a_while(library, monkeypatch):
    def address():
        return storefront.post("/api/v1/search/upload", **IMAGE).json()["results"][0]["thumbnail_url"]

    storefront, browser = (
        client_of(library, library.keys.add("storefront", role="search")),
        client_of(library),
    )
    url = address()
    path, _, query = url.partition("?")
    assert browser.get(url).content == storefront.get(url).content == library.images.thumbnail(1)
    key_id, expires, code = query.removeprefix("signature=").split(".")
    altered = [
        url.replace("/1/", "/2/"),
        url + "&size=2048",
        url[:-1],
        f"{path}?signature=",
        f"{path}?size=9&{query}",
    ]
    altered += [
        f"{path}?signature={key_id}.{int(expires) + 1}.{code}",
        f"{path}?signature=99.{expires}.{code}",
    ]
    assert {browser.get(other).status_code for other in altered} == {403}
    assert {browser.get(other).status_code for other in (path, url.replace("thumbnail", "file"))} == {401}
    assert 3600 <= int(expires) - time.time() + 60 <= 4560
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: int(expires) + 1)
        assert browser.get(url).status_code == 403
        url = address()
        assert browser.get(url).status_code == 200
    library.keys.remove("storefront")
    assert browser.get(url).status_code == 403


def test_a_key_is_stored_hashed_and_ends_at_once_with_its_sessions(tmp_path, database_url):
    def keys(*arguments):
        settings = {"LOOKALIKE_DATA": str(tmp_path), "LOOKALIKE_DATABASE_URL": database_url}
        return CliRunner().invoke(cli.app, ["keys", *arguments], env=settings, catch_exceptions=False).stdout

    with Library(tmp_path, database_url=database_url) as library:
        key = keys("add", "app", "--role", "read").strip()
        assert not any(key.encode() in path.read_bytes() for path in tmp_path.glob("lookalike.db*"))
        [listed] = json.loads(keys("list", "--json"))["keys"]
        assert (listed["name"], listed["role"], listed["collection"]) == ("app", "read", None)
        with pytest.raises(Conflict):
            keys("add", "app", "--role", "write")
        app, browser = client_of(library, key), client_of(library)
        browser.post("/api/v1/session", headers=app.headers)
        assert [client.get("/api/v1/images").status_code for client in (app, browser)] == [200, 200]
        keys("remove", "app")
        assert [client.get("/api/v1/images").status_code for client in (app, browser)] == [401, 401]


def test_adding_a_key_closes_a_server_that_had_none(sqlite_library):
    anyone = client_of(sqlite_library, main=None)
    assert anyone.get("/api/v1/images").status_code == 200
    key = sqlite_library.keys.add("storefront", role="search")
    eventually(lambda: anyone.get("/api/v1/images").status_code == 401)
    assert client_of(sqlite_library, key, main=None).get("/api/v1/images").status_code == 403
    main = (sqlite_library.settings.data / "api-key").read_text().strip()
    assert anyone.get("/api/v1/images", headers={"Authorization": f"Bearer {main}"}).status_code == 200
    sqlite_library.keys.remove("storefront")
    assert client_of(sqlite_library, key, main=None).get("/api/v1/images").status_code == 401


def test_a_restore_brings_no_removed_key_back(sqlite_library, tmp_path):
    keys = sqlite_library.keys
    keys.add("old", role="write")
    sqlite_library.back_up(tmp_path / "backup.db")
    keys.remove("old")
    keys.add("new", role="read")
    sqlite_library.restore(tmp_path / "backup.db")
    assert [info.name for info in keys.list()] == ["new"]
    with Library(tmp_path / "new machine") as fresh:
        fresh.restore(tmp_path / "backup.db")
        assert [info.name for info in fresh.keys.list()] == ["old"]


def test_a_route_with_no_rule_gets_the_strictest(library, monkeypatch):
    monkeypatch.setattr(jobs, "router", router := APIRouter())
    router.add_api_route("/new", lambda: None, methods=["POST"])
    keys = [library.keys.add("read", role="read"), library.keys.add("one", role="write", collection="shop")]
    found = [client_of(library, key).post("/api/v1/new").status_code for key in (None, *keys, "secret")]
    assert found == [401, 403, 403, 200]
    assert client_of(library, "secret").post("/api/v1/new", content=bytes(2**20)).status_code == 413
