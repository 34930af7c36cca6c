"""Describe the images that lack a wanted descriptor: after `--with`, an upgrade or an interruption."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lookalike_indexer.catalog import collections, contents, files, images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.features.descriptor import BaseDescriptor
from lookalike_indexer.paths import as_text, join, relative_to
from lookalike_indexer.sync.describe import Described, Failed, Recipe, Source
from lookalike_indexer.sync.workers import Pipeline, Task, Workers
from lookalike_types.reports import FailedFile, IndexReport

PAGE = 500


@dataclass
class Completion:
    database: Database
    workers: Workers
    report: IndexReport
    tell: Callable[[str, int | None, int], None]
    away: Sequence[bytes]  # places that cannot be seen now; their images wait for a later run

    def run(self, collection_id: int, recipe: Recipe) -> None:
        with self.database.read() as db:
            collection = collections.current(db, collection_id)
        if vectors.complete_at(collection, recipe.descriptors) == collection.revision:
            return
        if lacked := self._lacked(collection, recipe.descriptors):
            self._describe(collection, replace(recipe, descriptors=lacked))
            with self.database.read() as db:
                collection = collections.current(db, collection_id)
            lacked = self._lacked(collection, recipe.descriptors)
        with self.database.write() as db:
            vectors.mark_complete(
                db, collection, [whole for whole in recipe.descriptors if whole not in lacked]
            )

    def _lacked(self, collection: Collection, wanted: Sequence[BaseDescriptor]) -> tuple[BaseDescriptor, ...]:
        with self.database.read() as db:
            return tuple(
                descriptor for descriptor in wanted if vectors.count_lacking(db, collection, [descriptor])
            )

    def _describe(self, collection: Collection, recipe: Recipe) -> None:
        with self.database.read() as db:
            total = vectors.count_lacking(db, collection, recipe.descriptors)
        pipeline = Pipeline(self.workers, recipe, partial(self.tell, "completing", total))
        for batch in pipeline.run(self._tasks(collection, recipe), total):
            # A file that has changed since its walk is no longer this image's content.
            good = {
                image.hash: outcome.vectors
                for image, outcome in batch
                if isinstance(outcome, Described) and outcome.content.hash == image.hash
            }
            with self.database.write() as db:
                ids = contents.ids_by_hash(db, list(good))
                vectors.store(db, recipe.descriptors, {ids[found]: good[found] for found in ids})
                vectors.announce(db, list(ids.values()))
                for image, outcome in batch:
                    if isinstance(outcome, Described) and image.hash not in good:
                        files.mark_for_reading(db, image.id)
            self.report.described += len(good)
            for image, outcome in batch:
                if isinstance(outcome, Failed):
                    self.report.fail(
                        FailedFile(as_text(image.folder or b""), as_text(image.path), outcome.reason)
                    )

    def _tasks(self, collection: Collection, recipe: Recipe) -> Iterator[Task[Image]]:
        lacking = vectors.lacking(collection, recipe.descriptors)
        after = 0
        while True:
            with self.database.read() as db:
                page = images.page(db, collection.id, lacking, images.after(after), limit=PAGE)
            if not page:
                return
            after = page[-1].id
            for image in {image.content_id: image for image in page if self._is_at_hand(image)}.values():
                yield Task(image, self._source(image), image.size)

    def _is_at_hand(self, image: Image) -> bool:
        if image.folder is None:
            return True
        path = join(image.folder, image.path)
        return all(relative_to(place, path) is None for place in self.away)

    def _source(self, image: Image) -> Source:
        if image.folder is not None:
            return Path(os.fsdecode(join(image.folder, image.path)))
        with self.database.read() as db:
            return contents.blob(db, image.content_id) or b""
