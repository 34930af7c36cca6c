"""Filters and grouping."""

from datetime import datetime

import pytest
from PIL import Image

from lookalike.search.index.allowed import FilterCache
from lookalike_indexer.catalog import filters
from lookalike_types.errors import InvalidRequest
from tests.pictures import picture, write
from tests.vector_stock import Stock, clustered

MANY = 3000
# Each keeps every image of `many`, and has an index.
BROAD = [
    {"label": "common"},
    {"taken_at": "2020"},
    {"rating": 3},
    {"name": "a.jpg"},
    {"width": {"gte": 1, "lt": 9}},
    {"height": 1},
    {"megapixels": {"lt": 1}},
    {"orientation": "square"},
]


def taken(when):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = when
    return exif


@pytest.fixture
def shop(library, tmp_path):
    files = {
        "a/1.jpg": picture(1, (120, 80), exif=taken("2020:05:01 10:00:00")),
        "a/deep/2.jpg": picture(2, (80, 120), exif=taken("2020:05:02 23:30:00")),
        "ab/3.png": picture(3, (300, 300), "PNG"),
    }
    library.index(write(tmp_path / "photos", files))
    library.images.add(picture(4), external_id="four")
    metadata = [
        {"sku": "A", "price": 10, "in_stock": True, "tags": ["red", "sale"], "maker": {"city": "Oslo"}},
        {"sku": "A", "price": 49.5, "in_stock": False, "tags": ["red"], "code": 2**60 + 1},
        {"sku": "B", "price": "10", "in_stock": 1, "code": 2**60, "note": "x" * 5000},
    ]
    for image_id, values in enumerate(metadata, 1):
        library.images.update(image_id, metadata=values)
    return library


def test_each_condition_keeps_the_right_images(shop, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "link").symlink_to(tmp_path / "photos")
    cases = [
        ({"label": "a"}, {1}),
        ({"label": {"in": ["a", "deep"]}}, {1, 2}),
        ({"label": ["ab", None]}, {3, 4}),
        ({"label": {"ne": "a"}}, {2, 3, 4}),
        ({"label": {"in": []}}, set()),
        ({"label": {"exists": False}}, {4}),
        ({"folder": "a"}, {1, 2}),
        ({"folder": "a/deep/"}, {2}),
        ({"folder": f"{tmp_path}/photos"}, {1, 2, 3}),
        ({"folder": f"{tmp_path}/link/a/"}, {1, 2}),
        ({"folder": "./a"}, {1, 2}),
        ({"folder": "~/photos/a"}, {1, 2}),
        ({"folder": str(tmp_path)}, {1, 2, 3}),
        ({"folder": f"{tmp_path}/photos/a"}, {1, 2}),
        ({"folder": f"{tmp_path}/phot"}, set()),
        ({"folder": {"not_in": ["a"]}}, {3, 4}),
        ({"orientation": "portrait"}, {2}),
        ({"orientation": ["square", "landscape"]}, {1, 3, 4}),
        ({"orientation": {"ne": "portrait"}, "label": {"exists": True}}, {1, 3}),
        ({"any": [{"orientation": "portrait"}, {"width": {"gt": 200, "lte": 300}}]}, {2, 3}),
        ({"width": {"not_in": [80, 120]}, "height": {"gt": 200}}, {3}),
        ({"width": {"gte": 100}, "height": {"lt": 100}}, {1}),
        ({"megapixels": {"gt": 0.05}}, {3}),
        ({"size": {"gt": 20_000}}, {3}),
        ({"media_type": "image/png"}, {3}),
        ({"external_id": "four"}, {4}),
        ({"id": {"not_in": [1, 2]}}, {3, 4}),
        ({"taken_at": "2020-05-02"}, {2}),
        ({"taken_at": {"lte": "2020-05-02"}}, {1, 2}),
        ({"taken_at": {"gt": "2020-05-01"}}, {2}),
        ({"taken_at": {"lt": "2020-05-01T10:00:01Z"}}, {1}),
        ({"taken_at": None}, {3, 4}),
        ({"metadata.price": 10.0}, {1}),
        ({"metadata.price": "10"}, {3}),
        ({"metadata.price": {"gte": 10, "lt": 50}}, {1, 2}),
        ({"metadata.in_stock": True}, {1}),
        ({"metadata.in_stock": {"ne": True}}, {2, 3, 4}),
        ({"metadata.tags": "sale"}, {1}),
        ({"metadata.maker.city": "Oslo"}, {1}),
        ({"metadata.sku": {"gt": "A"}}, {3}),
        ({"metadata.code": 2**60}, {3}),
        ({"metadata.note": "x" * 5000}, {3}),
        ({"metadata.note": "x" * 4999}, set()),
        ({"metadata.sku'; --": {"exists": True}}, set()),
    ]
    for condition, expected in cases:
        assert set(shop.ranked_ids(picture(1), filter=condition)) == expected, condition
        assert {image.id for image in shop.images.list(filter=condition).images} == expected, condition


