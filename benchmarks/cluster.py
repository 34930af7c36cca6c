"""PostgreSQL beside SQLite, and what indexing on Dask costs.

    python -m benchmarks.cluster prepare WORK URL
    python -m benchmarks.cluster measure WORK URL

WORK is a folder that `benchmarks.scale` has prepared; URL names a database that is empty at first.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from sqlalchemy import Engine, event, text
from threadpoolctl import threadpool_limits

from benchmarks.common import DATA, print_table
from benchmarks.crops import query_crops
from benchmarks.dask_cluster import DaskCluster
from benchmarks.scale.prepare import Work
from benchmarks.scale.searches import RECALL, milliseconds, query_sets, recall
from lookalike import Library
from lookalike_indexer import imaging
from lookalike_indexer.catalog.database import Database
from lookalike_types.reports import Progress

IMAGES = 100_000
QUERIES = 50  # of each kind
FRESH_FILES = 2000

SIZES = """
    SELECT CASE WHEN relname LIKE 'cells%' THEN 'cells' WHEN owner IN ('vectors', 'embeddings') THEN owner
                ELSE 'catalog' END, sum(pg_table_size(oid))
    FROM (SELECT oid, relname, CAST(CAST(coalesce(indrelid, oid) AS regclass) AS text) AS owner
          FROM pg_class LEFT JOIN pg_index ON indexrelid = oid
          WHERE relnamespace = to_regnamespace(current_schema) AND relkind IN ('r', 'i')) AS relations
    GROUP BY 1
