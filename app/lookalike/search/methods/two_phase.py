"""Alnihoud's method: a histogram filter, then ranking by K-means clusters of colour and texture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.search.index import kmeans
from lookalike.search.method import Fit, Fitted, Method, Neighbours, Ranking, Scope
from lookalike.search.query import Query
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.two_phase import HISTOGRAM, REGIONS
from lookalike_types.options import TwoPhaseOptions

Points = NDArray[np.float64]

CANDIDATES = 200
MAX_WITHIN_THRESHOLD = 10_000
NO_SPREAD = 1e-6
# The distance between two unrelated images, over standardised features, halves the score in a cluster.
TYPICAL_DISTANCE = {"euclidean": np.sqrt(2 * REGIONS.size), "cityblock": 2 / np.sqrt(np.pi) * REGIONS.size}


def fit_clusters(features: Matrix, clusters: int) -> Fitted:
    mean, spread = features.mean(axis=0, dtype=np.float64), features.std(axis=0, dtype=np.float64)
    spread[spread < NO_SPREAD] = 1
    scaling = {"mean": mean, "spread": spread}
    return scaling | {"centroids": kmeans.thorough(standardised(features, scaling), clusters)}


def standardised(features: Matrix, fitted: Fitted) -> NDArray[Any]:
    points: Points = (features - fitted["mean"]) / fitted["spread"]
    return points


CLUSTERS = Fit(REGIONS, fit_clusters, standardised, sample=20_000, uses_k=True)


def phase_one(query: Query, scope: Scope) -> Neighbours:
    threshold = query.options.get("threshold")
    count = query.options.get("candidates") or CANDIDATES if threshold is None else MAX_WITHIN_THRESHOLD
    [found] = scope.nearest(HISTOGRAM, query.target(HISTOGRAM)[None], count + len(query.own_ids))
    keep = ~np.isin(found.ids, query.own_ids)
    if threshold is not None:
        keep &= found.distances <= min(threshold, 10)
    return Neighbours(found.ids[keep][:count], found.distances[keep][:count])


def rank(query: Query, scope: Scope) -> Ranking:
    candidates = phase_one(query, scope)
    fitted = scope.fitted(CLUSTERS) if len(candidates.ids) else {}
    if not fitted:
        return Ranking(candidates.ids[:0], candidates.distances[:0], overview={"candidates": 0})
    metric = query.options.get("metric") or "euclidean"
    target = query.target(REGIONS)
    points = standardised(np.vstack((target, scope.vectors(REGIONS, candidates.ids))), fitted)

    to_centroids = _distances(points, fitted["centroids"], metric == "cityblock")
    own_cluster, *clusters = to_centroids.argmin(axis=1).tolist()
    cluster_ranks = to_centroids[0].argsort(kind="stable").argsort()[clusters]
    distances = _distances(points[:1], points[1:], metric == "cityblock")[0]
    order = np.lexsort((candidates.ids, candidates.distances, distances, cluster_ranks))

    # Each cluster has its own band of scores, 1/2 to 1 for the first, 1/3 to 1/2 for the second, and so on.
    scores = 1 / (1 + cluster_ranks + distances / (distances + TYPICAL_DISTANCE[metric]))
    overview = {"candidates": len(order), "query_cluster": own_cluster, "clusters": len(fitted["centroids"])}

    def explain(position: int) -> dict[str, Any]:
        row = order[position]
        return {
            "histogram_distance": float(candidates.distances[row]),
            "feature_distance": float(distances[row]),
            "cluster": clusters[row],
            "cluster_rank": int(cluster_ranks[row]),
            "candidates": len(order),
        }

    return Ranking(candidates.ids[order], scores[order].astype(np.float32), explain, overview=overview)


@kernel
def _distances(points: Points, others: Points, cityblock: bool) -> Points:
    distances = np.empty((len(points), len(others)))
    for row in range(len(points)):
        for column in range(len(others)):
            total = 0.0
            for feature in range(points.shape[1]):
                gap = abs(points[row, feature] - others[column, feature])
                total += gap if cityblock else gap * gap
            distances[row, column] = total if cityblock else np.sqrt(total)
    return distances


TWO_PHASE = Method(
    name="two-phase",
    summary="The paper's method: a colour histogram, then K-means on colour moments and texture",
    descriptors=(HISTOGRAM, REGIONS),
    scanned=(HISTOGRAM,),
    rank=rank,
    near=0.65,
    options=TwoPhaseOptions,
    fit=CLUSTERS,
)
