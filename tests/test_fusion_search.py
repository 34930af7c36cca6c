import cv2
import numpy as np
import pytest
from skimage import data

from lookalike.search.diffusion import MIN_SAMPLE
from tests import pictures

PHOTOS = {name: getattr(data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")}


def crops(name, count):
    photo, random = PHOTOS[name], np.random.default_rng(0)
    corners = random.integers(0, np.subtract(photo.shape[:2], 160), (count, 2))
    return [np.ascontiguousarray(photo[y : y + 160, x : x + 160]) for y, x in corners]


def index_crops(library, folder, count):
    files = {
        f"{name}/{number}.jpg": pictures.encode(crop, quality=92)
        for name in PHOTOS
        for number, crop in enumerate(crops(name, count))
    }
    library.index(pictures.write(folder, files))
    return {image.path: image.id for image in library.images.list(limit=1000).images}, files


def ids(reply):
    return [result.id for result in reply.results]


@pytest.mark.parametrize("count", [8, MIN_SAMPLE // 4 + 5], ids=["small", "adapted"])
def test_uploads_copies_and_examples(sqlite_library, tmp_path, count):
    known, files = index_crops(sqlite_library, tmp_path / "photos", count)
    for name in PHOTOS:
        path = f"{name}/3.jpg"
        uploaded = sqlite_library.search(files[path], method="fusion", limit=1000)
        assert (uploaded.method, uploaded.results[0].score) == ("fusion", 1)
        assert ids(uploaded) == [
            known[path],
            *ids(sqlite_library.search(like=[known[path]], method="fusion", limit=1000)),
        ]
        scores = [result.score for result in uploaded.results]
        assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] < 0.4

        original = crops(name, count)[3]
        halved = cv2.resize(original, (80, 80), interpolation=cv2.INTER_AREA)
        for copy in (pictures.encode(halved, quality=85), pictures.encode(original, quality=25)):
            for method in ("fusion", "auto"):
                assert ids(sqlite_library.search(copy, method=method))[0] == known[path]


def test_like_and_unlike_steer_a_search(sqlite_library, tmp_path):
    known, _ = index_crops(sqlite_library, tmp_path / "photos", 12)
    between = pictures.encode(np.hstack([crops("chelsea", 1)[0], crops("rocket", 1)[0]]))
    for liked, disliked in (("chelsea", "rocket"), ("rocket", "chelsea")):
        like, unlike = ([known[f"{name}/{number}.jpg"] for number in range(3)] for name in (liked, disliked))
        reply = sqlite_library.search(between, like=like, unlike=unlike, method="fusion", limit=6)
        assert {result.label for result in reply.results} == {liked}


@pytest.mark.parametrize("count", [1, 2, 30])
def test_tiny_collections(sqlite_library, tmp_path, count):
    sqlite_library.index(pictures.write(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(count)}))
    reply = sqlite_library.search(pictures.picture(0), limit=50)
    assert (len(reply.results), reply.results[0].path) == (count, "0.jpg")
    assert len(sqlite_library.search(like=ids(reply)[:1], limit=50).results) == count - 1


def test_a_collection_of_identical_images_is_listed_by_id(sqlite_library, tmp_path):
    same = pictures.picture(1)
    sqlite_library.index(
        pictures.write(tmp_path / "photos", {f"{number}.jpg": same for number in range(300)})
    )
    for query in (same, pictures.picture(2)):
        reply = sqlite_library.search(query, limit=1000, explain=True)
        assert len(reply.results) == 300 and ids(reply) == sorted(ids(reply))
        assert len({result.score for result in reply.results}) == 1


def shuffled(pixels):
    tiles = pixels.reshape(16, 16, 16, 16, 3).swapaxes(1, 2).reshape(256, 16, 16, 3)
    return (
        np.random.default_rng(0)
        .permutation(tiles)
        .reshape(16, 16, 16, 16, 3)
        .swapaxes(1, 2)
        .reshape(256, 256, 3)
    )


@pytest.mark.parametrize(
    ("edit", "kept", "lost"),
    [
        (lambda pixels: pixels[..., [2, 0, 1]], "texture", "color"),
        (shuffled, "color", "layout"),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 5), "layout", "texture"),
    ],
    ids=["bands swapped", "tiles shuffled", "blurred"],
)
def test_explain_names_what_an_edit_kept(sqlite_library, edit, kept, lost):
    original = cv2.resize(PHOTOS["astronaut"], (256, 256), interpolation=cv2.INTER_AREA)
    sqlite_library.images.add(pictures.encode(original, "PNG"))
    explained = (
        sqlite_library.search(pictures.encode(edit(original), "PNG"), method="fusion", explain=True)
        .results[0]
        .explain
    )
    assert explained["rests_on"] == kept
    assert explained[kept] > explained[lost] + 0.2
