"""Finding pictures by what people know of them: names, keywords, dates, ratings and cameras."""

import json
import os
import random
import unicodedata
from types import SimpleNamespace

import pytest
from PIL import Image
from sqlalchemy import text

from lookalike_indexer import content
from lookalike_indexer.imaging import decode
from lookalike_indexer.sync.sidecars import Sidecars
from lookalike_types.errors import InvalidRequest
from tests.image_files import dng
from tests.pictures import encode, picture, pixels, write
from tests.test_indexing import by_path, counts, ids


def xmp(*keywords, **properties):
    spaces = {
        "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
        "dc": "http://purl.org/dc/elements/1.1/",
        "xmp": "http://ns.adobe.com/xap/1.0/",
        "exif": "http://ns.adobe.com/exif/1.0/",
    }
    declared = " ".join(f'xmlns:{name}="{address}"' for name, address in spaces.items())
    stated = " ".join(f'{name.replace("_", ":")}="{value}"' for name, value in properties.items())
    items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)
    subject = f"<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>"
    return f"<rdf:RDF {declared}><rdf:Description {stated}>{subject}</rdf:Description></rdf:RDF>".encode()


def shot(seed, taken=None, camera=None, **options):
    tags = Image.Exif()
    if taken:
        tags.get_ifd(0x8769)[0x9003] = taken
    if camera:
        tags[0x0110] = camera
    return picture(seed, exif=tags, **options)


def facts(image):
    return image.taken_at, image.keywords, image.rating, image.camera


def test_filters_on_what_people_know(library, tmp_path):
    files = {
        "2020/Wedding/ÉGLISE_01.jpg": shot(
            1, "2020:02:29 23:59:59", "Canon EOS R5", xmp=xmp("Straße", "Anna")
        ),
        unicodedata.normalize("NFD", "2020/Wedding party/église 2.jpg"): shot(2, "2020:03:01 00:00:00"),
        "Wedding/Дождь 100%.jpg": shot(
            3, "2021:01:01 00:00:00", "NIKON Z6", xmp=xmp("Annabel", xmp_Rating=5)
        ),
        "x/Wedding.jpg": shot(4, xmp=xmp(xmp_Rating=-1)),
    }
    library.index(write(tmp_path / "Fotos", files))
    number = {ids(library)[path]: seed for seed, path in enumerate(files, 1)}
    upload = shot(5, "2019:12:31 12:00:00", xmp=xmp("ANNA", xmp_Rating=3))
    number[
        library.images.add(upload, name="Église.JPG", label="Über (a)", metadata={"by": ["Zoë", 7]}).id
    ] = 5
    expected = [
        ({"name": {"contains": "église"}}, {1, 2, 5}),
        ({"name": {"contains": "ДОЖДЬ"}}, {3}),
        ({"name": {"contains": "wedding"}}, {4}),
        ({"name": {"contains": "%"}}, {3}),
        ({"name": {"contains": "e_"}}, {1}),
        ({"name": "église.jpg"}, {5}),
        ({"path": {"contains": "WEDDING"}}, {1, 2, 3, 4}),
        ({"path": "x/Wedding.jpg"}, {4}),
        ({"folder": "Wedding"}, {1, 3}),
        ({"folder": "2020/wedding/"}, {1}),
        ({"folder": "./Wedding"}, {3}),
        ({"folder": "Fotos/2020"}, {1, 2}),
        ({"folder": "Fotos"}, {1, 2, 3, 4}),
        ({"folder": {"ne": "Wedding"}}, {2, 4, 5}),
        ({"keywords": "anna"}, {1, 5}),
        ({"keywords": ["STRASSE", "annabel"]}, {1, 3}),
        ({"keywords": {"contains": "ANN", "ne": "straße"}}, {3, 5}),
        ({"keywords": None}, {2, 4}),
        ({"rating": {"gte": 3}}, {3, 5}),
        ({"rating": {"ne": -1}}, {1, 2, 3, 5}),
        ({"camera": {"contains": "eos"}}, {1}),
        ({"camera": "Nikon Z6"}, {3}),
        ({"taken_at": "2020"}, {1, 2}),
        ({"taken_at": [2019, "2020-02"]}, {1, 5}),
        ({"taken_at": {"gt": "2020-02", "lte": "2020"}}, {2}),
        ({"label": {"contains": "üBER ("}}, {5}),
        ({"label": {"contains": "."}}, set()),
        ({"metadata.by": {"contains": "ZOË"}}, {5}),
        ({"metadata.by": {"contains": "7"}}, set()),
        ({"any": [{"rating": 5}, {"keywords": "anna", "taken_at": "2020"}]}, {1, 3}),
        (
            {"any": [{"any": [{"rating": 5}, {"rating": 3}]}, {"metadata.by": None}], "camera": None},
            {2, 4, 5},
        ),
    ]
    for condition, seeds in expected:
        assert {number[image.id] for image in library.images.list(filter=condition).images} == seeds, (
            condition
        )
        assert {number[found] for found in library.ranked_ids(upload, filter=condition)} == seeds, condition
    assert {json.dumps(image.metadata) for image in by_path(library).values() if image.folder} == {"{}"}
    assert library.images.list(filter={"any": [{"metadata.colour": 1}]}).warnings


