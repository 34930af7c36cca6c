"""What `duplicates` and `compare` tell their callers."""

import csv
import os

import numpy as np
import pytest
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from benchmarks.processes import eventually
from lookalike.cli import app
from lookalike.duplicates import verdicts
from lookalike.duplicates.comparison import OpenFile
from lookalike_types.errors import InvalidRequest
from tests.pictures import encode, picture, write


def smaller(array):
    return encode(np.asarray(Image.fromarray(array).reduce(2)), quality=70)


def test_groups_put_the_best_copy_first_and_count_what_could_be_saved(library, tmp_path):
    cat, coffee = encode(data.chelsea(), quality=95), encode(data.coffee(), quality=95)
    files = {
        "a-small.jpg": smaller(data.chelsea()),
        "cat.jpg": cat,
        "cup.jpg": coffee,
        "cup again.jpg": coffee,
    }
    library.index(write(tmp_path / "photos", files | {"rocket.jpg": encode(data.rocket())}))
    found = library.duplicates()
    assert [([image.path for image in group.images], group.identical) for group in found.groups] == [
        (["cup.jpg", "cup again.jpg"], True),
        (["cat.jpg", "a-small.jpg"], False),
    ]
    assert found.reclaimable_bytes == len(coffee) + len(files["a-small.jpg"])
    assert library.duplicates(limit=1).next_offset == 1
    assert library.duplicates(limit=1, offset=1).groups == found.groups[1:]
    library.images.forget(found.groups[0].images[1].id)
    assert library.duplicates().total == 1


def test_compare_scores_as_a_search_does(library):
    cat, rocket = (library.images.add(encode(array)).id for array in (data.chelsea(), data.rocket()))
    copy = smaller(data.chelsea())
    near, far = library.compare(copy, cat), library.compare(copy, rocket)
    assert (near.is_copy, near.identical, far.is_copy) == (True, False, False)
    assert near.scores.keys() >= {"auto", "fusion", "two-phase", "copy", "colors"}
    assert all(near.scores[method] > far.scores[method] for method in near.scores)
    assert abs(near.scores["fusion"] - library.search(copy, method="fusion").results[0].similarity) < 1e-4
    assert library.compare(cat, encode(data.chelsea())).identical


@pytest.fixture
def folder(tmp_path):
    """Two pictures, each with a smaller copy in another folder, and one with an identical copy too."""
    files = {}
    for seed in (1, 2):
        files |= {
            f"big/{seed}.jpg": picture(seed, (200, 150), quality=95),
            f"small/{seed}.jpg": picture(seed),
        }
    return write(tmp_path / "photos", files | {"small/=again.jpg": files["small/2.jpg"], "big/3.jpg": 3})


@pytest.fixture
def opened_files(monkeypatch):
    """The sizes of the files that have been read for comparing."""
    seen = []
    monkeypatch.setattr(
        verdicts, "OpenFile", lambda data, *rest: seen.append(len(data)) or OpenFile(data, *rest)
    )
    return seen


def paths(reply):
    return sorted(sorted(image.path for image in group.images) for group in reply.groups)


ONE, TWO = ["big/1.jpg", "small/1.jpg"], ["big/2.jpg", "small/2.jpg", "small/=again.jpg"]


def test_levels_and_filters_choose_the_groups(library, folder):
    library.index(folder)
    assert paths(library.duplicates()) == [ONE, TWO]
    assert paths(library.duplicates(level="identical")) == [TWO[1:]]
    assert paths(library.duplicates(filter={"label": "small"})) == [TWO[1:]]


@pytest.mark.parametrize("level", ["same", "edited"])
def test_against_lists_only_what_two_collections_share(library, folder, level):
    library.index(folder / "small", collection="test")
    (folder / "big/2.jpg").unlink()
    library.index(folder / "big", collection="train")
    [group] = library.duplicates(collection="test", against="train", level=level).groups
    assert [(image.collection, image.path) for image in group.images] == [
        ("train", "1.jpg"),
        ("test", "1.jpg"),
    ]
    with pytest.raises(InvalidRequest, match="itself"):
        library.duplicates(collection="test", against="test")


def test_only_new_pictures_are_read_whichever_process_asks(library, another_library, folder, opened_files):
    library.index(folder)
    first = library.duplicates().groups[0].images[0]
    opened_files.clear()
    library.images.update(first.id, label="edited")
    (folder / "small/1.jpg").rename(folder / "small/moved.jpg")
    library.index()
    assert another_library.duplicates().total == 2 and opened_files == []
    library.index(write(folder, {"new.jpg": picture(3, (60, 45))}))
    assert another_library.duplicates().total == 3 and len(opened_files) == 2


