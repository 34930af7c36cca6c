"""What only PostgreSQL does. Most other tests run on it too, through the `library` fixture."""

import importlib.util
import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import create_engine, insert, make_url

from benchmarks.processes import eventually, run, run_json, server
from lookalike import Library
from lookalike.background import BackgroundTasks
from lookalike.search.index import Indexes
from lookalike_indexer.catalog import collections, filters, images, postgresql, tables, vectors
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_types.errors import Conflict, InvalidRequest, NotFound, StorageUnavailable
from tests import pictures
from tests.needs import need
from tests.vector_stock import method_of

API = "/api/v1"
SECRET = "hunter2hunter2"


@pytest.fixture(autouse=True)
def _driver():
    need(importlib.util.find_spec("psycopg"), "psycopg, from the `cluster` extra")


@contextmanager
def administering(url):
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        yield db
    engine.dispose()


class Cloud:
    """Clustered vectors put straight into the catalog, and NumPy's answers about them."""

    def __init__(self, database, descriptor, cache):
        self.database, self.descriptor, self.background = database, descriptor, BackgroundTasks()
        self.finder = Indexes(database, cache, self.background)
        self.chance = np.random.default_rng(0)
        self.centres = self.chance.normal(size=(40, descriptor.size))
        self.points = np.empty((0, descriptor.size), np.float32)  # image n is row n - 1

    @property
    def collection(self):
        with self.database.write() as db:
            return collections.ensure(db, "default")

    def draw(self, number):
        around = self.centres[self.chance.integers(len(self.centres), size=number)]
        return self.descriptor.as_stored(around + 0.5 * self.chance.normal(size=around.shape))

    def add(self, points):
        ids, collection = range(len(self.points) + 1, len(self.points) + len(points) + 1), self.collection
        facts = {"size": 1, "width": 1, "height": 1, "media_type": "image/png"}
        with self.database.write() as db:
            stamp = {"collection_id": collection.id, "revision": collections.next_revision(db, collection.id)}
            db.execute(insert(tables.contents), [{"id": n, "hash": b"%d" % n, **facts} for n in ids])
            rows = [{"id": n, "content_id": n, "user_label": str(n % 10), **stamp} for n in ids]
            db.execute(insert(tables.images), rows)
            encoded = {n: [self.descriptor.encode(point)] for n, point in zip(ids, points, strict=True)}
            vectors.store(db, [self.descriptor], encoded)
        self.points = np.concatenate((self.points, points))

    def nearest(self, queries, count, spec=None, effort="usual"):
        return self.finder.nearest(
            self.collection, self.descriptor, queries, count, filters.parse(spec), effort
        )

    def truth(self, query, count, keep=lambda ids: ids > 0):
        ids, distances = np.arange(1, len(self.points) + 1), np.linalg.norm(self.points - query, axis=1)
        order = np.lexsort((ids, distances))
        order = order[keep(ids[order])][:count]
        return ids[order], distances[order]

    def update(self):
        self.finder.update(self.collection, [method_of(self.descriptor)])

    def indexes(self):
        """Each index of cells, with the number of times that searches have used it."""
        self.database.close()  # a connection reports its statistics when it ends
        with self.database.read() as db:
            listed = "SELECT indexrelname, idx_scan FROM pg_stat_user_indexes WHERE indexrelname ^@ 'cells'"
            return dict(db.exec_driver_sql(listed).all())


@pytest.fixture
def cloud(request, postgresql_url, tmp_path):
    with closing(Database(postgresql_url)) as database:
        made = Cloud(database, Descriptor("cloud", 1, 12, None, getattr(request, "param", "<f2")), tmp_path)
        yield made
        made.background.wait()


@pytest.fixture
def small_cells(monkeypatch):
    # Otherwise a search that comes soon after one build starts no other.
    monkeypatch.setattr("lookalike.search.index.lifecycle.BACKOFF_FACTOR", 0)
    monkeypatch.setattr("lookalike.search.index.postgresql.PgvectorIndex.min_images", 1000)


