"""Bring indexed images up to date: after `--with`, an upgrade or an interrupted run."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from lookalike_indexer.catalog import collections, contents, facts, files, images, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filter_fields import Condition
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.content import is_placeholder
from lookalike_indexer.features.descriptor import BaseDescriptor
from lookalike_indexer.paths import as_text, join, relative_to
from lookalike_indexer.sync.describe import Described, Failed, Recipe, SamePixels, Source
from lookalike_indexer.sync.workers import Pipeline, Task, Workers
from lookalike_types.reports import FailedFile, IndexReport


@dataclass
class Completion:
    """Describes again the indexed images whose facts or vectors are outdated or lacking."""

    database: Database
    collection_id: int
    workers: Workers
    report: IndexReport
    progress: Callable[[str, int | None, int], None]  # told the stage, its total and how much is done
    away: Sequence[bytes]  # places that cannot be seen now; their images wait for a later run

    def upgrade(self, recipe: Recipe, on_new_pixels: Callable[[list[bytes]], None]) -> None:
        """Read the facts of contents that an earlier release stored, and describe those whose pixels differ.

        `on_new_pixels` is told the hashes of the latter, whose previews are then out of date.
        """
        with self.database.read() as db:
            versions = contents.older_versions(db)
        for version in versions:
            outdated = images.IN_STATE["present"] & contents.read_at(version)
            for batch in self._read("upgrading", outdated, replace(recipe, since=version)):
                with self.database.write() as db:
                    ids = contents.ids_by_hash(db, list(batch))
                    for found, content_id in ids.items():
                        _renew(db, content_id, batch[found], recipe)
                    facts.combine(db, images.with_contents(list(ids.values())))
                    vectors.mark_images_changed(db, list(ids.values()))
                if changed := [found for found, outcome in batch.items() if isinstance(outcome, Described)]:
                    on_new_pixels(changed)

    def describe_lacking(self, recipe: Recipe) -> None:
        """Describe the images that lack one of the recipe's descriptors."""
        collection = self._collection()
        if vectors.complete_at(collection, recipe.descriptors) == collection.revision:
            return
        if lacked := self._lacked(collection, recipe.descriptors):
            lacking = vectors.lacking(collection, lacked)
            for batch in self._read("completing", lacking, replace(recipe, descriptors=lacked)):
                good = {
                    found: outcome.vectors
                    for found, outcome in batch.items()
                    if isinstance(outcome, Described)
                }
                with self.database.write() as db:
                    ids = contents.ids_by_hash(db, list(good))
                    vectors.store(db, lacked, {ids[found]: good[found] for found in ids})
                    vectors.mark_images_changed(db, list(ids.values()))
            collection = self._collection()
            lacked = self._lacked(collection, recipe.descriptors)
        with self.database.write() as db:
            vectors.mark_complete(db, collection, [one for one in recipe.descriptors if one not in lacked])

    def _collection(self) -> Collection:
        with self.database.read() as db:
            return collections.current(db, self.collection_id)

    def _lacked(self, collection: Collection, wanted: Sequence[BaseDescriptor]) -> tuple[BaseDescriptor, ...]:
        with self.database.read() as db:
            return tuple(
                descriptor for descriptor in wanted if vectors.count_lacking(db, collection, [descriptor])
            )

    def _read(
        self, stage: str, chosen: Condition, recipe: Recipe
    ) -> Iterator[dict[bytes, Described | SamePixels]]:
        """Run these images through the workers, and yield batches of outcomes by content hash."""
        with self.database.read() as db:
            total = images.count(db, self.collection_id, chosen)
        pipeline = Pipeline(self.workers, recipe, partial(self.progress, stage, total))
        for batch in pipeline.run(self._tasks(chosen), total):
            outcomes = {}
            for image, outcome in batch:
                if isinstance(outcome, Failed):
                    self.report.fail(
                        FailedFile(as_text(image.folder or b""), as_text(image.path), outcome.reason)
                    )
                elif (outcome.content if isinstance(outcome, Described) else outcome).hash == image.hash:
                    outcomes[image.hash] = outcome
                    self.report.described += isinstance(outcome, Described)
                else:  # the file has changed, perhaps without a trace in its size and time
                    with self.database.write() as db:
                        files.mark_for_reading(db, image.id)
            yield outcomes

    def _tasks(self, chosen: Condition) -> Iterator[Task[Image]]:
        for page in images.pages(self.database, self.collection_id, chosen):
            for image in {image.content_id: image for image in page if self._is_readable(image)}.values():
                yield Task(image, self._source(image), image.size)

    def _is_readable(self, image: Image) -> bool:
        if image.folder is None:
            return True
        path = join(image.folder, image.path)
        return all(relative_to(place, path) is None for place in self.away) and not is_placeholder(path)

    def _source(self, image: Image) -> Source:
        if image.folder is not None:
            return Path(os.fsdecode(join(image.folder, image.path)))
        with self.database.read() as db:
            return contents.blob(db, image.content_id) or b""


def _renew(db: Connection, content_id: int, outcome: Described | SamePixels, recipe: Recipe) -> None:
    if isinstance(outcome, Described):
        contents.renew(db, content_id, outcome.content)
        vectors.store(db, recipe.descriptors, {content_id: outcome.vectors})
    else:
        contents.renew(db, content_id, outcome.facts)