@pytest.mark.parametrize(
    "condition",
    [
        *({"any": value} for value in ([], {}, [{}], ["x"], [{"nothing": 1}], [{"rating": 1}] * 101)),
        *({name: {"contains": "1"}} for name in ("rating", "taken_at", "folder", "orientation")),
        *({"taken_at": value} for value in ("2020-13", "0000", True, 20)),
        {"name": {"contains": 1}},
        {"keywords": {"gt": "a"}},
        {"keywords": ["a"] * 101},
    ],
)
def test_a_filter_that_makes_no_sense_is_refused(sqlite_library, condition):
    with pytest.raises(InvalidRequest):
        sqlite_library.images.list(filter=condition)


def test_sidecars_are_followed_as_they_come_change_and_go(library, tmp_path):
    own = shot(1, "2019:07:14 12:00:00", xmp=xmp("inside", xmp_Rating=1))
    folder = write(tmp_path / "photos", {"a.jpg": own, "copy.jpg": own, "a.xmp": xmp("beside", xmp_Rating=4)})
    assert library.index(folder).skipped == {}
    library.images.update(1, metadata={"keywords": "mine"})

    def after_a_run():
        assert library.index().described == 0
        return library.images.get(1).keywords, library.images.get(1).rating

    assert after_a_run() == (["inside", "beside"], 4)
    assert facts(by_path(library)["copy.jpg"]) == ("2019-07-14T12:00:00", ["inside"], 1, None)
    write(folder, {"a.xmp": xmp("changed", xmp_Rating=5, xmp_ModifyDate="2026-01-01")})
    assert after_a_run() == (["inside", "changed"], 5)
    assert library.images.list(filter={"keywords": "changed", "taken_at": "2019"}).total == 1
    library.index(write(folder, {"a.jpg": shot(1, xmp=xmp("retagged"))}))
    assert after_a_run() == (["retagged", "changed"], 5)
    (folder / "a.jpg").rename(folder / "b.jpg")
    assert after_a_run() == (["retagged"], None)
    write(folder, {"b.JPG.XMP": xmp(xmp_Rating=2), "b.jpg.json": b"{ damaged"})
    assert after_a_run() == (["retagged"], 2)
    (folder / "b.JPG.XMP").unlink()
    assert after_a_run() == (["retagged"], None)
    revision = library.images.get(1).revision
    library.index()
    assert (library.images.get(1).revision, library.images.get(1).metadata) == (
        revision,
        {"keywords": "mine"},
    )