@pytest.mark.parametrize("cloud", ["<f2", "<f4"], indirect=True)
def test_cells_give_full_lists_and_exact_is_exact(cloud, small_cells):
    cloud.add(cloud.draw(6000))
    cloud.add(np.repeat(cloud.points[:1], 30, axis=0))
    cloud.update()
    queries = cloud.draw(4)  # few enough to be answered inside the database
    for spec, keep in [
        (None, lambda ids: ids > 0),
        ({"label": {"ne": "3"}}, lambda ids: ids % 10 != 3),
        ({"label": "3"}, lambda ids: ids % 10 == 3),
        ({"id": {"lte": 5}}, lambda ids: ids <= 5),
        ({"label": "none"}, lambda ids: ids < 0),
    ]:
        usual, exact = (cloud.nearest(queries, 1000, spec, effort) for effort in ("usual", "exact"))
        recalled = []
        for query, quick, slow in zip(queries, usual, exact, strict=True):
            ids, distances = cloud.truth(query, 1000, keep)
            assert set(slow.ids) == set(ids)
            np.testing.assert_allclose(slow.distances, distances, rtol=1e-5)
            assert len(set(quick.ids)) == len(ids) and keep(quick.ids).all()
            assert (np.diff(quick.distances) >= 0).all()
            recalled += np.isin(ids[:20], quick.ids[:20]).tolist()
        assert sum(recalled) >= 0.95 * len(recalled)
    eventually(lambda: sum(cloud.indexes().values()) >= 2 * len(queries), 20)  # for the two widest
    for effort in ("close", "usual", "exact"):
        [found] = cloud.nearest(cloud.points[:1], 5, effort=effort)
        assert found.ids.tolist() == [1, 6001, 6002, 6003, 6004] and not found.distances.any()


@pytest.mark.parametrize(("number", "effort"), [(20, "close"), (300, "usual"), (300, "exact")])
def test_many_queries_are_answered_in_their_order(cloud, small_cells, monkeypatch, number, effort):
    monkeypatch.setattr(vectors, "BATCH", 400)
    cloud.add(cloud.draw(1500))
    cloud.update()
    found = cloud.nearest(cloud.points[:number], 3, {"label": {"ne": "0"}}, effort)
    firsts = [(near.ids[0], near.distances[0]) for n, near in enumerate(found, 1) if n % 10]
    assert firsts == [(n, 0) for n in range(1, number + 1) if n % 10]
    assert all(len(near.ids) == 3 and (near.ids % 10).all() for near in found)


def test_cells_follow_the_collection_and_come_back_when_dropped(cloud, small_cells):
    cloud.add(cloud.draw(1100))
    cloud.update()
    [first] = cloud.indexes()

    cloud.add(cloud.draw(1))
    with cloud.database.write() as db:
        images.mark_changed(db, 1, tables.images.c.id == 7, missing=True)
    gone, new = cloud.nearest(cloud.points[[6, -1]], 5)
    assert 7 not in gone.ids and new.ids[0] == 1101
    cloud.update()
    assert list(cloud.indexes()) == [first]

    cloud.add(cloud.draw(1500))
    with ThreadPoolExecutor() as servers:
        list(servers.map(lambda _: cloud.update(), range(3)))
    [second] = cloud.indexes()
    assert second != first
    with cloud.database.write() as db:
        assert db.exec_driver_sql("SELECT count(*) FROM embeddings").scalar() == 2600
        db.exec_driver_sql(f"DROP INDEX {second}")
    assert cloud.nearest(cloud.points[-1:], 5)[0].ids[0] == 2601
    cloud.background.wait()
    assert len(cloud.indexes()) == 1

    collection = cloud.collection
    with cloud.database.write() as db:
        collections.remove(db, collection.id)
        assert not db.exec_driver_sql("SELECT 1 FROM embeddings").all()
    cloud.finder.drop(collection)
    cloud.background.wait()
    assert not cloud.indexes()
    with pytest.raises(NotFound):
        cloud.finder.nearest(collection, cloud.descriptor, cloud.points[:1], 5, None, "usual")


def test_servers_that_start_and_write_together_see_their_own_writes(postgresql_url, tmp_path):
    def add_and_find(number):
        with Library(tmp_path / str(number), database_url=postgresql_url) as library:
            for seed in range(10 * number, 10 * number + 5):
                added = library.images.add(pictures.picture(seed))
                assert library.search(pictures.picture(seed)).results[0].id == added.id
                if seed % 2:
                    library.images.forget(added.id)

    with ThreadPoolExecutor() as servers:
        list(servers.map(add_and_find, range(4)))
    with Library(tmp_path, database_url=postgresql_url) as library:
        assert len(library.search(pictures.picture(0)).results) == library.status().images == 12


