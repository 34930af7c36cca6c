"""`object`: finding a thing from a photo of it, from stored features alone."""

import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data

from benchmarks import edits
from benchmarks.edits import encoded
from benchmarks.objects import scenes
from lookalike import Library
from lookalike_types.errors import InvalidRequest
from tests import pictures
from tests.scenes import PHOTOS, photo, smooth

WHOLE = [[0, 0], [1, 0], [1, 1], [0, 1]]
ASLANT = [[0.62, 0.08], [0.88, 0.62], [0.4, 0.93], [0.2, 0.3]]
LEFT, RIGHT = (
    [[0.04, 0.1], [0.5, 0.04], [0.52, 0.5], [0.08, 0.48]],
    [[0.95, 0.93], [0.45, 0.96], [0.5, 0.55], [0.93, 0.48]],
)


def snapshot(*prints, light=0.9):
    """Pictures lying at these corners on the grass, under a yellow lamp with a spot of glare."""
    size = np.array([800, 600])
    ground = np.array(Image.fromarray(data.grass()).convert("RGB").resize(tuple(size)))
    for image, corners in prints:
        own = np.float32(np.multiply(WHOLE, image.size))
        view = cv2.getPerspectiveTransform(own, np.float32(corners * size))
        cv2.warpPerspective(np.asarray(image), view, size.tolist(), ground, borderMode=cv2.BORDER_TRANSPARENT)
    y, x = np.indices((600, 800))[..., None]
    lit = ground * [1, 0.9, 0.7] * (1 - x / 1600) + 150 * np.exp(-((x - 460) ** 2 + (y - 200) ** 2) / 3000)
    noisy = np.random.default_rng(0).normal(light * lit, 1.5)
    return encoded(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))


def carton(color, flavour):
    """One of a family, which differ in their colour and a word."""
    image = Image.new("RGB", (300, 400), "ivory")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 230, 300, 400), color)
    image.paste(photo("chelsea").resize((180, 120)), (60, 90))
    draw.text((150, 45), "Good Morning", color, ImageFont.load_default(42), "mm")
    draw.text((150, 290), flavour, "white", ImageFont.load_default(50), "mm")
    draw.text((150, 360), "one litre, keep cold", "white", ImageFont.load_default(26), "mm")
    return image


def verified(library, picture=None, **options):
    results = library.search(picture, method="object", verified=True, **options).results
    return [(result.path, result.match) for result in results]


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """Its files are gone, and no preview was made."""
    root = tmp_path_factory.mktemp("objects")
    files = {f"{name}.jpg": encoded(photo(name)) for name in PHOTOS} | {"smooth.jpg": encoded(smooth(1))}
    with Library(root / "data") as library:
        library.index(pictures.write(root / "in", files), workers=1)
        shutil.rmtree(root / "in")
        yield library


@pytest.mark.parametrize("light", [0.9, 0.2])
@pytest.mark.parametrize("name", ["astronaut", "coffee", "camera"])
def test_a_print_is_found_and_outlined_from_a_photo_of_it(catalogue, name, light):
    [found] = catalogue.search(snapshot((photo(name), ASLANT), light=light), verified=True).results
    assert (found.path, found.match) == (f"{name}.jpg", "object")
    assert np.array(found.region) == pytest.approx(np.array(WHOLE), abs=0.01)
    assert np.array(found.query_region) == pytest.approx(np.array(ASLANT), abs=0.02)


def test_several_things_in_one_photo_are_each_found(catalogue):
    both = snapshot((photo("coffee"), LEFT), (photo("chelsea"), RIGHT))
    assert sorted(verified(catalogue, both)) == [("chelsea.jpg", "object"), ("coffee.jpg", "object")]
    assert verified(catalogue, both, filter={"name": "coffee.jpg"}) == [("coffee.jpg", "object")]


def test_what_is_absent_is_not_verified(catalogue):
    stranger = snapshot((Image.fromarray(data.page()).convert("RGB"), ASLANT))
    assert verified(catalogue, stranger) == []
    assert max(one.similarity for one in catalogue.search(stranger, method="object").results) < 0.6


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: scenes.chat(image, np.random.default_rng(0)),
        lambda image: scenes.collage([smooth(9), image, *map(smooth, range(10, 17))]),
        edits.crop(0.3, 0.1, 0.7, 0.5),
        edits.chain(edits.crop(0.1, 0, 0.7, 0.8), ImageOps.mirror, edits.rotate(20)),
        edits.FURTHER_EDITS["Blur, radius 4"],
        edits.scale(1.6, 0.8),
        ImageOps.invert,
    ],
)
def test_an_edit_is_the_same_picture(catalogue, edit):
    assert verified(catalogue, encoded(edit(photo("coffee")))) == [("coffee.jpg", "copy")]


