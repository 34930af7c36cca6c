"""Storage under awkward conditions: concurrent users, damaged caches, shared databases, old libraries."""

import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine, event, make_url

from lookalike import Library
from lookalike.library.job_runner import JobRunner
from lookalike.library.jobs import enqueue
from lookalike_indexer.catalog import backup, images, jobs, tables
from lookalike_types.errors import Busy, LimitExceeded, StorageUnavailable
from lookalike_types.reports import Progress
from tests.pictures import picture

SECRET = picture(1, (300, 300), comment=b"a private picture")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_restores_under_a_busy_writer_never_hand_out_an_id_twice(sqlite_library, tmp_path):
    library, stop, ids = sqlite_library, threading.Event(), []
    library.images.add(picture(1))
    library.back_up(tmp_path / "backup")

    def write():
        with closing(backup.Database(backup.sqlite_url(library.settings.data / "lookalike.db"))) as database:
            while not stop.wait(0.001):
                with database.write() as db:
                    ids.append(images.add(db, 1, forgotten=True))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(8):
            wait_for(lambda before=len(ids): len(ids) > before + 2)  # noqa: B008
            library.restore(tmp_path / "backup")
    finally:
        stop.set()
        writer.join()
    assert ids == sorted(set(ids))


def test_a_restore_keeps_the_live_keys_and_sessions_unless_the_index_is_new(sqlite_library, tmp_path):
    def add(library, name):
        with library._store.database.write() as db:
            key = {"name": name, "role": "read", "created": 0, "hash": name.encode(), "signing_secret": b""}
            db.execute(tables.api_keys.insert(), key)
            db.execute(tables.sessions.insert(), {"hash": name.encode(), "key_proof": b"", "expires": 0})

    def stored(library):
        with library._store.database.read() as db:
            return [[row.hash for row in db.execute(table.select())] for table in access]

    access = tables.api_keys, tables.sessions
    add(sqlite_library, "old")
    sqlite_library.back_up(tmp_path / "backup")
    with sqlite_library._store.database.write() as db:
        for table in access:
            db.execute(table.delete())
    add(sqlite_library, "new")
    sqlite_library.restore(tmp_path / "backup")
    assert stored(sqlite_library) == [[b"new"], [b"new"]]
    with Library(tmp_path / "elsewhere") as library:
        library.restore(tmp_path / "backup")
        assert stored(library) == [[b"old"], []]


def test_a_restore_mends_a_database_that_is_damaged_in_its_middle(tmp_path):
    with Library(tmp_path / "data") as library:
        kept = library.images.add(picture(1)).id
        library.back_up(tmp_path / "backup")
    path = tmp_path / "data" / "lookalike.db"
    with closing(sqlite3.connect(path)) as db:
        pages = db.execute("SELECT rootpage FROM sqlite_master WHERE name IN ('images', 'sqlite_sequence')")
        starts = [(page - 1) * 8192 for (page,) in pages]
    with path.open("r+b") as file:
        for start in starts:
            file.seek(start)
            file.write(b"\xff" * 8192)
    with Library(tmp_path / "data") as library:
        with pytest.raises(StorageUnavailable, match="restore a backup"):
            library.images.get(kept)
        library.restore(tmp_path / "backup")
        assert library.images.file(kept) == picture(1)


def test_a_backup_on_a_unc_path_is_written_and_restored(sqlite_library, tmp_path, monkeypatch):
    # On Windows such a path has a URI with a host, which SQLite refuses.
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://nas/share{path.as_posix()}")
    kept = sqlite_library.images.add(picture(1)).id
    sqlite_library.back_up(tmp_path / "backup")
    written = (tmp_path / "backup").read_bytes()
    sqlite_library.images.forget(kept)
    sqlite_library.restore(tmp_path / "backup")
    assert sqlite_library.images.file(kept) == picture(1)
    assert (tmp_path / "backup").read_bytes() == written


