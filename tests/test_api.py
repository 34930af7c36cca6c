"""The HTTP interface, route by route."""

import base64
import io
import json

import pytest
from PIL import Image

from benchmarks.processes import eventually
from tests.pictures import picture, write


def finished(api, job):
    return eventually(
        lambda: (now := api.get(f"/jobs/{job['id']}").json())["state"] not in ("queued", "running") and now
    )


def test_every_way_of_sending_a_picture_gives_the_same_results(api, library, photos):
    library.index(photos)
    options = {
        "method": "two-phase",
        "limit": 5,
        "crop": {"x": 0, "y": 0, "width": 1, "height": 1},
        "filter": {"label": ["a", "b"]},
    }
    flat = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in options.items()}
    results = api.post("/search/upload", files={"image": picture(0)}, data=flat).json()["results"]
    assert results == [result.model_dump() for result in library.search(picture(0), **options).results]
    assert (
        results[0].items()
        >= {"id": 1, "path": "a/0.jpg", "folder": str(photos), "label": "a", "score": 1}.items()
    )
    plain = base64.b64encode(picture(0)).decode()
    spellings = [
        plain,
        plain.rstrip("="),
        f"data:image/jpeg;base64,{plain}",
        base64.encodebytes(picture(0)).decode(),
    ]
    for encoded in [*spellings, base64.urlsafe_b64encode(picture(0)).decode()]:
        assert api.post("/search", json={"image_base64": encoded, **options}).json()["results"] == results
    for reply in (
        api.post("/search", json={"like": [1], **options}),
        api.get("/images/1/similar", params=flat),
    ):
        assert reply.json()["results"][:4] == results[1:]
    assert library.status().images == 12  # no query was stored


def test_an_images_life(api):
    form = {"label": "<b>cat</b>", "external_id": "sku/1", "metadata": '{"price": 5}', "collection": "shop"}
    added = api.post("/images", files={"image": ('../../"x".png', picture(1, (900, 600), "PNG"))}, data=form)
    image = added.json()
    url = f"/images/{image['id']}"
    assert (added.status_code, added.headers["location"]) == (201, f"/api/v1{url}")
    assert (image["label"], image["metadata"], image["folder"], image["width"]) == (
        "<b>cat</b>",
        {"price": 5},
        None,
        900,
    )
    assert "/" not in image["path"]
    assert api.get("/images", params={"collection": "shop", "external_id": "sku/1"}).json() == {
        "images": [image],
        "total": 1,
        "warnings": [],
    }
    assert api.get("/images").json() == {"images": [], "total": 0, "warnings": []}
    assert api.get(url, params={"collection": "default"}).status_code == 404
    assert (
        api.post("/search?collection=shop", json={"colors": [{"hex": "#123"}]}).json()["results"][0]["id"]
        == image["id"]
    )

    assert "'shop'" in api.post("/search", json={"like": [image["id"]]}).json()["detail"]
    nulls = dict.fromkeys(["unlike", "limit", "explain", "filter", "image_base64"])
    assert api.post("/search", json={"like": [image["id"]], "collection": "shop", **nulls}).status_code == 200
    assert api.post("/search/upload?collection=shop", files={"image": picture(1)}).json()["results"] != []

    original = api.get(f"{url}/file")
    assert original.content == picture(1, (900, 600), "PNG")
    assert (original.headers["content-type"], original.headers["x-content-type-options"]) == (
        "image/png",
        "nosniff",
    )
    for size, expected in ((None, (384, 256)), (90, (90, 60)), (600, (600, 400)), (2048, (900, 600))):
        preview = api.get(f"{url}/thumbnail", params={"size": size} if size else {})
        assert Image.open(io.BytesIO(preview.content)).size == expected
    held = {"If-None-Match": preview.headers["etag"]}
    assert api.get(f"{url}/thumbnail", headers=held).status_code == 304
    assert [len(values) for values in api.get(f"{url}/features").json().values()] == [32, 27, 12]
    assert (
        api.post("/search", json={"collection": "shop", **api.get(f"{url}/palette").json()}).status_code
        == 200
    )

    edited = api.patch(url, json={"label": None, "collection": "shop"}).json()
    assert (edited["label"], edited["metadata"]) == (None, {"price": 5})
    replaced = api.post("/images", files={"image": picture(2)}, data=form)
    assert (replaced.status_code, replaced.json()["id"]) == (200, image["id"])
    assert api.get(f"{url}/thumbnail", headers=held).status_code == 200
    assert api.delete(url).status_code == 204
    assert {
        api.get(url + part).status_code for part in ("", "/file", "/thumbnail", "/similar", "/features")
    } == {404}


