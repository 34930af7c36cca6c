"""What the release b16f71b stored opens whole. That release wrote the archive, through releases/write.py."""

import hashlib
import json
import os
import re
import sqlite3
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from lookalike import Library
from lookalike_indexer.catalog.attributes import canonical
from lookalike_indexer.catalog.tables import SCHEMA_VERSION
from tests.pictures import picture

ARCHIVE = Path(__file__).parent / "releases" / "b16f71b.zip"


@pytest.fixture
def release(tmp_path):
    """The unpacked archive, and the release's answers with the photos' new place in them."""
    root = tmp_path.resolve()
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(root)
    text = (root / "answers.json").read_text()
    old_place, new_place = json.loads(text)["photos"], str(root / "photos")
    answers = json.loads(text.replace(json.dumps(old_place), json.dumps(new_place)))
    for path in (root / "photos").rglob("*.jpg"):
        os.utime(path, (answers["modified"], answers["modified"]))
    return root, answers


def point_at(db, photos, placeholder="?"):
    """The one edit of the stored data: the photos are not where they were written."""
    db.execute(f"UPDATE folders SET path = {placeholder}", [os.fsencode(photos)])
    db.execute(f"UPDATE jobs SET folder = {placeholder} WHERE folder IS NOT NULL", [os.fsencode(photos)])


def point_file_at(path, photos):
    with closing(sqlite3.connect(path)) as db, db:
        point_at(db, photos)


@pytest.fixture(params=["sqlite", "backup", "postgresql", "transfer"])
def upgraded(request, release, inline_workers):
    """The release's index, opened by today's code, and what the release answered from it."""
    root, answers = release
    data, url = root / "data", None
    point_file_at(data / "lookalike.db", root / "photos")
    if request.param == "backup":
        point_file_at(root / "backup.db", root / "photos")
        data = root / "restored"
        with Library(data) as library:
            library.restore(root / "backup.db")
    elif request.param == "transfer":
        url = request.getfixturevalue("postgresql_url")
        with Library(data) as library:
            library.transfer(url)
    elif request.param == "postgresql":
        url, data = request.getfixturevalue("postgresql_url"), root / "empty"
        import psycopg

        with psycopg.connect(url) as db:
            # Without psql's own commands, and the settings that an older server lacks.
            db.execute(
                re.sub(r"(?m)^(\\|SET \w+_timeout).*", "", (root / "postgresql.sql").read_text("utf-8"))
            )
            db.execute("RESET search_path")
            point_at(db, root / "photos", "%s")
    with Library(data, database_url=url) as library:
        yield library, answers["postgresql" if request.param == "postgresql" else "sqlite"]


def shared_fields(now, then):
    """`now`, without the fields that replies have gained since."""
    if isinstance(then, list) and len(now) == len(then):
        return list(map(shared_fields, now, then))
    if isinstance(then, dict) and ("id" in then or "path" in then or "folders" in then):
        return {name: shared_fields(now[name], value) for name, value in then.items()}
    return now


def check_contents(library, answers):
    assert library.collections.names() == list(answers)
    for name, then in answers.items():
        images = [
            image.model_dump()
            for state in ("present", "missing", "forgotten")
            for image in library.images.list(collection=name, state=state).images
        ]
        assert shared_fields(images, then["images"]) == then["images"]
        status = {field: value for field, value in then["status"].items() if field != "coverage"}
        assert shared_fields(library.status(name).model_dump(), status) == status
        assert [failure.path for failure in library.collections.failures(name).failures] == then["failures"]


def dimensions(image):
    """A filter that only this image meets, and only if its dimensions are known."""
    width, height = image["width"], image["height"]
    shape = "square" if width == height else "portrait" if width < height else "landscape"
    sizes = {"width": width, "height": height, "megapixels": width * height / 1e6}
    return {"id": image["id"], "orientation": shape, **sizes}


def test_the_data_of_the_release_opens_whole(upgraded):
    library, answers = upgraded
    check_contents(library, answers)
    assert library.status("My shop").default_method == "two-phase"
    assert "texture" in library.status().methods
    for name, then in answers.items():
        jobs = [job.model_dump() for job in library.jobs.list(name)]
        assert shared_fields(jobs, then["jobs"]) == then["jobs"]
        first = then["images"][0]["id"]
        assert then["rankings"]
        for method, ranking in then["rankings"].items():
            assert library.ranked_ids(like=[first], collection=name, method=method) == ranking
        for image in then["images"]:
            if image["state"] == "present":
                original = library.images.file(image["id"])
                assert len(original) == image["size"]
                assert library.images.list(collection=name, filter=dimensions(image)).total == 1
                assert library.images.version(image["id"]) == hashlib.sha256(original).hexdigest()[:24]
                assert library.images.thumbnail(image["id"]).startswith(b"\xff\xd8")
                found = library.search(original, collection=name, limit=1).results[0]
                assert library.images.file(found.id) == original

    def names(collection, filter):
        return [image.path for image in library.images.list(collection=collection, filter=filter).images]

    assert names("My shop", {"metadata.price": {"gt": 11}, "metadata.in_stock": True}) == ["11.png"]
    assert names("default", {"metadata.a.b": "x"}) == ["cats/0.jpg"]
    assert names("default", {"metadata.sizes": 4999}) == ["long-list.jpg"]

    # The job that the release left in the queue runs, finds nothing changed and loses nothing.
    queued = next(job["id"] for job in answers["default"]["jobs"] if job["state"] == "queued")
    library.start()
    deadline = time.monotonic() + 120
    while (job := library.jobs.get(queued)).state in ("queued", "running") and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (job.state, job.report.added, job.report.updated, job.report.removed) == ("done", 0, 0, 0)
    check_contents(library, answers)

    # An image with more metadata than may be stored today can still be edited, and no id is used again.
    [long_list] = library.images.list(filter={"metadata.sizes": 0}).images
    assert library.images.update(long_list.id, label="new").metadata == long_list.metadata
    highest = max(image["id"] for then in answers.values() for image in then["images"])
    assert library.images.add(picture(99)).id > highest + 1  # the release destroyed the last upload


def test_opening_upgrades_the_schema_once(release):
    root, _ = release
    Library(root / "data").close()
    with closing(sqlite3.connect(root / "data" / "lookalike.db")) as db:
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        assert db.execute("SELECT version_num FROM alembic_version").fetchall() == [(SCHEMA_VERSION,)]


def test_a_long_text_of_the_release_is_searched_whole_and_no_job_id_returns(release):
    root, _ = release
    text = "x" * 300 + " oak"
    with closing(sqlite3.connect(root / "data" / "lookalike.db")) as db, db:
        db.execute("UPDATE images SET metadata = ? WHERE id = 1", [json.dumps({"about": [text]})])
        db.execute("INSERT INTO attributes (image_id, key, value) VALUES (1, 'about', ?)", [canonical(text)])
        db.execute("UPDATE sqlite_sequence SET seq = 500 WHERE name = 'jobs'")
    with Library(root / "data") as library:
        assert library.images.list(filter={"metadata.about": {"contains": "oak"}}).total == 1
        assert library.jobs.submit(reread=True).id == 501
