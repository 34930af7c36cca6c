"""One set of tests for `Library` and for `lookalike_client`, then what only the client does."""

import inspect
import io
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

import httpx2
import numpy as np
import pytest
import uvicorn
from packaging.requirements import Requirement
from PIL import Image

from benchmarks.processes import eventually
from lookalike import Library
from lookalike.api.app import create_app
from lookalike.api.server import listen
from lookalike_client import Client
from lookalike_types import errors
from tests.pictures import picture, pixels, write
from tests.test_installed import examples

# What is for the machine that holds the index, and has no route.
LOCAL_ONLY = {"back_up", "restore", "transfer", "start", "warm_up", "on_search", "folders", "keys"}
LOCAL_ONLY |= {"collections.switch_off", "jobs.submit_if_allowed", "index(workers)", "index(scheduler)"}
LOCAL_ONLY |= {"import_list(workers)", "dedupe(on_progress)", "dedupe(options)", "undo_dedupe(on_progress)"}


@contextmanager
def serving(library, key=None):
    """A real server on loopback, in a thread."""
    with listen("127.0.0.1", 0) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(library, key), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def library(tmp_path, inline_workers, monkeypatch):
    monkeypatch.setattr(Library, "warm_up", lambda *_: None)
    with Library(tmp_path / "data", allowed_folders=[str(tmp_path)], allow_dedupe=True) as opened:
        yield opened


@pytest.fixture(params=["library", "client"])
def either(request, library):
    if request.param == "library":
        library.start()
        yield library
    else:
        with serving(library, "s\u00e9cret") as url, Client(url, key="s\u00e9cret") as client:
            yield client


def calls(owner, prefix=""):
    """Each public call, and each of its parameters with the declaration of its options."""
    for name, member in inspect.getmembers(owner):
        if name.startswith("_") or name == "settings" or prefix + name in LOCAL_ONLY:
            continue
        if not inspect.ismethod(member):
            yield from calls(member, f"{name}.")
            continue
        signature = inspect.signature(member)
        yield f"{prefix}{name} -> {signature.return_annotation}"
        for place, parameter in enumerate(signature.parameters.values()):
            detail = {parameter.VAR_KEYWORD: parameter.annotation, parameter.KEYWORD_ONLY: ""}
            if f"{prefix}{name}({parameter.name})" not in LOCAL_ONLY:
                yield f"{prefix}{name}({parameter.name}) {detail.get(parameter.kind, place)}"


def test_the_client_has_every_call_of_the_library(library):
    with Client() as client:
        assert sorted(set(calls(library)) - set(calls(client))) == []


def test_indexing_and_jobs(either, photos, tmp_path):
    more, stages = write(tmp_path / "more", {"x.jpg": 40, "bad.jpg": b"?", "notes.txt": b""}), []
    report = either.index([photos, more], on_progress=lambda progress: stages.append(progress.stage))
    assert (report.added, report.failed, report.skipped, bool(stages)) == (13, 1, {".txt": 1}, True)
    assert report.failures == either.collections.failures().failures
    assert either.index().unchanged == either.status().images == 13
    assert str(photos) in either.jobs.allowed_folders()

    version = either.collections.version()
    (photos / "a/0.jpg").unlink()
    job = either.jobs.submit(photos)
    eventually(lambda: either.jobs.get(job.id).state == "done")
    assert either.jobs.list()[0] == either.jobs.cancel(job.id) == either.changes().jobs[0]
    assert either.collections.version() != version and either.collections.purge() == 1
    more.rename(tmp_path / "away")
    assert either.index().folder_errors


def test_asking(either, library, photos):
    library.index(photos)
    options = {"method": "two-phase", "limit": 3, "filter": {"label": ["a", "b"]}, "explain": True}
    options |= {"crop": {"x": 0, "y": 0, "width": 1, "height": 1}, "min_score": None, "unlike": (12,)}
    expected = library.search(picture(0), **options).results
    for source in (picture(0), photos / "a/0.jpg", str(photos / "a/0.jpg")):
        assert either.search(source, **options).results == expected != []
    assert either.search(like=[1], limit=2).results == library.search(like=[1], limit=2).results
    assert either.ranked_ids(picture(0), method="two-phase") == library.ranked_ids(
        picture(0), method="two-phase"
    )
    assert either.classify(picture(10), limit=1).label == "b"
    assert either.classify(like=[1]) == library.classify(like=[1])
    assert either.compare(picture(0), 1).identical and either.compare(1, 2) == library.compare(1, 2)


