"""Pictures by address, and what a server's imports may reach. Every host here is the test's own."""

import threading
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient

from benchmarks.processes import eventually
from lookalike import Library
from lookalike.api.app import create_app
from lookalike.fetching import checked_address
from lookalike_types.errors import Forbidden, InvalidRequest
from tests.picture_host import picture_host
from tests.pictures import picture, write


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def host():
    with picture_host() as started:
        yield started


@pytest.fixture
def unlisted():
    with picture_host() as started:
        yield started
    assert started.asked == []


def rows(*pictures, price=1):
    return "".join(
        ["sku,image,price\n", *(f"s{at},{name},{price}\n" for at, name in enumerate(pictures))]
    ).encode()


def test_a_changed_price_downloads_and_describes_nothing(library, host):
    addresses = [
        f"{host.url}/{name}" for name in ("1.jpg", "1.jpg", "to//2.jpg", "busy-once", "caf%C3%A9.jpg?v=1")
    ]
    host.files["caf%C3%A9.jpg"] = picture(3)
    assert library.import_list(rows(*addresses), id_column="sku", dry_run=True).added == 5 and not host.asked
    assert library.import_list(rows(*addresses), id_column="sku").added == 5
    assert host.asked.count("/1.jpg") == 1
    found = library.images.list().images
    assert [library.images.file(image.id) for image in found] == list(map(picture, (1, 1, 2, 77, 3)))
    assert found[-1].path == "café.jpg"

    host.asked.clear()
    host.files["1.jpg"] = picture(9)
    report = library.import_list(rows(*addresses, addresses[2], price=2), id_column="sku")
    assert (report.added, report.updated, report.described, host.asked) == (1, 5, 0, [])
    report = library.import_list(rows(*addresses, price=2), id_column="sku", reread=True)
    assert (report.updated, report.unchanged, report.described) == (2, 3, 1)


def test_downloads_run_together_within_limits_on_size_time_and_redirects(tmp_path, inline_workers, host):
    host.files |= {"large": bytes(2**21), "page": b"<html>"}
    names = ["loop", "large", "endless", "absent", "page", "to/ftp%3A//127.0.0.1/1.jpg"]
    together = [f"together?{number}" for number in range(4)]  # none is answered until all have been asked for
    with Library(tmp_path, max_upload_mb=1) as library:
        report = library.import_list(rows(*(f"{host.url}/{name}" for name in names + together)))
    says = ["redirects more than 5", "over 1 MB", "over 1 MB", "answered 404", "", "not a valid http"]
    assert report.added == 4
    assert all(part in failure.reason for part, failure in zip(says, report.failures, strict=True))
    with Library(tmp_path, fetch_seconds=0.5) as library:
        [failure] = library.import_list(rows(f"{host.url}/dripping")).failures
    assert "LOOKALIKE_FETCH_SECONDS" in failure.reason
    assert "lookalike-fetch" not in [thread.name for thread in threading.enumerate()]


def test_a_host_that_has_stopped_answering_is_given_up(tmp_path, inline_workers, host, monkeypatch):
    monkeypatch.setattr("lookalike.fetching.GIVE_UP_AFTER", 2)
    with Library(tmp_path, fetch_seconds=0.2) as library:
        report = library.import_list(rows(*(f"{host.url}/dripping?{number}" for number in range(40))))
    assert report.failed == 40 and len(host.asked) < 20


@pytest.mark.parametrize(
    ("listed", "allowed", "refused"),
    [
        (
            "shop.example",
            "https://SHOP.example:8443/a",
            ["http://shop.example.evil.test/", "http://myshop.example/"],
        ),
        (
            "shop.example:443",
            "https://shop.example/a",
            ["http://shop.example/", "https://shop.example@evil.test/"],
        ),
        (
            "*.cdn.example",
            "http://a.b.cdn.example/",
            ["http://evilcdn.example/", "http://evil.test/#.cdn.example"],
        ),
        (
            "https://shop.example/",
            "https://shop.example/a",
            ["http://shop.example/", "https://shop.example\\@evil.test"],
        ),
        (
            "bücher.example",
            "http://xn--bcher-kva.example/",
            ["http://bucher.example/", "file://bücher.example/a"],
        ),
        ("[::1]", "http://[::1]:8000/", ["http://[::2]/", "http://", "http://[::1"]),
    ],
)
def test_how_hosts_are_listed(listed, allowed, refused):
    """Only parsed: nothing is fetched."""
    checked_address(allowed, [listed])
    for address in refused:
        with pytest.raises((Forbidden, InvalidRequest)):
            checked_address(address, [listed])