def test_collections(api, library, photos):
    library.index(photos, collection="mine")
    [info] = [found for found in api.get("/collections").json()["collections"] if found["name"] == "mine"]
    assert (info["images"], info["labels"], info["folders"][0]["path"]) == (
        12,
        {"a": 4, "b": 4, "c": 4},
        str(photos),
    )
    assert (
        api.patch("/collections/mine", json={"default_method": "two-phase", "clusters": 2}).json()["clusters"]
        == 2
    )
    reply = api.get("/images/1/similar", params={"explain": True}).json()
    assert (reply["method"], reply["explain"]["clusters"]) == ("two-phase", 2)
    assert api.patch("/collections/mine", json={"default_method": None}).json()["default_method"] == "auto"
    assert api.delete("/collections/mine").status_code == 204
    assert api.get("/collections/mine").status_code == 404


def test_classify_compare_and_duplicates(api, library, photos):
    library.index(write(photos, {"c/again.jpg": 20}))
    assert api.post("/classify", files={"image": picture(10)}).json()["label"] == "b"
    assert api.post("/compare", files={"first": picture(0)}, data={"second_id": 1}).json()["identical"]
    assert api.post("/compare", files={"first": picture(0), "second": picture(1)}).json()["is_copy"] is False
    [group] = api.get("/duplicates").json()["groups"]
    assert [image["path"] for image in group["images"]] == ["c/0.jpg", "c/again.jpg"]


def test_a_job_indexes_a_folder_and_lists_its_failures(api, library, photos):
    library.settings.allowed_folders = [str(photos)]
    started = api.post("/jobs", json={"folder": str(write(photos, {"bad.jpg": b"?"}))})
    assert started.status_code == 202
    job = finished(api, started.json())
    assert (job["state"], job["done"], job["report"]["added"]) == ("done", 13, 12)
    assert job["report"]["failures"] == api.get("/failures").json()["failures"] != []
    assert api.post("/search/upload", files={"image": picture(21)}).json()["results"][0]["path"] == "c/1.jpg"
    photos.rename(photos.with_name("gone"))
    job = finished(api, api.post("/jobs").json())
    assert job["state"] == "failed" and "cannot be read" in job["error"]


def test_jobs_reach_only_the_folders_that_the_operator_named(api, library, photos, tmp_path):
    private = write(tmp_path / "photos-private", {"x.jpg": 1})
    (photos / "link").symlink_to(private)
    library.settings.allowed_folders = [str(photos)]
    for folder in (private, photos / "link", photos / ".." / private.name, tmp_path, tmp_path / "absent"):
        assert api.post("/jobs", json={"folder": str(folder)}).status_code == 403
    assert finished(api, api.post("/jobs", json={"folder": str(photos / "a")}).json())["report"]["added"] == 4


