"""`fusion`: the nearest by one rich descriptor, re-ranked by how they cluster."""

from typing import Any

import numpy as np

from lookalike.search.diffusion import adaptation_of, diffused_nearest
from lookalike.search.distances import cosines_at, vectors_by_position
from lookalike.search.method import Method, Ranking, Scope
from lookalike.search.query import Query
from lookalike_indexer.arrays import Vector
from lookalike_indexer.features import fusion
from lookalike_indexer.features.fusion import ASPECTS, shipped
from lookalike_indexer.features.normalise import unit


def score(cosines: Vector) -> Vector:
    """Map cosines to scores: 1 for the same vector, and about 0.25 for an unrelated one."""
    return np.square(np.clip((1 + cosines) / 2, 0, 1))


def aspects(first: Vector, second: Vector) -> dict[str, Any]:
    """How alike two pictures' colour, texture and layout are, each on the scale of a score."""
    readouts = shipped().readouts
    alike = score(np.vecdot(unit(readouts @ first), unit(readouts @ second)))
    return {
        **{name: round(float(value), 3) for name, value in zip(ASPECTS, alike, strict=True)},
        "rests_on": ASPECTS[alike.argmax()],
    }


def _rank(query: Query, scope: Scope) -> Ranking:
    ids, distances = diffused_nearest(query, scope, fusion.FUSION)
    target, stored = query.target(fusion.FUSION), vectors_by_position(scope, fusion.FUSION, ids)

    def explain(position: int) -> dict[str, Any]:
        return aspects(target, stored(position))

    return Ranking(ids, score(cosines_at(target, distances)), explain)


FUSION = Method(
    name="fusion",
    summary="Colour, texture and layout together, re-ranked by how the candidates cluster",
    descriptors=(fusion.FUSION,),
    scanned=(fusion.FUSION,),
    rank=_rank,
    near=0.45,
    fit=adaptation_of(fusion.FUSION),
)
