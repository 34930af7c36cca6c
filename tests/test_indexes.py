"""The nearest-candidates call on one machine, with its sizes lowered so that small collections get cells."""

import errno
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from lookalike import Library
from lookalike.search.index import inverted_lists, ivf, kmeans, lifecycle, local
from lookalike.search.index.local import LocalVectorIndex
from lookalike_indexer.catalog import backup, collections, fits
from lookalike_indexer.features.normalise import unit
from lookalike_types.errors import StorageFull
from tests import pictures
from tests.vector_stock import HALVES, SINGLES, SIZE, Stock, clustered

QUERIES = clustered(30, 99)


@pytest.fixture(autouse=True)
def _small_sizes(monkeypatch):
    monkeypatch.setattr(LocalVectorIndex, "min_images", 300)
    monkeypatch.setattr(ivf, "MAX_EXHAUSTIVE", 30)
    monkeypatch.setattr(local, "MAX_BEHIND", 1500)
    monkeypatch.setattr(lifecycle, "BACKOFF_FACTOR", 0)


@pytest.fixture
def opened(tmp_path):
    """Opens the data folder as another process would."""
    stocks = []

    def open_stock(like=None, name="data", descriptor=HALVES):
        stocks.append(Stock(tmp_path / name, descriptor, like and like.truth))
        return stocks[-1]

    yield open_stock
    for stock in stocks:
        stock.close()


@pytest.fixture
def stock(opened):
    """2,000 images, all in cells."""
    filled = opened()
    filled.add(clustered(2000, 1))
    filled.update()
    assert len(filled.files()) == 1
    return filled


@pytest.fixture
def calls(monkeypatch):
    """How often centroids were fitted, and cells written and read."""
    counted = Counter()
    for owner, name in ((kmeans, "quick"), (inverted_lists, "write"), (inverted_lists, "read")):
        real = getattr(owner, name)

        def counting(*arguments, name=name, real=real):
            counted[name] += 1
            return real(*arguments)

        monkeypatch.setattr(owner, name, counting)
    return counted


@pytest.fixture
def held_build(monkeypatch):
    """The next build sets `began`, then waits for `go`."""
    gate, real = threading.Event(), inverted_lists.write
    gate.began, gate.go = threading.Event(), gate.set

    def write(*arguments):
        if not gate.began.is_set():
            gate.began.set()
            assert gate.wait(30)
        return real(*arguments)

    monkeypatch.setattr(inverted_lists, "write", write)
    yield gate
    gate.set()


@pytest.mark.parametrize("descriptor", [HALVES, SINGLES], ids=lambda descriptor: descriptor.name)
@pytest.mark.parametrize("count", [1, 200, 2000])
def test_exact_is_exact_and_an_equal_vector_is_at_zero(opened, descriptor, count):
    stock = opened(descriptor=descriptor)
    assert len(stock.nearest(QUERIES)[0].ids) == 0
    ids = stock.add(clustered(count, 1))[:300]
    stock.update()
    assert len(stock.files()) == (count > 300)
    assert stock.is_exact()
    stored = [stock.truth[image] for image in ids]
    found = stock.nearest(stored, 1, effort="close")
    assert [(near.ids[0], near.distances[0]) for near in found] == [(image, 0) for image in ids]
    held = stock.indexes.vectors(stock.collection, descriptor, np.array([*ids, 10**9]))
    np.testing.assert_array_equal(held, [*stored, np.zeros(SIZE)])


def test_a_usual_search_finds_nearly_all_among_a_few_of_the_vectors(stock, monkeypatch):
    scanned, real = [], ivf._scan_cells

    def counting(codes, offsets, keep, queries, cells, matches):
        scanned.append(np.diff(offsets)[cells[cells >= 0]].sum())
        real(codes, offsets, keep, queries, cells, matches)

    monkeypatch.setattr(ivf, "_scan_cells", counting)
    assert stock.recall(QUERIES) >= 0.97
    assert 0 < sum(scanned) < len(QUERIES) * 2000 / 4


def test_every_half_precision_number_is_read_exactly():
    bits = np.arange(2**16).astype(np.int16)
    halves = bits[np.isfinite(bits.view(np.float16))][None]
    np.testing.assert_array_equal(ivf._decode(halves, np.array([0])), halves.view(np.float16))


def test_a_query_unlike_any_image_looks_wider(stock, monkeypatch):
    strangers = np.random.default_rng(0).normal(0, 0.3, (20, SIZE))
    assert stock.recall(strangers, 100) >= 0.98
    monkeypatch.setattr(ivf, "LATE_SHARE", 1)
    assert stock.recall(strangers, 100) < 0.96


