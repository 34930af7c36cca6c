"""Describing on a real Dask cluster, whose every process listens on loopback."""

import importlib.util
import os
import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import lookalike_indexer
from benchmarks.dask_cluster import DaskCluster
from benchmarks.processes import eventually
from lookalike import Library
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.sync import dask_workers
from lookalike_indexer.sync.describe import Described, Recipe
from lookalike_indexer.sync.workers import CRASHED, Pipeline, Task
from lookalike_types.errors import LookalikeError
from tests import pictures
from tests.needs import need


@pytest.fixture
def dask():
    need(importlib.util.find_spec("distributed"), "Dask, from the `cluster` extra")


@pytest.fixture
def without_lookalike(tmp_path):
    return pictures.write(tmp_path / "bare", {"lookalike_indexer/__init__.py": b""})


@pytest.fixture
def cluster(dask, tmp_path, without_lookalike):
    with closing(DaskCluster(tmp_path)) as made:
        made.start_scheduler(code=without_lookalike)
        yield made


def test_a_worker_killed_mid_run_loses_nothing(cluster, sqlite_library, tmp_path):
    folder = pictures.write(tmp_path / "many", {f"{number:03}.jpg": number for number in range(500)})
    address, pid = cluster.add_workers(2).popitem()
    victim, killed_at = psutil.Process(pid), []
    sockets = [found for member in cluster.family() for found in member.net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == "LISTEN"} == {"127.0.0.1"}

    def kill_while_it_has_work(progress):
        if progress.stage == "describing" and progress.done and not killed_at:
            victim.suspend()
            if cluster.client.processing()[address]:
                victim.kill()
                killed_at.append(progress.done)

    with Library(tmp_path / "on-dask") as library:
        report = library.index(folder, scheduler=cluster.address, on_progress=kill_while_it_has_work)
        assert killed_at[0] < 500 and len(cluster.client.nthreads()) == 1
        assert (report.added, report.failed) == (500, 0)
        sqlite_library.index(folder)
        for method in ("fusion", "two-phase", "object"):
            query = {"like": [7], "method": method, "limit": 500}
            ours, local = (
                [result.model_dump(exclude={"revision"}) for result in one.search(**query).results]
                for one in (library, sqlite_library)
            )
            assert ours == local


def die_of_black(sample):
    if not sample.pixels.any():
        os._exit(1)
    return np.ones(1, np.float32)


def test_a_file_that_crashes_the_decoder_takes_the_blame_and_no_worker(cluster):
    before = cluster.add_workers(1, nanny=True)
    files = [pictures.picture(1), pictures.encode(np.zeros((8, 8, 3), np.uint8), "PNG"), pictures.picture(2)]
    workers = dask_workers.DaskWorkers(cluster.address)
    pipeline = Pipeline(workers, Recipe((Descriptor("fatal", 1, 1, die_of_black),), 10**6), lambda _: None)
    try:
        batches = list(pipeline.run((Task(key, data, len(data)) for key, data in enumerate(files)), 100))
    finally:
        workers.reset()
    first, second, third = (outcome for batch in batches for _, outcome in batch)
    assert isinstance(first, Described) and second == CRASHED and isinstance(third, Described)
    assert cluster.client.run(os.getpid) == before


def test_an_unfit_cluster_is_named_and_stores_nothing(
    cluster, without_lookalike, sqlite_library, photos, monkeypatch
):
    def refused(message, **options):
        with pytest.raises(LookalikeError, match=message):
            sqlite_library.index(photos, scheduler=cluster.address, **options)
        assert (sqlite_library.status().images, sqlite_library.status().failed) == (0, 0)

    def remove_workers():
        cluster.processes[-1].kill()
        eventually(lambda: not cluster.client.nthreads())

    with monkeypatch.context() as patch:
        patch.setattr(dask_workers, "NO_WORKERS_SECONDS", 0.1)
        refused("no workers")

    cluster.add_workers(1, code=without_lookalike)
    refused("lacks Lookalike")
    remove_workers()

    other = shutil.copytree(
        Path(lookalike_indexer.__file__).parent, cluster.folder / "other/lookalike_indexer"
    )
    with open(other / "features" / "palette.py", "a") as source:
        source.write('PALETTE = Descriptor("palette", PALETTE.version + 1, PALETTE.size, PALETTE.describe)\n')
    cluster.add_workers(1, code=other.parent)
    refused("another release")
    remove_workers()

    cluster.client.close()
    refused("has gone", on_progress=lambda now: now.stage == "describing" and cluster.processes[0].kill())
    assert sqlite_library.index(photos).added == 12


def test_no_scheduler_is_a_clear_error(dask, sqlite_library, photos, monkeypatch):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"nonsense://127.0.0.1:{port}", "127.0.0.1:port"):
            with pytest.raises(LookalikeError, match="No Dask scheduler answers"):
                sqlite_library.index(photos, scheduler=address)


def test_without_the_extra_the_message_names_it(sqlite_library, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(LookalikeError, match="`cluster` extra"):
        sqlite_library.index(photos, scheduler="unused")
