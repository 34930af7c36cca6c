"""`dedupe` moves only what is safe to move, and its undo brings everything back."""

import errno
import itertools
import json
import os
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont
from typer.testing import CliRunner

from benchmarks.reliability.dedupe import catalog_of, dedupe_kills, everything_in
from lookalike.cli import app
from lookalike_indexer.catalog import moves
from lookalike_types.errors import Conflict, InvalidRequest, StorageFull
from tests.image_files import dng, saved, tiff
from tests.pictures import picture, pixels, write
from tests.scenes import drawing
from tests.test_photo_library import xmp

BEST, SPARE = picture(1, (200, 150), quality=95), picture(1)
NOTHING_MOVED = {"a/best.jpg", "b/spare.jpg"}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "photos", {"a/best.jpg": BEST, "b/spare.jpg": SPARE})


@pytest.fixture
def indexed(sqlite_library, folder):
    sqlite_library.index(folder)
    return sqlite_library


@pytest.fixture
def two_drives(monkeypatch, folder):
    """No link or rename crosses between the photos and the rest."""

    def within_a_drive(call):
        def checked(source, target):
            if len({os.fsdecode(path).startswith(str(folder)) for path in (source, target)}) > 1:
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            call(source, target)

        return checked

    for name in ("link", "rename"):
        monkeypatch.setattr(os, name, within_a_drive(getattr(os, name)))


def names(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def id_of(library, path):
    return next(image.id for image in library.images.list().images if image.path == path)


def test_spares_move_with_their_sidecars_and_everything_comes_back(library, folder):
    sidecars = ["b/spare.xmp", "b/spare.jpg.xmp", "b/spare.AAE", "b/spare.jpg.json"]
    write(folder, dict.fromkeys([*sidecars, "b/spare.notes.xmp", "b/spare2.xmp"], b"notes"))
    library.index(folder)
    best, spare = id_of(library, "a/best.jpg"), id_of(library, "b/spare.jpg")
    library.images.update(best, metadata={"by": "Ann"})
    library.images.update(spare, label="favourite", metadata={"by": "Bob", "stars": 5})
    files, catalog = everything_in(folder), catalog_of(library)

    [moved] = library.dedupe().files
    assert names(folder) == {"a/best.jpg", "b/spare.notes.xmp", "b/spare2.xmp"}
    assert os.path.getsize(moved.held_at) == len(SPARE) and len(moved.sidecars) == 4
    assert catalog_of(library) == [(best, "a/best.jpg", "favourite", {"by": "Ann", "stars": 5})]
    library.index()
    assert not library.undo_dedupe().failed
    assert (everything_in(folder), catalog_of(library)) == (files, catalog)
    assert library.index().unchanged == 2 and not list(folder.parent.glob("*holding"))


@pytest.mark.parametrize(
    ("lacking", "files"),
    [
        ("keyword", {"b/spare.xmp": xmp("Anna", "Rome"), "a/best.xmp": xmp("anna")}),
        ("keyword", {"b/spare.jpg": picture(1, xmp=xmp("Anna"))}),
        ("rating", {"b/spare.jpg.xmp": xmp(xmp_Rating=5), "a/best.xmp": xmp(xmp_Rating=2)}),
        ("date", {"b/spare.jpg.json": b'{"photoTakenTime": {"timestamp": "1563105600"}}'}),
    ],
)
def test_a_spare_stays_if_it_alone_records_something(indexed, folder, lacking, files):
    write(folder, files)
    if "b/spare.jpg" in files:  # sidecars count even before a run has seen them
        indexed.index()
    assert lacking in indexed.dedupe().left[0].reason and names(folder) == {*NOTHING_MOVED, *files}
    write(folder, {"a/best.xmp": xmp("ANNA", "Rome", xmp_Rating=5, exif_DateTimeOriginal="2019-07-14")})
    assert len(indexed.dedupe().files) == 1


def bill(total, ground, ink):
    image = Image.new("RGB", (400, 300), ground)
    lines = "Tea, two pots and a jug of milk, for the table by the window\n" * 14
    ImageDraw.Draw(image).text((20, 20), lines + total, ink, ImageFont.load_default(10))
    return image


@pytest.mark.parametrize(("ground", "ink"), [("white", "#909090"), ("#202020", "#808080")])
def test_print_moves_only_if_no_stroke_can_have_been_lost(sqlite_library, tmp_path, ground, ink):
    kept, other = bill("1,250", ground, ink), bill("1.250", ground, ink)
    staying = {
        "bill.png": saved(kept),
        "small.png": saved(other.resize((240, 180))),
        "small.jpg": saved(other.resize((300, 225)), "JPEG", quality=70),
        "poor.jpg": saved(other, "JPEG", quality=30),
    }
    folder = write(tmp_path / "bills", staying | {"bill (1).bmp": saved(kept, "BMP")})
    sqlite_library.index(folder)
    assert "comma" in sqlite_library.dedupe().left[0].reason and names(folder) == set(staying)


def test_a_smaller_drawing_moves(sqlite_library, tmp_path):
    folder = write(tmp_path / "logos", {"a.png": saved(drawing(0)), "b.png": saved(drawing(0).reduce(2))})
    sqlite_library.index(folder)
    assert len(sqlite_library.dedupe().files) == 1


def test_deep_files_that_agree_in_8_bits_both_stay(sqlite_library, tmp_path):
    deep = pixels(1).astype("uint16") * 257
    folder = write(tmp_path / "scans", {"a.tif": tiff(deep), "b.tif": tiff(deep ^ 1)})
    sqlite_library.index(folder)
    assert "too fine" in sqlite_library.dedupe().left[0].reason


@pytest.mark.parametrize(
    "options",
    [
        {"xmp": b'<x GCamera:MotionPhoto="1"/>'},
        {"xmp": b'<x hdrgm:Version="1.0"/>'},
        {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (96, 72))]},
    ],
)
def test_a_spare_with_a_video_a_gain_map_or_a_second_view_stays(sqlite_library, folder, options):
    sqlite_library.index(write(folder, {"b/spare.jpg": picture(1, **options)}))
    assert "gain map" in sqlite_library.dedupe().left[0].reason and names(folder) == NOTHING_MOVED