def test_a_file_that_has_gone_or_changed_is_never_named_as_best(library, folder):
    library.index(folder)
    library.duplicates()
    (folder / "big/1.jpg").unlink()
    (folder / "big/2.jpg").write_bytes(b"")
    reply = library.duplicates()
    assert paths(reply) == [TWO[1:]]
    assert [(file.path, file.reason.split()[2]) for file in reply.unchecked] == [
        (ONE[0], "no"),
        (TWO[0], "changed"),
    ]


def test_a_drive_that_is_away_is_named_and_its_groups_return_with_it(library, folder):
    library.index([folder / "big", folder / "small"])
    for _ in range(2):  # before the first search, and after it
        (folder / "big").rename(folder / "away")
        reply = library.duplicates()
        assert (reply.total, len(reply.warnings)) == (1, 1) and "cannot be reached" in reply.warnings[0]
        (folder / "away").rename(folder / "big")
        reply = library.duplicates()
        assert (reply.total, reply.unchecked_total) == (2, 0)


def test_links_and_forgetting_free_nothing(library, folder):
    os.link(folder / "big/3.jpg", folder / "big/3 linked.jpg")
    library.index(folder)
    before = library.duplicates()
    assert before.reclaimable_bytes == sum(path.stat().st_size for path in folder.glob("small/*"))
    spare = before.groups[1].images[1]
    library.images.forget(spare.id)
    after = library.duplicates()
    assert (after.total, after.reclaimable_bytes, after.forgotten_bytes) == (
        2,
        before.reclaimable_bytes,
        spare.size,
    )


def test_a_dismissal_outlasts_moves_and_new_ids_and_hides_no_new_copy(library, folder):
    library.index(folder)
    for group in library.duplicates().groups:
        library.dismiss_duplicates([image.id for image in group.images])
    library.folders.forget(folder)
    folder = folder.rename(folder.with_name("elsewhere"))
    library.index(folder)
    assert library.duplicates().groups == library.dedupe().files == []
    library.index(write(folder, {"new.jpg": picture(1, (60, 45))}))
    assert paths(library.duplicates()) == [["big/1.jpg", "new.jpg"]]
    assert library.reconsider_duplicates(None) == 2 and library.duplicates().total == 2


def test_a_cancelled_search_keeps_its_verdicts(sqlite_library, folder, opened_files):
    def cancel(progress):
        if progress.stage == "comparing" and progress.done:
            raise KeyboardInterrupt

    sqlite_library.index(folder)
    with pytest.raises(KeyboardInterrupt):
        sqlite_library.duplicates(on_progress=cancel)
    assert sqlite_library.duplicates().total == 2 and len(opened_files) == 4


def test_a_search_in_one_collection_holds_up_no_other(sqlite_library, folder):
    def ask_meanwhile(progress):
        if progress.stage == "comparing":
            answers.append(sqlite_library.duplicates(collection="other").total)

    answers = []
    for collection in ("default", "other"):
        sqlite_library.index(folder, collection=collection)
    sqlite_library.duplicates(on_progress=ask_meanwhile)
    assert set(answers) == {2}


def test_a_long_search_becomes_a_job_and_the_list_is_csv(api, library, folder, monkeypatch):
    monkeypatch.setattr("lookalike.library.duplicates.INLINE_SECONDS", -1)
    library.index(folder / "small")
    job = api.get("/duplicates", params={"wait": False}).json()["job"]
    library.start()
    eventually(lambda: library.jobs.get(job["id"]).state == "done")
    reply = api.get("/duplicates", params={"wait": False}).json()
    assert (reply["job"], reply["total"]) == (None, 1)
    rows = list(csv.DictReader(api.get("/duplicates.csv").content.decode("utf-8-sig").splitlines()))
    assert [(row["best"], row["path"]) for row in rows] == [("yes", "2.jpg"), ("no", "'=again.jpg")]


def test_the_command_and_the_csv_list_more_than_a_page(sqlite_library, tmp_path):
    files = {
        f"{number}{end}.jpg": picture(1, (16, 12)) + bytes(number) for number in range(101) for end in "ab"
    }
    sqlite_library.index(write(tmp_path / "many", files))
    assert len(sqlite_library.duplicates(level="identical").groups) == 100
    arguments = ["duplicates", "--level", "identical", "--csv", "--data", str(sqlite_library.settings.data)]
    assert len(CliRunner().invoke(app, arguments).stdout.splitlines()) == 1 + len(files)
