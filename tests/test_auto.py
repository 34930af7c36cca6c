"""`auto`, and what holds of every method's numbers: one pair has one similarity."""

import cv2
import numpy as np
import pytest
from skimage import data

from lookalike_indexer.features.neural import DINO
from lookalike_types.errors import InvalidRequest, MethodUnavailable
from tests.neural_models import need_model
from tests.pictures import encode, picture, pixels, write

PLACE = np.float32([[150, 60], [420, 90], [400, 380], [120, 340]])


def photo_of(thing):
    """The thing at an angle, as a small part of a scene."""
    scene = cv2.resize(data.coffee(), (640, 480))
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * thing.shape[1::-1]
    homography = cv2.getPerspectiveTransform(np.float32(corners), PLACE)
    return encode(
        cv2.warpPerspective(thing, homography, (640, 480), scene, borderMode=cv2.BORDER_TRANSPARENT)
    )


@pytest.fixture
def album(tmp_path):
    files = {f"blobs/{seed}.jpg": seed for seed in range(24)}
    return write(
        tmp_path / "album",
        files | {"people/astronaut.jpg": encode(data.astronaut()), "pets/cat.jpg": encode(data.chelsea())},
    )


def test_a_photographed_thing_comes_first_with_its_outline(library, album):
    library.index(album)
    photo = photo_of(data.astronaut())
    reply = library.search(photo, explain=True)
    first, *rest = reply.results
    assert (reply.method, reply.warnings, first.path, first.match) == (
        "auto",
        [],
        "people/astronaut.jpg",
        "object",
    )
    assert np.allclose(np.multiply(first.query_region, (640, 480)), PLACE, atol=12)
    assert first.similarity >= 0.6 and first.explain["keypoints"] > 0
    assert {(result.match, result.region) for result in rest} == {("similar", None)}
    assert library.ranked_ids(photo, verified=True) == [first.id]
    assert library.ranked_ids(photo_of(data.rocket()), verified=True) == []
    assert library.classify(photo).label == "people"

    pair = library.compare(photo, first.id)
    assert (pair.match, pair.query_region) == ("object", first.query_region)
    assert pair.similarity == pytest.approx(first.similarity, abs=1e-4)


def test_verified_holds_whatever_the_default_and_however_many_examples(sqlite_library, album):
    library = sqlite_library
    library.index(album)
    copies = [library.images.add(encode(photo()[::2, ::2])).id for photo in (data.astronaut, data.chelsea)]
    library.collections.update(default_method="fusion")
    assert library.search(like=copies).method == "fusion"
    found = library.search(like=copies, verified=True).results
    assert {(result.label, result.match) for result in found} == {("people", "copy"), ("pets", "copy")}
    unverifying = library.search(like=copies, verified=True, method="fusion")
    assert unverifying.results == [] and "verifies nothing" in unverifying.warnings[0]


@pytest.mark.parametrize("method", ["auto", "fusion", "two-phase", "colors", "object", "copy"])
def test_a_pair_has_one_similarity_in_every_list_and_in_compare(sqlite_library, album, method):
    library, query = sqlite_library, picture(40)
    library.index(album)
    results = library.search(query, method=method, limit=100).results
    similarities = {result.id: result.similarity for result in results}
    for result in library.search(query, method=method, filter={"id": {"gt": 12}}).results:
        assert result.similarity == pytest.approx(similarities[result.id], abs=1e-4)
    for result in results[:12:2]:
        assert library.compare(query, result.id).scores[method] == pytest.approx(result.similarity, abs=1e-4)
    if method == "fusion":  # re-ranking has moved some, or this test would show nothing
        assert list(similarities.values()) != sorted(similarities.values(), reverse=True)
    for floor in list(similarities.values())[:8]:
        passing = [image_id for image_id, similarity in similarities.items() if similarity >= floor]
        assert library.ranked_ids(query, method=method, min_score=floor) == passing


def test_object_can_be_switched_off_and_searches_go_on_while_it_comes_back(library, album):
    photo = photo_of(data.astronaut())
    library.index(album, without_methods=["object"])
    library.images.add(picture(50))
    assert "object" not in library.status().methods and library.index().described == 0
    assert library.ranked_ids(photo) == library.ranked_ids(photo, method="fusion")
    for options in ({"verified": True}, {"method": "object"}):
        with pytest.raises(MethodUnavailable, match="--with object"):
            library.search(photo, **options)

    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.index(with_methods=["object"], on_progress=interrupt)
    meanwhile = library.search(photo, limit=100)
    assert (len(meanwhile.results), meanwhile.coverage) == (27, None)
    assert "lookalike index" in meanwhile.warnings[0] and library.search(photo, verified=True).coverage < 1
    library.index()
    assert library.search(photo).results[0].match == "object"
    with pytest.raises(InvalidRequest, match="every index"):
        library.index(without_methods=["fusion"])


def test_a_model_ranks_the_lookalikes_and_fusion_stands_in_for_it(
    sqlite_library, album, monkeypatch, tmp_path
):
    need_model(DINO)
    sqlite_library.index(album, with_methods=["dino"])
    other_colors = encode(data.chelsea()[:-20, :40:-1, ::-1])
    reply = sqlite_library.search(other_colors, explain=True)
    assert (reply.explain, reply.results[0].label) == ({"lookalikes": "dino"}, "pets")
    monkeypatch.setenv("LOOKALIKE_DINO_MODEL", str(tmp_path / "gone"))
    reply = sqlite_library.search(other_colors, explain=True)
    assert reply.explain == {"lookalikes": "fusion"} and "`dino` was not used" in reply.warnings[0]


def test_a_picture_with_colors_means_that_picture_in_those_colors(sqlite_library):
    def tinted(photo, color):
        lightness = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)[..., None]
        return encode(np.clip(lightness / 140 * color, 0, 255).astype(np.uint8))

    red, yellow, blue = (200, 40, 30), (240, 200, 20), (30, 80, 200)
    add = sqlite_library.images.add
    cats = [add(tinted(data.chelsea(), color)).id for color in (red, yellow, blue)]
    for seed in range(8):  # far more yellow than the yellow cat
        add(encode((pixels(seed) * 0.1 + np.multiply(yellow, 0.9)).astype(np.uint8)))
    assert sqlite_library.ranked_ids(colors=[{"hex": "#f0c814"}])[0] not in cats
    for color, expected in (("#f0c814", cats[1]), ("#1e50c8", cats[2])):
        assert sqlite_library.ranked_ids(tinted(data.chelsea(), red), colors=[{"hex": color}])[0] == expected
