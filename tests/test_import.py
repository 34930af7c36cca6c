"""Importing a list, keeping it in step, and getting it out again."""

import csv
import io
import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import Engine, event
from typer.testing import CliRunner

from lookalike import Library
from lookalike.cli import app
from lookalike.library import exporting
from lookalike.library.importing import run
from lookalike_types.errors import Conflict, InvalidRequest
from tests.pictures import picture, write

COUNTS = ("added", "updated", "unchanged", "removed", "failed")


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path.resolve() / "shop", {f"{seed}.jpg": seed for seed in range(8)})


def listed(folder, *rows, header="sku,image,price"):
    (folder / "list.csv").write_text("\n".join([header, *rows]) + "\n", "utf-8")
    return folder / "list.csv"


def products(count):
    return [f"00{seed},{seed}.jpg,{seed}.5" for seed in range(count)]


def counts(report):
    return {name: getattr(report, name) for name in (*COUNTS, "described") if getattr(report, name)}


def imported(library, file, **options):
    """Import, after checking that a dry run changes nothing and foretells the counts."""
    options = {"id_column": "sku", **options}
    before = library.collections.list()
    foretold = library.import_list(file, dry_run=True, **options)
    assert library.collections.list() == before
    report = library.import_list(file, **options)
    assert [getattr(foretold, name) for name in COUNTS] == [getattr(report, name) for name in COUNTS]
    return counts(report)


def by_id(library, **options):
    return {image.external_id: image for image in library.images.list(**options).images}


def test_a_second_run_touches_only_what_changed(library, shop):
    rows = products(4)
    assert imported(library, listed(shop, *rows), collection="shop") == {"added": 4, "described": 4}
    first = by_id(library, collection="shop")
    assert (first["001"].metadata, first["001"].path, first["001"].folder) == ({"price": 1.5}, "1.jpg", None)
    assert (
        library.search(picture(2), collection="shop", filter={"metadata.price": {"gt": 1}})
        .results[0]
        .external_id
        == "002"
    )

    version = library.changes("shop").version
    os.utime(shop / "3.jpg", (1, 1))
    assert imported(library, listed(shop, *reversed(rows)), collection="shop") == {"unchanged": 4}
    assert library.changes("shop").version == version

    library.images.update(first["000"].id, label="mine", metadata={"price": 0.5, "note": "mine"})
    write(shop, {"2.jpg": picture(20, (50, 60))})
    (shop / "1.jpg").unlink()  # its picture is stored, so its price can still change
    rows[:2] = ["000,0.jpg,", "001,1.jpg,99"]
    assert imported(library, listed(shop, *rows), collection="shop") == {
        "updated": 3,
        "unchanged": 1,
        "described": 1,
    }
    now = by_id(library, collection="shop")
    assert [image.id for image in now.values()] == [image.id for image in first.values()]
    assert (now["000"].label, now["000"].metadata, now["001"].metadata) == (
        "mine",
        {"note": "mine"},
        {"price": 99},
    )
    assert (now["002"].width, library.images.file(now["001"].id)) == (50, picture(1))
    assert list(by_id(library, collection="shop", filter={"metadata.price": {"gt": 50}})) == ["001"]


def test_sync_removes_only_what_imports_brought_and_the_list_has_dropped(library, shop):
    own, named = (
        library.images.add(picture(50), external_id=name, metadata={"price": 1}) for name in ("own", "005")
    )
    rows = products(6)
    assert imported(library, listed(shop, *rows)) == {"added": 5, "updated": 1, "described": 6}
    assert imported(library, listed(shop, *rows[:4])) == {"unchanged": 4}
    broken = [*rows[:2], "002,absent.jpg,1", "003,3.jpg,1,too many"]  # a bad row is not a dropped one
    assert imported(library, listed(shop, *broken), sync=True) == {"unchanged": 2, "failed": 2, "removed": 2}
    now = by_id(library)
    assert sorted(now) == ["000", "001", "002", "003", "005", "own"]
    assert (now["own"], now["005"].id, now["005"].metadata) == (own, named.id, {"price": 1})

    for short in (["000,0.jpg,77", "007,7.jpg,1"], []):
        assert (
            "--force"
            in library.import_list(listed(shop, *short), id_column="sku", sync=True, dry_run=True).notes[0]
        )
        with pytest.raises(Conflict, match=r"remove \d of the 4 .*--force"):
            library.import_list(shop / "list.csv", id_column="sku", sync=True)
    assert by_id(library) == now
    assert imported(library, shop / "list.csv", sync=True, force=True) == {"removed": 4}