IMAGE = {"image": picture(1)}
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("database_url", [None], ids=["sqlite"])
def test_bad_input_gets_a_problem_document(api):
    api.post("/images", files=IMAGE)
    cases = [
        ("POST", "/search/upload", {"files": {"image": b"<html>"}}, 422, "unreadable_image", "picture"),
        ("POST", "/search/upload", {"files": {"image": b""}}, 422, "unreadable_image", "empty"),
        ("POST", "/search/upload", {"files": {"file": picture(1)}}, 422, "invalid_request", "image"),
        ("POST", "/search/upload", {"data": {"image": "x.jpg"}}, 422, "invalid_request", "image"),
        ("POST", "/search/upload", {"files": IMAGE, "data": {"limt": 3}}, 422, "invalid_request", "limt"),
        ("POST", "/search/upload?limit=3", {"files": IMAGE}, 422, "invalid_request", "limit"),
        (
            "POST",
            "/search/upload",
            {"files": IMAGE, "data": {"crop": "0,0,1,1"}},
            422,
            "invalid_request",
            "JSON",
        ),
        (
            "POST",
            "/search/upload",
            {"files": IMAGE, "data": {"filter": "[" * 5000}},
            422,
            "invalid_request",
            "JSON",
        ),
        (
            "POST",
            "/search/upload",
            {"files": IMAGE, "data": {"min_score": "nan"}},
            422,
            "invalid_request",
            "min_score",
        ),
        (
            "POST",
            "/search/upload",
            {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}},
            400,
            "bad_request",
            "boundary",
        ),
        ("POST", "/search", {"content": b"{", "headers": JSON}, 422, "invalid_request", "not valid JSON"),
        ("POST", "/search", {"content": b"[" * 100_000, "headers": JSON}, 400, "bad_request", "body"),
        (
            "POST",
            "/search",
            {"content": b'{"like": [1]}', "headers": {"Content-Type": "text/plain"}},
            422,
            "invalid_request",
            "Content-Type",
        ),
        (
            "POST",
            "/search",
            {"content": rb'{"like": [1], "\ud800": 1}', "headers": JSON},
            422,
            "invalid_request",
            "",
        ),
        ("POST", "/search", {"json": {"image_base64": "\u00e9"}}, 422, "invalid_request", "base64"),
        ("POST", "/search", {"json": {"like": [10**30]}}, 422, "invalid_request", "like"),
        (
            "POST",
            "/search?collection=a",
            {"json": {"like": [1], "collection": "b"}},
            422,
            "invalid_request",
            "collections",
        ),
        (
            "POST",
            "/images",
            {"files": IMAGE, "data": {"metadata": "[1]"}},
            422,
            "invalid_request",
            "metadata",
        ),
        (
            "POST",
            "/images",
            {"files": IMAGE, "data": {"metadata": '{"a": 1e999}'}},
            422,
            "invalid_request",
            "metadata",
        ),
        (
            "POST",
            "/images",
            {"files": IMAGE, "data": {"collection": "../x"}},
            422,
            "invalid_request",
            "collection",
        ),
        (
            "POST",
            "/images",
            {"files": IMAGE, "data": {"metadata": json.dumps({"a": "x" * 70_000})}},
            413,
            "limit_exceeded",
            "64 KB",
        ),
        (
            "PATCH",
            "/images/1",
            {"json": {"metadata": {"a": "x" * 2_000_000}}},
            413,
            "limit_exceeded",
            "64 KB",
        ),
        (
            "PATCH",
            "/images/1",
            {"content": rb'{"label": "\ud800"}', "headers": JSON},
            422,
            "invalid_request",
            "label",
        ),
        (
            "PATCH",
            "/images/1",
            {"content": b'{"metadata": {"a": NaN}}', "headers": JSON},
            422,
            "invalid_request",
            "metadata",
        ),
        ("GET", "/images/1/thumbnail?size=4096", {}, 422, "invalid_request", "2048"),
        ("GET", "/images/99", {}, 404, "not_found", "99"),
        ("GET", "/images?sort=name", {}, 422, "invalid_request", "sort"),
        ("POST", "/classify", {"files": IMAGE}, 409, "no_labels", "label"),
        ("POST", "/compare", {"files": {"first": picture(1)}}, 422, "invalid_request", "second_id"),
        (
            "POST",
            "/images",
            {"files": [("image", picture(2)), ("image", picture(3))]},
            422,
            "invalid_request",
            "once",
        ),
        ("GET", "/images/1/similar?unlike=[2]&unlike=[3]", {}, 422, "invalid_request", "once"),
        (
            "POST",
            "/images?collection=a",
            {"files": IMAGE, "data": {"collection": "default"}},
            422,
            "invalid_request",
            "collections",
        ),
        ("POST", "/duplicates/dismiss", {"json": {}}, 422, "invalid_request", "ids"),
        ("POST", "/duplicates/reconsider", {"json": {}}, 422, "invalid_request", "ids"),
        ("GET", "/nowhere", {}, 404, "not_found", "/docs"),
        ("PUT", "/images/1", {}, 405, "method_not_allowed", "/docs"),
    ]
    for method, url, request, status, code, words in cases:
        reply = api.request(method, url, **request)
        problem = reply.json()
        assert (reply.status_code, problem.get("status"), problem.get("code")) == (status, status, code), (
            url,
            problem,
        )
        assert reply.headers["content-type"] == "application/problem+json"
        assert words in problem["detail"], problem
    assert [info["images"] for info in api.get("/collections").json()["collections"]] == [1]


def test_health_and_metrics(api):
    api.post("/images", files=IMAGE)
    api.get("/images/1/similar")
    assert api.get("http://localhost/healthz").json() == {"status": "ok"}
    metrics = api.get("http://localhost/metrics").text
    assert 'lookalike_images{collection="default",state="present"} 1.0' in metrics
    assert 'lookalike_search_stage_seconds_count{method="auto",stage="candidates"} 1.0' in metrics
    assert 'route="/images/{id}/similar",status="200"} 1.0' in metrics
