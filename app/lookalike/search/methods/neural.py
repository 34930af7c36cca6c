"""`dino` and `siglip`: search by what a picture shows, and with `siglip` by words too."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lookalike.search.diffusion import adaptation_of, diffused_nearest
from lookalike.search.distances import cosines_at, nearest_to, vectors_by_position
from lookalike.search.method import Method, Ranking, Scope
from lookalike.search.query import REPULSION, Query, vectors_of
from lookalike_indexer.arrays import Vector
from lookalike_indexer.features import neural
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.features.normalise import unit
from lookalike_types.options import SiglipOptions


@dataclass(frozen=True)
class Scale:
    """The cosines that score 0 and 1. Each model, and SigLIP's words, use their own part of the range."""

    low: float
    high: float

    def scores(self, cosines: Vector) -> Vector:
        return np.clip((cosines - self.low) / (self.high - self.low), 0, 1)

    def score_map(self, vector: Vector) -> Vector:
        """The linear map from a picture to its score against `vector`: the weights, then the offset."""
        return np.append(vector, np.float32(-self.low)) / np.float32(self.high - self.low)


# Chosen so that an unrelated picture scores about 0.2, and a match over 0.5.
DINO_PICTURES = Scale(-0.25, 1)
SIGLIP_PICTURES = Scale(0.4, 1)
SIGLIP_WORDS = Scale(-0.06, 0.16)

# Words lie far from every picture. A query this long ranks unit vectors as before, but chooses a large
# collection's cells by the direction of their centres, where a short one would go by their length.
TEXT_QUERY_LENGTH = 16


def _by_pictures(query: Query, scope: Scope, descriptor: Descriptor, scale: Scale) -> Ranking:
    ids, distances = diffused_nearest(query, scope, descriptor)
    target = query.target(descriptor)
    direction, stored = unit(target), vectors_by_position(scope, descriptor, ids)
    return Ranking(
        ids,
        scale.scores(cosines_at(target, distances)),
        lambda position: {"cosine": _rounded(stored(position) @ direction)},
    )


def _by_words(query: Query, scope: Scope, text: str) -> Ranking:
    """Rank by text. It weighs as much as all the wanted pictures, and Rocchio's rule adds the unwanted."""
    sources = {"text": (SIGLIP_WORDS, neural.describe_text(text))}
    if query.like:
        sources["like"] = SIGLIP_PICTURES, vectors_of(query.like, neural.SIGLIP).mean(axis=0)
    score_map = np.mean([scale.score_map(vector) for scale, vector in sources.values()], axis=0)
    if query.unlike:
        sources["unlike"] = SIGLIP_PICTURES, vectors_of(query.unlike, neural.SIGLIP).mean(axis=0)
        score_map += REPULSION * (score_map - SIGLIP_PICTURES.score_map(sources["unlike"][1]))

    weights, offset = score_map[:-1], score_map[-1]
    target = neural.SIGLIP.as_stored(TEXT_QUERY_LENGTH * unit(weights))  # PostgreSQL would round it unseen
    ids, distances = nearest_to(target, scope, neural.SIGLIP)
    scores = cosines_at(target, distances) * np.linalg.norm(weights) + offset
    stored = vectors_by_position(scope, neural.SIGLIP, ids)

    def explain(position: int) -> dict[str, Any]:
        found = stored(position)
        return {name: _rounded(scale.scores(found @ vector)) for name, (scale, vector) in sources.items()}

    return Ranking(ids, np.clip(scores, 0, 1), explain)


def _rounded(value: Vector) -> float:
    return round(float(value), 3)


def _rank_dino(query: Query, scope: Scope) -> Ranking:
    return _by_pictures(query, scope, neural.DINO, DINO_PICTURES)


def _rank_siglip(query: Query, scope: Scope) -> Ranking:
    if (text := query.options.get("text")) is None:
        return _by_pictures(query, scope, neural.SIGLIP, SIGLIP_PICTURES)
    return _by_words(query, scope, text)


DINO = Method(
    name="dino",
    summary="What the picture shows, by the DINOv2 network",
    descriptors=(neural.DINO,),
    scanned=(neural.DINO,),
    rank=_rank_dino,
    near=0.5,  # a cosine of 0.375, which 99% of WANG's pictures reach within their class
    optional=True,
    fit=adaptation_of(neural.DINO),
)

SIGLIP = Method(
    name="siglip",
    summary="What the picture shows, or what words describe, by the SigLIP network",
    descriptors=(neural.SIGLIP,),
    scanned=(neural.SIGLIP,),
    rank=_rank_siglip,
    near=0.55,  # a cosine of 0.73, which 98% of WANG's pictures reach within their class
    optional=True,
    options=SiglipOptions,
    fit=adaptation_of(neural.SIGLIP),
)