def test_of_equal_files_the_one_with_keywords_is_kept(sqlite_library, folder):
    tagged = {"c/best (1).jpg": BEST, "c/best (1).xmp": xmp("Anna")}
    sqlite_library.index(write(folder, tagged))
    assert sqlite_library.duplicates().groups[0].images[0].path == "c/best (1).jpg"
    sqlite_library.dedupe()
    assert names(folder) == set(tagged)


@pytest.mark.parametrize("order", list(itertools.permutations("xy")))
def test_a_chosen_label_passes_on_before_any_folders(library, tmp_path, order):
    library.index(write(tmp_path / "in", {"best.jpg": BEST, "x/1.jpg": SPARE, "y/1.jpg": SPARE}))
    library.images.update(id_of(library, "y/1.jpg"), label="mine")
    catalog = catalog_of(library)
    for name in order:
        library.dedupe(only=[id_of(library, f"{name}/1.jpg")])
    assert [image.label for image in library.images.list().images] == ["mine"]
    library.undo_dedupe()
    assert catalog_of(library) == catalog


@pytest.mark.parametrize(("order", "label_between"), [("xy", "mine"), ("yx", "x")])
def test_labels_are_taken_back_in_any_order(library, tmp_path, order, label_between):
    library.index(write(tmp_path / "in", {"best.jpg": BEST, "x/1.jpg": SPARE, "y/1.jpg": SPARE}))
    best, ids = id_of(library, "best.jpg"), {name: id_of(library, f"{name}/1.jpg") for name in "xy"}
    library.images.update(ids["y"], label="mine")
    for spare in ids.values():
        library.dedupe(only=[spare])
    for name, label in zip(order, (label_between, None), strict=True):
        library.undo_dedupe(only=[ids[name]])
        assert library.images.get(best).label == label


def test_no_file_is_held_where_it_would_go_with_the_index(indexed, folder, monkeypatch):
    data = indexed.settings.data.resolve()
    with monkeypatch.context() as patch, pytest.raises(InvalidRequest, match="--to"):
        patch.setattr(os.path, "ismount", lambda path: path == data)
        indexed.dedupe()
    [moved] = indexed.dedupe().files
    indexed.close()
    shutil.rmtree(data)
    assert os.path.getsize(moved.held_at) == len(SPARE)


def test_a_plan_that_is_declined_or_only_shown_moves_nothing(indexed, folder):
    for report in (indexed.dedupe(dry_run=True), indexed.dedupe(confirm=lambda plan: False)):
        assert (report.done, len(report.files), names(folder)) == (False, 1, NOTHING_MOVED)


