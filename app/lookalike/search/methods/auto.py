"""`auto`, the default: verified copies and objects first, then the pictures that look alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lookalike import restrictions
from lookalike.search.diffusion import RERANK_DEPTH
from lookalike.search.distances import cosines_at, distances_to
from lookalike.search.method import DEPTH, Method, Ranking, Scope
from lookalike.search.methods import fusion, neural
from lookalike.search.methods.object import OBJECT
from lookalike.search.objects.search import Judged, find_matches
from lookalike.search.objects.verdict import ObjectVerdict
from lookalike.search.query import Query
from lookalike_indexer.arrays import Ids, Vector
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.features.normalise import unit
from lookalike_types.errors import FileUnavailable, MethodUnavailable

# A model takes over from `fusion` once this share of the collection has its vectors.
MIN_COVERAGE = 0.95
# Of a model's nearest pictures, so many are scored again, and the best of them go first.
RESCORED, PROMOTED = 16, 3
OTHER_WEIGHT = 0.2  # the weight of another descriptor's cosine beside the model's
TEXT_BONUS = 0.1  # added, among matches of one kind, to the one that a model which reads text puts first
KINDS = "copy", "object", "similar"


class VectorMethod(NamedTuple):
    """A method that ranks by one unit vector, with its map from cosines to similarities."""

    method: Method
    scale: Callable[[Vector], Vector]
    reads_text: bool = False  # it tells packages apart by their lettering, which local features may not

    @property
    def descriptor(self) -> Descriptor:
        [descriptor] = self.method.descriptors
        assert isinstance(descriptor, Descriptor)
        return descriptor

    def similarities(self, query: Query, scope: Scope, ids: Ids) -> Vector:
        target = query.target(self.descriptor)
        return self.scale(cosines_at(target, distances_to(target, scope, self.descriptor, ids)))


# The best first.
MODELS = (
    VectorMethod(neural.SIGLIP, neural.SIGLIP_PICTURES.scores, reads_text=True),
    VectorMethod(neural.DINO, neural.DINO_PICTURES.scores),
)
FALLBACK = VectorMethod(fusion.FUSION, fusion.score)
OPTIONAL_METHODS_USED = {OBJECT.name, *(model.method.name for model in MODELS)}


def rank(query: Query, scope: Scope) -> Ranking:
    ranker, alike = lookalikes(query, scope)
    alike.overview = {"lookalikes": ranker.method.name}
    coverage, wants_verified = scope.coverage(OBJECT), query.options.get("verified")
    if coverage is None:
        if wants_verified:
            raise MethodUnavailable(
                "`verified` needs `object`, which this collection has switched off. "
                "Run `lookalike index --with object` on it, or use the method `copy`."
            )
        return alike
    if coverage < 1:
        alike.warnings = [
            *alike.warnings,
            f"Only {int(100 * coverage)}% of the images are indexed for `object`, so copies and objects "
            "may be missed. Run `lookalike index` to finish.",
        ]
    if wants_verified:
        alike.ranked_by = OBJECT
    verdicts = _matches(query, scope, ranker, alike)
    return _with_matches(query, scope, ranker, alike, verdicts) if verdicts else alike


def lookalikes(query: Query, scope: Scope) -> tuple[VectorMethod, Ranking]:
    """Rank by the best model that the collection has and this process can run, or else by `fusion`."""
    usable, warnings = [], []
    for model in MODELS:
        if (scope.coverage(model.method) or 0) >= MIN_COVERAGE:
            try:
                query.target(model.descriptor)
            except (MethodUnavailable, FileUnavailable) as error:
                cause = "" if restrictions.is_search_only() else f" {error}"  # which may name a path
                warnings.append(f"`{model.method.name}` was not used.{cause}")
            else:
                usable.append(model)
    best, *others = *usable, FALLBACK
    ranking = replace(best.method.rank(query, scope), ranked_by=best.method, warnings=warnings)
    if others and len(query.like) == 1 and not query.unlike:
        ranking = ranking.with_first(_best_rescored(query, scope, ranking, best, others))
    return best, ranking


def _best_rescored(
    query: Query, scope: Scope, ranking: Ranking, model: VectorMethod, others: list[VectorMethod]
) -> Ids:
    """Score a model's nearest pictures again, and return the positions of the best few.

    A model alone confuses pictures of one kind. So their neighbourhood's mean is subtracted, and the other
    descriptors add the fine detail.
    """
    positions = np.argsort(-ranking.similarities, kind="stable")[:RERANK_DEPTH]
    positions = positions[~np.isin(ranking.ids[positions], query.own_ids)]
    if len(positions) < 2:
        return positions
    neighbours = scope.vectors(model.descriptor, ranking.ids[positions])
    centre = neighbours.sum(axis=0) / (len(neighbours) + RESCORED)  # shrunk towards 0 if they are few
    scores = unit(neighbours[:RESCORED] - centre) @ unit(query.target(model.descriptor) - centre)
    for other in others:
        vectors = scope.vectors(other.descriptor, ranking.ids[positions[:RESCORED]])
        scores += OTHER_WEIGHT * vectors @ query.target(other.descriptor)
    return positions[np.argsort(-scores, kind="stable")[:PROMOTED]]


def _matches(query: Query, scope: Scope, ranker: VectorMethod, alike: Ranking) -> dict[int, ObjectVerdict]:
    """Find the matches by local features, best first.

    Several `like` images ask for a kind of thing, so they are matched only if `verified` is asked for.
    """
    has_upload = len(query.like) > len(query.options.get("like", []))
    examples = (
        query.like if query.options.get("verified") or len(query.like) == 1 else query.like[:has_upload]
    )
    own_ids = query.own_ids
    top_ids = [
        image_id for image_id in alike.ids[: PROMOTED + len(own_ids)].tolist() if image_id not in own_ids
    ]
    found = [one for image in examples for one in find_matches(image, scope, own_ids, top_ids[:PROMOTED])]

    def order(one: Judged) -> tuple[int, float, int]:
        verdict, is_nearest = one.verdict, one.id in top_ids[:1]
        # Thumbnails cannot tell a poor copy's original from a slightly shifted crop of it. Vectors can.
        if verdict.similarity == 1 or (is_nearest and verdict.verified and verdict.is_edge_to_edge):
            return -1, -verdict.similarity, one.id
        has_bonus = ranker.reads_text and is_nearest
        return KINDS.index(verdict.kind), -verdict.similarity - TEXT_BONUS * has_bonus, one.id

    verdicts: dict[int, ObjectVerdict] = {}
    for image_id, verdict in sorted(found, key=order):
        verdicts.setdefault(image_id, verdict)
    return verdicts


def _with_matches(
    query: Query, scope: Scope, ranker: VectorMethod, alike: Ranking, verdicts: dict[int, ObjectVerdict]
) -> Ranking:
    """Put the matches before the look-alikes. Only a verified one adds to its pair's similarity."""
    matched = np.array(list(verdicts), np.int64)
    verified = np.array([verdict.verified * verdict.similarity for verdict in verdicts.values()], np.float32)
    rest = np.flatnonzero(~np.isin(alike.ids, matched))[: max(0, DEPTH - len(matched))]
    ids = np.concatenate([matched, alike.ids[rest]])

    def explain(position: int) -> dict[str, Any]:
        places = np.flatnonzero(alike.ids == ids[position])
        fields = alike.explain(int(places[0])) if alike.explain and len(places) else {}
        return fields | (verdict.explained() if (verdict := verdicts.get(int(ids[position]))) else {})

    similarities = np.maximum(verified, ranker.similarities(query, scope, matched))
    return replace(
        alike,
        ids=ids,
        similarities=np.concatenate([similarities, alike.similarities[rest]]),
        explain=explain,
        matches={image_id: match for image_id, verdict in verdicts.items() if (match := verdict.match())},
    )


AUTO = Method(
    name="auto",
    summary="The same picture or the same thing first, then pictures that look alike",
    descriptors=fusion.FUSION.descriptors,
    scanned=fusion.FUSION.scanned,
    rank=rank,
    near=fusion.FUSION.near,
    verifies=True,
)
