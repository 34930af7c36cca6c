"""A collection's pictures in a tree of K-means clusters, in the space that a method has fitted on it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.background import BackgroundTasks
from lookalike.search.index import kmeans
from lookalike.search.index.allowed import IdSet
from lookalike.search.index.fitting import QUICK_FIT, StoredFit
from lookalike.search.index.lifecycle import Build, Lifecycle, Status
from lookalike.search.index.segments import squared_lengths
from lookalike.search.method import Fit, Fitted
from lookalike_indexer.arrays import Ids, Matrix, Vector
from lookalike_indexer.catalog import vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.fits import FitRecord

LEVELS = 3
MAX_CHILDREN = 16
MIN_TO_SPLIT = 24  # sampled images; a smaller cluster is seen at a glance
SAMPLE = 50_000
SAMPLES_PER_CLUSTER = 250
ROUNDS = 20
COVERS = 4
ROOT = -1

Nodes = NDArray[np.int32]


class Members(NamedTuple):
    ids: Ids
    leaves: Nodes  # each image's finest cluster
    distances: Vector  # squared, to that cluster's centroid

    def where(self, keep: NDArray[np.bool_]) -> "Members":
        return Members(self.ids[keep], self.leaves[keep], self.distances[keep])

    @classmethod
    def joined(cls, parts: Sequence["Members"]) -> "Members":
        return cls(*(np.concatenate(column) for column in zip(NO_MEMBERS, *parts, strict=True)))


NO_MEMBERS = Members(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


class Cluster(NamedTuple):
    node: int
    ids: Ids
    covers: list[int]  # the most typical image of each of its largest parts
    has_children: bool


@dataclass(frozen=True)
class ClusterTree:
    """A fitted tree of clusters. They are numbered from 0, those of the top level first."""

    fitted: Fitted  # the method's fit, which gives the space
    centroids: Matrix
    parents: Nodes
    members: Members = NO_MEMBERS
    revision: int = 0

    @property
    def version(self) -> str:
        """A tag that stays the same for as long as each number means the same cluster."""
        return hashlib.sha256(self.centroids.tobytes()).hexdigest()[:8]

    def images_in(self, node: int) -> Ids:
        leaves = self.members.leaves
        return self.members.where((leaves == node) | (self._child_towards(node)[leaves] != ROOT)).ids

    def children(self, node: int, allowed: IdSet | None) -> list[Cluster]:
        """The clusters just below this one that have allowed images, largest first."""
        members = self.members if allowed is None else self.members.where(allowed.contains(self.members.ids))
        owners = self._child_towards(node)[members.leaves]
        children = np.flatnonzero(np.bincount(owners + 1)[1:]).tolist()
        found = [self._cluster(child, members.where(owners == child)) for child in children]
        return sorted(found, key=lambda cluster: -len(cluster.ids))

    def assign(self, ids: Ids, points: Matrix) -> Members:
        """Take each point down the tree, to the nearest child at each level."""
        leaves = np.full(len(ids), ROOT, np.int32)
        for _ in range(LEVELS):
            for node in np.intersect1d(leaves, self.parents):
                rows, children = np.flatnonzero(leaves == node), np.flatnonzero(self.parents == node)
                leaves[rows] = children[kmeans.nearest_cells(self.centroids[children], points[rows])]
        return Members(ids, leaves, squared_lengths(points - self.centroids[leaves]))

    def _cluster(self, node: int, members: Members) -> Cluster:
        parts = self._child_towards(node)[members.leaves] + 1
        sizes = np.bincount(parts)
        largest = np.argsort(-sizes, kind="stable")[: min(COVERS, np.count_nonzero(sizes))]
        covers: list[list[int]] = []
        for part in largest:
            some = members.where(parts == part)
            near = some.where(some.distances <= np.sort(some.distances)[:COVERS][-1])
            covers.append(near.ids[np.lexsort((near.ids, near.distances))[:COVERS]].tolist())
        in_turn = [ids[turn] for turn in range(COVERS) for ids in covers if turn < len(ids)]
        return Cluster(node, members.ids, in_turn[:COVERS], has_children=len(largest) > 1)

    def _child_towards(self, node: int) -> Nodes:
        """For each cluster, the child of `node` that it is or lies under; `ROOT` if there is none."""
        found = np.where(self.parents == node, np.arange(len(self.parents), dtype=np.int32), ROOT)
        for _ in range(LEVELS - 1):
            found = np.where((found == ROOT) & (self.parents != ROOT), found[self.parents], found)
        return found


class StoredClusters(Lifecycle[ClusterTree]):
    """Keeps one collection's cluster tree up to date.

    A build stores the tree and every image's place in it. Catching up places the changed ones.
    """

    def __init__(
        self, database: Database, tasks: BackgroundTasks, collection: Collection, fit: Fit, stored: StoredFit
    ) -> None:
        super().__init__(database, tasks, collection, fit.descriptor, "clusters")
        self._fit, self._stored_fit = fit, stored

    def update_if_large(self) -> None:
        """Build a large collection's tree if it is due.

        A small collection's tree takes moments, and is left until it is asked for.
        """
        status = self._status()
        if status.record.images + status.changed > QUICK_FIT:
            self.update()

    def _build(self, status: Status, ids: Ids, record: FitRecord) -> Build:
        self._stored_fit.update()
        fitted = self._stored_fit.at(record.revision)
        with self._database.read() as db:
            sample = vectors.sample(db, self._fit.descriptor, ids, SAMPLE)
        tree = ClusterTree(fitted, *self._grow(self._points(sample, fitted), fitted.get("centroids")))
        placed = []
        for some, batch in vectors.batches(self._database, self._collection_id, self._fit.descriptor):
            self._check_open()
            placed.append(tree.assign(some, self._points(batch, fitted)))
        arrays = {"centroids": tree.centroids, "parents": tree.parents, **Members.joined(placed)._asdict()}
        return Build(record, arrays | {f"fit.{name}": array for name, array in fitted.items()})

    def _grow(self, sample: Matrix, top: Matrix | None) -> tuple[Matrix, Nodes]:
        """Split the sample, then each of its parts. A method's own centroids are the top level."""
        centroids: list[Vector] = []
        parents: list[int] = []
        level = [(ROOT, sample)]
        for _ in range(LEVELS):
            below = []
            for node, points in level:
                found = top.astype(np.float32) if node == ROOT and top is not None else self._split(points)
                if len(found) > 1 or node == ROOT:
                    cells = kmeans.nearest_cells(found, points)
                    below += [(len(parents) + cell, points[cells == cell]) for cell in range(len(found))]
                    centroids += list(found)
                    parents += [node] * len(found)
            level = [(node, points) for node, points in below if len(points) >= MIN_TO_SPLIT]
        return np.array(centroids), np.array(parents, np.int32)

    def _split(self, points: Matrix) -> Matrix:
        count = min(MAX_CHILDREN, math.ceil(math.sqrt(len(points) / 3)))
        chosen = np.random.default_rng(0).permutation(len(points))[: SAMPLES_PER_CLUSTER * count]
        return kmeans.quick(points[chosen], count, self._check_open, ROUNDS)

    def _points(self, found: Matrix, fitted: Fitted) -> Matrix:
        return self._fit.transform(found, fitted).astype(np.float32, copy=False)

    def _open(self, build: Build) -> ClusterTree:
        if not (arrays := build.arrays):
            return ClusterTree({}, np.empty((0, 0), np.float32), np.empty(0, np.int32))
        fitted = {name.removeprefix("fit."): arrays[name] for name in arrays if name.startswith("fit.")}
        members = Members(*(arrays[name] for name in Members._fields))
        return ClusterTree(fitted, arrays["centroids"], arrays["parents"], members, build.record.revision)

    def _caught_up(self, view: ClusterTree, revision: int) -> ClusterTree:
        if not len(view.parents):
            return view
        descriptor, placed, changed = self._fit.descriptor, [], [NO_MEMBERS.ids]
        with self._database.read() as db:
            for changes in vectors.changes(db, self._collection_id, descriptor, view.revision):
                changed += changes.ids, changes.gone
                placed.append(
                    view.assign(changes.ids, self._points(descriptor.decode(changes.records), view.fitted))
                )
        kept = view.members.where(~IdSet.of(np.concatenate(changed)).contains(view.members.ids))
        return replace(view, members=Members.joined([kept, *placed]), revision=revision)

    def _must_wait(self, status: Status, is_lost: bool) -> bool:
        return status.record.images <= QUICK_FIT and (self._is_due(status) or self._is_outdated(status))

    def _is_outdated(self, status: Status) -> bool:
        """Whether the method has been refitted since, which changes the space and its own clusters."""
        if not status.record.images:
            return False
        then, now = self._open(self._last_build()).fitted, self._stored_fit.at(status.collection.revision)
        return then.keys() != now.keys() or not all(np.array_equal(then[name], now[name]) for name in now)
