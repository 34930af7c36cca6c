"""`texture`: the same surface, even when it is turned, nearer, farther or in other light.

Two pictures are as far apart as their two most alike views.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from lookalike.search.method import DEPTH, Method, Ranking, Scope, by_distance
from lookalike.search.question import Question
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.errors import FileUnavailable
from lookalike_indexer.features.texture.surface.descriptor import (
    PATTERN_SIZE,
    TEXTURE_DETAIL,
    TEXTURE_OVERVIEW,
    further_views,
)

STORED = (TEXTURE_DETAIL, TEXTURE_OVERVIEW)

# The cost of another mean colour grows as a logarithm beyond the tolerance (4% of a band ratio).
# So in the same light colour settles a doubt, and in other light it cannot outvote the pattern.
COLOUR_TOLERANCE = 0.02
COLOUR_COST = 0.04


def rank(question: Question, scope: Scope) -> Ranking:
    views = _views(question)
    ids = _candidates(views, scope)
    stored = np.concatenate([scope.vectors(descriptor, ids)[:, None] for descriptor in STORED], axis=1)
    pattern, colour = costs(views, stored)
    order = by_distance(ids, pattern + colour)
    pattern, colour = pattern[order], colour[order]

    def explain(position: int) -> dict[str, Any]:
        return {"pattern": float(np.exp(-pattern[position])), "color": float(np.exp(-colour[position]))}

    return Ranking(ids[order], np.exp(-(pattern + colour)), explain)


def costs(views: Matrix, stored: Matrix) -> tuple[Matrix, Matrix]:
    """For each image of `stored` (images, its views, size): what pattern and colour cost in the best pair."""
    squares = np.square(stored[:, :, None] - views).reshape(
        len(stored), len(STORED) * len(views), views.shape[1]
    )
    pattern = squares[..., :PATTERN_SIZE].sum(axis=-1)
    colour = COLOUR_COST * np.log1p(squares[..., PATTERN_SIZE:].sum(axis=-1) / COLOUR_TOLERANCE**2)
    best = np.arange(len(stored)), (pattern + colour).argmin(axis=1)
    return pattern[best], colour[best]


def _views(question: Question) -> Matrix:
    views = np.stack([question.target(descriptor) for descriptor in STORED])
    if len(question.like) > 1 or question.unlike:
        patterns = views[:, :PATTERN_SIZE]
        patterns /= np.maximum(np.linalg.norm(patterns, axis=1, keepdims=True), 1e-6)
    else:
        with suppress(FileUnavailable):  # the stored views still answer
            views = np.concatenate([views, further_views(question.like[0].sample.pixels)])
    return np.unique(views, axis=0)


def _candidates(views: Matrix, scope: Scope) -> Ids:
    """The images that come nearest to any view."""
    found = [near for descriptor in STORED for near in scope.nearest(descriptor, views, DEPTH)]
    ids = np.concatenate([near.ids for near in found])
    ids = ids[by_distance(ids, np.concatenate([near.distances for near in found]))]
    firsts = np.unique(ids, return_index=True)[1]
    return ids[np.sort(firsts)[:DEPTH]]


TEXTURE = Method(
    name="texture",
    summary="The same fabric, wood, stone or other surface, even turned, nearer or in other light",
    descriptors=STORED,
    scanned=STORED,
    rank=rank,
    near=0.42,
    optional=True,
)