def test_unit_vectors_get_unit_centroids(opened):
    stock = opened()
    stock.add(unit(clustered(2000, 1)))
    stock.update()
    assert stock.recall(unit(QUERIES)) >= 0.97
    with stock.database.read() as db:
        centroids = fits.load(db, stock.id, "cells:halves:1")[1]["centroids"]
    np.testing.assert_allclose(np.linalg.norm(centroids, axis=1), 1, rtol=1e-4)


@pytest.mark.parametrize("kept", [2, 25, 200, 1800])
def test_filters_apply_before_candidates_are_cut(stock, kept):
    among = np.random.default_rng(kept).choice(list(stock.truth), kept, replace=False).tolist()
    assert stock.recall(QUERIES, where={"id": among}, among=among) >= 0.97


def test_a_filter_whose_images_all_lie_far_from_the_query_fills_its_page(opened):
    stock = opened()
    stock.add(clustered(1500, 1))
    far = stock.add(clustered(400, 2) + 5, label="far")
    stock.update()
    assert stock.recall(QUERIES, where={"label": "far"}, among=far) >= 0.9
    assert len(stock.nearest(QUERIES, where={"label": "none"})[0].ids) == 0


def test_a_remembered_filter_follows_every_change(stock):
    def allowed():
        return set(stock.nearest(QUERIES[:1], 1000, {"label": "x"})[0].ids)

    assert allowed() == set()
    stock.stamp(range(1, 101), user_label="x")
    assert allowed() == set(range(1, 101))
    stock.stamp([1], user_label="y")
    stock.forget([2])
    added = stock.add(clustered(2, 2), label="x")
    stock.add(clustered(2, 3))
    assert allowed() == {*range(3, 101), *added}


def test_adds_edits_and_forgets_neither_refit_nor_reload(stock, calls):
    stock.nearest(QUERIES)
    calls.clear()
    for step in range(1, 11):
        [added] = stock.add(QUERIES[step][None])
        assert stock.nearest(QUERIES[step][None])[0].ids[0] == added
        stock.edit([step], QUERIES[step + 10][None])
        assert stock.nearest(QUERIES[step + 10][None])[0].ids[0] == step
        gone = stock.nearest(QUERIES[step][None])[0].ids[:2].tolist()
        stock.forget([image for image in gone if image > 10])
        assert stock.is_exact()
    stock.update()
    stock.background.wait()
    assert not calls


def test_a_restart_catches_up_from_the_file(stock, opened, calls):
    stock.add(clustered(50, 2))
    stock.forget(range(1, 50))
    assert opened(stock).is_exact()
    assert calls == {"read": 1}


def test_searches_and_writes_go_on_during_a_refit_and_it_happens_once(stock, calls, held_build):
    before = stock.files()
    stock.add(clustered(400, 2))
    assert stock.is_exact()
    assert held_build.began.wait(30)
    stock.forget(range(1, 30))
    stock.edit([40], QUERIES[:1])
    assert stock.is_exact()
    held_build.go()
    for _ in range(3):
        stock.background.wait()
        assert stock.is_exact()
    assert calls == {"quick": 1, "write": 1, "read": 2}
    assert len(stock.files()) == 1 and stock.files() != before


def test_centroids_are_kept_until_a_tenth_has_changed(stock, calls, monkeypatch):
    monkeypatch.setattr(LocalVectorIndex, "max_pending", 100)
    for seed, fitted in ((2, 0), (3, 1)):
        stock.add(clustered(150, seed))
        stock.update()
        assert (calls["write"], calls["quick"]) == (seed - 1, fitted)


def test_a_failed_refit_is_not_tried_again_at_every_search(stock, monkeypatch, caplog):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(inverted_lists, "write", fail)
    for seed in range(3):
        stock.add(clustered(250, seed + 2))
        assert stock.is_exact()
        stock.background.wait()
    assert len(caplog.records) == 1
    assert [path.suffix for path in stock.files()] == [".index"]


def test_a_search_far_behind_gets_cells_first(opened):
    stock = opened()
    stock.add(clustered(2000, 1))
    stock.background.submit = lambda _: pytest.fail("nothing is left for later")
    assert stock.is_exact() and len(stock.files()) == 1


def test_a_collection_that_shrinks_loses_its_cells(stock, calls):
    stock.nearest(QUERIES)
    stock.forget(range(1, 1900))
    for _ in range(3):
        assert stock.is_exact()
        stock.background.wait()
    assert not stock.files() and not calls["write"]


def test_a_process_takes_up_the_cells_that_another_built(stock, opened, calls):
    server = opened(stock)
    server.nearest(QUERIES)
    stock.add(clustered(250, 2))
    stock.update()
    server.truth = stock.truth
    for _ in range(2):
        assert server.is_exact()
        server.background.wait()
    assert calls == {"quick": 1, "write": 1, "read": 2}