def test_sync_spares_the_image_of_a_row_that_repeats_an_id(sqlite_library, shop):
    sqlite_library.import_list(listed(shop, *products(3)), id_column="sku")
    mistyped = listed(shop, *products(2), "001,2.jpg,2.5")
    assert imported(sqlite_library, mistyped, sync=True) == {"unchanged": 2, "failed": 1}


def test_edits_follow_a_row_whose_folder_has_been_indexed_since(sqlite_library, shop):
    library, file = sqlite_library, listed(shop, *products(1))
    library.import_list(file, id_column="sku")
    library.images.update(by_id(library)["000"].id, label="mine", metadata={"price": 0.5, "note": "mine"})
    library.index(shop)
    for outcome in ("updated", "unchanged"):
        assert imported(library, file) == {outcome: 1}
        image = by_id(library)["000"]
        assert image.folder and (image.label, image.metadata) == ("mine", {"price": 0.5, "note": "mine"})


def test_a_path_in_an_indexed_folder_attaches_the_row_to_that_image(library, photos, tmp_path):
    library.index(photos, excludes=["c"])
    ids = {image.path: image.id for image in library.images.list().images}
    library.images.update(ids["a/0.jpg"], metadata={"price": 7, "note": "mine"})
    library.images.forget(ids["b/0.jpg"])
    write(photos, {"a/new.jpg": 90})
    (tmp_path / "link").symlink_to(photos)
    rows = ["A,photos/a/0.jpg,1,x", r"B,photos\a\1.jpg,2,", "C,link/a/new.jpg,3,", "D,photos/a/0.jpg,4,"]
    file = listed(
        tmp_path, *rows, "E,photos/c/0.jpg,5,", "F,photos/b/0.jpg,6,", header="sku,image,price,label"
    )
    assert imported(library, file) == {"added": 2, "updated": 2, "failed": 2, "described": 1}
    assert [
        "excluded" in one.reason or "forgotten" in one.reason
        for one in library.import_list(file, id_column="sku").failures
    ] == [True] * 2
    now = by_id(library)
    assert (now["A"].id, now["A"].label, now["A"].metadata) == (
        ids["a/0.jpg"],
        "x",
        {"price": 1, "note": "mine"},
    )
    assert (now["B"].id, now["B"].label, now["C"].path) == (ids["a/1.jpg"], "a", "a/new.jpg")
    assert (now["D"].folder, now["D"].content_hash) == (None, now["A"].content_hash)  # one file, two products

    assert imported(library, listed(tmp_path, *rows[1:3], header="sku,image,price,label"), sync=True) == {
        "unchanged": 2,
        "removed": 2,
    }
    dropped = library.images.get(ids["a/0.jpg"])
    assert (dropped.external_id, dropped.label, dropped.metadata) == (None, "a", {"price": 7, "note": "mine"})


def test_a_bad_row_is_named_by_its_line_and_costs_only_itself(library, shop):
    write(shop, {"text.jpg": b"not a picture"})
    bad = [
        "b,absent.jpg,1",
        "c,text.jpg,1",
        "d,,1",
        ",2.jpg,1",
        "a,3.jpg,1",
        "e,ftp://127.0.0.1/4.jpg,1",
        "f,.,1",
    ]
    bad += ["g,4.jpg," + "x" * 70_000, "h\0h,5.jpg,1", "i" * 600 + ",6.jpg,1", "j,6\0.jpg,1", "k,6.jpg,x\0x"]
    report = library.import_list(listed(shop, "a,0.jpg,1", *bad, "z,1.jpg,1"), id_column="sku")
    assert [failure.line for failure in report.failures] == list(range(3, 3 + len(bad)))
    assert "Line 2 has the same" in report.failures[4].reason
    assert (report.added, sorted(by_id(library))) == (2, ["a", "z"])


def test_rows_without_ids_are_known_by_their_pictures(sqlite_library, shop):
    library, rows = sqlite_library, products(3)
    assert imported(library, listed(shop, *rows, rows[0]), id_column=None) == {
        "added": 3,
        "failed": 1,
        "described": 3,
    }
    ids = [image.id for image in library.images.list().images]
    assert imported(library, listed(shop, *rows[:2], "002,./2.jpg,9"), id_column=None) == {
        "updated": 1,
        "unchanged": 2,
    }
    moved = shutil.move(shop, shop.with_name("moved"))
    assert imported(library, moved / "list.csv", id_column=None) == {"unchanged": 3}
    assert imported(library, moved / "list.csv") == {"updated": 3}  # they gain ids, and are not doubled
    assert [(image.id, image.external_id) for image in library.images.list().images] == list(
        zip(ids, ["000", "001", "002"], strict=True)
    )