LONG = "Screenshot_20190714-120000_Some_Long_App_Name_x_and_more"
TAKEOUT_NAMES = {
    "old.jpg": "old.jpg.json",
    "bare.jpg": "bare.json",
    "IMG_1.JPG": "IMG_1.JPG.supplemental-metadata.json",
    "IMG_1(1).JPG": "IMG_1.JPG.supplemental-metadata(1).json",
    "IMG_1(2).JPG": None,
    "IMG_1-edited.JPG": "IMG_1.JPG.supplemental-metadata.json",
    "IMG_1-edited(1).JPG": "IMG_1.JPG.supplemental-metadata(1).json",
    "IMG_1-modifié.JPG": "IMG_1.JPG.supplemental-metadata.json",
    "IMG_1.PNG": None,
    "IMG_10.JPG": None,
    "old(3).jpg": "old.jpg(3).json",
    "scan(1).jpg": "scan(1).jpg.supplemental-metadata.json",
    "PXL_20230714_120000123.MP.jpg": "PXL_20230714_120000123.MP.jpg.supplemental-met.json",
    f"{LONG[:40]}.png": f"{LONG[:40]}.png.s.json",
    f"{LONG[:41]}.png": f"{LONG[:41]}.png..json",
    f"{LONG[:44]}.png": f"{LONG[:44]}.p.json",
    f"{LONG[:47]}.png": f"{LONG[:46]}.json",
    f"{LONG[:47]}(1).png": f"{LONG[:46]}(1).json",
    "metadata_cover.jpg": None,
}


def test_takeouts_records_are_found_under_the_names_that_it_gives_them():
    beside = Sidecars(name.encode() for name in {*TAKEOUT_NAMES.values(), "metadata.json"} if name)
    found = {name: b"".join(beside.of(name.encode())).decode() or None for name in TAKEOUT_NAMES}
    assert found == TAKEOUT_NAMES


def test_any_names_can_be_matched_with_sidecars():
    chance, parts = (
        random.Random(0),
        [b".", b"(", b")", b"(1)", b"a", b"\xe9", b"\n", b".s", b"-edited", b"x" * 40],
    )
    for _ in range(500):
        stem, other = (b"".join(chance.choices(parts, k=chance.randint(1, 5))) for _ in "12")
        own = [stem + b".jpg.json", stem + b".xmp", stem + b".jpg.xmp"]
        assert Sidecars(own).of(stem + b".jpg") == own
        assert set(Sidecars(own).of(other + b".jpg")) <= set(own)


def test_a_takeout_folder_gives_dates_but_no_place(sqlite_library, tmp_path):
    record = {"photoTakenTime": {"timestamp": "1563105600"}, "geoData": {"latitude": 48.858372}}
    name = "a.jpg.supplemental-metadata.json"
    folder = write(
        tmp_path / "photos", {"a.jpg": 1, name: json.dumps(record).encode(), "metadata.json": b"{}"}
    )
    assert sqlite_library.index(folder).skipped == {".json": 1}
    assert sqlite_library.images.get(1).taken_at == "2019-07-14T12:00:00"
    assert not any(b"48.858" in path.read_bytes() for path in sqlite_library.settings.data.glob("*.db*"))


def test_a_raw_file_and_its_jpeg_are_one_result_that_leads_to_both(library, photos):
    scene = pixels(70, (240, 160))
    files = {"a/X.DNG": dng(scene), "a/X.jpg": encode(scene), "a/X.xmp": xmp("both")}
    library.index(write(photos, files | {"b/0.dng": dng(pixels(71, (240, 160)))}))  # 0.jpg is another picture
    found = by_path(library)
    raw, jpeg = found["a/X.DNG"], found["a/X.jpg"]
    assert (raw.twin.id, jpeg.twin.path, jpeg.twin.file_url) == (jpeg.id, raw.path, raw.file_url)
    assert raw.keywords == jpeg.keywords == ["both"] and found["b/0.dng"].twin is None

    pages = [library.search(encode(scene), limit=5, offset=offset).results for offset in (0, 5, 10)]
    results = [result for page in pages for result in page]
    assert {results[0].id, results[0].twin.id} == {raw.id, jpeg.id}
    assert len(results) == len({result.id for result in results}) == 14
    assert raw.id not in library.ranked_ids(like=[jpeg.id])
    only_raw = {"name": {"contains": "x.dng"}}
    assert library.ranked_ids(encode(scene), filter=only_raw) == [raw.id]
    assert list(ids(library, filter=only_raw, merge_twins=True)) == [raw.path]
    merged = library.images.list(filter={"keywords": "both", "width": 240}, merge_twins=True)
    assert ([image.id for image in merged.images], merged.total) == ([jpeg.id], 1)

    library.images.forget(jpeg.id)
    assert library.search(encode(scene)).results[0].id == raw.id and library.images.get(raw.id).twin is None
    library.index(include_forgotten=True)
    assert library.images.get(raw.id).twin.id == jpeg.id
    (photos / "a/X.jpg").rename(photos / "c/X.jpg")
    library.index()
    assert len(library.ranked_ids(encode(scene))) == 15