def test_the_holding_folder_is_never_indexed(indexed, folder):
    report = indexed.dedupe(to=str(folder / "aside"))
    assert len(names(folder)) == 2
    for root in (folder, report.holding_folder):
        indexed.index(root)
        assert indexed.status().images == 1


def test_a_folder_to_keep_is_never_touched_and_costs_no_better_copy(indexed, folder, tmp_path):
    (tmp_path / "alias").symlink_to(folder / "b")
    report = indexed.dedupe(keep=[str(tmp_path / "alias")])
    assert names(folder) == NOTHING_MOVED and "to keep" in report.left[0].reason
    indexed.index(write(folder, {"b/best (1).jpg": BEST}))
    indexed.dedupe(keep=[str(folder / "b")])
    assert names(folder) == {"b/best (1).jpg", "b/spare.jpg"}
    with pytest.raises(InvalidRequest, match="no folder"):
        indexed.dedupe(keep=[str(folder / "misspelt")])


@pytest.mark.parametrize(
    "inside", ["P.photoslibrary/originals", "i.photolibrary/Masters", "C.cocatalog/Originals"]
)
def test_another_programs_library_is_never_touched(sqlite_library, folder, inside):
    owned = {f"{inside}/best (1).jpg": BEST, f"{inside}/small.jpg": SPARE}
    sqlite_library.index(write(folder, owned))
    assert "photo library" in sqlite_library.dedupe().left[0].reason and names(folder) == set(owned)


def test_a_misspelt_metadata_key_moves_nothing(indexed, folder):
    indexed.images.update(id_of(indexed, "b/spare.jpg"), metadata={"precious": True})
    with pytest.raises(InvalidRequest, match="precious"):
        indexed.dedupe(filter={"metadata.precius": {"ne": True}})
    assert names(folder) == NOTHING_MOVED


def test_the_user_can_prefer_another_copy(indexed, folder):
    indexed.dedupe(prefer=[id_of(indexed, "b/spare.jpg")])
    assert names(folder) == {"b/spare.jpg"}


@pytest.mark.parametrize("collection", ["default", "shop"])
def test_a_file_with_an_external_id_in_any_collection_stays(indexed, folder, collection):
    indexed.index(folder, collection=collection)
    indexed.images.update(indexed.images.list(collection=collection).images[1].id, external_id="A-17")
    assert "external id" in indexed.dedupe().left[0].reason and names(folder) == NOTHING_MOVED


def test_links_live_photos_and_shared_sidecars_stay(sqlite_library, folder):
    os.link(folder / "a/best.jpg", folder / "a/linked.jpg")
    staying = {"b/spare.MOV": b"video", "c/x.png": picture(2, format="PNG"), "c/x.xmp": b"shared"}
    sqlite_library.index(write(folder, staying | {"c/x.jpg": SPARE}))
    sqlite_library.dedupe()
    assert names(folder) == {*NOTHING_MOVED, "a/linked.jpg", *staying}


def test_an_upload_never_stands_in_for_a_file(indexed, folder):
    indexed.images.add(picture(1, (400, 300), quality=98))
    indexed.dedupe()
    assert names(folder) == {"a/best.jpg"} and indexed.status().images == 2


