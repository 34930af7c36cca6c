"""Re-rank the nearest unit vectors by how they cluster around the examples.

Heat spreads from the wanted examples over the candidates' nearest-neighbour graph (Zhou et al., "Ranking
on Data Manifolds", 2003), so a picture that resembles many good matches passes a chance resemblance.

The graph is built in a projection fitted to the collection, the adaptation, which needs no labels.
"""

import numpy as np
from numpy.typing import NDArray

from lookalike.search.distances import nearest_to
from lookalike.search.method import Fit, Fitted, Neighbours, Scope
from lookalike.search.query import Query, vectors_of
from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.descriptor import SAME_VECTOR_DISTANCE, Descriptor
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.normalise import unit

RERANK_DEPTH = 256  # how many of the nearest candidates are re-ranked
LINKS = 16  # from each picture to its nearest others
STEPS = 20
RETAINED = 0.97  # the share of heat that survives a step
FALLOFF = 5.5  # a link's weight is exp(-FALLOFF * its squared length / the mean of those)
SHORTEST_LINK = 0.5  # of that mean; shorter links would trap the heat between near copies
RIDGE = 0.3  # regularises the regression on several examples
UNWANTED = -0.3  # the relevance of an `unlike` example, where a wanted one has 1
COLUMN_MASK = 1023  # enough for `RERANK_DEPTH` candidates and all the examples
NO_LINK = np.int32(2**31 - 1)
COPY_RATIO = 0.5  # a copy is at most this far from the query, as a share of its last link's length

# The adaptation.
MIN_SAMPLE = 200  # in a smaller collection too few neighbours are true matches
SAMPLE = 2500  # every pair of them is compared
NEIGHBOURS = 2  # of each vector, which are taken to show the same kind of thing
ADAPTED_SIZE = 96
EMPHASIS = 0.15  # on the directions along which the collection spreads most


def diffused_nearest(query: Query, scope: Scope, descriptor: Descriptor) -> Neighbours:
    """The nearest images, with the first `RERANK_DEPTH` re-ranked. Each keeps its own distance."""
    ids, distances = nearest_to(query.target(descriptor), scope, descriptor)
    order = np.arange(len(ids))
    order[:RERANK_DEPTH] = rerank(
        scope.vectors(descriptor, ids[:RERANK_DEPTH]),
        vectors_of(query.like, descriptor),
        vectors_of(query.unlike, descriptor),
        scope.fitted(adaptation_of(descriptor)),
    )
    return Neighbours(ids[order], distances[order])


def rerank(
    candidates: Matrix, wanted: Matrix, unwanted: Matrix, adaptation: Fitted | None = None
) -> NDArray[np.intp]:
    """A better order for `candidates`, which come nearest first.

    Equal candidates are one point of the graph, and keep their order. One that equals an example is that
    example: it comes first, or last if it is unwanted, and the others rank as they would without it.
    """
    is_new = np.ones(len(candidates), np.bool_)
    is_new[1:] = (candidates[1:] != candidates[:-1]).any(axis=1)
    distinct = candidates[is_new]
    is_wanted, is_unwanted = _equal_to_any(distinct, wanted), _equal_to_any(distinct, unwanted)
    scores = np.where(is_wanted, np.inf, -np.inf)
    others = ~(is_wanted | is_unwanted)
    if others.any():
        scores[others] = _diffusion_scores(distinct[others], wanted, unwanted, adaptation or {})
    return np.argsort(-scores[is_new.cumsum() - 1], kind="stable")


def _diffusion_scores(candidates: Matrix, wanted: Matrix, unwanted: Matrix, adaptation: Fitted) -> Vector:
    """Score each candidate: the heat that reaches it from the wanted examples, times its relevance."""
    examples = len(wanted) + len(unwanted)
    points = adapted(np.concatenate([wanted, unwanted, candidates]), adaptation)
    cosines = points @ points.T
    graph = _graph(cosines)
    graph[len(wanted) : examples] = 0  # the unwanted examples stay cold, and drain their neighbours
    heat = _diffuse(graph, len(wanted))
    if len(unwanted):
        heat += heat.mean() / 2  # or a cluster that the heat never reached could not pass an unwanted one
    relevance = _relevance(cosines, len(wanted), len(unwanted))
    scores: Vector = (heat * np.maximum(relevance, 0))[examples:]
    if examples == 1:
        scores[: _count_possible_copies(candidates[:LINKS] @ wanted[0])] = np.inf
    return scores


def _equal_to_any(candidates: Matrix, examples: Matrix) -> NDArray[np.bool_]:
    equal = np.zeros(len(candidates), np.bool_)
    for example in examples:
        # One value rules out nearly all.
        rows = np.flatnonzero(np.abs(candidates[:, 0] - example[0]) < SAME_VECTOR_DISTANCE)
        differences = candidates[rows] - example
        equal[rows] |= np.vecdot(differences, differences) < SAME_VECTOR_DISTANCE**2
    return equal


