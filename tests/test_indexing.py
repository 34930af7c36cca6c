"""Folders in, images out: what a run finds, and what it leaves alone."""

import dataclasses
import os
import shutil

import pytest

from lookalike.search import methods
from lookalike.search.method import Ranking
from lookalike_types.errors import (
    Conflict,
    FileUnavailable,
    FolderUnavailable,
    Forbidden,
    InvalidRequest,
    NotFound,
)
from tests.pictures import picture, write

COUNTS = ("added", "updated", "moved", "removed", "unchanged", "failed", "forgotten", "described")


def counts(report):
    return {name: getattr(report, name) for name in COUNTS if getattr(report, name)}


def by_path(library, **options):
    return {image.path: image for image in library.images.list(limit=1000, **options).images}


def ids(library, **options):
    return {path: image.id for path, image in by_path(library, **options).items()}


def test_a_second_run_describes_only_what_changed(library, photos):
    assert counts(library.index(photos)) == {"added": 12, "described": 12}
    assert counts(library.index()) == {"unchanged": 12}
    before = ids(library)
    write(photos, {"a/new.jpg": 90, "b/0.jpg": 91})
    (photos / "c/0.jpg").unlink()
    os.utime(photos / "c/1.jpg", ns=(1, 1))
    assert counts(library.index()) == {
        "added": 1,
        "updated": 1,
        "removed": 1,
        "unchanged": 10,
        "described": 2,
    }
    assert ids(library)["b/0.jpg"] == before["b/0.jpg"]
    assert library.search(picture(91)).results[0].path == "b/0.jpg"
    assert "c/0.jpg" not in [result.path for result in library.search(picture(20)).results]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (None, {"7.jpg": None, "x/y/310.jpg": "y", "x/1000.jpg": "x"}),
        ("wang", {"7.jpg": "africa", "x/y/310.jpg": "buses", "x/1000.jpg": None}),
        ("none", {"7.jpg": None, "x/y/310.jpg": None, "x/1000.jpg": None}),
    ],
)
def test_labels_follow_the_folders_rule_which_can_change(library, tmp_path, rule, expected):
    folder = write(tmp_path / "photos", {name: seed for seed, name in enumerate(expected)})
    library.index(folder)
    assert library.index(folder, labels=rule).described == 0
    library.index()
    assert {path: image.label for path, image in by_path(library).items()} == expected


def test_a_bad_file_costs_only_itself_and_is_retried_only_when_it_changes(library, photos, monkeypatch):
    write(photos, {"a/bad.jpg": b"not a picture", "a/empty.png": b""})
    report = library.index(photos)
    assert counts(report) == {"added": 12, "failed": 2, "described": 12}
    assert [failure.path for failure in report.failures] == ["a/bad.jpg", "a/empty.png"]
    assert library.collections.failures().failures == report.failures
    with monkeypatch.context() as patch:
        patch.setattr("lookalike_indexer.sync.describe.decode", lambda *_, **__: pytest.fail("decoded again"))
        assert library.index().failures == report.failures
    write(photos, {"a/bad.jpg": 77})
    (photos / "a/empty.png").unlink()
    assert counts(library.index()) == {"added": 1, "unchanged": 12, "described": 1}
    assert library.status().failed == 0


def test_a_picture_past_the_limit_is_taken_once_the_limit_is_raised(library, tmp_path):
    folder = write(tmp_path / "photos", {"big.jpg": picture(1, (400, 300))})
    library.settings.max_megapixels = 0.1
    assert "LOOKALIKE_MAX_MEGAPIXELS" in library.index(folder).failures[0].reason
    library.settings.max_megapixels = 1
    assert counts(library.index()) == {"added": 1, "described": 1}


