"""What users gave their pictures survives whatever happens to the files, and goes to no other picture."""

import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest

from lookalike_types.errors import Conflict, FileUnavailable
from tests.pictures import encode, picture, pixels, write
from tests.test_indexing import by_path, counts, ids

GIVEN = {"label": "mine", "metadata": {"sku": 1}, "external_id": "A-17"}


def given(image):
    return {name: getattr(image, name) for name in GIVEN}


def stop_at(stage):
    def on_progress(progress):
        if progress.stage == stage:
            raise KeyboardInterrupt

    return on_progress


@pytest.mark.parametrize("mount_point", ["", "a", "a/disk"])
@pytest.mark.parametrize("left_behind", [None, "empty/", "NOT_MOUNTED"])
def test_a_drive_that_is_away_is_recognised_at_any_depth(
    sqlite_library, photos, tmp_path, mount_point, left_behind
):
    library, place = sqlite_library, photos / mount_point
    library.index(write(photos, {"a/disk/deep/x.jpg": 70}))
    before = ids(library)
    drive = place.rename(tmp_path / "drive")
    place.mkdir()
    if left_behind:
        (os.mkdir if left_behind.endswith("/") else os.mknod)(place / left_behind)
    for _ in range(2):
        report = library.index()
        assert report.removed == 0 and [error.split()[0] for error in report.folder_errors] == [str(place)]
        assert library.collections.purge() == 0 and ids(library) == before
    shutil.rmtree(place)
    drive.rename(place)
    report = library.index()
    assert (counts(report), report.folder_errors) == ({"unchanged": 13}, [])


@pytest.mark.parametrize("stray_pictures", [0, 1])
def test_a_drive_is_away_when_its_mount_point_is_removed_or_written_to(
    library, photos, tmp_path, monkeypatch, stray_pictures
):
    stat = os.stat

    def on_another_device(path, **options):
        found = stat(path, **options)
        return os.stat_result((*found[:2], -1, *found[3:])) if path == os.fsencode(photos / "a") else found

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", on_another_device)
        library.index(photos)
    (photos / "a").rename(tmp_path / "drive")
    write(photos, {"a/stray.jpg": 70} if stray_pictures else {})
    assert "not mounted" in library.index().folder_errors[0]
    assert library.status().images == 12 + stray_pictures
    with pytest.raises(Conflict, match="--exclude"):
        library.folders.forget(photos / "b")
    if not stray_pictures:
        assert library.folders.forget(photos / "a") == 4
        assert library.index().folder_errors == []


def test_a_purge_spares_what_was_in_an_empty_folder_unless_told(library, photos, tmp_path):
    library.index(photos)
    for path in [*(photos / "a").iterdir(), photos / "b/0.jpg"]:
        path.unlink()
    (photos / "c").rename(tmp_path / "drive")
    (photos / "c").mkdir()
    report = library.index()
    assert report.removed == 5 and any(f"{photos / 'a'} now stands empty" in note for note in report.notes)
    assert library.folders.plan_purge() == (1, 0, {str(photos / "a"): 4})
    assert library.collections.purge() == 1
    assert library.collections.purge(include_empty=True) == 8
    assert (library.index().folder_errors, library.status().images) == ([], 3)


def test_a_purge_keeps_the_mark_of_a_forgotten_file(library, photos):
    library.index(photos)
    library.images.forget(ids(library)["a/0.jpg"])
    (photos / "a/0.jpg").unlink()
    library.index()
    library.collections.purge(include_empty=True)
    assert counts(library.index(write(photos, {"b/back.jpg": 0}))) == {"unchanged": 11, "forgotten": 1}


@pytest.mark.parametrize(
    ("command", "lost"), [(["purge"], "1 image"), (["folders", "forget", "photos"], "12 images")]
)
def test_commands_that_destroy_say_what_and_ask_at_a_terminal(sqlite_library, photos, command, lost):
    library = sqlite_library
    library.index(photos)
    library.images.update(1, **GIVEN)
    (photos / "a/0.jpg").unlink()
    library.index()
    keyboard, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "lookalike", *command, "--data", library.settings.data]
    for answer, missing in ((b"n\n", 1), (b"y\n", 0)):
        os.write(keyboard, answer)
        done = subprocess.run(arguments, stdin=terminal, cwd=photos.parent, capture_output=True, text=True)
        assert f"drops {lost} from the index, 1 with a label" in done.stderr
        assert library.status().missing == missing
    os.close(keyboard)
    os.close(terminal)


def test_edited_and_moved_files_are_searchable_throughout_a_run(library, photos):
    library.index(photos)
    before = sorted(ids(library).values())
    for path in (photos / "a").iterdir():
        path.write_bytes(path.read_bytes() + b"\0")
    (photos / "b").rename(photos / "z")

    def check(_):
        assert sorted(ids(library).values()) == before

    for stage in ("comparing", "matching", "describing"):
        with pytest.raises(KeyboardInterrupt):
            library.index(on_progress=stop_at(stage))
        assert sorted(library.ranked_ids(picture(0))) == before
    assert counts(library.index(on_progress=check)) == {"updated": 4, "unchanged": 8, "described": 4}


