"""The database is the truth: its schema, uploads, caches and backups."""

import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lookalike import Library
from lookalike_indexer.catalog.backup import sqlite_url
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.tables import SCHEMA_VERSION, schema
from lookalike_types.errors import Conflict, LimitExceeded, LookalikeError, NotFound, StorageUnavailable
from tests.pictures import picture, write


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_make_the_schema_that_the_code_expects(tmp_path):
    with closing(Database(sqlite_url(tmp_path / "new.db"))) as database, database.read() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == SCHEMA_VERSION
        assert compare_metadata(context, schema) == []
        # Alembic cannot see an index on an expression, and loses it when it rebuilds the table.
        assert db.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = 'images_by_label'").all()


def test_a_newer_or_damaged_database_is_refused_and_left_alone(tmp_path):
    Library(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "lookalike.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageUnavailable, match="newer Lookalike"):
        Library(tmp_path)
    other = write(tmp_path / "other", {"lookalike.db": b"something else" * 100})
    with pytest.raises(StorageUnavailable, match="backup"):
        Library(other)
    assert (other / "lookalike.db").read_bytes() == b"something else" * 100


@pytest.mark.parametrize("name", ["what?", "100%41", "a#b c", "caf\u00e9"])
def test_the_data_folder_can_have_any_name(tmp_path, name):
    with Library(tmp_path / name) as library:
        library.images.add(picture(1))
        library.back_up(tmp_path / name / "copy")
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name / "lookalike.db").exists()


def test_uploads_repeat_replace_and_never_merge(library):
    first = library.images.put(picture(1), label="x", metadata={"n": 1})
    assert library.images.put(picture(1), label="x", metadata={"n": 1}) == (first.image, False)
    one, two = (library.images.add(picture(1), external_id=name, label="kept") for name in ("one", "two"))
    assert len({first.image.id, one.id, two.id}) == 3
    replaced = library.images.add(picture(2, (50, 60)), external_id="one", metadata={"n": 2})
    assert (replaced.id, replaced.width, replaced.label, replaced.metadata) == (one.id, 50, "kept", {"n": 2})
    assert [library.images.file(image.id) for image in (one, two)] == [picture(2, (50, 60)), picture(1)]
    with pytest.raises(Conflict):
        library.images.update(two.id, external_id="one")
    with pytest.raises(LimitExceeded, match="LOOKALIKE_MAX_METADATA_KB"):
        library.images.update(two.id, metadata={"text": "x" * 70_000})
    library.images.forget(two.id)
    assert library.images.add(picture(3), external_id="two").id > two.id


@pytest.mark.parametrize("how", ["forget", "replace", "delete the collection"])
def test_a_deleted_upload_leaves_no_trace_unless_it_is_shared(sqlite_library, how):
    library, secret = sqlite_library, picture(1, (300, 300), comment=b"a private picture")

    def traces():
        files = [path for path in library.settings.data.rglob("*") if path.is_file()]
        return [
            path.name
            for path in files
            if b"a private picture" in path.read_bytes() or path.read_bytes() == preview
        ]

    one, two = (library.images.add(secret, external_id=name).id for name in ("one", "two"))
    preview = library.images.thumbnail(one)
    library.images.forget(one)
    assert library.images.file(two) == secret and len(traces()) == 2
    if how == "forget":
        library.images.forget(two)
    elif how == "replace":
        library.images.add(picture(2), external_id="two")
    else:
        library.collections.delete("default")
    assert traces() == []


def test_caches_can_be_deleted_or_damaged(sqlite_library, photos):
    library = sqlite_library
    library.index(photos)
    upload = library.images.add(picture(50)).id
    before = [library.images.thumbnail(image_id) for image_id in (1, upload)]
    for path in (library.settings.data / "cache").rglob("*.preview"):
        path.write_bytes(path.read_bytes()[:100])
    assert [library.images.thumbnail(image_id) for image_id in (1, upload)] == before
    shutil.rmtree(library.settings.data / "cache")
    assert [library.images.thumbnail(image_id) for image_id in (1, upload)] == before


def test_a_backup_taken_while_indexing_restores_whole(sqlite_library, tmp_path):
    library = sqlite_library
    upload = library.images.add(picture(500), metadata={"kept": True}).id
    folder = write(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(60)})
    indexer = threading.Thread(
        target=lambda: [library.index(folder, collection=f"c{turn}") for turn in range(4)]
    )
    indexer.start()
    backups = []
    while indexer.is_alive() or not backups:
        backups.append(tmp_path / f"backup-{len(backups)}")
        library.back_up(backups[-1])
    indexer.join()
    for backup in backups[:: max(1, len(backups) // 4)]:
        with Library(tmp_path / f"from-{backup.name}") as restored:
            restored.restore(backup)
            assert restored.images.file(upload) == picture(500)
            for info in restored.collections.list():
                assert len(restored.ranked_ids(picture(1), collection=info.name)) == info.images


def test_a_restore_under_a_running_library_mixes_nothing_and_reuses_no_id(sqlite_library, tmp_path):
    library = sqlite_library
    kept = library.images.add(picture(1)).id
    library.back_up(tmp_path / "backup")
    lost = library.images.add(picture(2)).id
    assert library.ranked_ids(picture(2)) == [lost, kept]
    with Library(library.settings.data) as other:
        other.restore(tmp_path / "backup")
        later = [other.images.add(picture(seed)).id for seed in (3, 4)]
    assert lost not in later
    assert sorted(library.ranked_ids(picture(2))) == [kept, *later]
    with pytest.raises(NotFound):
        library.images.get(lost)


def test_backups_overwrite_nothing_and_bad_ones_change_nothing(sqlite_library, tmp_path):
    library = sqlite_library
    library.images.add(picture(1))
    library.back_up(tmp_path / "good")
    with pytest.raises(Conflict):
        library.back_up(tmp_path / "good")
    write(tmp_path, {"cut": (tmp_path / "good").read_bytes()[:50_000], "empty": b"", "photo": 1})
    for name in ("cut", "empty", "photo", "absent"):
        with pytest.raises(LookalikeError, match="Nothing was changed"):
            library.restore(tmp_path / name)
    assert library.status().images == 1


def test_an_id_from_a_column_of_floats_names_its_image(library):
    added = library.images.add(picture(1))
    assert library.images.get(float(added.id)).id == added.id
    with pytest.raises(NotFound):
        library.images.get(added.id + 0.5)
