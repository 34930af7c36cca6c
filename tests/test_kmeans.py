"""K-means, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.cluster import KMeans

from lookalike.search.index import kmeans


@pytest.mark.parametrize("count", [1, 2, 10, 25])
@pytest.mark.parametrize("seed", range(3))
def test_the_thorough_fit_finds_the_centroids_that_scikit_learn_does(count, seed):
    chance = np.random.default_rng(seed)
    points = chance.normal(size=(700, 12)) + chance.normal(size=(7, 12)).repeat(100, axis=0)
    expected = KMeans(count, n_init=3, random_state=0).fit(points).cluster_centers_
    assert kmeans.thorough(points, count) == pytest.approx(expected)


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_with_more_clusters_than_distinct_points_every_centroid_is_one_of_them(distinct):
    points = np.random.default_rng(0).normal(size=(distinct, 5))
    centroids = kmeans.thorough(points.repeat(10, axis=0), 6)
    nearest = kmeans.nearest_cells(points, centroids)
    assert centroids == pytest.approx(points[nearest])
    assert set(nearest) == set(range(distinct))