def test_a_file_that_is_replaced_by_a_damaged_one_is_missing_until_repaired(library, photos):
    library.index(photos)
    assert counts(library.index(write(photos, {"a/0.jpg": b"junk"}))) == {
        "unchanged": 11,
        "failed": 1,
        "removed": 1,
    }
    library.index(write(photos, {"a/0.jpg": picture(0, quality=60)}))
    assert ids(library)["a/0.jpg"] == 1


def test_a_folder_renamed_behind_the_walk_keeps_its_images(library, tmp_path, monkeypatch):
    folder = write(tmp_path / "photos", {"a/trip/x.jpg": 1, "m/y.jpg": 2, "z/z.jpg": 3})
    library.index(folder)
    library.images.update(1, **GIVEN)
    scandir = os.scandir

    def rename_on_reaching_m(path):
        if os.fsdecode(path).endswith("/m"):
            (folder / "a/trip").rename(folder / "z/trip")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", rename_on_reaching_m)
        assert library.index().moved == 1
    image = by_path(library)["z/trip/x.jpg"]
    assert (image.id, given(image), counts(library.index())) == (1, GIVEN, {"unchanged": 3})


@pytest.mark.parametrize("finished", [True, False])
def test_a_copy_takes_over_when_its_original_is_deleted_later(library, photos, finished):
    library.index(photos)
    library.images.update(1, **GIVEN)
    write(photos, {"c/copy.jpg": 0, "c/new.jpg": 70})
    if finished:
        library.index()
    else:
        with pytest.raises(KeyboardInterrupt):
            library.index(on_progress=stop_at("describing"))
    copy = ids(library)["c/copy.jpg"]
    (photos / "a/0.jpg").unlink()
    library.index()
    library.collections.purge()
    [image] = library.images.list(filter={"metadata.sku": 1}).images
    assert (image.path, image.id, given(image)) == ("c/copy.jpg", copy if finished else 1, GIVEN)
    assert library.status().images == 13


def test_a_copy_that_is_a_record_of_its_own_takes_nothing_over(library, photos):
    library.index(write(photos, {"c/copy.jpg": 0}))
    library.images.update(1, **GIVEN)
    library.images.update(ids(library)["c/copy.jpg"], metadata={"sku": 2})
    (photos / "a/0.jpg").unlink()
    library.index()
    assert given(by_path(library)["c/copy.jpg"]) == {
        "label": "c",
        "metadata": {"sku": 2},
        "external_id": None,
    }
    assert given(library.images.get(1)) == GIVEN


NEWCOMERS = {
    "tagged": (True, picture(0) + b"\0"),
    "smaller": (True, picture(0, (64, 48), quality=50)),
    "darker": (True, encode(pixels(0) // 2)),
    "turned": (True, encode(np.rot90(pixels(0)))),
    "cropped": (True, encode(pixels(0)[6:66, 12:90])),
    "another": (False, picture(70)),
    "blank": (False, encode(np.full((72, 96, 3), 200, np.uint8))),
}


@pytest.mark.parametrize("state", ["missing", "forgotten", "forgotten and missing"])
def test_only_the_same_picture_takes_over_a_missing_or_forgotten_image(library, tmp_path, state):
    names = [f"{name}.jpg" for name in NEWCOMERS]
    originals = {name: picture(0) + bytes(2 + number) for number, name in enumerate(names)}
    folder = write(tmp_path / "photos", originals | {"stays.jpg": 5})
    library.index(folder)
    before = ids(library)
    for name in names:
        if "forgotten" in state:
            library.images.forget(before[name])
        if "missing" in state:
            (folder / name).unlink()
    library.index()
    library.index(write(folder, {f"{name}.jpg": data for name, (_, data) in NEWCOMERS.items()}))
    same = {f"{name}.jpg" for name, (is_same, _) in NEWCOMERS.items() if is_same}
    assert ids(library).keys() >= set(names) - same
    after = ids(library) | {name: id for name, id in ids(library, state="forgotten").items() if name in same}
    assert {name for name in names if after[name] == before[name]} == same
    assert bool(same & ids(library).keys()) == (state == "missing")


@pytest.mark.parametrize("repair", ["reread", "download"])
def test_swapped_files_of_equal_size_and_time_can_be_repaired(library, tmp_path, repair):
    def put(files):
        for name in write(
            folder, {name: picture(seed, format="BMP") for name, seed in files.items()}
        ).iterdir():
            os.utime(name, ns=(1, 1))

    folder = tmp_path / "photos"
    put({"a.bmp": 1, "b.bmp": 2, "c.bmp": 3})
    library.index(folder)
    put({"a.bmp": 2, "b.bmp": 1})
    assert counts(library.index()) == {"unchanged": 3}
    for image_id in (1, 2) if repair == "download" else ():
        with pytest.raises(FileUnavailable, match="changed"):
            library.images.file(image_id)
    assert counts(library.index(reread=repair == "reread")) == {"moved": 2, "unchanged": 1}
    assert ids(library) == {"b.bmp": 1, "a.bmp": 2, "c.bmp": 3}
    assert library.images.file(1) == picture(1, format="BMP")