def found_by(client, seed):
    reply = client.post(f"{API}/search/upload", files={"image": pictures.picture(seed)}, data={"limit": 100})
    return reply.raise_for_status().json()["results"]


def upload(client, seed):
    return client.post(f"{API}/images", files={"image": pictures.picture(seed)})


def is_done(client, job):
    found = client.get(f"{API}/jobs/{job['id']}").json()
    assert found["state"] in ("queued", "running", "done"), found
    return found["state"] == "done"


def test_two_servers_share_one_database(postgresql_url, tmp_path, photos):
    settings = {"database_url": postgresql_url, "allowed_folders": photos, "workers": 1}
    with server(tmp_path / "one", **settings) as one, server(tmp_path / "other", **settings) as other:
        assert found_by(one, 0) == found_by(other, 0) == []
        job = one.post(f"{API}/jobs", json={"folder": str(photos)}).json()
        eventually(lambda: is_done(other, job))
        assert len(found_by(one, 0)) == 12 and found_by(one, 0) == found_by(other, 0)

        for seed, writer, reader in ((50, one, other), (51, other, one)):
            added = upload(writer, seed).json()
            place = f"{API}/images/{added['id']}"
            assert found_by(reader, seed)[0]["id"] == added["id"]
            assert reader.get(added["file_url"]).content == pictures.picture(seed)
            assert reader.get(added["thumbnail_url"]).status_code == 200
            writer.patch(place, json={"label": "new"})
            assert found_by(reader, seed)[0]["label"] == "new"
            writer.delete(place)
            assert len(found_by(reader, seed)) == 12
            assert reader.get(added["thumbnail_url"]).status_code == 404
    assert not [path for path in tmp_path.rglob("*") if path.suffix == ".db"]


@pytest.fixture
def own_postgresql():
    """A function that starts or stops a server which no other test uses, and gives its URL."""
    need(os.environ.get("TEST_POSTGRESQL_BIN"), "PostgreSQL's programs, in TEST_POSTGRESQL_BIN")
    with tempfile.TemporaryDirectory() as folder:

        def control(verb):
            said = subprocess.check_output(
                [Path(__file__).parents[1] / ".ci/postgresql", verb, folder], text=True
            )
            return said and shlex.split(said)[1].partition("=")[2]

        try:
            yield control
        finally:
            control("stop")


def test_a_server_outlives_a_crash_of_postgresql(own_postgresql, tmp_path):
    url = own_postgresql("start")
    folder = pictures.write(tmp_path / "photos", {f"{number}.jpg": 100 + number for number in range(60)})
    with server(tmp_path / "data", database_url=url, allowed_folders=folder, workers=1) as client:
        added = upload(client, 1).json()
        assert found_by(client, 1)[0]["id"] == added["id"]
        job = client.post(f"{API}/jobs", json={"folder": str(folder)}).json()
        eventually(lambda: client.get(f"{API}/jobs/{job['id']}").json()["state"] != "queued")
        own_postgresql("stop")

        for reply in (
            client.get("/healthz"),
            upload(client, 2),
            client.post(f"{API}/search", json={"like": [1]}),
        ):
            assert (reply.status_code, reply.json()["code"]) == (503, "storage_unavailable")
            assert make_url(url).password not in reply.text

        own_postgresql("start")
        assert client.get(added["file_url"]).content == pictures.picture(1)
        assert upload(client, 2).is_success
        eventually(lambda: is_done(client, job))
        assert len(found_by(client, 1)) == 62
    assert make_url(url).password not in client.log.read_text() and "Traceback" not in client.log.read_text()