"""


def prepare(work: Work, url: str) -> None:
    began: dict[str, float] = {}

    def note(progress: Progress) -> None:
        began.setdefault(progress.stage.split()[0], time.perf_counter())

    with Library(work.data(IMAGES), database_url=None) as source:
        source.transfer(url, note)
    seconds = {
        "copying": began["indexing"] - began["copying"],
        "indexing": time.perf_counter() - began["indexing"],
    }
    with closing(Database(url)) as database, database.read() as db:
        sizes = {part: int(size) for part, size in db.execute(text(SIZES))}
    for database_url in (None, url):
        with Library(work.folder / "cluster", database_url=database_url) as library:
            library.index(DATA / "wang", labels="wang", collection="wang", workers=1)
    (work.folder / "cluster" / "transfer.json").write_text(json.dumps({"seconds": seconds, "bytes": sizes}))


def measure(work: Work, url: str) -> None:
    with Library(work.folder / "cluster", database_url=url) as shared:
        with Library(work.folder / "cluster", database_url=None) as local:
            rows = [
                (f"`{method}`", *(f"{_wang_precision(each, method):.4f}" for each in (local, shared)))
                for method in ("fusion", "two-phase")
            ]
        print_table(("WANG P@20", "SQLite", "PostgreSQL"), rows)
        print()
        with Library(work.data(IMAGES), database_url=None) as local:
            header = "Uploaded query, at 100,000", "SQLite, ms", "PostgreSQL, ms", "Of which candidates"
            print_table((*header, *RECALL), _searches(local, shared))
            print()
            header = "`copy`, at 100,000", "Mirrored copy, ms", "Original first", "Unrelated picture, ms"
            print_table(header, [("SQLite", *_copies(local)), ("PostgreSQL", *_copies(shared))])
        print()
        print_table(("Cost", "For each image"), [*_transfer_costs(work), *_indexing_costs(shared)])


def _waited_ms(search: Callable[[bytes], object], queries: Sequence[bytes]) -> float:
    """The median by the clock, since this process's processor time would leave out PostgreSQL's."""
    return median(milliseconds(search, queries, time.perf_counter))


def _wang_precision(library: Library, method: str) -> float:
    labels = {image.id: image.label for image in library.images.list(collection="wang", limit=1000).images}
    return mean(
        labels[found] == label
        for image_id, label in labels.items()
        for found in library.ranked_ids(like=[image_id], collection="wang", method=method)[:20]
    )


def _searches(local: Library, shared: Library) -> Iterator[tuple[str, ...]]:
    known, unseen = query_sets(QUERIES)
    labels = list(shared.status().labels)
    cases: dict[str, dict[str, Any]] = {
        "`fusion`": {},
        "`fusion`, `exact`": {"exact": True},
        "`fusion`, filter keeps 1%": {"filter": {"label": labels[0]}},
        "`fusion`, filter keeps 10%": {"filter": {"label": {"in": labels[::10]}}},
        "`fusion`, filter keeps 50%": {"filter": {"label": {"in": labels[::2]}}},
        "`fusion`, filter keeps 90%": {"filter": {"label": {"not_in": labels[::10]}}},
        "`auto`": {"method": "auto"},
        "`two-phase`": {"method": "two-phase"},
        "`colors`": {"method": "colors"},
    }
    finding: list[float] = []
    shared.on_search(lambda _, stages: finding.append(1000 * stages.seconds["candidates"]))
    for name, options in cases.items():
        finding.clear()
        options.setdefault("method", "fusion")
        queries = (known + unseen)[::2]
        here, there = (_waited_ms(partial(library.search, **options), queries) for library in (local, shared))
        recalls = ["" if "exact" in options else recall(shared, each, **options) for each in (known, unseen)]
        yield name, *(f"{taken:.1f}" for taken in (here, there, median(finding))), *recalls


def _copies(library: Library) -> tuple[str, ...]:
    """A picture with no original goes through every round of the search."""
    originals = np.random.default_rng(0).integers(1, IMAGES, QUERIES // 2).tolist()
    copies = [
        imaging.encode_jpeg(imaging.decode(library.images.file(image_id)).pixels[::2, ::-2].copy())
        for image_id in originals
    ]
    trace = partial(library.ranked_ids, method="copy")
    first = mean(trace(copy)[0] == original for copy, original in zip(copies, originals, strict=True))
    found, unrelated = (_waited_ms(trace, each) for each in (copies, query_crops(5, unseen=True)))
    return f"{found:.0f}", f"{first:.2f}", f"{unrelated:.0f}"


def _transfer_costs(work: Work) -> list[tuple[str, str]]:
    noted = json.loads((work.folder / "cluster" / "transfer.json").read_text())
    parts = {
        "catalog": "the catalog",
        "vectors": "the stored vectors",
        "embeddings": "the searched vectors in pgvector's types",
        "cells": "their cells",
    }
    steps = {"copying": "copying the rows", "indexing": "filling pgvector's table and building the cells"}
    return [
        *((f"Disk: {name}", f"{noted['bytes'][part] / IMAGES:,.0f} bytes") for part, name in parts.items()),
        *(
            (f"Transfer: {name}", f"{1000 * noted['seconds'][step] / IMAGES:.2f} ms")
            for step, name in steps.items()
        ),
    ]


def _indexing_costs(library: Library) -> list[tuple[str, str]]:
    """New files into a collection that is then deleted, counted from the first commit to the last."""
    in_database = 0.0
    marks: dict[int, list[float]] = {}

    def before(*_: object) -> None:
        nonlocal in_database
        in_database -= time.perf_counter()

    def after(*_: object) -> None:
        nonlocal in_database
        in_database += time.perf_counter()

    def mark(progress: Progress) -> None:
        if progress.report and progress.report.added not in marks:
            scheduler, *workers = (sum(process.cpu_times()[:2]) for process in cluster.family())
            marks[progress.report.added] = [sum(workers), scheduler, time.process_time(), in_database]

    event.listen(Engine, "before_cursor_execute", before)
    event.listen(Engine, "after_cursor_execute", after)
    with tempfile.TemporaryDirectory() as folder, closing(DaskCluster(Path(folder))) as cluster:
        photos = Path(folder, "photos")
        photos.mkdir()
        for number, data in enumerate(query_crops(FRESH_FILES)):
            (photos / f"{number}.jpg").write_bytes(data)
        cluster.start_scheduler()
        cluster.add_workers(1)
        try:
            library.index(photos, collection="fresh", scheduler=cluster.address, on_progress=mark)
        finally:
            library.collections.delete("fresh")
    _, first, *_, last = marks
    names = (
        "the worker's processor",
        "the scheduler's processor",
        "the command's processor",
        "in the database",
    )
    return [
        (f"Indexing on Dask: {name}", f"{1000 * (end - start) / (last - first):.2f} ms")
        for name, start, end in zip(names, marks[first], marks[last], strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=("prepare", "measure"))
    parser.add_argument("work", type=Path)
    parser.add_argument("url")
    arguments = parser.parse_args()
    work = Work(arguments.work)
    if not work.data(IMAGES).exists():
        parser.error(f"run `python -m benchmarks.scale prepare {arguments.work}` first")
    threadpool_limits(1)
    (prepare if arguments.step == "prepare" else measure)(work, arguments.url)


if __name__ == "__main__":
    main()
