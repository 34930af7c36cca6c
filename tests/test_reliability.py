"""Short versions of the trials in benchmarks/reliability, with real processes."""

import os
import signal
import sqlite3

import psutil
import pytest
from sqlalchemy import event

from benchmarks.processes import eventually, run_json, start
from benchmarks.reliability import churn, conformance, crashes, limits
from lookalike import Library
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.sync.describe import Described, Recipe
from lookalike_indexer.sync.workers import CRASHED, LocalWorkers, Pipeline, Task
from lookalike_types.errors import LookalikeError, StorageFull
from tests.needs import need
from tests.pictures import picture, write


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    files = {f"{seed // 100:02}/{seed}.jpg": seed for seed in range(1000)}
    return write(tmp_path_factory.mktemp("many"), files)


def test_kill_9_then_one_more_run_gives_the_same_index(many, tmp_path):
    crashes.kills(many, tmp_path, 4)


def test_a_killed_import_resumes_with_nothing_lost_or_doubled(many, tmp_path):
    crashes.killed_imports(many, tmp_path, 1)


def test_ctrl_c_leaves_no_worker_and_the_next_run_resumes(many, tmp_path):
    crashes.interrupt(many, tmp_path)


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(many, tmp_path):
    crashes.full_disk(many, tmp_path, 1)


def test_clients_and_two_indexers_share_one_database(many, tmp_path, database_url):
    churn.churn(many / "00", tmp_path, 8, 5, database_url)


def test_limits_hold_under_a_memory_cap(tmp_path):
    need(hasattr(psutil, "RLIMIT_DATA"), "Linux's resource limits")
    limits.limits(tmp_path, 4, 20)


def test_the_api_does_what_its_document_says(photos, tmp_path):
    conformance.conformance(photos, tmp_path, 8, "examples,fuzzing")


def test_a_full_database_refuses_an_upload_whole_and_still_searches(sqlite_library):
    kept = sqlite_library.images.add(picture(1)).id
    for seed in range(300):  # enough that the first search has a large fit to store
        sqlite_library.images.add(picture(seed + 10))
    engine = sqlite_library._store.database.engine
    engine.dispose()
    event.listen(
        engine, "connect", lambda db, _: sqlite3.Connection.execute(db, "PRAGMA max_page_count = 1").close()
    )
    with pytest.raises(StorageFull, match="free some space"):
        sqlite_library.images.add(picture(2, (500, 500), "PNG"))
    found = sqlite_library.ranked_ids(picture(1))
    assert (found[0], len(found)) == (kept, 301)


def test_a_file_that_kills_its_decoder_costs_only_itself():
    def fatal_on_narrow_pictures(sample):
        if sample.pixels.shape[1] == 13:
            os.kill(os.getpid(), signal.SIGKILL)
        return sample.pixels[0, 0].astype("float32")

    workers = LocalWorkers(2)
    pipeline = Pipeline(
        workers, Recipe((Descriptor("fatal", 1, 3, fatal_on_narrow_pictures),), 10**6), lambda _: None
    )
    tasks = [Task(seed, picture(seed, (13 if seed == 5 else 20, 20)), 1) for seed in range(30)]
    try:
        outcomes = dict(item for batch in pipeline.run(tasks, len(tasks)) for item in batch)
    finally:
        workers.reset()
    assert outcomes.pop(5) == CRASHED
    assert len(outcomes) == 29 and all(isinstance(outcome, Described) for outcome in outcomes.values())


def test_workers_that_die_on_any_picture_blame_no_file():
    workers = LocalWorkers(1)
    fatal = Descriptor("fatal", 1, 3, lambda _: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(LookalikeError, match="any picture"):
        list(Pipeline(workers, Recipe((fatal,), 10**6), lambda _: None).run([Task(0, picture(0), 1)], 1))
    workers.reset()


def test_a_worker_killed_from_outside_loses_no_file(many, tmp_path):
    indexer = start(tmp_path, "index", many, "--workers", 1)
    eventually(lambda: crashes.committed(tmp_path))
    workers = [
        child for child in psutil.Process(indexer.pid).children() if "popen_loky" in " ".join(child.cmdline())
    ]
    workers[0].kill()
    assert "1,000 added" in indexer.communicate()[0]
    assert run_json(tmp_path, "status")["failed"] == 0
    with Library(tmp_path) as library:
        assert library.search(picture(999)).results[0].path == "09/999.jpg"