def test_a_remembered_filter_follows_edits(shop):
    def in_stock():
        return set(shop.ranked_ids(picture(1), filter={"metadata.in_stock": True}))

    assert in_stock() == {1}
    shop.images.update(1, metadata=None)
    shop.images.update(2, metadata={"in_stock": True})
    added = shop.images.add(picture(9), metadata={"in_stock": True})
    shop.images.add(picture(10))
    assert in_stock() == {2, added.id}


def test_dimensions_follow_an_edited_file(shop, tmp_path):
    upright = {"orientation": "portrait", "height": {"gte": 120}}
    assert shop.ranked_ids(picture(1), filter=upright) == [2]
    shop.index(write(tmp_path / "photos", {"a/1.jpg": picture(1, (90, 200))}))
    assert set(shop.ranked_ids(picture(1), filter=upright)) == {1, 2}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    stock = Stock(tmp_path_factory.mktemp("many"))
    ids = stock.add(clustered(MANY, 1), label="common")
    stock.stamp(ids, taken_at=datetime(2020, 5, 1), rating=3, folded_name="a.jpg")
    yield stock
    stock.close()


def allowed_and_steps(stock, cache, spec):
    """How many images a filter allows, and how many instructions SQLite ran to find out."""
    steps, collection = [], stock.collection
    with stock.database.read() as db:
        connection = db.connection.driver_connection  # the next read is given the same one
    connection.set_progress_handler(lambda: steps.append(1), 1)
    allowed = cache.allowed(collection, filters.parse(spec))
    connection.set_progress_handler(None, 1)
    return allowed.by_id.sum(), len(steps)


@pytest.mark.parametrize("spec", BROAD, ids=str)
def test_a_remembered_filter_reads_only_what_changed(many, spec):
    cache = FilterCache(many.database)
    assert allowed_and_steps(many, cache, spec)[0] == MANY
    many.stamp([1])
    allowed, steps = allowed_and_steps(many, cache, spec)
    assert allowed == MANY and 0 < steps < MANY


@pytest.mark.parametrize(
    "spec",
    [
        {"width": {"gt": 1, "lt": 9}},
        {"height": 2},
        {"megapixels": {"gt": 1}},
        {"orientation": "portrait"},
        {"orientation": "square", "label": ["rare", "rarer"]},
        {"width": 1, "taken_at": "1999"},
    ],
    ids=str,
)
def test_a_narrow_filter_does_not_read_every_image(many, spec):
    allowed, steps = allowed_and_steps(many, FilterCache(many.database), spec)
    assert allowed == 0 and 0 < steps < MANY


def test_a_filter_applies_before_candidates_are_cut(library, tmp_path):
    library.index(
        write(
            tmp_path / "photos",
            {f"{'rare' if seed % 10 == 9 else 'common'}/{seed}.jpg": seed for seed in range(40)},
        )
    )
    reply = library.search(picture(0), method="two-phase", candidates=4, filter={"label": "rare"})
    assert [result.label for result in reply.results] == ["rare"] * 4


def test_grouping_gives_the_best_of_each_other_group(shop):
    order = shop.ranked_ids(like=[3])
    best_of_a = next(image_id for image_id in order if image_id in (1, 2))
    assert set(shop.ranked_ids(like=[3], group_by="metadata.sku")) == {best_of_a, 4}
    assert set(shop.ranked_ids(like=[1], group_by="metadata.sku")) == {3, 4}
    uploaded = shop.ranked_ids(shop.images.file(1), group_by="metadata.sku")
    assert (uploaded[0], set(uploaded)) == (1, {1, 3, 4})
    whole = shop.search(picture(50), group_by="metadata.sku").results
    pages = [shop.search(picture(50), group_by="metadata.sku", limit=1, offset=offset) for offset in range(3)]
    assert [page.results[0] for page in pages] == whole and pages[-1].next_offset is None


@pytest.mark.parametrize(
    "condition",
    [
        {"colour": "red"},
        {"metadata.": 1},
        {"label": 3},
        {"label": {}},
        {"label": {"like": "a"}},
        {"label": {"in": "a"}},
        {"label": {"exists": "yes"}},
        {"label": "a\x00"},
        {"width": "wide"},
        {"width": {"gt": None}},
        {"orientation": "tall"},
        {"taken_at": "01/02/2024"},
        {"folder": {"gt": "a"}},
        {"folder": "/a" * 5000},
        {"metadata.a": (1, 2)},
        {"metadata.a": {"eq": {"b": 1}}},
        {"metadata.a": {"gt": True}},
        {"id": list(range(10_001))},
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(sqlite_library, condition):
    with pytest.raises(InvalidRequest, match="filter"):
        sqlite_library.search(picture(1), filter=condition)


def test_contains_sees_all_of_a_long_text(library):
    texts = ["x" * length + " Oak" for length in (0, 194, 195, 196, 197, 5000)]
    for seed, text in enumerate(texts):
        library.images.add(picture(seed), metadata={"about": {"wood": [text]}})
    found = [
        library.images.list(filter={"metadata.about.wood": {"contains": part}}).total
        for part in (" oak", "c", "0")
    ]
    assert found == [len(texts), 0, 0]