@kernel
def _graph(cosines: Matrix) -> Matrix:
    """Symmetric link weights, divided by the root of the degree at both ends."""
    count = len(cosines)
    ends, lengths, mean = _links(cosines, min(LINKS, count - 1))
    weights, degrees = np.empty(ends.shape, np.float32), np.zeros(count, np.float32)
    for start in range(count):
        for rank in range(ends.shape[1]):
            relative = min(max(lengths[start, rank] / (mean + 1e-9), SHORTEST_LINK), 5.0)
            weights[start, rank] = np.exp(np.float32(-FALLOFF * relative)) / np.sqrt(np.float32(rank + 1))
            degrees[start] += weights[start, rank]
            degrees[ends[start, rank]] += weights[start, rank]
    graph = np.zeros((count, count), np.float32)
    for start in range(count):
        for rank in range(ends.shape[1]):
            end = ends[start, rank]
            graph[start, end] += weights[start, rank] / np.sqrt(degrees[start] * degrees[end])
            graph[end, start] = graph[start, end]
    return graph


@subroutine
def _links(cosines: Matrix, links: int) -> tuple[NDArray[np.int32], Matrix, float]:
    """Each point's nearest others, 1 - their cosines, and the mean of those."""
    count, total = len(cosines), 0.0
    ends, lengths = np.empty((count, links), np.int32), np.empty((count, links), np.float32)
    keys = np.empty(count, np.int32)
    for start in range(count):
        # Positive floats sort as their bits do. With the column in the lowest bits, one minimum finds both.
        for end in range(count):
            keys[end] = np.float32(abs(1 - cosines[start, end])).view(np.int32) & ~COLUMN_MASK | end
        keys[start], last = NO_LINK, np.int32(-1)
        for rank in range(links):
            least = NO_LINK
            for end in range(count):
                least = min(least, keys[end] if keys[end] > last else NO_LINK)
            ends[start, rank], last = least & COLUMN_MASK, least
            lengths[start, rank] = abs(1 - cosines[start, ends[start, rank]])
            total += lengths[start, rank]
    return ends, lengths, total / ends.size


@kernel
def _diffuse(graph: Matrix, sources: int) -> Vector:
    """The heat of each point, once the first `sources` have been heated for `STEPS` steps."""
    heat, next_heat = np.zeros(len(graph), np.float32), np.empty(len(graph), np.float32)
    for _ in range(STEPS + 1):
        for point in range(len(graph)):
            total = np.float32(0)
            for other in range(len(graph)):
                total += graph[point, other] * heat[other]
            next_heat[point] = RETAINED * total + (point < sources)
        heat, next_heat = next_heat, heat
    return heat


def _relevance(cosines: Matrix, wanted: int, unwanted: int) -> Vector:
    """Each point's relevance, by ridge regression on the examples. With one it is the cosine."""
    examples = wanted + unwanted
    if examples == 1:
        return np.asarray(cosines[0])
    targets = np.repeat([1, UNWANTED], [wanted, unwanted])
    weights = np.linalg.solve(cosines[:examples, :examples] + RIDGE * np.eye(examples), targets)
    return weights.astype(np.float32) @ cosines[:examples]


def _count_possible_copies(cosines: Vector) -> int:
    """How many of the nearest keep their places: the first, and all that stand far out from the rest."""
    squared = 1 - cosines
    return max(1, int(np.count_nonzero(squared < COPY_RATIO**2 * squared[-1])))


def adaptation_of(descriptor: Descriptor) -> Fit:
    return Fit(descriptor, fit_adaptation, adapted, sample=SAMPLE)


def fit_adaptation(sample: Matrix, _clusters: int = 0) -> Fitted:
    """Fit a projection that centres the collection and damps the directions in which neighbours differ.

    Nearest neighbours mostly show the same kind of thing, so those directions matter little.
    It is empty for a small collection.
    """
    if len(sample) < MIN_SAMPLE:
        return {}
    centre = sample.mean(axis=0)
    centred = sample - centre

    differences = _differences_to_neighbours(centred)
    noise, directions = np.linalg.eigh(differences.T @ differences)
    shrinkage = 1 + MIN_SAMPLE / len(sample)
    damping = directions / np.sqrt(noise + shrinkage * noise.mean() + 1e-3)

    damped = centred @ damping
    spread, directions = np.linalg.eigh(damped.T @ damped)
    axes = damping @ directions[:, -ADAPTED_SIZE:] * np.abs(spread[-ADAPTED_SIZE:]) ** EMPHASIS
    return {"axes": axes, "origin": centre @ axes}


def adapted(vectors: Matrix, adaptation: Fitted) -> Matrix:
    return unit(vectors @ adaptation["axes"] - adaptation["origin"]) if adaptation else vectors


def _differences_to_neighbours(points: Matrix) -> Matrix:
    directions = unit(points)
    cosines = directions @ directions.T
    rows = nearest = np.arange(len(points))
    differences = []
    for _ in range(NEIGHBOURS):
        cosines[rows, nearest] = -np.inf
        nearest = cosines.argmax(axis=1)
        differences.append(points[nearest] - points)
    return np.concatenate(differences)
