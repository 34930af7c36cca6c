import numpy as np
import pytest

from lookalike.search import diffusion
from lookalike.search.diffusion import MIN_SAMPLE, adapted, fit_adaptation, rerank
from lookalike_indexer.features.normalise import unit
from lookalike_types.options import MAX_EXAMPLES

NONE = np.empty((0, 256), np.float32)


def scattered(count, seed=0):
    return unit(np.random.default_rng(seed).standard_normal((count, 256), np.float32))


def around(centre, count, spread, seed):
    return unit(centre + spread * scattered(count, seed))


def ranking(vectors, wanted, unwanted=NONE, adaptation=None):
    nearest = np.argsort(-vectors @ wanted.mean(axis=0), kind="stable")
    return nearest[rerank(vectors[nearest], wanted, unwanted, adaptation)]


def test_the_graph_is_the_one_that_an_argsort_gives():
    points = unit(scattered(90)[:, :8])
    lengths = 1 - points @ points.T + np.diag(np.full(90, np.inf))
    ends = np.argsort(lengths)[:, : diffusion.LINKS]
    linked = np.take_along_axis(lengths, ends, axis=1)
    relative = np.maximum(linked / linked.mean(), diffusion.SHORTEST_LINK)
    weights = np.zeros((90, 90))
    ranks = np.arange(1, diffusion.LINKS + 1)
    np.put_along_axis(weights, ends, np.exp(-diffusion.FALLOFF * relative) / np.sqrt(ranks), axis=1)
    weights += weights.T
    expected = weights / np.sqrt(np.outer(weights.sum(axis=0), weights.sum(axis=0)))
    np.testing.assert_allclose(diffusion._graph(points @ points.T), expected, atol=1e-4)


def test_the_most_points_that_a_query_can_have_are_each_linked_to_their_nearest():
    points = unit(scattered(diffusion.RERANK_DEPTH + 3 * MAX_EXAMPLES + 1)[:, :8])
    cosines = points @ points.T
    nearest = np.argsort(-cosines)[:, 1:9]
    assert np.take_along_axis(diffusion._graph(cosines), nearest, axis=1).all()


def test_the_far_side_of_the_querys_cluster_passes_a_nearer_cluster():
    query, along, aside = scattered(3)
    own = np.vstack([around(query + step * along, 10, 0.5, 10 + n) for n, step in enumerate((0.2, 0.6, 1.2))])
    other = around(query + 0.9 * aside, 30, 0.5, 2)
    vectors = np.vstack([own, other])
    assert np.sum(np.argsort(-vectors @ query)[:30] < 30) <= 21
    assert np.sum(ranking(vectors, query[None])[:30] < 30) >= 27


def test_a_lone_copy_is_not_buried_by_a_crowd():
    query = scattered(1)
    vectors = np.vstack([around(query, 100, 0.9, 1), around(query, 1, 0.1, 2), around(query, 1, 0.2, 3)])
    assert ranking(vectors, query)[:2].tolist() == [100, 101]


def test_the_example_among_the_candidates_comes_first_and_changes_nothing():
    vectors = around(scattered(1), 80, 1.5, 1)
    assert ranking(vectors, vectors[:1]).tolist() == [0, *(1 + ranking(vectors[1:], vectors[:1]))]


def test_an_example_that_was_rounded_otherwise_is_still_known():
    stored = around(scattered(1), 80, 1.5, 1).astype(np.float16)
    rounded_up = np.nextafter(stored[:1], np.float16(1)).astype(np.float32)
    vectors = stored.astype(np.float32)
    assert ranking(vectors, rounded_up).tolist() == [0, *(1 + ranking(vectors[1:], rounded_up))]


@pytest.mark.parametrize("unwanted", [0, 20])
def test_an_unwanted_example_sinks_its_cluster_and_comes_last(unwanted):
    query, left, right = np.eye(3, 256, dtype=np.float32)  # the query lies midway between the clusters
    vectors = np.vstack([around(query + left, 20, 0.7, 1), around(query + right, 20, 0.7, 2)])
    order = ranking(vectors, query[None], vectors[[unwanted]])
    assert np.all(order[:20] // 20 != unwanted // 20)
    assert order[-1] == unwanted


def test_two_different_examples_each_bring_their_own():
    centres = scattered(3)
    vectors = np.vstack([around(centre, 15, 0.8, 1 + n) for n, centre in enumerate(centres)])
    assert set(ranking(vectors, centres[:2])[:30]) == set(range(30))


@pytest.mark.parametrize("count", [0, 1, 2, 30, 256])
def test_identical_candidates_keep_their_order(count):
    one, other = scattered(2)
    candidates = np.tile(one, (count, 1))
    for query in (one, other, unit(one + other), -one):
        order = rerank(candidates, query[None], NONE, fit_adaptation(candidates))
        assert order.tolist() == list(range(count))


def test_adaptation_damps_what_varies_between_neighbours():
    random = np.random.default_rng(0)
    kinds = np.repeat(np.arange(100), 4)
    nuisance = 0.3 * random.standard_normal((400, 6), np.float32) @ scattered(6, 1)
    vectors = unit(scattered(100, 2)[kinds] + nuisance + 0.5 * scattered(400, 3))

    def likeness_within_kinds(points):
        return np.vecdot(points[::2], points[1::2]).mean()

    assert likeness_within_kinds(vectors) < 0.65
    assert likeness_within_kinds(adapted(vectors, fit_adaptation(vectors))) > 0.85
    assert fit_adaptation(vectors[: MIN_SAMPLE - 1]) == {}