def test_an_upgrade_reads_facts_and_describes_only_what_decodes_differently(library, tmp_path, monkeypatch):
    tagged = {seed: shot(seed, "2019:07:14 12:00:00", "R1", xmp=xmp("old")) for seed in (1, 2)}
    mended = picture(3, format="PNG")
    with monkeypatch.context() as patch:  # as the earlier release read it: wrongly, and with no facts
        misread = lambda data, **_: decode(picture(9) if data == mended else data)  # noqa: E731
        patch.setattr("lookalike_indexer.sync.describe.decode", misread)
        patch.setattr("lookalike_indexer.imaging.preview", lambda *_, **__: picture(9))
        library.index(write(tmp_path / "photos", {"a.jpg": tagged[1], "b.png": mended}))
        library.images.add(tagged[2])
        library.images.thumbnail(2)
    with library._store.database.write() as db:
        db.execute(text("UPDATE contents SET decoding_version = 1, facts = NULL"))
        db.execute(text("UPDATE images SET keywords = NULL, folded_keywords = NULL, camera = NULL"))
    assert library.search(picture(9), method="fusion").results[0].score > 0.99
    monkeypatch.setattr("lookalike_indexer.sync.describe.decodes_differently", lambda data, _: data == mended)
    tag = library.images.version(2, of_preview=True)
    assert counts(library.index()) == {"unchanged": 2, "described": 1}
    assert library.images.version(2, of_preview=True) != tag
    assert [facts(library.images.get(n)) for n in (1, 3)] == [
        ("2019-07-14T12:00:00", ["old"], None, "R1")
    ] * 2
    best = library.search(mended, method="fusion").results[0]
    assert (best.id, best.media_type) == (2, "image/png") and best.score > 0.99
    assert library.images.thumbnail(2) != picture(9)
    monkeypatch.setattr("lookalike_indexer.sync.describe.read_file", lambda _: pytest.fail("read again"))
    assert counts(library.index()) == {"unchanged": 2}


@pytest.mark.parametrize("mark", [{"st_flags": 0x40000000}, {"st_file_attributes": 0x400020}])
def test_files_that_are_only_in_the_cloud_are_not_downloaded(sqlite_library, photos, monkeypatch, mark):
    library = sqlite_library
    library.index(photos)
    in_cloud = {"new.jpg", "0.jpg", "1.jpg", "2.xmp"}
    write(photos, {"a/new.jpg": 70, "a/0.jpg": 71, "a/2.xmp": xmp("later")})
    (photos / "b/3.jpg").rename(photos / "b/.3.jpg.icloud")

    def stat(path):
        return SimpleNamespace(**mark) if os.path.basename(os.fsdecode(path)) in in_cloud else os.stat(path)

    def opening(path, flags):
        assert os.path.basename(os.fsdecode(path)) not in in_cloud
        return os.open(path, flags)

    monkeypatch.setattr(content, "os", SimpleNamespace(**vars(os) | {"stat": stat, "open": opening}))
    for options in ({}, {"reread": True, "with_methods": ["texture"]}):
        report = library.index(**options)
        assert (report.failed, report.removed, library.status().images) == (0, 0, 12)
    assert report.skipped["cloud placeholders"] == 7
    in_cloud.clear()
    report = library.index()
    assert (report.added, report.updated, by_path(library)["a/2.jpg"].keywords) == (1, 1, ["later"])
