"""Search, classify and compare: run the engine, and make its findings into replies."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from lookalike.search import copies, methods
from lookalike.search.classify import vote
from lookalike.search.engine import Search, indexed, rounded, uploaded
from lookalike.search.query import Query, QueryImage
from lookalike.search.scope import CollectionScope, PairScope
from lookalike.search.store import Store, image_reply
from lookalike.stages import Stages
from lookalike_indexer import imaging
from lookalike_indexer.catalog import filters, images
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.content import content_hash
from lookalike_types.errors import Busy, FileUnavailable, LookalikeError, MethodUnavailable, NoLabels
from lookalike_types.options import ClassifyOptions, SearchOptions
from lookalike_types.replies import Classification, Comparison, Result, SearchReply
from lookalike_types.validation import checked

LABELLED = {"label": {"exists": True}}

log = logging.getLogger("lookalike")


class Searching:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.on_search: Callable[[str, Stages], None] = lambda method, stages: None

    def search(
        self, options: SearchOptions, data: bytes | None, required: Filter | None = None
    ) -> SearchReply:
        search = Search(self._store, options, data, required)
        ranking, method, explain = search.ranking, search.method, search.options["explain"]
        with search.stages.timing("results"):
            page, next_offset = search.page()
            results = [
                image_reply(
                    Result,
                    image,
                    score=float(search.scores[position]),
                    is_copy=None if ranking.is_copy is None else ranking.is_copy[position],
                    explain=(ranking.explain(position) if ranking.explain else {}) if explain else None,
                )
                for position, image in page
            ]
        reply = SearchReply(
            method=method.name,
            results=results,
            next_offset=next_offset,
            coverage=self._store.indexes.coverage(search.collection, method),
            explain=ranking.overview if explain else None,
            took_ms=search.stages.total_ms(),
        )
        self.on_search(method.name, search.stages)
        return reply

    def classify(self, given: ClassifyOptions, data: bytes | None) -> Classification:
        options, labelled = checked(ClassifyOptions, given), filters.parse(LABELLED)
        reply = self.search({**given, "limit": options["limit"]}, data, labelled)
        if not reply.results and labelled:
            collection = self._store.collection(options["collection"])
            with self._store.database.read() as db:
                if not images.page(
                    db, collection.id, images.IN_STATE["present"], labelled.condition, limit=1
                ):
                    raise NoLabels(
                        f"No image in the collection {collection.name!r} has a label. Index a folder "
                        "that has a sub-folder for each label, or give images a `label`."
                    )
        if (near := options.get("min_score")) is None:
            near = methods.named(reply.method).near
        label, confidence = vote([(result.label or "", result.score) for result in reply.results], near)
        return Classification(
            label=label, confidence=round(confidence, 4), method=reply.method, results=reply.results
        )

    def compare(self, first: bytes | int, second: bytes | int, collection_name: str) -> Comparison:
        collection = self._store.collection(collection_name)
        (one, one_hash), (other, other_hash) = self._query_image(first), self._query_image(second)
        scores, is_copy = {}, None
        for method in methods.switched_on(collection.methods):
            scope = PairScope(other, CollectionScope(self._store, collection, method, Stages()))
            with suppress(MethodUnavailable, FileUnavailable):
                # A method that needs a fit gives no score while the collection is empty.
                for score in rounded(method.rank(Query({}, [one], []), scope).scores):
                    scores[method.name] = float(score)
        with suppress(FileUnavailable):
            is_copy = one_hash == other_hash or copies.is_copy(one.sample.pixels, other.sample.pixels)
        return Comparison(scores=scores, is_copy=is_copy, identical=one_hash == other_hash)

    def warm_up(self, collections: Sequence[str]) -> None:
        """Load each collection's default index, and the kernels of the methods that all collections have."""
        picture = imaging.encode_jpeg(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))
        try:
            for name in collections:
                Search(self._store, {"collection": name}, picture).page()
            one, other = uploaded(self._store, picture), uploaded(self._store, imaging.preview(picture, 64))
            for method in methods.switched_on([]):
                method.rank(Query({}, [one], []), PairScope(other))
        except Busy:
            pass  # the library was closed meanwhile
        except LookalikeError as error:
            log.warning("%s", error)

    def _query_image(self, given: bytes | int) -> tuple[QueryImage, bytes]:
        """A picture or an image's id as a query image, with its content hash."""
        if isinstance(given, bytes):
            return uploaded(self._store, given), content_hash(given)
        image = self._store.image(given)
        return indexed(self._store, image), image.hash