def test_moves_renames_and_swaps_keep_ids_and_what_the_user_gave(library, photos):
    library.index(photos)
    before = ids(library)
    library.images.update(before["a/0.jpg"], label="mine", metadata={"sku": 1})
    (photos / "a/0.jpg").rename(photos / "b/moved.jpg")
    (photos / "a/1.jpg").rename(photos / "a/1.JPG")
    (photos / "c/0.jpg").rename(photos / "c/swap")
    (photos / "c/1.jpg").rename(photos / "c/0.jpg")
    (photos / "c/swap").rename(photos / "c/1.jpg")
    (photos / "a/2.jpg").rename(photos / "c/z.jpg")
    write(photos, {"a/2.jpg": 99})  # a new picture where a moved one was
    assert counts(library.index()) == {"moved": 5, "added": 1, "unchanged": 7, "described": 1}
    after = by_path(library)
    moves = {
        "a/0.jpg": "b/moved.jpg",
        "a/1.jpg": "a/1.JPG",
        "c/0.jpg": "c/1.jpg",
        "c/1.jpg": "c/0.jpg",
        "a/2.jpg": "c/z.jpg",
    }
    assert {old: after[new].id for old, new in moves.items()} == {old: before[old] for old in moves}
    assert (after["b/moved.jpg"].label, after["b/moved.jpg"].metadata) == ("mine", {"sku": 1})
    assert after["c/z.jpg"].label == "c"
    assert after["a/2.jpg"].id > max(before.values())


@pytest.mark.parametrize("repoint", [True, False])
def test_a_whole_folder_can_move(library, photos, tmp_path, repoint):
    library.index(photos)
    before = ids(library)
    moved = photos.rename(tmp_path / "elsewhere")
    if repoint:
        library.folders.move(photos, moved)
    assert counts(library.index(moved)) == {"unchanged" if repoint else "moved": 12}
    assert ids(library) == before
    assert library.index().folder_errors == []
    assert {folder.path: folder.images for folder in library.status().folders}[str(moved)] == 12
    assert library.images.file(before["a/0.jpg"]) == picture(0)


def test_a_missing_file_keeps_its_metadata_until_a_purge(library, photos):
    library.index(photos)
    image_id = ids(library)["a/0.jpg"]
    library.images.update(image_id, metadata={"kept": True})
    for _ in range(2):
        (photos / "a/0.jpg").unlink()
        library.index()
        assert library.images.get(image_id).state == "missing"
        assert image_id not in library.ranked_ids(picture(0))
        with pytest.raises(FileUnavailable):
            library.images.file(image_id)
        write(photos, {"a/0.jpg": 0})
        assert counts(library.index()) == {"added": 1, "unchanged": 11}
        assert library.images.get(image_id).metadata == {"kept": True}
    (photos / "a/0.jpg").unlink()
    library.index()
    assert library.collections.purge() == 1
    write(photos, {"a/0.jpg": 0})
    library.index()
    assert ids(library)["a/0.jpg"] > 12
    with pytest.raises(NotFound):
        library.images.get(image_id)


@pytest.mark.parametrize("how", ["missing", "empty", "marker only"])
def test_an_unmounted_drive_loses_nothing(library, photos, tmp_path, how):
    other = write(tmp_path / "other", {"x.jpg": 70})
    library.index([photos, other])
    before = ids(library)
    photos.rename(tmp_path / "unmounted")
    if how != "missing":
        write(photos, {".mounted": b""} if how == "marker only" else {}).mkdir(exist_ok=True)
    write(other, {"copy.jpg": 0})  # must not be taken for a move from the absent drive
    report = library.index()
    assert str(photos) in report.folder_errors[0]
    assert counts(report) == {"added": 1, "unchanged": 1}
    assert ids(library).items() > before.items()
    assert library.folders.forget(photos) == 12
    assert set(ids(library)) == {"x.jpg", "copy.jpg"}


