"""`copy`: find the pictures that a query was made from, or that were made from it."""

from typing import Any

import numpy as np

from lookalike.search.copies.search import CopySearch
from lookalike.search.copies.verdict import CopyVerdict
from lookalike.search.distances import distances_to, nearest_to, similarities_up_to
from lookalike.search.method import DEPTH, Match, Method, Ranking, Scope
from lookalike.search.objects.outline import shared_corners
from lookalike.search.objects.search import MAX_MATCHES
from lookalike.search.query import Query, QueryImage
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH
from lookalike_indexer.features.fusion import FUSION
from lookalike_types.errors import FileUnavailable, InvalidRequest

COPY_SCORE = 0.6  # every copy scores at least this, and nothing else does
UNVERIFIED_SCORE = 0.59  # the most for any other image
LOOKALIKE_SCORE = 0.3  # the most for a likeness of colour and texture alone


def rank(query: Query, scope: Scope) -> Ranking:
    if len(query.like) != 1 or query.unlike:
        raise InvalidRequest(
            "The `copy` method traces one picture. Give one, or use `fusion` for several or `unlike`."
        )
    image = query.like[0]
    try:
        verdicts = CopySearch(image, scope, query.own_ids).run()
    except FileUnavailable:
        return rank_by_fingerprint(image, scope)
    target = image.vector(FUSION)
    others, distances = nearest_to(target, scope, FUSION)
    scores = dict(zip(others.tolist(), similarities_up_to(LOOKALIKE_SCORE, distances).tolist(), strict=True))
    for image_id, verdict in verdicts.items():
        scores[image_id] = max(score_of(verdict), scores.get(image_id, 0.0))
    ids = sorted(scores, key=lambda image_id: (-scores[image_id], image_id))[:DEPTH]
    # Not every search compares a given non-copy, so its verdict sets its place but not its similarity.
    refuted = [image_id for image_id, verdict in verdicts.items() if verdict.is_copy is False]
    apart = distances_to(target, scope, FUSION, np.array(refuted, np.int64))
    scores.update(zip(refuted, similarities_up_to(LOOKALIKE_SCORE, apart).tolist(), strict=True))
    # Among a crowd of copies the search stops at its limit, so what it did not reach may be a copy too.
    is_crowded = sum(bool(verdict.is_copy) for verdict in verdicts.values()) > MAX_MATCHES / 2
    unchecked = None if is_crowded else False

    def explain(position: int) -> dict[str, Any]:
        if (verdict := verdicts.get(ids[position])) is None:
            return {"compared": False}
        return {"compared": verdict.is_copy is not None, **verdict.explained()}

    return Ranking(
        np.array(ids, np.int64),
        np.array([scores[image_id] for image_id in ids], np.float32),
        explain,
        [verdicts[image_id].is_copy if image_id in verdicts else unchecked for image_id in ids],
        matches={
            image_id: Match("copy", *shared_corners(verdict.placement))
            for image_id, verdict in verdicts.items()
            if verdict.is_copy
        },
    )


def rank_by_fingerprint(image: QueryImage, scope: Scope) -> Ranking:
    """Rank by the stored fingerprint alone, with no verdicts, when an image's pixels cannot be read."""
    ids, distances = nearest_to(image.vector(FINGERPRINT), scope, FINGERPRINT)
    scores = similarities_up_to(UNVERIFIED_SCORE, distances).astype(np.float32)
    return Ranking(ids, scores, lambda _: {"compared": False}, [None] * len(ids))


def score_of(verdict: CopyVerdict) -> float:
    """Score a verdict.

    Among copies, one that holds all of the query comes before one that it cannot have been cut from.
    """
    if not verdict.is_copy:
        return UNVERIFIED_SCORE * verdict.agreement
    of_candidate, of_query = verdict.overlap
    return COPY_SCORE + (1 - COPY_SCORE) * min(1.0, verdict.agreement * of_query * (0.9 + 0.1 * of_candidate))


COPY = Method(
    name="copy",
    summary="The original of a resized, recoloured, mirrored, turned, cropped, captioned or framed copy",
    descriptors=(FINGERPRINT, SKETCH, FUSION),
    scanned=(FINGERPRINT, FUSION),
    rank=rank,
    near=COPY_SCORE,
    verifies=True,
)
