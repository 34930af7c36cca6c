"""Search, classify and compare: run the engine, and turn its rankings into replies."""

import contextvars
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, cast

import numpy as np

from lookalike.search import methods
from lookalike.search.classify import COPY_SIMILARITY, Calibration, StoredCalibration, labelled, vote
from lookalike.search.copies.search import CopySearch
from lookalike.search.engine import Search, indexed, rounded, uploaded
from lookalike.search.method import Match, Method
from lookalike.search.objects.search import find_matches
from lookalike.search.pictures import read_picture
from lookalike.search.query import Query, QueryImage
from lookalike.search.scope import CollectionScope, PairScope
from lookalike.search.store import Store, image_reply
from lookalike.stages import Stages
from lookalike_indexer import imaging
from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.content import content_hash
from lookalike_types.errors import (
    Busy,
    FileUnavailable,
    Forbidden,
    LookalikeError,
    MethodUnavailable,
    NoLabels,
)
from lookalike_types.options import BatchQuery, ClassifyOptions, SearchOptions
from lookalike_types.pictures import PictureSource, check_is_batch
from lookalike_types.replies import Classification, Comparison, Result, SearchFailure, SearchReply
from lookalike_types.validation import checked

log = logging.getLogger("lookalike")


class Searching:
    """Answers `Library`'s searches, and tells `on_search` how long each stage of one took."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._calibrations: dict[tuple[str, str], StoredCalibration] = {}
        self.on_search: Callable[[str, Stages], None] = lambda method, stages: None

    def search(self, options: SearchOptions, data: bytes | None) -> SearchReply:
        return self._reply(Search(self._store, options, data))

    def search_many(
        self, queries: Iterable[PictureSource | BatchQuery], shared: SearchOptions
    ) -> list[SearchReply | SearchFailure]:
        check_is_batch(queries)
        checked(SearchOptions, shared)
        if name := shared.get("collection"):
            self._store.collection(name)
        context = contextvars.copy_context()  # it holds the caller's key

        def answer(query: PictureSource | BatchQuery) -> SearchReply | SearchFailure:
            own: dict[str, Any] = dict(query) if isinstance(query, dict) else {"picture": query}
            picture = own.pop("picture", None)
            options = cast(
                SearchOptions, {**shared, **{key: own[key] for key in own if own[key] is not None}}
            )
            try:
                data = None if picture is None else read_picture(picture)
                return context.copy().run(self.search, options, data)
            except LookalikeError as error:
                if error.status >= 500 or isinstance(error, Forbidden):  # no fault of this one query
                    raise
                return SearchFailure(status=error.status, code=error.code, detail=str(error))

        threads = min(os.cpu_count() or 1, self._store.settings.threads)
        with ThreadPoolExecutor(threads, "lookalike-batch") as pool:
            return list(pool.map(answer, queries))

    def classify(self, given: ClassifyOptions, data: bytes | None) -> Classification:
        options = checked(ClassifyOptions, given)
        search = Search(self._store, {**given, "limit": options["limit"]}, data, labelled())
        reply = self._reply(search)
        if not reply.results:
            self._check_has_labels(search.collection)
        # Where there is a verified match, look-alikes do not vote.
        verified = [result for result in reply.results if result.match != "similar"]
        method = search.ranking.ranked_by or search.method
        winner = vote([(result.label or "", result.similarity) for result in verified or reply.results])
        near, confidence = 0 if verified else method.near, winner.share if winner else 0
        if winner and not (verified or method.verifies or any(map(options.get, method.accepts))):
            calibration = self._calibration(search.collection, method)
            near = min(calibration.near + calibration.penalty(winner), COPY_SIMILARITY)
            confidence *= calibration.chance_known(winner)
        if (floor := options.get("min_score")) is not None:
            near = floor
        if winner is None or winner.similarity < near:
            winner, confidence = None, 0
        return Classification(
            label=winner.label if winner else None,
            confidence=round(confidence, 4),
            near=round(near, 4),
            method=reply.method,
            results=reply.results,
            warnings=reply.warnings,
        )

    def compare(self, first: bytes | int, second: bytes | int, collection_name: str) -> Comparison:
        collection = self._store.collection(collection_name)
        (one, one_hash), (other, other_hash) = self._query_image(first), self._query_image(second)
        scope = PairScope(other, CollectionScope(self._store, collection, Stages()))
        scores, match, is_copy = {}, None, None
        for method in methods.switched_on(collection.methods):
            with suppress(MethodUnavailable, FileUnavailable):
                ranking = method.rank(Query({}, [one], []), scope)
                # A method that needs a fit gives no score while the collection is empty.
                for similarity in rounded(ranking.similarities):
                    scores[method.name] = float(similarity)
                match = match or next(iter(ranking.matches.values()), None)
                is_copy = is_copy if ranking.is_copy is None else ranking.is_copy[0]
        if is_copy is False:  # either may have been made from the other
            is_copy = None
            with suppress(FileUnavailable):
                # Keypoints match both ways, so where they found nothing, only guesses are left to try.
                reverse = CopySearch(other, PairScope(one), [])
                verdicts = reverse.run(by_keypoints=bool(find_matches(one, scope)))
                is_copy = any(verdict.is_copy for verdict in verdicts.values())
        return Comparison(
            scores=scores,
            similarity=scores.get(methods.DEFAULT_METHOD),
            is_copy=one_hash == other_hash or is_copy,
            identical=one_hash == other_hash,
            **_match_fields(match),
        )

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

    def _reply(self, search: Search) -> SearchReply:
        ranking, method, explain = search.ranking, search.method, search.options["explain"]
        with search.stages.timing("results"):
            page, next_offset = search.page()
            results = [
                image_reply(
                    Result,
                    image,
                    score=float(search.scores[position]),
                    similarity=float(search.similarities[position]),
                    is_copy=None if ranking.is_copy is None else ranking.is_copy[position],
                    explain=(ranking.explain(position) if ranking.explain else {}) if explain else None,
                    **_match_fields(ranking.matches.get(image.id)),
                )
                for position, image in page
            ]
        reply = SearchReply(
            method=method.name,
            results=results,
            next_offset=next_offset,
            coverage=self._store.indexes.coverage(search.collection, ranking.ranked_by or method),
            ranking_version=search.version(),
            warnings=search.warnings,
            explain=ranking.overview if explain else None,
            took_ms=search.stages.total_ms(),
        )
        self.on_search(method.name, search.stages)
        return reply

    def _calibration(self, collection: Collection, method: Method) -> Calibration:
        key = collection.epoch, method.name
        if key not in self._calibrations:
            self._calibrations.setdefault(key, StoredCalibration(self._store, collection, method))
        return self._calibrations[key].at(collection.revision)

    def _check_has_labels(self, collection: Collection) -> None:
        with self._store.database.read() as db:
            if not images.page(db, collection.id, images.IN_STATE["present"], labelled().condition, limit=1):
                raise NoLabels(
                    f"No image in the collection {collection.name!r} has a label. Index a folder "
                    "that has a sub-folder for each label, or give images a `label`."
                )

    def _query_image(self, given: bytes | int) -> tuple[QueryImage, bytes]:
        """A picture or an image's id as a query image, with its content hash."""
        if isinstance(given, bytes):
            return uploaded(self._store, given), content_hash(given)
        image = self._store.image(given)
        return indexed(self._store, image), image.hash


def _match_fields(match: Match | None) -> dict[str, Any]:
    if match is None:
        return {"match": "similar"}
    return {"match": match.kind, "region": match.region, "query_region": match.query_region}