def test_transfer_keeps_everything_and_describes_nothing(sqlite_library, postgresql_url, photos, tmp_path):
    source, data = sqlite_library, sqlite_library.settings.data
    with pytest.raises(InvalidRequest, match="is empty"):
        source.transfer(postgresql_url)
    pictures.write(photos, {"broken.jpg": b"no picture", os.fsdecode(b"caf\xe9.jpg"): 40})
    source.index(photos)
    source.images.update(2, label="mine", metadata={"price": 4.5, "tags": ["é", None]})
    source.images.forget(3)
    kept = source.images.add(pictures.picture(50), collection="shop", external_id="sku")
    destroyed = source.images.add(pictures.picture(51), collection="gone")
    source.collections.delete("gone")

    reply = run_json(data, "transfer", database_url=postgresql_url)
    assert reply == {"images": 13, "collections": {"default": 12, "shop": 1}}
    with Library(tmp_path / "elsewhere", database_url=postgresql_url) as target:
        assert target.collections.list() == source.collections.list()
        assert target.collections.failures() == source.collections.failures()
        assert target.images.list() == source.images.list()
        assert [image.id for image in target.images.list(filter={"metadata.price": {"gt": 4}}).images] == [2]
        assert target.images.file(kept.id) == pictures.picture(50)
        for method in ("fusion", "two-phase", "copy"):
            assert target.ranked_ids(like=[1], method=method) == source.ranked_ids(like=[1], method=method)
        report = target.index()
        assert (report.unchanged, report.described) == (12, 0)
        assert target.images.add(pictures.picture(52), collection="new").id == destroyed.id + 1
    assert "already holds an index" in run(data, "transfer", postgresql_url, status=1).stderr


def test_an_interrupted_transfer_leaves_nothing(sqlite_library, postgresql_url, photos):
    def interrupt(progress):
        if progress.stage == "copying images":
            raise KeyboardInterrupt

    sqlite_library.index(photos)
    with pytest.raises(KeyboardInterrupt):
        sqlite_library.transfer(postgresql_url, interrupt)
    assert sqlite_library.transfer(postgresql_url) == {"default": 12}
    with pytest.raises(Conflict):
        sqlite_library.transfer(postgresql_url)


@pytest.mark.parametrize(
    ("url", "error", "says"),
    [
        ("postgresql://me:{secret}@127.0.0.1:{port}/db", StorageUnavailable, "check the server"),
        ("postgres://me@127.0.0.1:{port}/db?password={secret}", StorageUnavailable, "check the server"),
        ("postgresql://me:my@{secret}@127.0.0.1:{port}/db", InvalidRequest, "%40"),
        ("postgresql://me:{secret}/db", InvalidRequest, "must look like"),
        ("mysql://me:{secret}@127.0.0.1:{port}/db", InvalidRequest, "must look like"),
        ("me:{secret}", InvalidRequest, "must look like"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, error, says):
    with socket.socket() as closed, pytest.raises(error, match=says) as raised:
        closed.bind(("127.0.0.1", 0))
        Database(url.format(secret=SECRET, port=closed.getsockname()[1]))
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setitem(postgresql.CONNECTION_DEFAULTS, "connect_timeout", "2")
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(StorageUnavailable, match="timeout"):
        Database(f"postgresql://me@127.0.0.1:{mute.getsockname()[1]}/db")


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StorageUnavailable, match="`cluster` extra"):
        Database("postgresql://me@127.0.0.1/db")


def test_too_old_a_pgvector_is_named(postgresql_url, monkeypatch):
    monkeypatch.setattr(postgresql, "OLDEST_PGVECTOR", (99, 0))
    with pytest.raises(StorageUnavailable, match=r"needs pgvector 99\.0 or newer"):
        Database(postgresql_url)


def test_an_ordinary_user_is_told_what_to_ask_for(postgresql_url):
    url = make_url(postgresql_url).set(username=f"user_{secrets.token_hex(6)}", password=SECRET)
    with administering(postgresql_url) as db:
        db.exec_driver_sql(f"CREATE ROLE {url.username} LOGIN PASSWORD '{SECRET}'")
        try:
            for says, remedy in [
                ("CREATE EXTENSION vector", "CREATE EXTENSION vector"),
                ("its owner", f"ALTER DATABASE {url.database} OWNER TO {url.username}"),
            ]:
                with pytest.raises(StorageUnavailable, match=says):
                    Database(url.render_as_string(hide_password=False))
                db.exec_driver_sql(remedy)
            with closing(Database(url.render_as_string(hide_password=False))) as database:
                database.ping()
        finally:
            db.exec_driver_sql(f"REASSIGN OWNED BY {url.username} TO CURRENT_USER; DROP ROLE {url.username}")
