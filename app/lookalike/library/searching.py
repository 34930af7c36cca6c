"""Search, classify and compare: from a checked query to its reply."""

from collections.abc import Callable
from contextlib import suppress

from lookalike.library.examples import Examples
from lookalike.library.replies import Classification, Comparison, Result, SearchReply
from lookalike.library.store import Store
from lookalike.search import copies, methods
from lookalike.search.classify import VOTERS, vote
from lookalike.search.grouping import Grouping
from lookalike.search.paging import Ranked, shown_scores
from lookalike.search.pair import PairScope
from lookalike.search.query import Query
from lookalike.search.question import Example, Question
from lookalike.search.scope import CollectionScope, Sources
from lookalike.stages import Stages
from lookalike_indexer.catalog import filters, images
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.content import content_hash
from lookalike_indexer.errors import FileUnavailable, MethodUnavailable, NoLabels, NotFound

LABELLED = {"label": {"exists": True}}


class Searching:
    def __init__(self, store: Store, sources: Sources, examples: Examples) -> None:
        self._store = store
        self._sources = sources
        self._examples = examples
        self.may_load_models = True
        self.on_search: Callable[[str, Stages], None] = lambda method, stages: None

    def rank(self, query: Query, data: bytes | None, required: Filter | None = None) -> Ranked:
        stages = Stages()
        collection = self._store.collection(query.collection)
        method = methods.choose(collection, query)
        if not self.may_load_models and any(descriptor.heavy for descriptor in method.descriptors):
            raise MethodUnavailable(f"This process does not load the model of `{method.name}`.")
        grouping = None if query.group_by is None else Grouping(query.group_by)
        allowed = filters.both(self._store.filter(collection, query.filter), required)
        question, own = self._examples.question(query, data, stages)
        if "collection" not in query.model_fields_set and own and own[0].collection != collection.name:
            raise NotFound(
                f"Image {own[0].id} is in the collection {own[0].collection!r}. Name the `collection`."
            )
        if grouping:
            if data is not None:
                with self._store.database.read() as db:
                    own += images.by_hash(db, collection.id, content_hash(data))
            allowed = filters.both(allowed, grouping.outside(own))
        with stages.timing("describe"):
            for example in question.like:
                example.vector(method.scanned[0])
        scope = CollectionScope(self._sources, collection, method, stages, allowed, query.exact)
        with stages.timing("rank"):
            return Ranked(scope, method.rank(question, scope), question, grouping)

    def search(self, query: Query, data: bytes | None, required: Filter | None = None) -> SearchReply:
        ranked = self.rank(query, data, required)
        ranking, scope = ranked.ranking, ranked.scope
        method, stages = scope.method, scope.stages
        with stages.timing("results"):
            page, next_offset = ranked.page()
            results = [
                Result.of(
                    image,
                    score=float(ranked.scores[position]),
                    is_copy=None if ranking.is_copy is None else ranking.is_copy[position],
                    explain=(ranking.explain(position) if ranking.explain else {}) if query.explain else None,
                )
                for position, image in page
            ]
        reply = SearchReply(
            method=method.name,
            results=results,
            next_offset=next_offset,
            coverage=self._sources.indexes.coverage(scope.collection, method),
            explain=ranking.overview if query.explain else None,
            took_ms=stages.total_ms(),
        )
        self.on_search(method.name, stages)
        return reply

    def classify(self, query: Query, data: bytes | None) -> Classification:
        labelled = filters.parse(LABELLED)
        if "limit" not in query.model_fields_set:
            query = query.model_copy(update={"limit": VOTERS})
        reply = self.search(query, data, labelled)
        if not reply.results and labelled:
            collection = self._store.collection(query.collection)
            with self._store.database.read() as db:
                if not images.page(
                    db, collection.id, images.IN_STATE["present"], labelled.condition, limit=1
                ):
                    raise NoLabels(
                        f"No image in the collection {collection.name!r} has a label. Index a folder "
                        "that has a sub-folder for each label, or give images a `label`."
                    )
        near = methods.named(reply.method).near if query.min_score is None else query.min_score
        label, confidence = vote([(result.label or "", result.score) for result in reply.results], near)
        return Classification(
            label=label, confidence=round(confidence, 4), method=reply.method, results=reply.results
        )

    def exercise(self, first: bytes, second: bytes) -> None:
        """Rank one pair by each method that all collections have. No index or fit is loaded."""
        one, other = self._examples.uploaded(first), self._examples.uploaded(second)
        for method in methods.switched_on([]):
            method.rank(Question(Query(), [one], []), PairScope(other, dict))

    def compare(self, first: bytes | int, second: bytes | int, collection_name: str) -> Comparison:
        collection = self._store.collection(collection_name)
        (one, one_hash), (other, other_hash) = self._example(first), self._example(second)
        scores, is_copy = {}, None
        for method in methods.switched_on(collection.methods):
            scope = PairScope(other, CollectionScope(self._sources, collection, method, Stages()).fitted)
            with suppress(MethodUnavailable, FileUnavailable):
                # A method that needs a fit gives no score while the collection is empty.
                for score in shown_scores(method.rank(Question(Query(), [one], []), scope)):
                    scores[method.name] = float(score)
        with suppress(FileUnavailable):
            is_copy = one_hash == other_hash or copies.is_copy(one.sample.pixels, other.sample.pixels)
        return Comparison(scores=scores, is_copy=is_copy, identical=one_hash == other_hash)

    def _example(self, given: bytes | int) -> tuple[Example, bytes]:
        if isinstance(given, bytes):
            return self._examples.uploaded(given), content_hash(given)
        image = self._store.image(given)
        return self._examples.indexed(image), image.hash