def test_of_two_processes_that_build_at_once_the_first_to_finish_wins(stock, opened, held_build, caplog):
    stock.add(clustered(400, 2))
    assert stock.is_exact() and held_build.began.wait(30)
    other = opened(stock)
    other.update()
    winner = other.files()
    held_build.go()
    stock.background.wait()
    assert stock.is_exact() and other.is_exact()
    assert stock.files() == winner and not caplog.records


def _flip_a_bit(path):
    with open(path, "r+b") as file:
        file.seek(-5000, 2)
        byte = file.read(1)[0]
        file.seek(-5000, 2)
        file.write(bytes([byte ^ 64]))


DAMAGE = {
    "deleted": lambda path: shutil.rmtree(path.parents[2]),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "one bit flipped": _flip_a_bit,
}


@pytest.mark.parametrize("in_use", [False, True], ids=["at rest", "in use"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt_from_the_stored_centroids(stock, calls, damage, in_use):
    if in_use:
        stock.nearest(QUERIES)
    [path] = stock.files()
    sound = path.read_bytes()
    DAMAGE[damage](path)
    for _ in range(2):
        assert stock.is_exact()
        stock.background.wait()
    assert [path.read_bytes() == sound for path in stock.files()] == [True]
    assert (calls["write"], calls["quick"]) == (1, 0)


def test_indexing_replaces_a_missing_file_and_what_a_killed_build_left(stock):
    [path] = stock.files()
    path.rename(path.with_suffix(".partial"))
    stock.update()
    assert [path.suffix for path in stock.files()] == [".index"]


@pytest.mark.parametrize("fault", ["no folder", "full"])
def test_a_cache_that_cannot_be_written_costs_only_time(stock, monkeypatch, caplog, fault):
    shutil.rmtree(stock.cache)
    if fault == "no folder":
        stock.cache.touch()
    else:

        def write(file, *rest):
            file.write(b"a start")
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(inverted_lists, "write", write)
    stock.update()
    for seed in range(3):
        stock.add(clustered(5, seed + 2))
        assert stock.is_exact() and stock.recall(QUERIES) >= 0.97
        stock.background.wait()
    assert not stock.files() and caplog.text.count("cannot be written") == 1


def test_another_database_never_takes_the_cache_for_its_own(stock, opened):
    other = opened(name="other")
    other.add(clustered(2000, 2))
    other.update()
    [ours], [theirs] = stock.files(), other.files()
    shutil.copy(ours, theirs.parent)
    shutil.copy(ours, theirs)
    assert other.is_exact() and len(other.files()) == 1


@pytest.mark.parametrize("by_hand", [False, True], ids=["restored", "copied back"])
def test_an_older_database_never_takes_later_cells(stock, opened, tmp_path, by_hand):
    backup.back_up(stock.database, tmp_path / "backup")
    truth = dict(stock.truth)
    stock.edit(list(range(1, 1001)), clustered(1000, 2))
    stock.update()
    assert stock.is_exact()
    if by_hand:
        stock.close()
        shutil.copy(tmp_path / "backup", stock.folder / "catalog.db")
        stock = opened()
    else:
        backup.restore(stock.database, tmp_path / "backup")
    stock.truth = truth
    for seed in range(4):  # past the revision of the later cells
        stock.add(clustered(1, seed + 3))
    assert stock.is_exact() and len(stock.files()) == 1


def test_a_build_that_spans_a_restore_is_thrown_away(stock, tmp_path, held_build):
    backup.back_up(stock.database, tmp_path / "backup")
    truth, files = dict(stock.truth), stock.files()
    for seed in range(2, 6):
        stock.add(clustered(100, seed))
    stock.nearest(QUERIES)
    assert held_build.began.wait(30)
    backup.restore(stock.database, tmp_path / "backup")
    held_build.go()
    stock.background.wait()
    stock.truth = truth
    stock.add(QUERIES)
    assert stock.recall(QUERIES, effort="exact") == 1 and stock.files() == files


def test_deleting_a_collection_during_a_build_leaves_nothing(stock, held_build, caplog):
    stock.add(clustered(400, 2))
    stock.nearest(QUERIES)
    assert held_build.began.wait(30)
    collection = stock.collection
    with stock.database.write() as db:
        collections.remove(db, stock.id)
    stock.indexes.drop(collection)
    held_build.go()
    stock.background.wait()
    assert not stock.files() and not caplog.records


@pytest.mark.parametrize("others", [0, 500])
def test_identical_vectors_come_by_id_and_hide_nothing(opened, others):
    stock = opened()
    same = stock.add(np.repeat(QUERIES[:1], 2000, axis=0))
    if others:
        stock.add(clustered(others, 1))
    stock.update()
    for effort in ("close", "usual", "exact"):
        [found] = stock.nearest(QUERIES[:1], 100, effort=effort)
        assert found.ids.tolist() == same[:100] and not found.distances.any()
    assert stock.recall(QUERIES, 10) >= 0.9


@pytest.mark.parametrize("count", [200, 2000], ids=["no cells", "cells"])
def test_memory_and_disk_stay_level_under_churn(opened, count):
    stock = opened()
    stock.add(clustered(count, 1))
    stock.update()

    def churn(seeds):
        for seed in seeds:
            stock.forget(sorted(stock.truth)[:60])
            stock.add(clustered(60, seed))
            stock.nearest(QUERIES[:1], where={"label": {"ne": "x"}})
            stock.background.wait()
        ours = [tracemalloc.Filter(True, "*/search/index/*")]
        return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(ours).traces)

    stock.nearest(QUERIES)
    tracemalloc.start()
    try:
        early, late = churn(range(6, 14)), churn(range(14, 46))
    finally:
        tracemalloc.stop()
    assert late - early < 32 * 60 * SIZE  # a quarter of what passed through
    assert stock.is_exact() and len(stock.files()) == (count > 300)
    if (maps := Path("/proc/self/maps")).exists():
        assert maps.read_text().count(str(stock.cache)) == len(stock.files())


def test_threads_see_their_own_writes_while_cells_come_and_go(stock, caplog):
    def work(thread):
        for step in range(8):
            added = clustered(40, 100 + 10 * thread + step)
            ids = stock.add(added)
            assert [near.ids[0] for near in stock.nearest(added, 1)] == ids
            stock.forget(ids[:20])
            assert not {near.ids[0] for near in stock.nearest(added, 1)} & set(ids[:20])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert stock.is_exact()
    stock.update()  # a build that began before the last writes can leave another one due
    assert stock.is_exact()
    stock.background.wait()
    assert len(stock.files()) == 1 and not caplog.records


ENDLESS_BUILD = """
import sys, threading
from pathlib import Path
from lookalike.search.index import ivf, kmeans, local
from tests.vector_stock import Stock, clustered

began, fit = threading.Event(), kmeans.quick
kmeans.quick = lambda *arguments: began.set() or fit(*arguments)
local.LocalVectorIndex.min_images, ivf.ROUNDS = 300, 10**9
stock = Stock(Path(sys.argv[1]))
stock.add(clustered(1000, 1))
stock.nearest(clustered(1, 2))
assert began.wait(30)
"""


def test_a_process_exits_cleanly_during_a_build(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", ENDLESS_BUILD, tmp_path],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_every_default_method_answers_alike_from_cells(tmp_path, inline_workers, monkeypatch):
    photos = pictures.write(tmp_path / "photos", {f"{number}.jpg": number for number in range(60)})

    def answers(library):
        return [
            library.ranked_ids(pictures.picture(7, (120, 90)), method=method)[:10]
            for method in ("fusion", "two-phase", "copy", "colors")
        ]

    with Library(tmp_path / "data") as library:
        library.index(photos)
        scanned = answers(library)
        monkeypatch.setattr(LocalVectorIndex, "min_images", 20)
        library.index()
    assert len(list((tmp_path / "data").rglob("*.index"))) == 4
    with Library(tmp_path / "data") as library:
        assert answers(library) == scanned
        library.collections.delete("default")
    assert not list((tmp_path / "data").rglob("*.index"))


def test_a_copied_data_folder_keeps_its_file(stock, opened, calls):
    [path] = stock.files()
    os.utime(path)
    assert opened(stock).is_exact() and calls == {"read": 1}


def test_a_file_that_cannot_be_deleted_goes_with_a_later_build(stock, monkeypatch):
    """As on Windows, while any process has it mapped."""

    def refuse(*_, **__):
        raise PermissionError

    stock.nearest(QUERIES)
    with monkeypatch.context() as windows:
        windows.setattr(Path, "unlink", refuse)
        windows.setattr(os, "replace", refuse)
        stock.add(clustered(400, 2))
        stock.update()
        assert stock.is_exact() and len(stock.files()) == 2
    stock.add(clustered(400, 3))
    stock.update()
    assert stock.is_exact() and len(stock.files()) == 1


def test_a_full_database_keeps_a_build_in_memory(stock, calls, monkeypatch):
    def full(*_):
        raise StorageFull("full")

    stock.add(clustered(400, 2))
    monkeypatch.setattr(fits, "store", full)
    for _ in range(2):
        stock.update()
        assert stock.is_exact()
    assert calls == {"quick": 1, "write": 1, "read": 1}