@pytest.mark.parametrize("path", sorted(NOTHING_MOVED))
def test_a_change_after_the_plan_stops_the_move_though_size_and_time_are_the_same(indexed, folder, path):
    def spoil(plan):
        before = (folder / path).stat()
        (folder / path).write_bytes(bytes(before.st_size))
        os.utime(folder / path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return True

    assert "has changed" in indexed.dedupe(confirm=spoil).failed[0].reason and names(folder) == NOTHING_MOVED


def test_two_runs_never_overlap(indexed):
    with pytest.raises(Conflict):
        indexed.dedupe(confirm=lambda plan: indexed.dedupe())


def test_undo_overwrites_nothing_and_can_be_asked_again(indexed, folder):
    indexed.dedupe()
    write(folder, {"b/spare.jpg": b"new work"})
    assert "Another file" in indexed.undo_dedupe().failed[0].reason
    assert (folder / "b/spare.jpg").read_bytes() == b"new work"
    (folder / "b/spare.jpg").unlink()
    indexed.undo_dedupe()
    assert (folder / "b/spare.jpg").read_bytes() == SPARE


def test_undo_waits_for_either_drive(indexed, folder, tmp_path):
    indexed.dedupe(to=str(tmp_path / "usb"))
    for drive in (tmp_path / "usb", folder):
        drive.rename(tmp_path / "away")
        report = indexed.undo_dedupe()
        assert "connect" in (report.left + report.failed)[0].reason.lower() and not drive.exists()
        (tmp_path / "away").rename(drive)
    assert len(indexed.undo_dedupe().files) == 1 and names(folder) == NOTHING_MOVED


@pytest.mark.parametrize("mounted_at", [".", "b"])
def test_undo_puts_nothing_on_an_empty_mount_point(indexed, folder, tmp_path, monkeypatch, mounted_at):
    drive, away = (folder / mounted_at).resolve(), tmp_path / "away"
    monkeypatch.setattr(
        os.path, "ismount", lambda path: os.fsdecode(path) == str(drive) and not away.exists()
    )
    indexed.dedupe()
    drive.rename(away)
    drive.mkdir()
    assert "not mounted" in indexed.undo_dedupe().failed[0].reason
    drive.rmdir()
    away.rename(drive)
    assert len(indexed.undo_dedupe().files) == 1 and names(folder) == NOTHING_MOVED


@pytest.mark.parametrize("held_in", ["usb", "photos/aside"])
def test_undo_follows_a_folder_that_has_moved(indexed, folder, tmp_path, held_in):
    indexed.index(write(folder, {"b/spare.xmp": b"keywords"}))
    before = names(folder), catalog_of(indexed)
    indexed.dedupe(to=str(tmp_path / held_in))
    indexed.folders.move(folder, moved := folder.rename(tmp_path / "moved"))
    indexed.undo_dedupe()
    assert (names(moved), catalog_of(indexed)) == before


def test_a_raw_and_its_jpeg_are_no_duplicates_and_move_only_together(sqlite_library, tmp_path):
    pair = {"x.jpg": BEST, "x.dng": dng(pixels(1, (200, 150)))}
    folder = write(
        tmp_path / "shoot", pair | {"alone/x.jpg": BEST, "backup/x.jpg": BEST, "backup/x.dng": pair["x.dng"]}
    )
    sqlite_library.index(folder)
    assert [group.identical for group in sqlite_library.duplicates().groups] == [True, True]
    assert sqlite_library.dedupe(only=[id_of(sqlite_library, "backup/x.jpg")]).files == []
    video = write(folder, {"backup/x.mov": b"video"}) / "backup/x.mov"
    sqlite_library.dedupe()
    assert {"backup/x.jpg", "backup/x.dng"} < names(folder)
    video.unlink()
    sqlite_library.dedupe()
    assert names(folder) == set(pair)


@pytest.mark.parametrize("meanwhile", ["purge", "restore"])
def test_undo_brings_back_the_id_whatever_became_of_the_index(indexed, folder, tmp_path, meanwhile):
    indexed.images.update(id_of(indexed, "b/spare.jpg"), label="mine", metadata={"stars": 5})
    catalog = catalog_of(indexed)
    indexed.back_up(tmp_path / "backup")
    indexed.dedupe()
    indexed.collections.purge() if meanwhile == "purge" else indexed.restore(tmp_path / "backup")
    indexed.undo_dedupe()
    indexed.index()
    assert (names(folder), catalog_of(indexed), indexed.duplicates().total) == (NOTHING_MOVED, catalog, 1)


def test_a_full_disk_stops_it_with_nothing_lost_or_left_over(sqlite_library, folder, two_drives, monkeypatch):
    def fill_up(reader, writer):
        writer.write(reader.read(5 if reader.name.endswith(b".xmp") else -1))
        if reader.name.endswith(b".xmp"):
            raise OSError(errno.ENOSPC, "No space left on device")

    sqlite_library.index(write(folder, {"b/spare.xmp": b"keywords", "c/third.jpg": picture(1, (60, 45))}))
    files = everything_in(folder)
    monkeypatch.setattr(shutil, "copyfileobj", fill_up)
    report = sqlite_library.dedupe(to=str(folder.parent / "usb"))
    assert (report.files, len(report.failed)) == ([], 1) and "No space" in report.failed[0].reason
    assert everything_in(folder) == files and not everything_in(folder.parent / "usb")


class Killed(BaseException):
    pass


@pytest.mark.parametrize("drives", [1, 2])
@pytest.mark.parametrize("killed", ["dedupe", "undo"])
def test_a_run_can_end_before_any_step_on_the_disk(
    sqlite_library, folder, request, monkeypatch, drives, killed
):
    """From the chosen step on, every call that changes the disk fails, so nothing is tidied up."""
    if drives == 2:
        request.getfixturevalue("two_drives")
    sqlite_library.index(write(folder, {"b/spare.xmp": b"keywords"}))
    sqlite_library.images.update(id_of(sqlite_library, "b/spare.jpg"), label="mine")
    files, catalog, held = everything_in(folder), catalog_of(sqlite_library), folder.parent / "held"

    def dying(call):
        def step(path, *rest):
            if isinstance(path, bytes | int) and next(steps) >= last:
                raise Killed
            return call(path, *rest)

        return step

    for last in itertools.count():
        steps = itertools.count()
        if killed == "undo":
            sqlite_library.dedupe(to=str(held))
        with monkeypatch.context() as patch:
            for name in ("link", "rename", "unlink", "fsync", "rmdir"):
                patch.setattr(os, name, dying(getattr(os, name)))
            try:
                sqlite_library.undo_dedupe() if killed == "undo" else sqlite_library.dedupe(to=str(held))
                break
            except Killed:
                pass
        if last % 2:  # as a watcher would
            sqlite_library.index()
        if last % 3 == 0:
            assert not sqlite_library.dedupe(to=str(held)).failed
        assert not sqlite_library.undo_dedupe().failed
        assert (everything_in(folder), catalog_of(sqlite_library), everything_in(held)) == (
            files,
            catalog,
            {},
        )
    assert last >= 4


def test_a_picture_that_came_back_and_was_moved_again_is_undone_whole(sqlite_library, folder):
    sqlite_library.index(write(folder, {"b/spare.xmp": b"keywords"}))
    sqlite_library.images.update(id_of(sqlite_library, "b/spare.jpg"), label="mine")
    files, catalog, held = everything_in(folder), catalog_of(sqlite_library), folder.parent / "held"
    [moved] = sqlite_library.dedupe(to=str(held)).files
    os.rename(moved.held_at, moved.path)  # by hand, or by an undo that was killed before the sidecar
    sqlite_library.index()
    assert sqlite_library.dedupe(to=str(held)).files
    assert not sqlite_library.undo_dedupe().left
    assert (everything_in(folder), catalog_of(sqlite_library), everything_in(held)) == (files, catalog, {})


def test_real_kills(tmp_path, inline_workers):
    originals = write(tmp_path / "originals", {f"{seed}.jpg": seed for seed in range(30)})
    assert dedupe_kills(sorted(originals.iterdir()), tmp_path, 2).startswith("2 kills")


def test_the_command_shows_its_plan_and_asks(indexed, folder):
    def run(*arguments, answer=""):
        return CliRunner().invoke(
            app, ["dedupe", "--data", str(indexed.settings.data), *arguments], input=answer
        )

    for answer in ("n\n", ""):
        declined = run(answer=answer)
        assert declined.exit_code == 1 and "spare.jpg" in declined.stdout and names(folder) == NOTHING_MOVED
    assert run("--level", "edited", "--yes").exit_code != 0 and names(folder) == NOTHING_MOVED
    assert "Moved 1 picture" in run(answer="y\n").stdout and names(folder) == {"a/best.jpg"}
    assert json.loads(run("--undo", "--yes", "--json").stdout)["done"] and names(folder) == NOTHING_MOVED


def test_a_server_moves_files_only_if_allowed_and_only_to_its_own_folder(api, library, folder):
    library.index(folder)
    assert [api.post(path, json={}).status_code for path in ("/dedupe", "/dedupe/undo")] == [403, 403]
    library.settings.allow_dedupe = True
    assert api.post("/dedupe", json={"to": str(folder)}).status_code == 422 and names(folder) == NOTHING_MOVED
    assert api.post("/dedupe", json={}).json()["done"] and names(folder) == {"a/best.jpg"}
    assert api.post("/dedupe/undo", json={}).json()["done"] and names(folder) == NOTHING_MOVED


def test_a_move_that_the_index_cannot_record_is_taken_back(indexed, folder, monkeypatch):
    def refuse(*_):
        raise StorageFull("The disk is full.")

    for name in ("finish", "remove"):
        monkeypatch.setattr(moves, name, refuse)
    assert "full" in indexed.dedupe().failed[0].reason and names(folder) == NOTHING_MOVED
    monkeypatch.undo()
    assert len(indexed.dedupe().files) == indexed.duplicates().held == 1
