"""`copy`: where did this picture come from?"""

from typing import Any

import numpy as np

from lookalike.search.copies.hunt import Hunt
from lookalike.search.copies.verdict import Match
from lookalike.search.method import DEPTH, Method, Ranking, Scope
from lookalike.search.query import Query, QueryImage
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH
from lookalike_indexer.features.fusion import FUSION
from lookalike_types.errors import FileUnavailable, InvalidRequest

COPY_SCORE = 0.6  # every copy scores at least this, and nothing else does
UNPROVEN_SCORE = 0.59
LOOKALIKE_SCORE = 0.3  # the most for a likeness of colour and texture alone


def rank(query: Query, scope: Scope) -> Ranking:
    if len(query.like) != 1 or query.unlike:
        raise InvalidRequest(
            "The `copy` method traces one picture. Give one, or use `fusion` for several or `unlike`."
        )
    try:
        hunt = Hunt(query.like[0], scope, query.own_ids)
    except FileUnavailable:
        return rank_unseen(query.like[0], scope)
    matches = hunt.run()
    resemblance = LOOKALIKE_SCORE * (1 - hunt.lookalikes.distances / 2).clip(0, 1)
    scores = dict(zip(hunt.lookalikes.ids.tolist(), resemblance.tolist(), strict=True))
    for image_id, match in matches.items():
        scores[image_id] = max(score_of(match), scores.get(image_id, 0.0))
    ids = sorted(scores, key=lambda image_id: (-scores[image_id], image_id))[:DEPTH]

    def explain(position: int) -> dict[str, Any]:
        if (match := matches.get(ids[position])) is None:
            return {"compared": False}
        return {"compared": match.is_copy is not None, **match.explained()}

    return Ranking(
        np.array(ids, np.int64),
        np.array([scores[image_id] for image_id in ids], np.float32),
        explain,
        [matches[image_id].is_copy if image_id in matches else False for image_id in ids],
    )


def rank_unseen(example: QueryImage, scope: Scope) -> Ranking:
    """An indexed image whose pixels cannot be had still has its fingerprint, but gets no verdicts."""
    ids, distances = scope.nearest(FINGERPRINT, example.vector(FINGERPRINT)[None], DEPTH)[0]
    scores = (UNPROVEN_SCORE * (1 - distances / 2).clip(0, 1)).astype(np.float32)
    return Ranking(ids, scores, lambda _: {"compared": False}, [None] * len(ids))


def score_of(match: Match) -> float:
    """Among copies, one that holds all of the query comes before one that it cannot have been cut from."""
    if not match.is_copy:
        return UNPROVEN_SCORE * match.agreement
    of_candidate, of_query = match.overlap
    return COPY_SCORE + (1 - COPY_SCORE) * min(1.0, match.agreement * of_query * (0.9 + 0.1 * of_candidate))


COPY = Method(
    name="copy",
    summary="The original of a resized, recoloured, mirrored, turned, cropped, captioned or framed copy",
    descriptors=(FINGERPRINT, SKETCH, FUSION),
    scanned=(FINGERPRINT, FUSION),
    rank=rank,
    near=COPY_SCORE,
    verifies=True,
)
