"""Choose the pairs of contents to compare. Each new content gets a few, however many look like it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from lookalike.duplicates import sketches
from lookalike.duplicates.disk import Disk
from lookalike.duplicates.grouping import rank_of
from lookalike.duplicates.sameness import step_of
from lookalike.duplicates.sketches import FINE_SIDE, KEY_RADIUS, errors_from, keys_of, read_sketches
from lookalike.duplicates.verdicts import Verdicts
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.images import Image
from lookalike_types.reports import OnProgress, Progress

BATCH = 10_000
MAX_NEIGHBORS = 12  # with more neighbours than this, fine sketches choose among them
MAX_KINDS = 6  # among many neighbours: the sizes and encodings from which the nearest are taken
MAX_OF_OWN_KIND, MAX_OF_OTHER_KIND = 4, 10  # neighbours taken, where their errors are tied
TIE = 4 / FINE_SIDE**2  # errors this close say nothing about which is nearer


def candidate_pairs(
    database: Database, disk: Disk, verdicts: Verdicts, contents: Ids, new: Ids, on_progress: OnProgress
) -> Iterator[tuple[int, int]]:
    """Yield pairs of a new content and a similar one that is old or ranks before it."""
    ids, keys = _keys(database, contents, on_progress)
    near = _near_a_new_one(keys, np.isin(ids, new), on_progress)
    disk.check(ids[near].tolist())
    images = sorted((files[0].image for one in ids[near].tolist() if (files := disk.files[one])), key=rank_of)
    if len(images) > 1:
        verdicts.load([image.content_id for image in images])
        yield from _Neighbors(database, verdicts, images, new).pairs(on_progress)


def _keys(database: Database, contents: Ids, on_progress: OnProgress) -> tuple[Ids, Matrix]:
    ids, keys = [], []
    for start in range(0, len(contents), BATCH):
        on_progress(Progress("reading sketches", start, len(contents)))
        found, coarse = read_sketches(database, contents[start : start + BATCH].tolist())
        ids.append(found)
        keys.append(keys_of(coarse))
    return np.concatenate(ids), np.concatenate(keys)


def _near_a_new_one(keys: Matrix, is_new: np.ndarray, on_progress: OnProgress) -> np.ndarray:
    """Which keys are part of a close pair that has a new one in it."""
    near = np.zeros(len(keys), bool)
    # A new key finds itself first, so its second neighbour counts.
    for queries, among, neighbor in ((is_new, keys, 2), (~is_new, keys[is_new], 1)):
        rows = np.flatnonzero(queries)
        if len(rows) and len(among):
            tree = KDTree(among)
            for start in range(0, len(rows), BATCH):
                on_progress(Progress("finding candidates", start, len(rows)))
                part = rows[start : start + BATCH]
                distances, _ = tree.query(keys[part], [neighbor], distance_upper_bound=KEY_RADIUS)
                near[part] = np.isfinite(distances[:, 0])
    return near


class _Neighbors:
    """Pairs up the contents that have a close sketch. Its rows are in the order of `rank_of`."""

    def __init__(self, database: Database, verdicts: Verdicts, images: Sequence[Image], new: Ids) -> None:
        self._verdicts = verdicts
        self._ids, self._coarse = read_sketches(database, [image.content_id for image in images])
        by_id = {image.content_id: image for image in images}
        sizes = [sorted((by_id[one].width, by_id[one].height)) for one in self._ids.tolist()]
        self._short, self._long = np.array(sizes, np.float32).reshape(-1, 2).T
        self._is_new = np.isin(self._ids, new)
        # Memory is taken only by the rows that are filled, which are those with many neighbours.
        self._fine = np.zeros((len(self._ids), FINE_SIDE, FINE_SIDE), np.uint8)
        self._steps = np.full(len(self._ids), np.nan, np.float32)  # infinite for one that cannot be compared

    def pairs(self, on_progress: OnProgress) -> Iterator[tuple[int, int]]:
        keys = keys_of(self._coarse)
        tree, queries = KDTree(keys), np.flatnonzero(self._is_new).tolist()
        for done, row in enumerate(queries):
            on_progress(Progress("sorting look-alikes", done, len(queries)))
            others = self._with_similar_sketch(
                row, np.array(tree.query_ball_point(keys[row], KEY_RADIUS), np.int64)
            )
            has_many = len(others) > MAX_NEIGHBORS
            others = others[(others < row) | ~self._is_new[others]]
            if has_many:
                self._inspect(np.append(others, row), on_progress)
                others = self._nearest(row, others)
            yield from ((int(self._ids[row]), other) for other in self._ids[others].tolist())

    def _with_similar_sketch(self, row: int, others: Ids) -> Ids:
        """Narrow `others` to the rows with this one's proportions and nearly its coarse sketch."""
        stretch = np.log(self._long[others] / self._short[others] * self._short[row] / self._long[row])
        others = others[np.abs(stretch) <= 0.004 + 1.5 / np.minimum(self._short[others], self._short[row])]
        limits = np.full(len(others), sketches.MAX_CELL_ERROR, np.float32)
        errors = errors_from(self._coarse[row], self._coarse, others, limits)
        return np.compress((errors <= sketches.MAX_ERROR**2) & (others != row), others)

    def _inspect(self, rows: Ids, on_progress: OnProgress) -> None:
        """Read the fine sketches and quantisation steps that these rows lack."""
        lacking = rows[np.isnan(self._steps[rows])].tolist()
        for done, row in enumerate(lacking):
            if len(lacking) > MAX_NEIGHBORS:
                on_progress(Progress("reading look-alikes", done, len(lacking)))
            content = int(self._ids[row])
            fine, encoding = self._verdicts.fine_sketch(content), self._verdicts.encoding(content)
            self._steps[row] = np.inf
            if fine is not None and encoding is not None:
                self._fine[row], self._steps[row] = fine, step_of(encoding)

    def _nearest(self, row: int, others: Ids) -> Ids:
        """Choose the nearest of many by their fine sketches.

        Files of one size and encoding have similar errors, so the nearest of each such kind is taken.
        """
        others = others[np.isfinite(self._steps[others] + self._steps[row])]
        steps, short = np.hypot(self._steps[others], self._steps[row]), self._short[others]
        limits = np.where(short == self._short[row], np.where(steps > 0, 4, 1), 14) + 0.4 * steps
        limits *= np.maximum(1, 4 * FINE_SIDE / np.minimum(short, self._short[row]))
        errors = errors_from(self._fine[row], self._fine, others, limits.astype(np.float32))
        order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
        others, errors = others[order], errors[order]
        kinds = self._kinds(others)
        chosen = [np.empty(0, np.int64)]
        firsts = np.unique(kinds, return_index=True)[1]
        # The original is of the largest kind, however many copies are nearer.
        largest = firsts[np.argsort(others[firsts])[:1]]
        for first in {*np.sort(firsts)[:MAX_KINDS].tolist(), *largest.tolist()}:
            is_other_kind = kinds[first] != self._kinds(np.array([row]))[0]
            own = np.flatnonzero(kinds == kinds[first])[
                : MAX_OF_OTHER_KIND if is_other_kind else MAX_OF_OWN_KIND
            ]
            is_tied = errors[own] <= errors[first] * (1.1 if is_other_kind else 1) + TIE
            chosen.append(others[own[is_tied | (np.arange(len(own)) < 1 + is_other_kind)]])
        return np.concatenate(chosen)

    def _kinds(self, rows: Ids) -> np.ndarray:
        """One number for each size and coarseness of encoding."""
        return np.asarray(self._short[rows].astype(np.float64) * 1000 + self._steps[rows].round())
