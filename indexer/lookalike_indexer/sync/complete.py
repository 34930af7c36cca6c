"""Describe the images that lack a wanted descriptor: after `--with`, an upgrade or an interruption."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from lookalike_indexer.catalog import collections, contents, images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.paths import as_text
from lookalike_indexer.sync.describe import Described, Failed, Recipe, Source
from lookalike_indexer.sync.pipeline import Pipeline, Task
from lookalike_indexer.sync.report import FailedFile, IndexReport
from lookalike_indexer.sync.workers import Workers

PAGE = 500


def complete(
    database: Database,
    collection_id: int,
    recipe: Recipe,
    workers: Workers,
    report: IndexReport,
    tell: Callable[[str, int | None, int], None],
) -> None:
    with database.read() as db:
        collection = collections.current(db, collection_id)
        if vectors.complete_at(collection, recipe.descriptors) == collection.revision:
            return
        lacked = tuple(
            wanted for wanted in recipe.descriptors if vectors.count_lacking(db, collection, [wanted])
        )
        total = vectors.count_lacking(db, collection, lacked) if lacked else 0
    if lacked:
        partial_recipe = replace(recipe, descriptors=lacked)
        pipeline = Pipeline(workers, partial_recipe, partial(tell, "completing", total))
        for batch in pipeline.run(_tasks(database, collection, partial_recipe), total):
            # A file that has changed since its walk is no longer this image's content.
            good = {
                image.hash: outcome.vectors
                for image, outcome in batch
                if isinstance(outcome, Described) and outcome.content.hash == image.hash
            }
            with database.write() as db:
                ids = contents.ids_by_hash(db, list(good))
                vectors.store(db, lacked, {ids[found]: good[found] for found in ids})
                vectors.announce(db, list(ids.values()))
            report.described += len(good)
            for image, outcome in batch:
                if isinstance(outcome, Failed):
                    report.fail(FailedFile(as_text(image.folder or b""), as_text(image.path), outcome.reason))
    with database.read() as db:
        collection = collections.current(db, collection_id) if lacked else collection
        whole = [
            wanted
            for wanted in recipe.descriptors
            if wanted not in lacked or not vectors.count_lacking(db, collection, [wanted])
        ]
    with database.write() as db:
        vectors.mark_complete(db, collection, whole)


def _tasks(database: Database, collection: Collection, recipe: Recipe) -> Iterator[Task[Image]]:
    lacking = vectors.lacking(collection, recipe.descriptors)
    after = 0
    while True:
        with database.read() as db:
            page = images.page(db, collection.id, lacking, images.after(after), limit=PAGE)
        if not page:
            return
        after = page[-1].id
        for image in {image.content_id: image for image in page}.values():
            yield Task(image, _source(database, image), image.size)


def _source(database: Database, image: Image) -> Source:
    if image.folder is not None:
        return Path(os.fsdecode(os.path.join(image.folder, image.path)))
    with database.read() as db:
        return contents.blob(db, image.content_id) or b""
