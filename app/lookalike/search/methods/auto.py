"""`auto`, the default: verified copies and objects first, then the pictures that look alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lookalike import restrictions
from lookalike.search.diffusion import HEAD
from lookalike.search.distances import (
    cosines_at,
    distances_to,
)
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
ENOUGH_COVERAGE = 0.95
# Of a model's nearest pictures, so many are compared more closely, and the best of them lead the list.
RIVALS, LEADERS = 16, 3
DETAIL = 0.2  # the weight of another descriptor's cosine beside the model's
FAVOR = 0.1  # added, among matches of one kind, to the one that a model which reads labels puts first
KINDS = "copy", "object", "similar"


class Likeness(NamedTuple):
    """A method that ranks by one unit vector, with its map from cosines to similarities."""

    method: Method
    scale: Callable[[Vector], Vector]
    reads_labels: bool = False  # it tells packages apart by their words, where local features are in doubt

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
    Likeness(neural.SIGLIP, neural.SIGLIP_PICTURES.scores, reads_labels=True),
    Likeness(neural.DINO, neural.DINO_PICTURES.scores),
)
FUSION = Likeness(fusion.FUSION, fusion.score)
OPTIONAL_METHODS_USED = {OBJECT.name, *(model.method.name for model in MODELS)}


def rank(query: Query, scope: Scope) -> Ranking:
    likeness, alike = lookalikes(query, scope)
    alike.overview = {"lookalikes": likeness.method.name}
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
    verdicts = _verdicts(query, scope, likeness, alike)
    return _with_matches(query, scope, likeness, alike, verdicts) if verdicts else alike


def lookalikes(query: Query, scope: Scope) -> tuple[Likeness, Ranking]:
    """Rank by the best model that the collection has and this process can run, or else by `fusion`."""
    usable, warnings = [], []
    for model in MODELS:
        if (scope.coverage(model.method) or 0) >= ENOUGH_COVERAGE:
            try:
                query.target(model.descriptor)
            except (MethodUnavailable, FileUnavailable) as error:
                cause = "" if restrictions.is_search_only() else f" {error}"  # which may name a path
                warnings.append(f"`{model.method.name}` was not used.{cause}")
            else:
                usable.append(model)
    best, *others = *usable, FUSION
    ranking = replace(best.method.rank(query, scope), ranked_by=best.method, warnings=warnings)
    if others and len(query.like) == 1 and not query.unlike:
        ranking = ranking.led_by(_closest(query, scope, ranking, best, others))
    return best, ranking


def _closest(query: Query, scope: Scope, ranking: Ranking, model: Likeness, others: list[Likeness]) -> Ids:
    """The positions of the very closest pictures, which a model alone confuses with others of their kind.

    What the whole neighbourhood shares is taken away, and the other descriptors add the fine detail.
    """
    positions = np.argsort(-ranking.similarities, kind="stable")[:HEAD]
    positions = positions[~np.isin(ranking.ids[positions], query.own_ids)]
    if len(positions) < 2:
        return positions
    neighbours = scope.vectors(model.descriptor, ranking.ids[positions])
    centre = neighbours.sum(axis=0) / (len(neighbours) + RIVALS)  # a few neighbours say little
    merit = unit(neighbours[:RIVALS] - centre) @ unit(query.target(model.descriptor) - centre)
    for other in others:
        rivals = scope.vectors(other.descriptor, ranking.ids[positions[:RIVALS]])
        merit += DETAIL * rivals @ query.target(other.descriptor)
    return positions[np.argsort(-merit, kind="stable")[:LEADERS]]


def _verdicts(query: Query, scope: Scope, likeness: Likeness, alike: Ranking) -> dict[int, ObjectVerdict]:
    """The matches by local features, best first.

    Several `like` images ask for a kind of thing, so they are matched only if `verified` is asked for.
    """
    has_upload = len(query.like) > len(query.options.get("like", []))
    examples = (
        query.like if query.options.get("verified") or len(query.like) == 1 else query.like[:has_upload]
    )
    own_ids = query.own_ids
    leaders = [
        image_id for image_id in alike.ids[: LEADERS + len(own_ids)].tolist() if image_id not in own_ids
    ]
    found = [one for image in examples for one in find_matches(image, scope, own_ids, leaders[:LEADERS])]

    def order(one: Judged) -> tuple[int, float, int]:
        verdict, is_nearest = one.verdict, one.id in leaders[:1]
        # Thumbnails cannot tell a poor copy's original from a slightly shifted crop of it. Vectors can.
        if verdict.similarity == 1 or (is_nearest and verdict.verified and verdict.is_edge_to_edge):
            return -1, -verdict.similarity, one.id
        favored = likeness.reads_labels and is_nearest
        return KINDS.index(verdict.kind), -verdict.similarity - FAVOR * favored, one.id

    verdicts: dict[int, ObjectVerdict] = {}
    for image_id, verdict in sorted(found, key=order):
        verdicts.setdefault(image_id, verdict)
    return verdicts


def _with_matches(
    query: Query, scope: Scope, likeness: Likeness, alike: Ranking, verdicts: dict[int, ObjectVerdict]
) -> Ranking:
    """Put the matches before the look-alikes. Only a verified one adds to its pair's similarity."""
    leading = np.array(list(verdicts), np.int64)
    proven = np.array([verdict.verified * verdict.similarity for verdict in verdicts.values()], np.float32)
    rest = np.flatnonzero(~np.isin(alike.ids, leading))[: max(0, DEPTH - len(leading))]
    ids = np.concatenate([leading, alike.ids[rest]])

    def explain(position: int) -> dict[str, Any]:
        places = np.flatnonzero(alike.ids == ids[position])
        looks = alike.explain(int(places[0])) if alike.explain and len(places) else {}
        return looks | (verdict.explained() if (verdict := verdicts.get(int(ids[position]))) else {})

    similarities = np.maximum(proven, likeness.similarities(query, scope, leading))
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
    descriptors=FUSION.method.descriptors,
    scanned=FUSION.method.scanned,
    rank=rank,
    near=FUSION.method.near,
    verifies=True,
)
