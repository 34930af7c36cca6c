"""`classify` refuses strangers, by a limit that it calibrates on the collection's own labels."""

import numpy as np
import pytest

from lookalike.search.classify import Calibration, vote
from tests.needs import dataset
from tests.pictures import encode, pixels, write


def member(kind, number):
    """Kinds share a part of their pattern, so a stranger is more similar than any method's own limit."""
    mixed = np.average([pixels(0), pixels(kind), pixels(1000 * kind + number)], axis=0, weights=[2, 4, 1.5])
    return encode(mixed.astype(np.uint8))


def test_one_very_close_image_outvotes_several_middling_ones():
    neighbours = [("a", 0.95), ("b", 0.6), ("b", 0.6), ("b", 0.6)]
    assert vote(neighbours)[::2] == ("a", 0.95)
    assert vote(neighbours, near=0.96) is None and vote([]) is None


def test_the_limit_follows_the_samples_and_is_the_methods_own_without_any():
    random = np.random.default_rng(0)
    assert Calibration.fit([], [], 0.45).near == pytest.approx(0.45)
    apart = Calibration.fit(list(random.normal(0.9, 0.02, 200)), list(random.normal(0.6, 0.02, 200)), 0.45)
    assert 0.62 < apart.near < 0.66 and apart.chance_known(0.6) < 0.01 and apart.chance_known(0.9) > 0.99
    mixed = Calibration.fit(list(random.normal(0.7, 0.05, 200)), list(random.normal(0.68, 0.05, 200)), 0.45)
    assert mixed.near < 0.63 and mixed.chance_known(0.7) < 0.7


def test_strangers_are_refused_once_there_are_labels_to_calibrate_on(library, another_library, tmp_path):
    files = {f"{kind}/{number}.jpg": member(kind, number) for kind in range(1, 6) for number in range(10)}
    library.index(write(tmp_path / "photos", files), labels="none", without_methods=["object"])
    library.images.update(1, label="1")
    at_first = library.classify(member(1, 50)).near
    for kind in range(1, 6):
        library.images.update_many(filter={"folder": str(kind)}, label=str(kind))

    known = [library.classify(member(kind, 50)) for kind in range(1, 6)]
    assert [verdict.label for verdict in known] == list("12345") and known[0].near > at_first + 0.1
    strangers = [member(kind, 0) for kind in range(6, 14)]
    assert sum(library.classify(stranger).label is None for stranger in strangers) >= 6
    forced = [library.classify(stranger, min_score=0) for stranger in strangers]
    assert all(verdict.label for verdict in forced)
    assert np.median([verdict.confidence for verdict in forced]) < 0.3 < min(one.confidence for one in known)
    assert another_library.classify(member(1, 50)).near == known[0].near


def test_wang_with_three_classes_never_seen(sqlite_library):
    folder = dataset("wang")
    for number in range(0, 700, 4):
        sqlite_library.images.add(folder / f"{number}.jpg", label=str(number // 100))

    def label(number, **options):
        return sqlite_library.classify(folder / f"{number}.jpg", method="fusion", **options).label

    right = [number for number in range(1, 700, 4) if label(number, min_score=0) == str(number // 100)]
    assert np.mean([label(number) is not None for number in right]) >= 0.9
    assert np.mean([label(number) is None for number in range(700, 1000, 3)]) >= 0.5
