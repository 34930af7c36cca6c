"""Whole searches through the library, each speed beside its recall against `exact`."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import mean, median
from typing import Any, TypeVar

import cv2
import faiss
import numpy as np

from benchmarks.common import print_table
from benchmarks.crops import A_FOLDER, crop_path, query_crops
from benchmarks.scale.derived import SUBJECT, all_vectors, default_collection, label, open_catalog
from benchmarks.scale.prepare import MILLION, REAL_SIZES, Work
from lookalike import Library
from lookalike.background import BackgroundTasks
from lookalike.search.index import Indexes
from lookalike.search.method import DEPTH
from lookalike_indexer import imaging
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.fusion import FUSION

QUERIES = 100  # of each kind
ROUNDS = 3
RECALL = ("Recall@20, known photos", "Recall@20, unseen photos")

Item = TypeVar("Item")


def query_sets(count: int = QUERIES) -> tuple[list[bytes], list[bytes]]:
    return query_crops(count), query_crops(count, unseen=True)


def milliseconds(
    work: Callable[[Item], object], items: Iterable[Item], clock: Callable[[], float] = time.process_time
) -> list[float]:
    taken = []
    for item in items:
        began = clock()
        work(item)
        taken.append(1000 * (clock() - began))
    return taken


def recall(library: Library, queries: Sequence[bytes], **options: Any) -> str:
    shares = []
    for query in queries:
        found, exact = (library.ranked_ids(query, exact=exact, **options)[:20] for exact in (False, True))
        shares.append(len(set(found) & set(exact)) / len(exact))
    return f"{mean(shares):.3f}"


def by_size(work: Work) -> None:
    header = "Images", "Uploaded query, ms", "Candidates, ms", "faiss's exact scan, ms", "Times as fast"
    print_table((*header, *RECALL), (_size_row(work, size) for size in work.sizes))


def _size_row(work: Work, size: int) -> tuple[str, ...]:
    known, unseen = query_sets()
    found, scan = _candidates_and_exact_scan(work, size, known[:25] + unseen[:25])
    with Library(work.data(size)) as library:
        recalls = [recall(library, queries, method="fusion") for queries in (known, unseen)]
        search = partial(library.search, method="fusion")
        whole = min(median(milliseconds(search, known + unseen)) for _ in range(ROUNDS))
    return f"{size:,}", f"{whole:.1f}", f"{found:.2f}", f"{scan:.2f}", f"{scan / found:.1f}", *recalls


def _candidates_and_exact_scan(work: Work, size: int, queries: Sequence[bytes]) -> tuple[float, float]:
    targets = FUSION.describe_all([DecodedImage(imaging.decode(query).pixels) for query in queries])[:, None]
    flat = faiss.IndexFlatL2(FUSION.size)
    with open_catalog(work.data(size)) as database:
        flat.add(all_vectors(database, FUSION))
        indexes = Indexes(database, work.data(size) / "cache", BackgroundTasks())
        find = partial(indexes.nearest, default_collection(database), FUSION, count=DEPTH, allowed=None)
        find(targets[0], effort="exact")  # loads the cells
        found = milliseconds(partial(find, effort="usual"), targets)
    return median(found), median(milliseconds(lambda target: flat.search(target, DEPTH), targets))


def by_filter(work: Work) -> None:
    tenth = [label(number) for number in range(0, MILLION, 10 * A_FOLDER)]
    filters: dict[str, dict[str, Any]] = {
        "One label": {"label": label(0)},
        "100 labels": {"label": {"in": tenth}},
        "All but 100 labels": {"label": {"not_in": tenth}},
        "Metadata that follows the content": {f"metadata.{key}": value for key, value in SUBJECT.items()},
    }
    known, unseen = query_sets(QUERIES // 2)
    with Library(work.data(MILLION)) as library:
        library.search(known[0], method="fusion", filter={"label": label(A_FOLDER)})  # loads the kernels

        def row(name: str) -> tuple[str, ...]:
            options: dict[str, Any] = {"method": "fusion", "filter": filters[name]}
            first, *repeated = milliseconds(partial(library.search, **options), known + unseen)
            kept = library.images.list(filter=filters[name], limit=1).total / MILLION
            recalls = (recall(library, queries, **options) for queries in (known, unseen))
            return name, f"{kept:.1%}", f"{first:.0f}", f"{median(repeated):.1f}", *recalls

        header = "Filter, at 1,000,000", "Keeps", "First use, ms", "Repeated, ms"
        print_table((*header, *RECALL), map(row, filters))


def exploring(work: Work) -> None:
    """What the page's Explore view asks for, in a process that has only just opened the collection."""

    def row(size: int) -> list[str]:
        with Library(work.data(size)) as library:
            taken = milliseconds(lambda _: library.clusters(), range(2))
            largest = [library.clusters().clusters[0].id]
            taken += milliseconds(lambda parent: library.clusters(parent=parent), largest)
            taken += milliseconds(lambda cluster: library.images.list(filter={"cluster": cluster}), largest)
        return [f"{size:,}", *(f"{each:.0f}" for each in taken)]

    header = (
        "Images",
        "Top clusters, first time, ms",
        "Again",
        "The largest one's finer clusters",
        "Its pictures",
    )
    print_table(header, map(row, work.sizes[1:]))


def by_method(work: Work) -> None:
    queries = [query for each in query_sets(QUERIES // 4) for query in each]
    rows: dict[str, list[str]] = {"two-phase": [], "colors": [], "copy": []}
    for size in work.sizes:
        with Library(work.data(size)) as library:
            for method in ("two-phase", "colors"):
                share = recall(library, queries, method=method)
                taken = median(milliseconds(partial(library.search, method=method), queries))
                rows[method].append(f"{taken:.1f} ms, {share}")
            rows["copy"].append(_tracing(library, work, min(size, REAL_SIZES[-1])))
    print_table(
        ("Method", *(f"{size:,}" for size in work.sizes)),
        ((f"`{name}`", *cells) for name, cells in rows.items()),
    )


def _tracing(library: Library, work: Work, crops: int) -> str:
    """A mirrored, trimmed, halved and recompressed copy should bring its original first."""
    numbers = np.random.default_rng(0).choice(crops, QUERIES // 2, replace=False).tolist()
    paths = [crop_path(work.crops(crops), number) for number in numbers]
    copies = []
    for path in paths:
        trimmed = imaging.decode(path.read_bytes(), crop=(0.05, 0.05, 0.95, 0.95)).pixels[:, ::-1, ::-1]
        small = cv2.resize(trimmed, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        copies.append(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes())
    trace = partial(library.search, method="copy")
    share = mean(
        trace(copy).results[0].path.endswith(path.name) for copy, path in zip(copies, paths, strict=True)
    )
    return f"{median(milliseconds(trace, copies)):.1f} ms, {share:.2f}"
