"""`texture`: the same surface, even when it is turned, nearer, farther or in other light.

Two pictures are as far apart as their two most alike views.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from lookalike.search.index.segments import best
from lookalike.search.method import DEPTH, Method, Ranking, Scope, by_distance
from lookalike.search.query import Query
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.normalise import unit
from lookalike_indexer.features.texture.surface.descriptor import TEXTURE_VIEWS, further_views
from lookalike_indexer.features.texture.surface.network import PATTERN_SIZE
from lookalike_types.errors import FileUnavailable

# The cost of another mean colour grows as a logarithm beyond the tolerance (4% of a band ratio).
# So in the same light colour settles a doubt, and in other light it cannot outvote the pattern.
COLOR_TOLERANCE = 0.02
COLOR_COST = 0.04
# More views are more chances of a false match, so one must be clearly better to count.
FURTHER_VIEW_COST = 0.05


def rank(query: Query, scope: Scope) -> Ranking:
    own, further = _views(query)
    views = np.concatenate([own, further])
    ids = best(scope.nearest(TEXTURE_VIEWS, views, DEPTH), DEPTH, distinct=True).ids
    pattern, color = _squared_distances(scope.vectors(TEXTURE_VIEWS, ids), views)
    pattern[:, len(own) :] += FURTHER_VIEW_COST
    color = COLOR_COST * np.log1p(color / COLOR_TOLERANCE**2)
    costs = (pattern + color).min(axis=(0, 1))
    order = by_distance(ids, costs)

    def explain(position: int) -> dict[str, Any]:
        """The two factors of the score."""
        patterns, colors = (part[..., order[position]].ravel() for part in (pattern, color))
        nearest = (patterns + colors).argmin()
        return {"pattern": float(np.exp(-patterns[nearest])), "color": float(np.exp(-colors[nearest]))}

    return Ranking(ids[order], np.exp(-costs[order]), explain)


def _views(query: Query) -> tuple[Matrix, Matrix]:
    """The views that indexing would store, and further ones where there is one example to take them of."""
    own = np.unique(TEXTURE_VIEWS.split(query.target(TEXTURE_VIEWS)), axis=0)
    if len(query.like) > 1 or query.unlike:
        own[:, :PATTERN_SIZE] = unit(own[:, :PATTERN_SIZE])
    else:
        with suppress(FileUnavailable):  # the stored views still answer
            return own, further_views(query.like[0].decoded.pixels)
    return own, own[:0]


@kernel
def _squared_distances(stored: Matrix, views: Matrix) -> tuple[Matrix, Matrix]:
    """Squared distances between patterns, and between colours.

    Each is (stored views, query's views, images).
    """
    size = views.shape[1]
    squares = np.zeros((2, stored.shape[1] // size, len(views), len(stored)), np.float32)
    for image, part, view in np.ndindex(len(stored), squares.shape[1], len(views)):
        for kind, (first, last) in enumerate(((0, PATTERN_SIZE), (PATTERN_SIZE, size))):
            one, other = stored[image, part * size + first : part * size + last], views[view, first:last]
            total = np.float32(0)
            for at in range(len(one)):
                total += (one[at] - other[at]) * (one[at] - other[at])
            squares[kind, part, view, image] = total
    return squares[0], squares[1]


TEXTURE = Method(
    name="texture",
    summary="The same fabric, wood, stone or other surface, even turned, nearer or in other light",
    descriptors=(TEXTURE_VIEWS,),
    scanned=(TEXTURE_VIEWS,),
    rank=rank,
    near=0.4,
    optional=True,
)