def test_an_unreadable_sub_folder_loses_nothing(library, photos, monkeypatch):
    library.index(photos)
    scandir = os.scandir

    def refusing(path):  # permissions do not stop root, which CI is
        if os.fsdecode(path).endswith("/b"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    report = library.index()
    assert counts(report) == {"unchanged": 8}
    assert "Permission denied" in report.folder_errors[0]
    assert library.status().images == 12


def test_a_forgotten_file_stays_out_even_when_it_moves(library, photos):
    library.index(photos)
    image_id = ids(library)["a/0.jpg"]
    library.images.forget(image_id)
    assert counts(library.index()) == {"unchanged": 11, "forgotten": 1}
    (photos / "a/0.jpg").rename(photos / "b/here.jpg")
    assert counts(library.index()) == {"unchanged": 11, "forgotten": 1}
    library.collections.purge()
    assert image_id not in library.ranked_ids(picture(0))
    assert (photos / "b/here.jpg").exists()
    library.index(include_forgotten=True)
    assert library.search(picture(0)).results[0].id == image_id


def test_what_is_passed_over_is_counted(library, tmp_path):
    junk = ["._IMG_1.JPG", "@eaDir/x.jpg", "#recycle/x.jpg", ".hidden/x.jpg", "tmp/x.jpg", "a/draft-1.jpg"]
    files = {
        "a/A.JPG": 1,
        "b.jpeg": 2,
        "c.jfif": 3,
        "png.jpg": picture(4, format="PNG"),
        **dict.fromkeys(junk, 5),
    }
    folder = write(tmp_path / "photos", files | {"layers.PSD": b"", "film.mov": b"", "README": b""})
    os.mkfifo(folder / "pipe.jpg")
    (folder / "loop").symlink_to(folder)
    (folder / "link.jpg").symlink_to(folder / "b.jpeg")
    library.index(folder, excludes=["tmp", "a/draft-*"])
    report = library.index()
    assert set(ids(library)) == {"a/A.JPG", "b.jpeg", "c.jfif", "png.jpg"}
    assert by_path(library)["png.jpg"].media_type == "image/png"
    passed = {"excluded": 6, ".psd": 1, ".mov": 1, "other files": 1, "special files": 1, "symbolic links": 2}
    assert report.skipped == passed


def test_links_are_followed_on_request_but_never_in_a_loop(library, tmp_path):
    folder, outside = write(tmp_path / "photos", {"a/x.jpg": 1}), write(tmp_path / "outside", {"y.jpg": 2})
    links = {
        "out": outside,
        "z.jpg": outside / "y.jpg",
        "again": folder / "a",
        "up": tmp_path,
        "dead.jpg": "nowhere",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (outside / "back").symlink_to(outside)
    library.settings.follow_links = True
    assert library.index(folder).skipped == {"symbolic links": 4}
    assert set(ids(library)) == {"a/x.jpg", "out/y.jpg", "z.jpg"}


@pytest.mark.parametrize("order", [("", "a"), ("a", "")])
@pytest.mark.parametrize("inner_labels", [None, "wang"])
def test_a_folder_inside_another_is_indexed_once(library, photos, order, inner_labels):
    for part in order:
        library.index(photos / part, labels=inner_labels if part else None)
    assert counts(library.index()) == {"unchanged": 12}
    assert sorted(image.id for image in library.images.list().images) == list(range(1, 13))
    assert library.status().labels == {"africa" if inner_labels else "a": 4, "b": 4, "c": 4}


def test_the_data_folder_inside_the_indexed_one_is_not_indexed(library, photos, tmp_path):
    library.index(tmp_path)
    library.images.thumbnail(1)
    write(tmp_path / "data/demo/pictures", {"sample.jpg": 50})
    report = library.index()
    assert counts(report) == {"unchanged": 12} and ".preview" not in report.skipped


def test_odd_names_are_indexed_filtered_and_served(library, tmp_path):
    names = [
        "caf\u00e9 \U0001f600",
        "100%",
        "a_b",
        "axb",
        "#1",
        'it\'s "so"',
        "<b>x",
        os.fsdecode(b"caf\xe9"),
    ]
    library.index(write(tmp_path / "photos", {f"{name}/{name}.jpg": seed for seed, name in enumerate(names)}))
    for seed, name in enumerate(names):
        shown = os.fsencode(name).decode(errors="backslashreplace")
        for condition in ({"folder": shown}, {"folder": f"{tmp_path}/photos/{shown}"}, {"label": shown}):
            [image] = library.images.list(filter=condition).images
            assert (image.path, image.label) == (f"{shown}/{shown}.jpg", shown)
        assert library.images.file(image.id) == picture(seed)


def test_a_changed_descriptor_is_recomputed_and_never_mixed(library, photos, monkeypatch, request):
    library.index(photos)
    library.images.add(picture(60))
    old = methods.METHODS["colors"]
    palette = dataclasses.replace(old.scanned[0], version=2)

    def rank(question, scope):
        [found] = scope.nearest(palette, question.target(palette)[None], 100)
        return Ranking(found.ids, 1 / (1 + found.distances))

    new = dataclasses.replace(old, descriptors=(palette,), scanned=(palette,), rank=rank)
    monkeypatch.setitem(methods.METHODS, "colors", new)
    library = request.getfixturevalue("another_library")  # the new release
    added = library.images.add(picture(61))
    reply = library.search(picture(0), method="colors")
    assert ([result.id for result in reply.results], reply.coverage) == ([added.id], pytest.approx(1 / 14))
    assert library.search(picture(0)).coverage is None
    assert counts(library.index()) == {"unchanged": 12, "described": 13}
    reply = library.search(picture(0), method="colors")
    assert (len(reply.results), reply.results[0].path, reply.coverage) == (14, "a/0.jpg", None)


def test_collections_share_descriptions_and_nothing_else(library, photos):
    library.index(photos)
    assert counts(library.index(photos / "a", collection="second")) == {"added": 4}
    assert len(library.search(picture(0), collection="second").results) == 4
    library.collections.delete("default")
    assert library.search(picture(0)).results == []
    assert library.search(picture(0), collection="second").results[0].path == "0.jpg"
    assert len(list(photos.rglob("*.jpg"))) == 12


def test_mistakes_are_named_and_change_nothing(library, photos):
    with pytest.raises(FolderUnavailable, match="does not exist"):
        library.index([photos, photos / "nowhere"])
    with pytest.raises(FolderUnavailable, match="not a folder"):
        library.index(photos / "a/0.jpg")
    with pytest.raises(InvalidRequest, match="folders, wang"):
        library.index(photos, labels="names")
    with pytest.raises(InvalidRequest, match="no method"):
        library.index(photos, with_methods=["magic"])
    assert library.status().folders == []


def test_a_file_swapped_after_indexing_is_never_served(library, photos, tmp_path):
    library.index(photos)
    shutil.copy(write(tmp_path / "private", {"secret": b"secret"}) / "secret", photos / "a/0.jpg")
    for read in (library.images.file, library.images.thumbnail):
        with pytest.raises(FileUnavailable, match="changed"):
            read(ids(library)["a/0.jpg"])


@pytest.mark.parametrize("forget_first", [False, True])
def test_a_move_goes_to_the_image_that_left_last_not_to_a_dead_twin(library, tmp_path, forget_first):
    folder = write(tmp_path / "photos", {"backup/x.jpg": 1, "keep/x.jpg": 1})
    os.utime(folder / "keep/x.jpg", ns=(0, (folder / "backup/x.jpg").stat().st_mtime_ns))
    library.index(folder)
    if forget_first:
        library.images.forget(1)
    (folder / "backup/x.jpg").unlink()
    library.index()
    (folder / "keep").rename(folder / "kept")
    library.index()
    assert ids(library) == {"kept/x.jpg": 2}


def test_an_edit_goes_to_the_image_that_was_last_at_the_path(library, tmp_path):
    folder = write(tmp_path / "photos", {"a.jpg": 1, "b.jpg": 2})
    library.index(folder)
    (folder / "a.jpg").replace(folder / "b.jpg")
    library.index()
    library.index(write(folder, {"b.jpg": 3}))
    assert ids(library) == {"b.jpg": 1}


def test_a_purge_spares_an_edited_file_that_is_not_yet_described(library, photos):
    def stop_at_describing(progress):
        if progress.stage == "describing":
            raise KeyboardInterrupt

    library.index(photos)
    library.images.update(1, label="mine")
    (photos / "c/0.jpg").unlink()
    with pytest.raises(KeyboardInterrupt):
        library.index(write(photos, {"a/0.jpg": 80}), on_progress=stop_at_describing)
    assert library.collections.purge() == 1
    library.index()
    assert by_path(library)["a/0.jpg"].label == "mine"


def test_an_emptied_inbox_hands_its_images_on(library, photos, tmp_path):
    inbox = write(tmp_path / "inbox", {"IMG_1.jpg": 70})
    library.index([inbox, photos])
    image_id = ids(library)["IMG_1.jpg"]
    (inbox / "IMG_1.jpg").rename(photos / "a/holiday.jpg")
    report = library.index()
    assert (counts(report), report.folder_errors) == ({"moved": 1, "unchanged": 12}, [])
    assert ids(library)["a/holiday.jpg"] == image_id


@pytest.mark.parametrize(
    "pattern", ["[x]", "[x]/", "a/[x]", "/a/[x]", "./a/[x]/", "photos/a/[x]", "{}/a/[x]/", "*/[[]x]"]
)
def test_an_exclusion_holds_however_it_is_written_and_whatever_follows(
    sqlite_library, photos, monkeypatch, pattern
):
    library = sqlite_library
    monkeypatch.chdir(photos.parent)
    library.index(write(photos, {"a/[x]/private.jpg": 70}), excludes=[pattern.format(photos)])
    library.index(excludes=["*.gif"])
    library.index(photos / "a", labels="none")
    assert library.status().images == 12
    for name, folder in {"same": photos, "above": photos.parent, "below": photos / "a"}.items():
        library.index(folder, collection=name)
        assert not [path for path in ids(library, collection=name) if "private" in path]
    with pytest.raises(Forbidden):
        library.jobs.submit_if_allowed(str(photos / "a/[x]"))
    library.index(excludes=[])
    assert library.status().images == 13


@pytest.mark.parametrize("year", [1902, 2286])
def test_any_modification_time_will_do(library, photos, year):
    os.utime(photos / "a/0.jpg", (0, (year - 1970) * 31_557_600))
    assert library.index(photos).added == library.index().unchanged == 12


def test_a_known_folder_that_is_away_stops_neither_the_others_nor_a_new_method(library, photos, tmp_path):
    library.index(photos)
    photos.rename(tmp_path / "unmounted")
    report = library.index([photos, write(tmp_path / "other", {"x.jpg": 70})], with_methods=["texture"])
    assert (counts(report), len(report.folder_errors)) == ({"added": 1, "described": 1}, 1)
    assert library.status().coverage == {"texture": pytest.approx(1 / 13)}
    library.collections.switch_off("texture")
    assert "texture" not in library.status().methods


def test_forgetting_a_folder_during_its_run_ends_the_run_with_a_message(library, photos):
    def forget(progress):
        if progress.stage == "describing" and library.status().folders:
            library.folders.forget(photos)

    with pytest.raises(Conflict, match="during this run"):
        library.index(photos, on_progress=forget)
    assert library.status().images == 0


def test_an_exclusion_on_a_sub_folder_changes_no_label(library, photos):
    library.index(photos, excludes=["*.gif"])
    library.index(photos / "a")
    library.index(photos / "b", excludes=["0.jpg"])
    assert (library.status().labels, len(library.status().folders)) == ({"a": 4, "b": 3, "c": 4}, 1)


def test_excluding_every_picture_is_not_taken_for_an_unmounted_drive(library, photos):
    library.index(photos / "a")
    library.images.thumbnail(1)
    report = library.index(excludes=["*.jpg", "/"])
    assert (counts(report), report.folder_errors) == ({"removed": 4}, [])
    for read in (library.images.file, library.images.thumbnail, library.images.palette):
        with pytest.raises(NotFound):
            read(1)