def test_the_ids_of_exported_vectors_name_images(either, library, photos):
    library.index(photos)
    first, second = either.images.vectors("fusion").ids[:2]  # NumPy integers
    assert either.images.update(first, label="x") == either.images.get(first) == library.images.get(1)
    assert either.images.thumbnail(first) and either.compare(first, first).identical
    either.dismiss_duplicates([first, second])
    assert either.reconsider_duplicates([second]) == 1
    either.images.forget(first)
    assert library.status().forgotten == 1


def test_batches_bulk_edits_and_clusters(either, library, photos, monkeypatch):
    monkeypatch.setattr("lookalike_client.client.MAX_BATCH", 2)
    library.index(photos)
    queries = [photos / "a/1.jpg", b"?", {"like": [1], "limit": 1}, photos / "absent.jpg", {"limt": 1}]
    queries += [Image.open(photos / "b/0.jpg"), {"picture": pixels(20), "limit": 3}]
    replies = either.search_many(queries, limit=2)
    outcomes = [getattr(reply, "code", None) or len(reply.results) for reply in replies]
    assert outcomes == [2, "unreadable_image", 1, "unreadable_image", "invalid_request", 2, 3]
    assert [replies[place].results[0].path for place in (0, 5, 6)] == ["a/1.jpg", "b/0.jpg", "c/0.jpg"]
    assert either.clusters() == library.clusters()
    assert either.images.update_many(filter={"label": "a"}, metadata={"sale": True}).count == 4
    assert either.images.forget_many(filter={"metadata.sale": True}, dry_run=True).count == 4
    assert either.images.forget_many(filter={"metadata.sale": True}).count == 12 - either.status().images == 4


def test_a_dry_run_makes_no_collection(either, library, photos):
    library.index(photos)
    listed = write(photos, {"list.csv": b"image\na/0.jpg"}) / "list.csv"
    assert either.import_list(listed, collection="new", images=str(photos), dry_run=True).added == 1
    assert either.jobs.submit_import(listed, collection="new", dry_run=True).collection == "new"
    assert library.collections.names() == ["default"]