def test_any_series_of_lists_leaves_exactly_the_last(sqlite_library, shop, monkeypatch):
    """Pictures move between ids, and between an indexed folder and elsewhere, within and across batches."""
    library, chance = sqlite_library, random.Random(0)
    monkeypatch.setattr("lookalike_indexer.spool.BATCH", 4)
    monkeypatch.setattr("lookalike.library.importing.checking.BATCH", 4)
    monkeypatch.setattr("lookalike.library.importing.pictures.BATCH", 4)
    monkeypatch.setattr(run, "BATCH", 4)
    library.index(write(shop / "indexed", {f"{seed}.jpg": 10 + seed for seed in range(3)}))
    files = {f"{seed}.jpg": seed for seed in range(3)} | {
        f"indexed/{seed}.jpg": 10 + seed for seed in range(3)
    }
    for _ in range(25):
        wanted = {
            sku: (chance.choice(list(files)), chance.randrange(2)) for sku in chance.sample("abcdefg", 5)
        }
        file = listed(shop, *(f"{sku},{name},{price}" for sku, (name, price) in wanted.items()))
        assert library.import_list(file, id_column="sku", sync=True, force=True).failures == []
        found = library.images.list().images
        assert {
            image.external_id: (library.images.file(image.id), image.metadata["price"])
            for image in found
            if image.external_id
        } == {sku: (picture(files[name]), price) for sku, (name, price) in wanted.items()}
        assert all(image.folder and not image.metadata for image in found if not image.external_id)
        assert counts(library.import_list(file, id_column="sku", sync=True)) == {"unchanged": 5}


def test_an_import_that_is_cut_short_resumes_and_two_at_once_double_nothing(
    library, another_library, shop, monkeypatch
):
    monkeypatch.setattr("lookalike_indexer.sync.workers.COMMIT_FILES", 1)
    file = listed(shop, *products(8))

    def stop(progress):
        if progress.stage == "importing" and progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.import_list(file, on_progress=stop)
    kept = library.status().images
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda one: one.import_list(file), [library, another_library]))
    assert 0 < kept < 8 and sum(report.added for report in reports) == 8 - kept
    assert sorted(image.path for image in library.images.list().images) == [
        f"{seed}.jpg" for seed in range(8)
    ]


def test_a_backup_and_a_transfer_keep_what_imports_remember(sqlite_library, shop, tmp_path, postgresql_url):
    sqlite_library.import_list(listed(shop, *products(3)))
    sqlite_library.back_up(tmp_path / "backup")
    with Library(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "backup")
        restored.transfer(postgresql_url)
    with Library(tmp_path / "moved", database_url=postgresql_url) as moved:
        assert counts(moved.import_list(listed(shop, *products(2)), sync=True)) == {
            "unchanged": 2,
            "removed": 1,
        }


