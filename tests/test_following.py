"""What a caller needs while a collection changes: its version, safe edits, renaming, and undoing Forget."""

import io

import numpy as np
import pytest
from PIL import Image

from benchmarks.processes import eventually
from lookalike_types.errors import Conflict, InvalidRequest, NotFound
from tests import pictures


def test_the_version_differs_after_every_kind_of_change_and_only_then(library, another_library, photos):
    def fail_a_file():
        pictures.write(photos, {"junk.jpg": b"junk"})
        library.index()

    def remove_a_file():
        (photos / "a/1.jpg").unlink()
        library.index()

    changes = [
        lambda: library.index(photos),
        fail_a_file,
        remove_a_file,
        lambda: library.images.update(1, label="x"),
        lambda: library.images.forget(1),
        lambda: library.images.restore(1),
        lambda: library.collections.update(default_method="two-phase"),
        lambda: library.images.add(pictures.picture(99), collection="other"),
    ]
    seen = [another_library.changes().version]
    for change in changes:
        change()
        seen.append(another_library.changes().version)
    assert len(set(seen)) == len(seen)
    library.index()  # which may still refit
    settled = library.changes().version
    library.search(like=[1])
    library.index()
    assert library.changes().version == settled


def test_changes_lists_the_unfinished_jobs_and_the_latest_finished_one(library, photos):
    cancelled = [library.jobs.cancel(library.jobs.submit(photos / name).id) for name in "ab"]
    waiting = library.jobs.submit(photos / "c")
    assert [job.id for job in library.changes().jobs] == [waiting.id, cancelled[-1].id]


def test_a_stale_edit_is_refused(api):
    image = api.post("/images", files={"image": pictures.picture(1)}).json()
    api.post("/images", files={"image": pictures.picture(2)})  # another image's change is no conflict

    def save(metadata, revision):
        return api.patch(f"/images/{image['id']}", json={"metadata": metadata, "if_revision": revision})

    first = save({"a": 1}, image["revision"]).json()
    stale = save({"b": 2}, image["revision"])
    assert (stale.status_code, stale.json()["code"]) == (409, "conflict")
    assert api.get(f"/images/{image['id']}").json() == first
    assert save({"a": 1, "b": 2}, first["revision"]).json()["metadata"] == {"a": 1, "b": 2}


def test_a_repeated_upload_changes_nothing(library):
    first = library.images.add(pictures.picture(1), name="first.jpg")
    version = library.changes().version
    assert library.images.put(pictures.picture(1), name="second.jpg") == (first, False)
    assert library.changes().version == version


@pytest.mark.parametrize("name", ["Mum's photos", "Tom & Jerry (2020) #1? 100%", "家族 👨‍👩‍👧", "<b>[red]"])
def test_a_collection_takes_a_name_that_people_would_give_it(sqlite_library, name):
    sqlite_library.images.add(pictures.picture(1), collection=name)
    assert len(sqlite_library.search(pictures.picture(1), collection=name).results) == 1


@pytest.mark.parametrize("name", ["a/b", "a\\b", "..", " a", "a\n", "\x1b[0m", "a\u202eb", "\udc80", ""])
def test_a_name_that_cannot_work_is_refused_in_words(sqlite_library, name):
    with pytest.raises(InvalidRequest, match=r"cannot|at least 1|valid string"):
        sqlite_library.collections.rename("default", name)


def test_a_renamed_collection_keeps_its_images(library, api, photos):
    library.index(photos, collection="old")
    before = library.ranked_ids(like=[1], collection="old")
    library.images.add(pictures.picture(99), collection="taken")
    with pytest.raises(Conflict):
        library.collections.rename("old", "taken")

    renamed = api.post("/collections/old/rename", json={"name": "Mum's #1?"}).json()
    assert (renamed["name"], renamed["images"]) == ("Mum's #1?", 12)
    assert api.get("/collections/Mum's%20%231%3F").json() == renamed
    assert library.ranked_ids(like=[1], collection="Mum's #1?") == before
    with pytest.raises(NotFound):
        library.status("old")


def test_a_job_that_waits_follows_its_renamed_collection(library, photos):
    job = library.jobs.submit(photos, collection="old")
    library.collections.rename("old", "new")
    library.start()
    eventually(lambda: library.jobs.get(job.id).state == "done")
    assert (library.collections.names(), library.status("new").images) == (["new"], 12)


def test_a_forgotten_file_is_seen_and_brought_back(library, api, photos):
    library.index(photos)
    before = library.images.update(3, label="mine", metadata={"a": 1})
    ranking = library.ranked_ids(like=[1], method="two-phase")
    library.images.forget(3)
    assert 3 not in library.ranked_ids(like=[1])
    assert api.get("/images/3/thumbnail").status_code == 404
    assert api.get("/images/3/forgotten-thumbnail").content.startswith(b"\xff\xd8")

    back = api.post("/images/3/restore").json()
    assert back | {"revision": 0} == before.model_dump(mode="json") | {"revision": 0}
    assert sorted(library.ranked_ids(like=[1], method="two-phase")) == sorted(ranking)

    upload = library.images.add(pictures.picture(99))
    library.images.forget(upload.id)
    assert api.post(f"/images/{upload.id}/restore").status_code == 404


def test_a_preview_is_upright_and_leaves_nothing_behind(library, api):
    turned = Image.Exif()
    turned[0x0112] = 6
    files = set(library.settings.data.rglob("*.preview"))
    reply = api.post("/preview", files={"image": pictures.picture(1, format="WEBP", exif=turned)})
    drawn = np.asarray(Image.open(io.BytesIO(reply.content)), int)
    assert np.abs(drawn - np.rot90(pictures.pixels(1), -1)).mean() < 8
    assert reply.headers["cache-control"] == "no-store"
    assert set(library.settings.data.rglob("*.preview")) == files and library.status().images == 0
    assert api.post("/preview", files={"image": b"junk"}).json()["code"] == "unreadable_image"
