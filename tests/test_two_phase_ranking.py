"""Phase one and phase two of the paper's method, against a plain reading of their definition."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

from tests.pictures import picture, write


@pytest.fixture
def sixty(library, tmp_path):
    library.index(
        write(tmp_path / "photos", {f"{number // 15}/{number:02}.jpg": number for number in range(60)})
    )
    return library


def ask(library, **options):
    return library.search(like=[1], method="two-phase", explain=True, limit=1000, **options)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_the_ranking_is_the_papers(sixty, metric):
    features = [sixty.images.features(image_id) for image_id in range(1, 61)]
    histograms = np.array([list(found.histogram.values()) for found in features])
    values = StandardScaler().fit_transform(
        [[*found.color_moments.values(), *found.glcm.values()] for found in features]
    )
    assert (histograms.shape, values.shape) == ((60, 32), (60, 39))
    to_centroids = cdist(values, KMeans(4, n_init=3, random_state=0).fit(values).cluster_centers_, metric)
    first, second = cdist(histograms[:1], histograms)[0], cdist(values[:1], values, metric)[0]
    kept = np.argsort(first)[1:26]
    expected = sorted(kept, key=lambda row: (to_centroids[0, to_centroids[row].argmin()], second[row]))

    reply = ask(sixty, candidates=25, metric=metric)
    assert [result.id - 1 for result in reply.results] == expected
    why = [result.explain for result in reply.results]
    assert [found["histogram_distance"] for found in why] == pytest.approx(first[expected], abs=1e-5)
    assert [found["feature_distance"] for found in why] == pytest.approx(second[expected], abs=1e-4)
    assert len({found["cluster"] for found in why}) > 1
    assert (reply.explain["candidates"], reply.explain["clusters"]) == (25, 4)


def test_a_threshold_keeps_exactly_those_within_it(sixty):
    distances = {result.id: result.explain["histogram_distance"] for result in ask(sixty).results}
    limit = float(np.mean(sorted(distances.values())[19:21]))
    assert {result.id for result in ask(sixty, threshold=limit).results} == {
        image_id for image_id, distance in distances.items() if distance <= limit
    }
    assert ask(sixty, threshold=0).results == []


def test_k_follows_the_labels_the_count_and_the_setting(sixty):
    assert ask(sixty).explain["clusters"] == 4
    sixty.images.update(1, label="a fifth")
    assert ask(sixty).explain["clusters"] == 5
    sixty.index(labels="none")
    assert ask(sixty).explain["clusters"] == 7  # ten, but for the square root of sixty
    sixty.collections.update(clusters=12)
    assert ask(sixty).explain["clusters"] == 12


def test_the_fit_changes_only_once_a_tenth_of_the_collection_has(sixty):
    def distance():
        return next(result.explain["feature_distance"] for result in ask(sixty).results if result.id == 2)

    before = distance()
    for seed in range(100, 105):
        sixty.images.add(picture(seed))
        assert distance() == before
    sixty.images.add(picture(105))
    assert distance() != before
