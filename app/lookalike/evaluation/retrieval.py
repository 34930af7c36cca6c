"""Precision and recall over a labelled folder, through the same search that users get.

Each labelled image is a query once and is left out of its own results. A hit has the query's label.
"""

import glob
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.library import Library
from lookalike.search import methods
from lookalike_indexer.paths import relative_to, resolved
from lookalike_types.errors import FolderUnavailable, NoLabels
from lookalike_types.options import DEFAULT_COLLECTION, MAX_LIMIT
from lookalike_types.replies import ImageInfo
from lookalike_types.reports import IndexReport, OnProgress, Progress

CUTOFFS = (1, 3, 10, 20, 100)
RECALL_LEVELS = np.linspace(0.1, 1, 10)
THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)
# The queries whose results the paper prints, with its average precision for each.
PAPER_QUERIES = {"138.jpg": 0.80, "816.jpg": 0.75, "484.jpg": 0.99}

Hits = NDArray[np.bool_]


@dataclass(frozen=True)
class Scores:
    queries: int
    precision: dict[int, float]  # by cut-off; a list that ends sooner counts the rest as misses
    recall_at_100: float
    recall: float  # in the whole list
    mean_average_precision: float
    curve: list[float]  # interpolated precision at recall 0.1, 0.2, ... 1


@dataclass(frozen=True)
class ThresholdScores:
    threshold: float
    results: float  # the mean number returned
    precision: float  # of all that is returned, over the queries that return anything
    recall: float
    precision_at_20: float


@dataclass(frozen=True)
class PaperQuery:
    path: str
    paper: float
    scores: Scores


@dataclass
class Evaluation:
    method: str
    images: int
    overall: Scores
    classes: dict[str, Scores]
    best_query_precision_at_20: float  # the mean over classes of each one's best query
    query_ms: float
    notes: list[str] = field(default_factory=list)
    thresholds: list[ThresholdScores] = field(default_factory=list)
    paper_queries: list[PaperQuery] = field(default_factory=list)


def score(lists: Sequence[tuple[Hits, int]]) -> Scores:
    """Average the measures over queries. Each is its hits in rank order, and how many it should find."""
    rows = np.array([_measures(hits, relevant) for hits, relevant in lists]).mean(axis=0).round(4).tolist()
    at_100, whole, average = rows[len(CUTOFFS) : len(CUTOFFS) + 3]
    precision = dict(zip(CUTOFFS, rows, strict=False))
    return Scores(len(lists), precision, at_100, whole, average, rows[len(CUTOFFS) + 3 :])


def _measures(hits: Hits, relevant: int) -> list[float]:
    found = np.arange(1, hits.sum() + 1)
    at_hits = found / (np.flatnonzero(hits) + 1)
    curve = [at_hits[found / relevant >= level - 1e-9].max(initial=0) for level in RECALL_LEVELS]
    precisions = [hits[:cutoff].sum() / cutoff for cutoff in CUTOFFS]
    return [*precisions, hits[:100].sum() / relevant, len(found) / relevant, at_hits.sum() / relevant, *curve]


@contextmanager
def scratch_index(
    folder: Path,
    labels: str | None,
    method: str | None,
    workers: int | None,
    on_progress: OnProgress,
    left_out: Path | None = None,
) -> Iterator[tuple[Library, IndexReport]]:
    """Index a folder, except its sub-folder `left_out`, into a temporary library."""
    within = left_out and relative_to(resolved(folder), resolved(left_out))
    with (
        tempfile.TemporaryDirectory(prefix="lookalike-") as data,
        Library(data, database_url=None) as library,
    ):
        report = library.index(
            folder,
            labels=labels,
            with_methods=[method] if method else [],
            excludes=["/" + glob.escape(os.fsdecode(within))] if within else None,
            workers=workers,
            on_progress=on_progress,
        )
        if report.folder_errors:
            raise FolderUnavailable(" ".join(report.folder_errors))
        yield library, report


def evaluate(library: Library, on_progress: OnProgress = lambda _: None, **options: Any) -> Evaluation:
    """Search by every labelled image with these options. `two-phase` is also swept over `threshold`."""
    collection = options.get("collection", DEFAULT_COLLECTION)
    images = every_image(library, collection)
    label_of = {image.id: image.label for image in images}
    sizes = Counter(label_of.values())
    queries = [image for image in images if image.label is not None and sizes[image.label] > 1]
    if not queries:
        raise NoLabels(
            "No two pictures share a label. Put each class in its own sub-folder, or use --labels wang."
        )

    def search_all(stage: str, **more: Any) -> list[tuple[Hits, int]]:
        lists = []
        for done, image in enumerate(queries):
            on_progress(Progress(stage, done, len(queries)))
            ids = library.ranked_ids(like=[image.id], **options, **more)
            lists.append(
                (np.array([label_of[found] == image.label for found in ids], bool), sizes[image.label] - 1)
            )
        return lists

    method = library.search(like=[queries[0].id], limit=1, **options).method
    began = time.perf_counter()
    lists = search_all("searching")
    query_ms = round(1000 * (time.perf_counter() - began) / len(queries), 2)
    by_class = defaultdict(list)
    for image, found in zip(queries, lists, strict=True):
        by_class[str(image.label)].append(found)
    best = np.mean([max(hits[:20].sum() / 20 for hits, _ in found) for found in by_class.values()])
    classes = {label: score(found) for label, found in sorted(by_class.items())}
    result = Evaluation(method, len(images), score(lists), classes, round(float(best), 4), query_ms)

    if (longest := max(len(hits) for hits, _ in lists)) < len(images) - 1:
        result.notes.append(
            f"Results end after {longest} of the {len(images) - 1} other images, which caps recall and mAP"
            + ("." if longest >= max(CUTOFFS) else f", and precision past the first {longest}.")
        )
    if "threshold" in methods.named(method).accepts:
        if "threshold" not in options:
            result.thresholds = [
                _threshold_scores(limit, search_all(f"threshold {limit}", threshold=limit))
                for limit in THRESHOLDS
            ]
        if library.status(collection).folders[0].labels == "wang":
            named = {image.path: found for image, found in zip(queries, lists, strict=True)}
            result.paper_queries = [
                PaperQuery(path, paper, score([named[path]]))
                for path, paper in PAPER_QUERIES.items()
                if path in named
            ]
    return result


def every_image(library: Library, collection: str = DEFAULT_COLLECTION) -> list[ImageInfo]:
    offsets = range(0, library.status(collection).images, MAX_LIMIT)
    return [
        image
        for offset in offsets
        for image in library.images.list(collection=collection, limit=MAX_LIMIT, offset=offset).images
    ]


def _threshold_scores(threshold: float, lists: Sequence[tuple[Hits, int]]) -> ThresholdScores:
    scores = score(lists)
    precision = float(np.mean([hits.mean() for hits, _ in lists if len(hits)] or [0]))
    results = float(np.mean([len(hits) for hits, _ in lists]))
    return ThresholdScores(
        threshold, round(results, 1), round(precision, 4), scores.recall, scores.precision[20]
    )
