"""`classify` refuses strangers, by a limit that it calibrates on the collection's own labels."""

import numpy as np
import pytest

from lookalike.search.classify import Calibration, Trial, Vote, vote
from tests.needs import dataset
from tests.pictures import encode, pixels, write


def member(kind, number):
    """Kinds share a part of their pattern, so a stranger is more similar than any method's own limit."""
    mixed = np.average([pixels(0), pixels(kind), pixels(1000 * kind + number)], axis=0, weights=[2, 4, 1.5])
    return encode(mixed.astype(np.uint8))


def test_one_very_close_image_outvotes_several_middling_ones():
    neighbours = [("a", 0.95), ("b", 0.6), ("b", 0.6), ("b", 0.6)]
    assert vote(neighbours)[::2] == ("a", 0.95)
    assert vote([]) is None


def fitted(right, strangers):
    """From each label's mean similarity among its own, and the mean similarity of strangers."""
    noise = np.random.default_rng(0).normal(0, 0.02, (100, 2))
    return Calibration.fit(
        [
            Trial(label, Vote(label, 1, mean + own), Vote("other", 1, strangers + other))
            for label, mean in right.items()
            for own, other in noise
        ],
        0.45,
    )


def test_the_limit_follows_the_samples_and_is_the_methods_own_without_any():
    assert Calibration.fit([], 0.45).near == pytest.approx(0.45)
    apart, mixed = fitted({"a": 0.9}, 0.6), fitted({"a": 0.7}, 0.69)
    assert 0.62 < apart.near < 0.66 and 0.65 < mixed.near < 0.68
    assert apart.chance_known(Vote("a", 1, 0.6)) < 0.01 and apart.chance_known(Vote("a", 1, 0.9)) > 0.99
    assert mixed.chance_known(Vote("a", 1, 0.7)) < 0.7


def test_a_tight_label_and_a_divided_vote_need_more_similarity():
    penalty = fitted({"tight": 0.9, "loose": 0.6}, 0.5).penalty
    assert penalty(Vote("tight", 1, 0.7)) > 0.1 and penalty(Vote("loose", 1, 0.7)) < -0.1
    assert penalty(Vote("loose", 0.4, 0.7)) > penalty(Vote("loose", 1, 0.7))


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
