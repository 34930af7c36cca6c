"""What holds for every method: order, paging, examples, crops and choosing the method."""

import numpy as np
import pytest

from lookalike_types.errors import InvalidRequest, MethodUnavailable, NoLabels, NotFound, UnreadableImage
from tests.pictures import encode, picture, pixels, write

METHODS = ["auto", "fusion", "two-phase", "copy", "colors"]


@pytest.mark.parametrize("method", METHODS)
def test_order_and_paging(library, tmp_path, method):
    library.index(write(tmp_path / "photos", {f"{number:02}.jpg": number % 25 for number in range(30)}))
    whole = library.search(picture(3), method=method, limit=1000)
    scores = [result.score for result in whole.results]
    assert [result.path for result in whole.results[:2]] == ["03.jpg", "28.jpg"]  # the same file twice: by id
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] < scores[0] <= 1
    assert (whole.method, whole.next_offset, len(scores)) == (method, None, 30)

    paged, offset = [], 0
    while offset is not None:
        page = library.search(picture(3), method=method, limit=7, offset=offset)
        paged, offset = paged + page.results, page.next_offset
    assert paged == whole.results
    assert library.ranked_ids(picture(3), method=method) == [result.id for result in paged]
    cut = library.search(picture(3), method=method, limit=1000, min_score=scores[9])
    passing = [result.id for result in whole.results if result.similarity >= scores[9]]
    assert [result.id for result in cut.results] == passing and cut.results[-1].score >= scores[9]

    own = whole.results[0].id
    assert library.ranked_ids(like=[own], method=method) == [result.id for result in paged[1:]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seeds", [[], [1], [1, 2], [1] * 6])
def test_tiny_and_identical_collections(library, method, seeds):
    added = [
        library.images.add(picture(seed), external_id=str(number)).id for number, seed in enumerate(seeds)
    ]
    assert library.ranked_ids(picture(1), method=method) == added
    if added:
        assert library.ranked_ids(like=added[:1], method=method) == added[1:]


def test_a_search_sees_what_another_process_committed(library, another_library):
    other = another_library
    assert library.ranked_ids(picture(1)) == []
    first = other.images.add(picture(1), external_id="x").id
    second = other.images.add(picture(2)).id
    assert library.ranked_ids(picture(1)) == [first, second]
    other.images.add(picture(3), external_id="x")
    assert library.search(picture(3)).results[0].score == 1
    other.images.forget(second)
    assert library.ranked_ids(picture(2)) == [first]
    other.collections.delete("default")
    third = other.images.add(picture(4)).id
    assert library.ranked_ids(picture(1)) == [third] and third > second


def test_a_crop_searches_by_that_region(library):
    left, right = (library.images.add(picture(seed, format="PNG")).id for seed in (1, 2))
    both = encode(np.hstack([pixels(1), pixels(2)]), "PNG")
    for x, expected in ((0, left), (0.5, right)):
        crop = {"x": x, "y": 0, "width": 0.5, "height": 1}
        for reply in (
            library.search(both, crop=crop),
            library.search(like=[library.images.add(both).id], crop=crop),
        ):
            assert (reply.results[0].id, reply.results[0].score) == (expected, 1)


def test_the_method_is_chosen_by_what_is_asked(library, photos):
    library.index(photos)
    assert library.search(like=[1]).method == "auto"
    assert library.search(colors=[{"hex": "#f00"}]).method == "colors"
    assert library.search(like=[1], colors=[{"hex": "#f00"}], method="auto").method == "colors"
    assert library.search(like=[1], metric="cityblock").method == "two-phase"
    library.collections.update(default_method="two-phase")
    assert library.search(like=[1]).method == "two-phase"
    with pytest.raises(MethodUnavailable, match="--with texture"):
        library.collections.update(default_method="texture")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, InvalidRequest, "nothing to search by"),
        ({"unlike": [1]}, InvalidRequest, "nothing to search by"),
        ({"like": [1], "unlike": [1]}, InvalidRequest, "both"),
        ({"like": [999]}, NotFound, "999"),
        ({"like": [1], "limt": 3}, InvalidRequest, "limt"),
        ({"like": [1], "limit": 1001}, InvalidRequest, "limit"),
        ({"like": [1], "method": "magic"}, InvalidRequest, "two-phase"),
        ({"like": [1], "method": "texture"}, MethodUnavailable, "--with texture"),
        ({"like": [1], "method": "fusion", "threshold": 0.2}, InvalidRequest, "two-phase"),
        ({"like": [1], "collection": "other"}, NotFound, "other"),
        ({"like": [1], "group_by": "width"}, InvalidRequest, "metadata.KEY"),
        (
            {"like": [1], "crop": {"x": 0.6, "y": 0, "width": 0.5, "height": 1}},
            InvalidRequest,
            "leaves the picture",
        ),
        ({"text": "a bus"}, MethodUnavailable, "--with siglip"),
        ({"picture": b"words"}, UnreadableImage, "picture"),
        ({"picture": "/no/such/file.jpg"}, UnreadableImage, "No such file"),
    ],
)
def test_a_bad_query_is_told_why(sqlite_library, options, error, words):
    sqlite_library.images.add(picture(1))
    with pytest.raises(error, match=words):
        sqlite_library.search(**options)


@pytest.mark.parametrize("method", METHODS)
def test_classify_votes_among_labelled_images(library, photos, method):
    library.images.add(picture(11))
    with pytest.raises(NoLabels, match="label"):
        library.classify(picture(11), method=method)
    library.index(photos)
    verdict = library.classify(picture(11, quality=95), method=method)
    assert (verdict.label, len(verdict.results)) == ("b", 5)
    assert 0.5 < verdict.confidence <= 1
    assert all(result.label for result in verdict.results)


def test_classify_gives_no_label_when_nothing_is_near(library, photos):
    library.index(photos)
    stripes = np.zeros((90, 90, 3), np.uint8)
    stripes[::3] = 255
    verdict = library.classify(encode(stripes))
    assert (verdict.label, verdict.confidence, len(verdict.results)) == (None, 0, 5)