def test_a_crop_is_outlined_in_its_original(catalogue):
    [found] = catalogue.search(
        encoded(edits.crop(0.2, 0.1, 0.7, 0.8)(photo("astronaut"))), verified=True
    ).results
    assert np.array(found.region) == pytest.approx(
        np.multiply(WHOLE, [0.5, 0.7]) + np.array([0.2, 0.1]), abs=0.01
    )
    assert np.array(found.query_region) == pytest.approx(np.array(WHOLE), abs=0.01)


def test_a_pair_has_one_similarity(catalogue):
    picture = snapshot((photo("coffee"), ASLANT))
    [found] = catalogue.search(picture, method="object", verified=True).results
    for other in (found.id, encoded(photo("coffee"))):
        compared = catalogue.compare(picture, other)
        assert (compared.scores["object"], compared.match) == (found.similarity, "object")


def test_an_indexed_photo_is_found_from_the_thing_and_by_id_without_its_file(library, tmp_path):
    files = {"photo.jpg": snapshot((photo("astronaut"), ASLANT)), "thing.jpg": encoded(photo("astronaut"))}
    library.index(pictures.write(tmp_path / "in", files), workers=1)
    shutil.rmtree(tmp_path / "in")
    assert verified(library, files["thing.jpg"]) == [("thing.jpg", "copy"), ("photo.jpg", "object")]
    [thing] = library.images.list(filter={"name": "thing.jpg"}).images
    assert verified(library, like=[thing.id]) == [("photo.jpg", "object")]


def test_many_edits_of_one_picture_do_not_crowd_each_other_out(sqlite_library, tmp_path):
    crops = {
        f"{cut}.jpg": encoded(photo("astronaut").crop((cut, 0, 200 + cut, 360))) for cut in range(0, 160, 4)
    }
    sqlite_library.index(pictures.write(tmp_path / "in", crops), workers=1)
    assert len(verified(sqlite_library, encoded(photo("astronaut")), limit=100)) == len(crops)


def test_colour_separates_products_of_one_family(sqlite_library, tmp_path):
    family = {"red": ("crimson", "Cherry"), "green": ("green", "Cherry"), "blue": ("navy", "Plum")}
    files = {f"{name}.jpg": encoded(carton(*design)) for name, design in family.items()}
    sqlite_library.index(pictures.write(tmp_path / "in", files), workers=1)
    for name, design in family.items():
        assert verified(sqlite_library, snapshot((carton(*design), ASLANT))) == [(f"{name}.jpg", "object")]


@pytest.mark.parametrize("dressing", scenes.DRESSINGS)
def test_what_is_printed_on_or_around_two_pictures_makes_no_match(catalogue, dressing):
    random = np.random.default_rng(1)
    first, second = (scenes.DRESSINGS[dressing](photo(name), random) for name in ("coffee", "chelsea"))
    assert catalogue.compare(encoded(first), encoded(second)).match == "similar"
    if dressing != "One conversation":  # in a photo, its small picture might only be hidden by glare
        assert catalogue.compare(snapshot((first, ASLANT)), encoded(second)).match == "similar"


@pytest.mark.filterwarnings("error")
def test_any_picture_finds_itself(sqlite_library):
    random = np.random.default_rng(0)
    odd = [random.integers(0, 256, (*shape, 3), np.uint8) for shape in ((1, 1), (1, 900), (400, 3), (12, 12))]
    for array in (*odd, np.zeros((50, 60, 3), np.uint8)):
        added = sqlite_library.images.add(file := pictures.encode(array, "PNG"))
        [found] = sqlite_library.search(file, method="object", verified=True).results
        assert (found.id, found.similarity) == (added.id, 1)


def test_only_one_picture_can_be_sought(catalogue):
    with pytest.raises(InvalidRequest, match="one picture"):
        catalogue.search(method="object", like=[1, 2])
