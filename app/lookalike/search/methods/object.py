"""`object`: the same physical thing or printed picture, by local features and geometry."""

from typing import Any

import numpy as np

from lookalike.search.distances import distances_to, nearest_to, similarities_up_to
from lookalike.search.method import DEPTH, Method, Ranking, Scope
from lookalike.search.objects.search import LIKELY_SCORE, find_matches
from lookalike.search.objects.verdict import MIN_OBJECT_SCORE
from lookalike.search.query import Query
from lookalike_indexer.features.fingerprint import FINGERPRINT
from lookalike_indexer.features.fusion import FUSION
from lookalike_indexer.features.local import LOCAL
from lookalike_types.errors import InvalidRequest


def rank(query: Query, scope: Scope) -> Ranking:
    """The matches, then what `fusion`'s vector finds nearest, with similarities below any verified one's."""
    if len(query.like) != 1 or query.unlike:
        raise InvalidRequest(
            "The `object` method looks for one picture. Give one, or use `auto` for several or `unlike`."
        )
    found = dict(find_matches(query.like[0], scope, query.own_ids))
    target = query.like[0].vector(FUSION)
    others, distances = nearest_to(target, scope, FUSION)
    unmatched = ~np.isin(others, list(found))
    ids = np.concatenate([np.array(list(found), np.int64), others[unmatched]])[:DEPTH]
    # Not every search judges a given unverified image, so its verdict sets its place but not its similarity.
    apart = distances_to(target, scope, FUSION, ids[: len(found)])
    similarities = similarities_up_to(LIKELY_SCORE, np.concatenate([apart, distances[unmatched]])[:DEPTH])
    for position, one in enumerate(list(found.values())[:DEPTH]):
        if one.verified:
            similarities[position] = one.similarity

    def explain(position: int) -> dict[str, Any]:
        one = found.get(int(ids[position]))
        return one.explained() if one else {"keypoints": 0}

    matches = {image_id: match for image_id, one in found.items() if (match := one.match())}
    return Ranking(ids, similarities.astype(np.float32), explain, matches=matches)


OBJECT = Method(
    name="object",
    summary="The same thing or printed picture in a photo, a screenshot or a collage, from any angle",
    descriptors=(LOCAL, FINGERPRINT, FUSION),
    scanned=(LOCAL, FINGERPRINT, FUSION),
    rank=rank,
    near=MIN_OBJECT_SCORE,
    optional=True,
    on_at_first=True,
    verifies=True,
)