@pytest.mark.parametrize("finisher", ["the same library", "a running server", "the next command"])
def test_an_upload_deleted_while_a_reader_is_open_is_erased_afterwards(tmp_path, finisher):
    def erased():
        return not any(b"a private picture" in path.read_bytes() for path in tmp_path.glob("*.db*"))

    with Library(tmp_path) as other, closing(Library(tmp_path)) as library:
        image = library.images.add(SECRET)
        if finisher == "a running server":
            other.start()
        with closing(sqlite3.connect(tmp_path / "lookalike.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM blobs").fetchall()
            library.images.forget(image.id)
            assert not erased()
            if finisher != "the same library":
                library.close()
            reader.rollback()
            if finisher == "the next command":
                Library(tmp_path).close()
            wait_for(lambda: not (tmp_path / "lookalike.db-clear").exists())
            assert erased()


def test_a_preview_damaged_anywhere_is_made_again(sqlite_library):
    library = sqlite_library
    one, other = (library.images.add(picture(seed, (300, 300))).id for seed in (1, 2))
    sound = library.images.thumbnail(one)
    [path] = library.settings.data.rglob("*.preview")
    written = path.stat().st_ino
    assert library.images.thumbnail(one) == sound and path.stat().st_ino == written
    flipped = [sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :] for at in (2, len(sound) // 2, -5)]
    for damaged in [*flipped, sound[:900] + sound[1000:], b"", library.images.thumbnail(other)]:
        path.write_bytes(damaged)
        assert library.images.thumbnail(one) == sound == path.read_bytes()


def test_an_upload_repeats_another_only_if_their_metadata_is_the_same_json(library):
    values = [1, True, 0, False, "1", [1], [True], {"b": 0}, {"b": False}]
    ids = [library.images.add(picture(1), metadata={"a": value, "z": 0}).id for value in values]
    assert [library.images.add(picture(1), metadata={"z": 0, "a": value}).id for value in values] == ids
    assert repr([library.images.get(image_id).metadata["a"] for image_id in ids]) == repr(values)


def test_metadata_with_too_many_values_is_refused(library):
    kept = library.images.add(picture(1), metadata={"a": [7] * 999, "b": 1})
    for metadata in ({"a": list(range(1001))}, {"a": [[{"b": 1, "c": 2}] * 30] * 30}):
        with pytest.raises(LimitExceeded, match="LOOKALIKE_MAX_METADATA_VALUES"):
            library.images.add(picture(2), metadata=metadata)
        with pytest.raises(LimitExceeded, match="LOOKALIKE_MAX_METADATA_VALUES"):
            library.images.update(kept.id, metadata=metadata)
    assert library.images.list(filter={"metadata.a": 7}).images == [kept]


def test_negated_conditions_cost_no_more_where_images_have_long_lists(sqlite_library):
    steps = []

    @event.listens_for(sqlite_library._store.database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    def work(length):
        name = f"lists of {length}"
        metadata = {f"k{number}": list(range(1 if number else length)) for number in range(100)}
        for seed in range(5):
            sqlite_library.images.add(picture(seed), collection=name, metadata=metadata)
        steps.clear()
        conditions = {f"metadata.k{number}": {"ne": -1} for number in range(100)}
        assert sqlite_library.images.list(collection=name, filter=conditions).total == 5
        return len(steps)

    assert 0 < work(900) < 2 * work(1)


def test_the_job_queue_is_bounded(library, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WAITING", 3)
    waiting = [library.jobs.submit(excludes=[f"{number}"]) for number in range(3)]
    with pytest.raises(Busy, match="queue is full"):
        library.jobs.submit(excludes=["one more"])
    assert library.jobs.submit(excludes=["0"]).id == waiting[0].id
    library.jobs.cancel(waiting[0].id)
    assert library.jobs.submit(excludes=["one more"]).state == "queued"


def test_a_job_of_any_kind_reports_progress_and_can_be_cancelled(library):
    store, ended = library._store, threading.Event()

    def endless(job, progress):
        try:
            while not ended.wait(0.01):
                progress(Progress("comparing", job.options["done"], 10))
        finally:
            ended.set()

    job = enqueue(store, store.collection("default"), "duplicates", {"done": 3}, file=b"given")
    with closing(JobRunner(store.database, {"duplicates": endless})):
        wait_for(lambda: library.jobs.get(job.id).done == 3)
        cancelled = library.jobs.cancel(job.id)
        wait_for(ended.is_set)
    assert (cancelled.kind, cancelled.state, cancelled.stage) == ("duplicates", "cancelled", "comparing")
    with store.database.read() as db:
        assert jobs.file_of(db, job.id) is None


def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(StorageUnavailable, match=r"SQLite 3\.35 or newer, and this Python has 3\.31\.1"):
        Library(tmp_path)


def run_sql(url, *statements):
    engine = create_engine(url)
    with engine.begin() as db:
        results = [db.exec_driver_sql(statement) for statement in statements]
        rows = results[-1].all() if results[-1].returns_rows else None
    engine.dispose()
    return rows


def check_works(data, url):
    for seed in (1, 2):  # made, then opened again
        with Library(data, database_url=url) as library:
            added = library.images.add(picture(seed))
            assert library.ranked_ids(picture(seed), method="fusion")[0] == added.id
            assert library.status().images == seed
            library.check_health()


def in_schema(url, path):
    return make_url(url).update_query_dict({"options": f"-csearch_path={path}"}).render_as_string(False)


@pytest.mark.parametrize("theirs", ["ae1027a6acf", "0001"])
def test_another_applications_alembic_table_is_left_to_it(tmp_path, database_url, theirs):
    url = database_url or backup.sqlite_url(tmp_path / "shared.db")
    run_sql(
        url,
        "CREATE TABLE alembic_version (version_num text)",
        f"INSERT INTO alembic_version VALUES ('{theirs}')",
    )
    check_works(tmp_path, url)
    assert run_sql(url, "SELECT * FROM alembic_version") == [(theirs,)]


def test_clashing_tables_are_refused_and_a_schema_keeps_them_apart(tmp_path, postgresql_url):
    run_sql(
        postgresql_url,
        "CREATE EXTENSION vector; CREATE TABLE images (name text)",
        "CREATE TABLE alembic_version (version_num text)",
    )
    with pytest.raises(StorageUnavailable, match=r"\(images\).*search_path"):
        Library(tmp_path, database_url=postgresql_url)
    with pytest.raises(StorageUnavailable, match="CREATE SCHEMA"):
        Library(tmp_path, database_url=in_schema(postgresql_url, "ours"))
    run_sql(postgresql_url, "CREATE SCHEMA ours")
    check_works(tmp_path, in_schema(postgresql_url, "ours"))
    assert run_sql(postgresql_url, "SELECT * FROM alembic_version UNION SELECT * FROM images") == []


def test_pgvector_can_live_in_a_schema_of_its_own(tmp_path, postgresql_url):
    run_sql(postgresql_url, 'CREATE SCHEMA "My extensions"; CREATE EXTENSION vector SCHEMA "My extensions"')
    check_works(tmp_path, postgresql_url)
    run_sql(postgresql_url, "CREATE SCHEMA newer")  # one that comes first on the path hides no index
    with Library(tmp_path, database_url=in_schema(postgresql_url, "newer,public")) as library:
        assert library.status().images == 2