def everything(library):
    return sorted(
        (
            image.content_hash,
            image.external_id or "",
            image.label or "",
            json.dumps(image.metadata, sort_keys=True),
        )
        for image in library.images.list().images
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_an_export_reads_back_into_the_same_index_and_into_a_new_one(library, photos, shop, tmp_path, suffix):
    library.index(photos / "a")
    library.import_list(listed(shop, *products(2)), id_column="sku")
    (shop / "1.jpg").unlink()
    library.images.update(
        1, label="=cmd", metadata={"Tags": ["a", 1], "code": "007", "price": "free", "n": None}
    )
    for metadata in ({"a": 1}, {"a": True}, None):
        library.images.add(picture(60), name="con: <b>.jpg", metadata=metadata)
    before, target = everything(library), tmp_path / f"out.{suffix}"
    report = library.export(target)
    assert (report.images, report.pictures) == (9, 4)
    assert counts(library.import_list(target)) == {"unchanged": 9}
    assert counts(library.import_list(b"".join(library.export_chunks(format=suffix)))) == {"unchanged": 9}
    assert everything(library) == before
    assert counts(library.import_list(shop / "list.csv", id_column="sku")) == {"unchanged": 2}
    with Library(tmp_path / "new") as new:
        assert new.import_list(target).added == 9 and everything(new) == before


def test_an_export_runs_its_filter_once_and_skips_what_is_forgotten_meanwhile(library, monkeypatch):
    monkeypatch.setattr(exporting, "PAGE", 2)
    ids = [library.images.add(picture(number), metadata={"shelf": number}).id for number in range(7)]
    lines, statements = library.export_chunks(format="jsonl", filter={"metadata.shelf": {"gte": 1}}), []

    def note(connection, cursor, statement, *rest):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        first = next(lines)
        library.images.forget(ids[4])
        exported = [json.loads(line)["metadata"]["shelf"] for line in (first, *lines)]
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert sum("attributes.number >=" in statement for statement in statements) == 1
    assert exported == [1, 2, 3, 5, 6]


def test_an_export_can_be_edited_in_a_spreadsheet(sqlite_library, tmp_path):
    library = sqlite_library
    one, two = (library.images.add(picture(1), metadata={"price": price, "sku": "007"}) for price in (1, 2))
    library.export(tmp_path / "out.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert rows[0]["sku"] == "'007"
    rows[0]["price"], rows[1]["price"] = "", "2,5"
    file = listed(tmp_path, *(";".join(row.values()) for row in reversed(rows)), header=";".join(rows[0]))
    assert imported(library, file, id_column=None) == {"updated": 2}
    assert [library.images.get(image.id).metadata for image in (one, two)] == [
        {"sku": "007"},
        {"price": 2.5, "sku": "007"},
    ]


def test_edits_made_through_an_export_outlast_the_sync_of_another_list(sqlite_library, shop, tmp_path):
    library, target = sqlite_library, tmp_path / "out.jsonl"
    library.import_list(listed(shop, *products(1)), id_column="sku")
    library.images.add(picture(50))
    library.export(target)
    rows = [json.loads(line) | {"label": "edited", "note": 1} for line in target.read_text().splitlines()]
    rows[1]["external_id"] = "new"
    target.write_text("\n".join(map(json.dumps, rows)))
    assert imported(library, target, id_column=None) == {"updated": 2}
    assert imported(library, shop / "list.csv", sync=True) == {"unchanged": 1}
    assert [(name, image.label, image.metadata["note"]) for name, image in by_id(library).items()] == [
        ("000", "edited", 1),
        ("new", "edited", 1),
    ]


def test_vectors_come_as_arrays_with_their_ids(library, photos, tmp_path):
    library.index(photos)
    ids, vectors = library.images.vectors("two-phase", filter={"label": "b"})
    assert ids.tolist() == [image.id for image in library.images.list(filter={"label": "b"}).images]
    features = library.images.features(int(ids[1])).model_dump()
    assert vectors[1].tolist() == [value for part in features.values() for value in part.values()]
    library.export(tmp_path / "all.npz", vectors="fusion")
    with np.load(tmp_path / "all.npz") as arrays:
        assert arrays["ids"].tolist() == list(range(1, 13)) and arrays["vectors"].dtype == np.float32
    for name, options in [
        ("out.txt", {}),
        ("out.npz", {}),
        ("out.npz", {"vectors": "object"}),
        ("no/out.csv", {}),
    ]:
        with pytest.raises(InvalidRequest):
            library.export(tmp_path / name, **options)
        assert not (tmp_path / name).exists()


def test_the_commands(shop, tmp_path, inline_workers, monkeypatch):
    monkeypatch.setattr("lookalike.cli.lists.MAX_LIMIT", 2)

    def command(*arguments, status=0):
        done = CliRunner().invoke(app, [*map(str, arguments), "--data", str(tmp_path / "data")])
        assert done.exit_code == status, done.output
        return done

    file = listed(tmp_path, *products(5), "\x1b[2J,absent.jpg,1", header="SKU,Photo,Price")
    options = ["--image-column", "photo", "--id-column", "sku", "--images", shop]
    assert "dry run" in command("import", file, *options, "--dry-run").stdout
    done = command("import", file, *options, "--json")
    assert [json.loads(done.stdout)[name] for name in COUNTS] == [5, 0, 0, 0, 1] and "Line 7" in done.stderr
    command("import", file, "--collection", "nothing found", status=1)
    assert len(command("list").stdout.splitlines()) == 6
    page = json.loads(
        command("list", "--filter", '{"metadata.price": {"gt": 1}}', "--limit", 3, "--json").stdout
    )
    assert ([image["external_id"] for image in page["images"]], page["total"]) == (["001", "002", "003"], 4)
    report = json.loads(command("export", tmp_path / "out.jsonl", "--vectors", "fusion", "--json").stdout)
    assert (report["images"], report["vectors"]) == (5, 5) and (tmp_path / "out.npz").exists()