def finished_import(api, data, **fields):
    reply = api.post("/imports", files={"file": ("list.csv", data)}, data={"id_column": "sku", **fields})
    assert reply.status_code == 202, reply.text
    path = f"/jobs/{reply.json()['id']}"
    eventually(lambda: api.get(path).json()["state"] not in ("queued", "running"))
    return api.get(path).json()


def serving(library):
    library.start()
    return TestClient(create_app(library, None), base_url="http://localhost/api/v1")


def test_a_server_fetches_nothing_until_hosts_are_listed(sqlite_library, unlisted):
    with serving(sqlite_library) as api:
        job = finished_import(api, rows(f"{unlisted.url}/1.jpg"))
        reply = api.post("/search", json={"image_url": f"{unlisted.url}/1.jpg"})
    assert "LOOKALIKE_FETCH_HOSTS" in job["report"]["failures"][0]["reason"]
    assert reply.status_code == 403 and "LOOKALIKE_FETCH_HOSTS" in reply.json()["detail"]


def test_a_server_fetches_only_from_listed_hosts_redirects_included(tmp_path, inline_workers, host, unlisted):
    away = f"{host.url}/to/{quote(unlisted.url)}/3.jpg"
    refused = [f"{unlisted.url}/2.jpg", away, f"http://{host.name}@{unlisted.name}/4.jpg"]
    with Library(tmp_path, fetch_hosts=host.name) as library, serving(library) as api:
        job = finished_import(api, rows(f"{host.url}/to//1.jpg", *refused))
        assert (job["kind"], job["state"], job["report"]["added"]) == ("import", "done", 1)
        assert [failure["line"] for failure in job["report"]["failures"]] == [3, 4, 5]
        for address in refused:
            assert api.post("/search", json={"image_url": address}).status_code == 403
        found = api.post("/search", json={"image_url": f"{host.url}/1.jpg"}).json()
        assert found["results"][0]["external_id"] == "s0"
        assert api.post("/search", json={"image_url": f"{host.url}/absent"}).json()["code"] == "fetch_failed"
        assert library.import_list(rows(*refused), collection="by the operator").failed == 3


def test_a_server_reads_only_inside_allowed_folders(tmp_path, database_url, inline_workers):
    root = write(tmp_path.resolve(), {"allowed/1.jpg": 1, "allowed/private/2.jpg": 2, "allowed-not/3.jpg": 3})
    (root / "allowed/link.jpg").symlink_to(root / "allowed-not/3.jpg")
    (root / "allowed/linked").symlink_to(root / "allowed-not")
    with Library(root / "allowed/data", database_url=database_url) as library:
        library.index(root / "allowed", collection="other", excludes=["private"])
        secret = library.images.add(picture(4), collection="other")
        library.images.thumbnail(1)
        [preview] = root.rglob("*.preview")
        outside = [
            root / "allowed-not/3.jpg",
            "../allowed-not/3.jpg",
            "../absent.jpg",
            "link.jpg",
            "linked/3.jpg",
        ]
        with serving(library) as api:
            refused = [*outside, "private/2.jpg", preview, f"sha256:{secret.content_hash}"]
            report = finished_import(api, rows("1.jpg", *refused), images=str(root / "allowed"))["report"]
            assert (report["added"], report["failed"]) == (1, len(refused))
            assert len({failure["reason"] for failure in report["failures"][:-1]}) == 1  # nor what exists
            assert "`images`" in finished_import(api, rows("1.jpg"))["report"]["failures"][0]["reason"]
            job = finished_import(api, rows(), sync="true")
            assert job["state"] == "failed" and "--force" in job["error"]
            reply = api.post("/imports", files={"file": ("list.csv", b"sku,name\n1,x")})
            assert reply.status_code == 422 and "'sku', 'name'" in reply.json()["detail"]
            exported = api.get("/export")
            assert exported.headers["content-type"].startswith("text/csv")
            assert finished_import(api, exported.content, id_column="")["report"]["unchanged"] == 1


def test_an_import_job_commits_while_a_host_is_slow_and_resumes_after_a_restart(
    tmp_path, inline_workers, host
):
    data = rows(f"{host.url}/1.jpg", f"{host.url}/together")  # the second waits for three more callers
    with Library(tmp_path, fetch_hosts=host.name, fetch_seconds=300) as library:
        job = library.jobs.submit_import(data)
        library.start()
        eventually(lambda: library.status().images == 1)
    host.files["together"] = picture(2)
    host.together.abort()
    with Library(tmp_path, fetch_hosts=host.name) as library:
        library.start()
        eventually(lambda: library.jobs.get(job.id).state == "done")
        report = library.jobs.get(job.id).report
    assert (report.added, report.unchanged, host.asked.count("/1.jpg")) == (1, 1, 1)
