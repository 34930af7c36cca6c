"""A real catalog filled with bare vectors, beside a plain copy that is searched by brute force."""

import secrets
from types import SimpleNamespace

import numpy as np

from lookalike.background import BackgroundTasks
from lookalike.search.index import Indexes
from lookalike_indexer.catalog import collections, contents, filters, images, vectors
from lookalike_indexer.catalog.backup import sqlite_url
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.tables import images as images_table
from lookalike_indexer.content import Content
from lookalike_indexer.features.descriptor import Descriptor

SIZE = 24
HALVES = Descriptor("halves", 1, SIZE, None)
SINGLES = Descriptor("singles", 1, SIZE, None, "<f4")


def method_of(descriptor):
    return SimpleNamespace(fit=None, scanned=[descriptor])


def clustered(count, seed):
    """Overlapping clumps, the same ones for every seed."""
    centres = np.random.default_rng(0).normal(size=(40, SIZE))
    chance = np.random.default_rng([1, seed])
    return (centres[chance.integers(40, size=count)] + chance.normal(0, 0.6, (count, SIZE))).astype("f4")


class Stock:
    """One process's view of a data folder."""

    def __init__(self, folder, descriptor=HALVES, truth=None, url=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.descriptor, self.cache = folder, descriptor, folder / "cells"
        self.truth = dict(truth or {})
        self.database = Database(url or sqlite_url(folder / "catalog.db"))
        self.background = BackgroundTasks()
        self.indexes = Indexes(self.database, folder, self.background)
        with self.database.write() as db:
            self.id = collections.ensure(db, "default").id

    @property
    def collection(self):
        with self.database.read() as db:
            return collections.current(db, self.id)

    def add(self, added, label=None):
        with self.database.write() as db:
            before = collections.current(db, self.id).revision
            rows = [{"content_id": content, "user_label": label} for content in self._stored(db, added)]
            images.add_many(db, self.id, rows)
            ids = sorted(images.ids(db, self.id, images.changed_since(before)).tolist())
        self.truth |= zip(ids, self._as_stored(added), strict=True)
        return ids

    def edit(self, ids, edited):
        with self.database.write() as db:
            stored = zip(ids, self._stored(db, edited), strict=True)
            images.change_many(db, self.id, {image: {"content_id": content} for image, content in stored})
        self.truth |= zip(ids, self._as_stored(edited), strict=True)

    def stamp(self, ids, **values):
        with self.database.write() as db:
            images.mark_changed(db, self.id, images_table.c.id.in_(ids), **values)

    def forget(self, ids):
        self.stamp(ids, forgotten=True)
        for image in ids:
            del self.truth[image]

    def update(self):
        self.indexes.update(self.collection, [method_of(self.descriptor)])

    def nearest(self, queries, count=20, where=None, effort="usual"):
        queries = self.descriptor.as_stored(np.asarray(queries))
        return self.indexes.nearest(
            self.collection, self.descriptor, queries, count, filters.parse(where), effort
        )

    def recall(self, queries, count=20, where=None, among=None, effort="usual"):
        """Also checks that every page is full, in order, and has true distances."""
        ids = np.array(sorted(self.truth if among is None else among))
        stored = np.array([self.truth[image] for image in ids])
        shares = []
        for query, found in zip(queries, self.nearest(queries, count, where, effort), strict=True):
            distances = np.linalg.norm(stored - self.descriptor.as_stored(query), axis=1)
            expected = ids[np.lexsort((ids, distances))[:count]]
            assert len(set(found.ids)) == len(expected) and np.isin(found.ids, ids).all()
            assert (np.diff(found.distances) >= 0).all()
            np.testing.assert_allclose(found.distances, distances[np.searchsorted(ids, found.ids)], rtol=1e-4)
            shares.append(np.isin(expected, found.ids).mean())
        return np.mean(shares)

    def is_exact(self):
        return self.recall(clustered(5, 999), 50, effort="exact") == 1

    def files(self):
        return sorted(path for path in self.folder.glob("**/*.index") if path.is_file())

    def close(self):
        self.background.wait()
        self.database.close()

    def _as_stored(self, new):
        return self.descriptor.as_stored(new) if isinstance(self.descriptor, Descriptor) else new

    def _stored(self, db, new):
        made = [Content(secrets.token_bytes(16), 1, 1, 1, "image/jpeg") for _ in new]
        by_hash = contents.store(db, made)
        ids = [by_hash[content.hash] for content in made]
        encoded = ([each if isinstance(each, bytes) else self.descriptor.encode(each)] for each in new)
        vectors.store(db, [self.descriptor], dict(zip(ids, encoded, strict=True)))
        return ids