def test_lists_in_and_out(either, library, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("lookalike_client.images.MAX_VECTORS", 2)
    rows = [f"a/{number}.jpg;00{number};{number},50" for number in range(4)]
    listed = write(photos, {"list.csv": "\n".join(["image;sku;price", *rows, "absent.jpg;9;1"]).encode()})
    report = either.import_list(listed / "list.csv", id_column="sku")
    assert (report.added, [failure.line for failure in report.failures]) == (4, [6])
    assert either.images.list(external_id="001").images[0].metadata["price"] == 1.5
    with pytest.raises(errors.LookalikeError) as refused:
        either.import_list(b"image,sku\na/0.jpg,000\n", id_column="sku", images=str(photos), sync=True)
    assert refused.value.code == "conflict"
    assert either.jobs.submit_import(listed / "list.csv", dry_run=True).kind == "import"

    cheap = {"metadata.price": {"lt": 3}}
    assert b"".join(either.export_chunks(filter=cheap)) == b"".join(library.export_chunks(filter=cheap))
    written = either.export(tmp_path / "out.jsonl", filter=cheap, vectors="fusion")
    assert (written.images, written.vectors, len((tmp_path / "out.jsonl").read_text().splitlines())) == (
        3,
        3,
        3,
    )
    expected = library.images.vectors("fusion")
    assert (np.load(tmp_path / "out.npz")["vectors"] == expected.vectors[:3]).all()
    assert (
        either.images.vectors("fusion", after=expected.ids[0], limit=2).ids.tolist()
        == expected.ids[1:3].tolist()
    )
    with pytest.raises(errors.NotFound):
        either.export_chunks(collection="other")


def test_duplicates_and_dedupe(either, library, photos, monkeypatch):
    monkeypatch.setattr("lookalike_client.client.MAX_LIMIT", 1)
    library.index(write(photos, {"copies/1.jpg": 0, "copies/2.jpg": 10}))
    groups = either.duplicates(level="identical", limit=None).groups
    assert groups == library.duplicates(level="identical").groups and len(groups) == 2
    either.dismiss_duplicates([image.id for image in groups[0].images])
    assert either.duplicates(level="identical").total == either.reconsider_duplicates(None) == 1
    plan = either.dedupe(level="identical", confirm=lambda plan: False)
    assert (plan.done, len(plan.files), len(list(photos.rglob("*.jpg")))) == (False, 2, 14)
    assert either.dedupe(level="identical", confirm=lambda plan: True).done
    assert len(list(photos.rglob("*.jpg"))) == 12
    assert len(either.undo_dedupe().files) == 2 and len(list(photos.rglob("*.jpg"))) == 14


def test_an_images_life(either, library, photos):
    shop = "Mum's 100% caf\u00e9 #1?"
    image, is_new = either.images.put(photos / "a/0.jpg", collection=shop, label="None", metadata={"n": [1]})
    assert (is_new, image.path, image.label, image.metadata) == (True, "0.jpg", "None", {"n": [1]})
    assert either.images.add(picture(1), name="caf\u00e9.jpg", external_id="A 1").path == "caf\u00e9.jpg"
    assert not either.images.put(picture(2), external_id="A 1").is_new
    assert either.images.list(collection=shop, filter={"metadata.n": 1}).images == [image]
    edited = either.images.update(image.id, shop, label=None, if_revision=image.revision)
    assert (edited.label, edited.metadata) == (None, {"n": [1]}) and either.images.get(image.id) == edited
    assert either.images.file(image.id) == picture(0)
    for data in (either.images.thumbnail(image.id, size=48), either.images.preview(picture(0), 48)):
        assert Image.open(io.BytesIO(data)).size == (48, 36)
    for call in ("version", "features", "palette"):
        assert getattr(either.images, call)(image.id) == getattr(library.images, call)(image.id)
    assert either.images.version(image.id, of_preview=True) == library.images.version(
        image.id, of_preview=True
    )

    assert either.collections.update(shop, clusters=2).clusters == 2
    assert either.collections.rename(shop, "other").images == either.collections.get("other").images == 1
    assert either.collections.methods("other") == library.collections.methods("other")
    either.collections.delete("other")
    assert either.collections.names() == [info.name for info in either.collections.list()] == ["default"]
    either.check_health()


def test_forgetting(either, library, photos):
    library.index(photos)
    either.images.forget(1)
    assert either.images.list(state="forgotten").total == 1
    assert either.images.forgotten_thumbnail(1).startswith(b"\xff\xd8")
    assert either.images.restore(1).state == "present"


def test_errors(either, library, tmp_path):
    image = either.images.add(picture(1))
    cases = [
        (errors.UnreadableImage, lambda: either.search(b"not a picture")),
        (errors.UnreadableImage, lambda: either.search(tmp_path / "absent.jpg")),
        (errors.InvalidRequest, lambda: either.search(picture(1), limt=5)),
        (errors.InvalidRequest, lambda: either.search(picture(1), filter={"price": object()})),
        (errors.InvalidRequest, lambda: either.search()),
        (errors.InvalidRequest, lambda: either.collections.delete("..")),
        (errors.NotFound, lambda: either.images.get(99)),
        (errors.NotFound, lambda: either.images.file(image.id, "other")),
        (errors.NotFound, lambda: either.status("other")),
        (errors.NoLabels, lambda: either.classify(picture(1))),
        (errors.Conflict, lambda: either.images.update(image.id, label="x", if_revision=image.revision + 1)),
        (errors.MethodUnavailable, lambda: either.search(picture(1), method="texture")),
        (errors.LimitExceeded, lambda: either.images.add(picture(2), metadata={"a": "x" * 70_000})),
    ]
    library.settings.max_upload_mb = 1  # refused while it is still being sent
    cases.append((errors.LimitExceeded, lambda: either.search(bytes(30_000_000))))
    for kind, call in cases:
        with pytest.raises(kind) as raised:
            call()
        assert (raised.value.code, raised.value.status) == (kind.code, kind.status) and str(raised.value)


def test_a_storefront_needs_only_its_key(library):
    library.images.add(picture(1), collection="shop")
    keys = [library.keys.add(role, role=role, collection="shop") for role in ("search", "read")]
    with serving(library) as url, Client(url, keys[0]) as storefront, Client(url, keys[1]) as reader:
        [result] = storefront.search(picture(1)).results
        assert httpx2.get(storefront.url(result.thumbnail_url), trust_env=False).content[:2] == b"\xff\xd8"
        assert reader.status().name == "shop"
        with pytest.raises(errors.Forbidden):
            storefront.images.list()
        with pytest.raises(errors.Unauthorized), Client(url) as stranger:
            stranger.search(picture(1))
    with pytest.raises(errors.ServerUnreachable), Client(url) as late:
        late.status()


def test_the_client_waits_as_retry_after_says_and_not_for_ever(monkeypatch):
    def answer(request):
        bodies.append(request.read())
        return replies.pop(0)

    def busy(seconds):
        return httpx2.Response(
            503, headers={"Retry-After": seconds}, json={"code": "busy", "detail": "Wait."}
        )

    waits, bodies = [], []
    monkeypatch.setattr(time, "sleep", waits.append)
    replies = [
        busy("2"),
        httpx2.Response(429, headers={"Retry-After": "3"}),
        httpx2.Response(200, content=b"x"),
    ]
    replies += [busy("61"), httpx2.Response(502, text="<html>")]
    with Client(transport=httpx2.MockTransport(answer)) as client:
        assert client.images.preview(b"picture") == b"x"
        assert waits == [2, 3] and all(b"picture" in body for body in bodies)
        with pytest.raises(errors.Busy, match="Wait"):
            client.check_health()
        with pytest.raises(errors.LookalikeError, match="502 Bad Gateway"):
            client.check_health()
    assert waits == [2, 3]


def requirements_of(names):
    """These distributions and all that they need, as installed here."""
    for name in names:
        found = distribution(name)
        needs = [
            need
            for need in map(Requirement, found.requires or ())
            if not need.marker or need.marker.evaluate()
        ]
        yield found
        yield from requirements_of(need.name for need in needs)


def test_the_client_installs_alone_with_an_http_library_and_pydantic(library, tmp_path):
    site, pip = tmp_path / "site", [sys.executable, "-m", "pip", "--quiet"]
    source = Path(__file__).parents[1] / "client"
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-build-isolation", "--target", site, source], check=True
    )
    metadata = next(site.glob("lookalike_client-*.dist-info")).joinpath("METADATA").read_text()
    needs = [
        Requirement(line[15:]).name for line in metadata.splitlines() if line.startswith("Requires-Dist: ")
    ]
    assert needs == ["httpx2", "pydantic"] and (site / "lookalike_client/py.typed").exists()
    for found in requirements_of(needs):
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__", *os.listdir(site)}:
            (site / top).symlink_to(found.locate_file(top))

    library.images.add(picture(1), label="found")
    program = f"import sys; sys.path.append({str(site)!r}); from lookalike_client import Client\n"
    program += "print(Client(sys.argv[1]).search(sys.stdin.buffer.read()).results[0].label)"
    with serving(library) as url:  # -I and -S leave it nothing else to import
        command = [sys.executable, "-I", "-S", "-c", program, url]
        assert subprocess.check_output(command, input=picture(1)).strip() == b"found"


def test_the_example_in_the_guide(library, tmp_path, monkeypatch, capsys):
    [code] = examples("docs/guides/clients.md", "python")
    monkeypatch.chdir(write(tmp_path, {"photo.jpg": 1}))
    with serving(library) as url:
        exec(code.replace("http://127.0.0.1:8000", url))
    assert re.search(rf"photo.jpg {url}/api/v1/images/1/thumbnail\nnot_found ", capsys.readouterr().out)
