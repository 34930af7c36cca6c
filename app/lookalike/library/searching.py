"""Search, classify and compare: from a checked query to its reply."""

from collections.abc import Callable
from contextlib import suppress

from lookalike.library.examples import Examples
from lookalike.library.store import Store, image_reply
from lookalike.search import copies, methods
from lookalike.search.classify import vote
from lookalike.search.grouping import Grouping
from lookalike.search.paging import Ranked, shown_scores
from lookalike.search.pair import PairScope
from lookalike.search.query import Query, QueryImage
from lookalike.search.scope import CollectionScope, Sources
from lookalike.stages import Stages
from lookalike_indexer.catalog import filters, images
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.content import content_hash
from lookalike_types.errors import FileUnavailable, MethodUnavailable, NoLabels, NotFound
from lookalike_types.options import ClassifyOptions, SearchOptions
from lookalike_types.replies import Classification, Comparison, Result, SearchReply
from lookalike_types.validation import checked

LABELLED = {"label": {"exists": True}}


class Searching:
    def __init__(self, store: Store, sources: Sources, examples: Examples) -> None:
        self._store = store
        self._sources = sources
        self._examples = examples
        self.on_search: Callable[[str, Stages], None] = lambda method, stages: None

    def rank(self, options: SearchOptions, data: bytes | None, required: Filter | None = None) -> Ranked:
        stages = Stages()
        named = options.get("collection") is not None
        options = checked(SearchOptions, options)
        collection = self._store.collection(options["collection"])
        method = methods.choose(collection, options)
        grouping = None if (field := options.get("group_by")) is None else Grouping(field)
        allowed = filters.both(self._store.filter(collection, options.get("filter")), required)
        query, own = self._examples.question(options, data, stages)
        if not named and own and own[0].collection != collection.name:
            raise NotFound(
                f"Image {own[0].id} is in the collection {own[0].collection!r}. Name the `collection`."
            )
        if grouping:
            if data is not None:
                with self._store.database.read() as db:
                    own += images.by_hash(db, collection.id, content_hash(data))
            allowed = filters.both(allowed, grouping.outside(own))
        with stages.timing("describe"):
            for example in query.like:
                example.vector(method.scanned[0])
        scope = CollectionScope(self._sources, collection, method, stages, allowed, options["exact"])
        with stages.timing("rank"):
            return Ranked(scope, method.rank(query, scope), query, grouping)

    def search(
        self, options: SearchOptions, data: bytes | None, required: Filter | None = None
    ) -> SearchReply:
        ranked = self.rank(options, data, required)
        ranking, scope = ranked.ranking, ranked.scope
        method, stages = scope.method, scope.stages
        with stages.timing("results"):
            page, next_offset = ranked.page()
            results = [
                image_reply(
                    Result,
                    image,
                    score=float(ranked.scores[position]),
                    is_copy=None if ranking.is_copy is None else ranking.is_copy[position],
                    explain=(ranking.explain(position) if ranking.explain else {})
                    if ranked.query.options["explain"]
                    else None,
                )
                for position, image in page
            ]
        reply = SearchReply(
            method=method.name,
            results=results,
            next_offset=next_offset,
            coverage=self._sources.indexes.coverage(scope.collection, method),
            explain=ranking.overview if ranked.query.options["explain"] else None,
            took_ms=stages.total_ms(),
        )
        self.on_search(method.name, stages)
        return reply

    def classify(self, options: SearchOptions, data: bytes | None) -> Classification:
        labelled = filters.parse(LABELLED)
        voters = checked(ClassifyOptions, options)
        reply = self.search({**options, "limit": voters["limit"]}, data, labelled)
        if not reply.results and labelled:
            collection = self._store.collection(voters["collection"])
            with self._store.database.read() as db:
                if not images.page(
                    db, collection.id, images.IN_STATE["present"], labelled.condition, limit=1
                ):
                    raise NoLabels(
                        f"No image in the collection {collection.name!r} has a label. Index a folder "
                        "that has a sub-folder for each label, or give images a `label`."
                    )
        given = voters.get("min_score")
        near = methods.named(reply.method).near if given is None else given
        label, confidence = vote([(result.label or "", result.score) for result in reply.results], near)
        return Classification(
            label=label, confidence=round(confidence, 4), method=reply.method, results=reply.results
        )

    def exercise(self, first: bytes, second: bytes) -> None:
        """Rank one pair by each method that all collections have. No index or fit is loaded."""
        one, other = self._examples.uploaded(first), self._examples.uploaded(second)
        for method in methods.switched_on([]):
            method.rank(Query({}, [one], []), PairScope(other, dict))

    def compare(self, first: bytes | int, second: bytes | int, collection_name: str) -> Comparison:
        collection = self._store.collection(collection_name)
        (one, one_hash), (other, other_hash) = self._example(first), self._example(second)
        scores, is_copy = {}, None
        for method in methods.switched_on(collection.methods):
            scope = PairScope(other, CollectionScope(self._sources, collection, method, Stages()).fitted)
            with suppress(MethodUnavailable, FileUnavailable):
                # A method that needs a fit gives no score while the collection is empty.
                for score in shown_scores(method.rank(Query({}, [one], []), scope)):
                    scores[method.name] = float(score)
        with suppress(FileUnavailable):
            is_copy = one_hash == other_hash or copies.is_copy(one.sample.pixels, other.sample.pixels)
        return Comparison(scores=scores, is_copy=is_copy, identical=one_hash == other_hash)

    def _example(self, given: bytes | int) -> tuple[QueryImage, bytes]:
        if isinstance(given, bytes):
            return self._examples.uploaded(given), content_hash(given)
        image = self._store.image(given)
        return self._examples.indexed(image), image.hash
