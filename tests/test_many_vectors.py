"""Images with several vectors, or with any number of local features, in both kinds of database."""

import io
import secrets

import numpy as np
import pytest
from PIL import Image
from skimage import data
from sqlalchemy import exc, text

from lookalike.search.index import inverted_lists, lifecycle
from lookalike.search.index.local import LocalFeatureIndex
from lookalike_indexer.catalog import filters
from lookalike_indexer.features.descriptor import Descriptor, InvertedLists, LocalDescriptor
from tests.vector_stock import SIZE, Stock, clustered

WORDS = 50
PAIRS = Descriptor("pairs", 1, 2 * SIZE, None, parts=2)


def invert(ids, records):
    """Each byte of a record is a feature."""
    codes = np.frombuffer(b"".join(records), np.uint8)
    owners = np.repeat(ids, list(map(len, records))).astype(np.uint32)
    order = np.argsort(codes % WORDS, kind="stable")
    offsets = np.searchsorted(codes[order] % WORDS, np.arange(WORDS + 1))
    return InvertedLists(
        offsets, owners[order], codes[order].astype(np.uint64), np.stack([codes[order]] * 3, 1)
    )


BYTES = LocalDescriptor("bytes", 1, None, invert)


def records(count, seed):
    chance = np.random.default_rng(seed)
    return [chance.bytes(size) for size in chance.integers(0, 9, count)]


@pytest.fixture
def opened(tmp_path, database_url, monkeypatch):
    """Opens the catalog as a process would. On PostgreSQL each is a server with a cache of its own."""
    monkeypatch.setattr(LocalFeatureIndex, "min_images", 100)
    monkeypatch.setattr(lifecycle, "BACKOFF_FACTOR", 0)
    stocks = []

    def open_stock(descriptor):
        folder = tmp_path / (secrets.token_hex(4) if database_url else "data")
        stocks.append(Stock(folder, descriptor, url=database_url))
        return stocks[-1]

    yield open_stock
    for stock in stocks:
        stock.close()


def features_found(stock, where=None):
    found = []
    for lists, allowed in stock.indexes.postings(stock.collection, BYTES, filters.parse(where)):
        assert (np.repeat(np.arange(WORDS), np.diff(lists.offsets)) == lists.codes % WORDS).all()
        assert (lists.codes == lists.tags.T).all()
        keep = allowed[lists.ids]
        found += zip(lists.ids[keep].tolist(), lists.codes[keep].tolist(), strict=True)
    return sorted(found)


def features_of(truth):
    return sorted((image, code) for image, record in truth.items() for code in record)


def test_local_features_follow_every_change_and_filter_in_every_process(opened):
    stock, other = opened(BYTES), opened(BYTES)
    assert features_found(stock) == []
    chance = np.random.default_rng(0)
    for step, count in enumerate([1, 30, 2, 300, 1, 1, 5, 80, 3]):
        labelled = stock.add(records(count, step), label=str(step))
        assert features_found(stock, {"label": str(step)}) == features_of(
            {i: stock.truth[i] for i in labelled}
        )
        stock.edit([int(chance.choice(list(stock.truth)))], records(1, 100 + step))
        stock.forget([int(chance.choice(list(stock.truth)))])
        for each in (stock, other):
            assert features_found(each) == features_of(stock.truth)
            each.background.wait()
    files = stock.files(), other.files()
    for each in (stock, other, stock):
        each.update()
        assert features_found(each) == features_of(stock.truth)
    assert (stock.files(), other.files()) == files and all(len(own) == 1 for own in files)
    some = list(stock.truth)[:3]
    assert stock.indexes.records(BYTES, np.array([*some, 10**6])) == [*map(stock.truth.get, some), None]


@pytest.mark.parametrize("count", [50, 1500], ids=["scanned", "in cells"])
def test_an_image_is_as_near_as_its_nearest_part(opened, database_url, monkeypatch, count):
    index = "postgresql.PgvectorIndex" if database_url else "local.LocalVectorIndex"
    monkeypatch.setattr(f"lookalike.search.index.{index}.min_images", 300)
    stock = opened(PAIRS)
    stock.add(clustered(2 * count, 1).reshape(count, -1))
    stock.update()
    stock.edit([3], np.tile(clustered(1, 2), 2))
    ids, stored = np.array(list(stock.truth)), np.array(list(stock.truth.values()))
    for queries in (PAIRS.split(stored[:3]), PAIRS.split(stored[:3])[-2:]):
        for query, found in zip(queries, stock.nearest(queries, 20, effort="exact"), strict=True):
            distances = np.linalg.norm(PAIRS.split(stored) - query, axis=1).reshape(-1, 2).min(axis=1)
            assert found.ids.tolist() == ids[np.lexsort((ids, distances))[:20]].tolist()
    assert [near.ids[0] for near in stock.nearest(PAIRS.split(stored[:2]), 1)] == [1, 1, 2, 2]
    np.testing.assert_array_equal(stock.indexes.vectors(stock.collection, PAIRS, ids[::-1]), stored[::-1])


@pytest.mark.parametrize("merged_bytes", [15, 400, 10**6])
def test_a_file_written_in_pieces_holds_what_one_sort_gives(tmp_path, monkeypatch, merged_bytes):
    monkeypatch.setattr(inverted_lists, "MERGED_BYTES", merged_bytes)
    stored, ids = [*records(90, 0), *[b""] * 10], np.arange(100)
    runs = [(ids[at : at + 10], invert(ids[at : at + 10], stored[at : at + 10])) for at in range(0, 100, 10)]
    with open(tmp_path / "file", "x+b") as file:
        inverted_lists.write(file, io.BytesIO(), runs, lambda: None)
        file.seek(0)
        image_ids, lists = inverted_lists.read(file)
    for found, expected in zip((image_ids, *lists), (ids, *invert(ids, stored)), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_a_reading_connection_refuses_to_write(opened):
    database, change = opened(PAIRS).database, text("UPDATE collections SET clusters = 1")
    for _ in range(2):
        with database.read() as db, pytest.raises(exc.DBAPIError, match=r"read-?only"):
            db.execute(change)
        with database.write() as db:
            db.execute(change)


def test_objects_are_found_alike_in_memory_and_in_a_file(library, another_library, monkeypatch):
    photos = {
        name: Image.fromarray(getattr(data, name)()) for name in ("astronaut", "coffee", "chelsea", "rocket")
    }
    added = {name: library.images.add(jpeg(photo), label=name).id for name, photo in photos.items()}
    query = jpeg(photos["coffee"].rotate(30, expand=True).crop((100, 100, 550, 500)))

    def found(by, **options):
        return by.search(query, method="object", verified=True, **options).results

    in_memory = found(library)
    assert [result.id for result in in_memory] == [added["coffee"]]
    monkeypatch.setattr(LocalFeatureIndex, "min_images", 2)
    library.index()
    assert len(list(library.settings.data.glob("cache/**/local/*"))) == 1
    assert found(library) == found(another_library) == in_memory
    assert found(another_library, filter={"label": {"ne": "coffee"}}) == []
    library.images.forget(added["coffee"])
    later = library.images.add(jpeg(photos["coffee"].resize((450, 300))))
    assert [result.id for result in found(another_library)] == [later.id]


def jpeg(photo):
    saved = io.BytesIO()
    photo.save(saved, "JPEG")
    return saved.getvalue()
