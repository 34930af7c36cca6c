import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from benchmarks import edits
from benchmarks.edits import FURTHER_EDITS, TEN_EDITS, chain, crop, encoded, rotate
from lookalike.search.copies.alignment import query_integral, refine, resample_query
from lookalike.search.copies.guesses import ALL_ORIENTATIONS, about_centre, oriented
from lookalike.search.copies.margins import Box, margins_of
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.fingerprint import FINGERPRINT, SKETCH, edge_planes, lightness, reduced
from lookalike_types.errors import InvalidRequest
from tests import pictures
from tests.scenes import PHOTOS, drawing, page, photo, smooth


@pytest.fixture
def folder(tmp_path):
    files = {f"{name}.jpg": encoded(photo(name)) for name in PHOTOS}
    return pictures.write(
        tmp_path / "in", files | {f"{seed}.jpg": encoded(smooth(seed)) for seed in range(5)}
    )


@pytest.fixture
def indexed(sqlite_library, folder):
    sqlite_library.index(folder)
    return sqlite_library


def traced(library, image, **options):
    return library.search(encoded(image), method="copy", **options).results


def copies_among(results):
    return [result.path for result in results if result.is_copy]


def id_of(library, path):
    return next(image.id for image in library.images.list().images if image.path == path)


def is_copy(library, first, second):
    return library.compare(
        pictures.encode(np.asarray(first), "PNG"), pictures.encode(np.asarray(second), "PNG")
    ).is_copy


def grey_of(name):
    return lightness(np.asarray(photo(name)))


def test_every_edit_is_traced_to_its_original_alone(indexed):
    missed = []
    for number, (name, edit) in enumerate((TEN_EDITS | FURTHER_EDITS).items()):
        original = PHOTOS[number % 3]
        results = traced(indexed, edit(photo(original)))
        if [results[0].path] != copies_among(results) or results[0].path != f"{original}.jpg":
            missed.append(name)
    assert missed == []


def test_smooth_pictures_are_traced_without_keypoints(indexed):
    for name, edit in TEN_EDITS.items():
        assert copies_among(traced(indexed, edit(smooth(3)))) == ["3.jpg"], name


def test_a_picture_pasted_into_another_is_found_by_keypoints(indexed):
    collage = Image.fromarray(data.brick()).convert("RGB")
    collage.paste(ImageOps.mirror(photo("coffee")), (10, 15))
    assert copies_among(traced(indexed, collage)) == ["coffee.jpg"]


def test_a_stranger_has_no_copy_but_still_gets_a_full_ranking(indexed):
    for stranger in (Image.fromarray(data.horse()).convert("RGB"), smooth(50), page(0)):
        results = traced(indexed, stranger)
        assert [result.is_copy for result in results] == [False] * 12
        assert results[0].score < 0.6


def test_the_explanation_says_what_was_done(indexed):
    edit = chain(crop(0.2, 0.1, 0.9, 0.85), ImageOps.mirror, rotate(90, expand=True))
    explanation = traced(indexed, edit(photo("coffee")), explain=True)[0].explain
    assert (explanation["compared"], explanation["mirrored"], explanation["rotation"]) == (True, True, 90)
    assert explanation["region"] == pytest.approx(
        {"x": 0.2, "y": 0.1, "width": 0.7, "height": 0.75}, abs=0.01
    )


def test_an_original_finds_its_edits_and_comes_before_them(library, folder):
    made = {name: edit(photo("coffee")) for name, edit in TEN_EDITS.items()}
    pictures.write(
        folder, {f"edit{number}.jpg": encoded(image) for number, image in enumerate(made.values())}
    )
    library.index(folder)

    results = library.search(like=[id_of(library, "coffee.jpg")], method="copy").results
    assert sorted(copies_among(results)) == [f"edit{number}.jpg" for number in range(10)]
    ranked = copies_among(traced(library, crop(0.05, 0.05, 0.95, 0.95)(photo("coffee"))))
    assert ranked.index("coffee.jpg") < ranked.index("edit6.jpg") < ranked.index("edit7.jpg")


def test_a_crop_finds_the_other_edits_of_its_original(indexed, folder):
    mirrored, turned = ImageOps.mirror(photo("chelsea")), rotate(90, expand=True)(photo("chelsea"))
    indexed.index(pictures.write(folder, {"mirrored.jpg": encoded(mirrored), "turned.jpg": encoded(turned)}))
    results = traced(indexed, crop(0.25, 0, 1, 0.7)(photo("chelsea")))
    assert sorted(copies_among(results)) == ["chelsea.jpg", "mirrored.jpg", "turned.jpg"]


def test_finding_the_query_itself_does_not_end_the_search(indexed, folder):
    corner = crop(0.5, 0.5, 1, 1)(photo("astronaut"))
    indexed.index(pictures.write(folder, {"corner.jpg": encoded(corner)}))
    results = traced(indexed, corner)
    assert copies_among(results) == ["corner.jpg", "astronaut.jpg"]
    assert results[0].score == 1


def test_without_pixels_there_is_no_verdict(indexed, folder):
    shutil.rmtree(folder)
    first = traced(indexed, ImageOps.mirror(photo("coffee")))[0]
    assert (first.path, first.is_copy) == ("coffee.jpg", None)
    by_id = indexed.search(like=[first.id], method="copy").results
    assert [result.is_copy for result in by_id] == [None] * 11


def test_only_one_picture_can_be_traced(indexed):
    for options in ({"like": [1, 2]}, {"like": [1], "unlike": [2]}):
        with pytest.raises(InvalidRequest, match="one picture"):
            indexed.search(method="copy", **options)


@pytest.mark.filterwarnings("error")
def test_any_picture_can_be_asked_for_and_finds_itself(sqlite_library):
    assert traced(sqlite_library, photo("coffee")) == []
    chance = np.random.default_rng(0)
    odd = [chance.integers(0, 256, (*shape, 3), np.uint8) for shape in ((1, 1), (1, 500), (400, 3), (45, 45))]
    for array in (*odd, np.zeros((50, 60, 3), np.uint8)):
        file = pictures.encode(array, "PNG")
        added = sqlite_library.images.add(file)
        results = sqlite_library.search(file, method="copy").results
        assert [result.id for result in results if result.is_copy] == [added.id]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (lambda: photo("coffee"), lambda: crop(0, 0, 0.4, 0.45)(photo("coffee")), True),
        (lambda: photo("chelsea"), lambda: edits.screenshot(edits.grey(photo("chelsea"))), True),
        (lambda: page(1), lambda: edits.scale(0.6, 0.6)(page(1)), True),
        (lambda: page(1), lambda: page(2), False),
        (lambda: photo("coffee"), lambda: photo("chelsea"), False),
    ],
)
def test_the_verdict_on_a_pair_is_symmetric(sqlite_library, first, second, expected):
    one, other = np.asarray(first()), np.asarray(second())
    assert is_copy(sqlite_library, one, other) is is_copy(sqlite_library, other, one) is expected


@pytest.mark.parametrize(
    "dress", [edits.caption, edits.border(40, "black"), edits.lettering(0.12, 0.88), edits.screenshot]
)
def test_the_same_dressing_does_not_make_a_copy(sqlite_library, dress):
    for pair in ((photo("coffee"), photo("chelsea")), (smooth(1), smooth(2))):
        assert not is_copy(sqlite_library, *(dress(image.resize((360, 240))) for image in pair))


def test_another_viewpoint_is_no_copy(sqlite_library):
    wall = photo("astronaut")
    aslant = wall.transform(wall.size, Image.Transform.QUAD, (20, 10, 0, 360, 360, 335, 345, 0))
    assert not is_copy(sqlite_library, wall, aslant)


def test_simple_drawings_are_not_stretched_to_fit_each_other(sqlite_library):
    assert not any(is_copy(sqlite_library, drawing(seed), drawing(seed + 1)) for seed in range(10))


def test_the_fingerprint_ignores_size_and_tone_but_not_content():
    def described(image):
        return FINGERPRINT.describe(DecodedImage(np.asarray(image)))

    original = described(photo("coffee"))
    paler = photo("coffee").resize((200, 200)).point(lambda level: level // 2 + 100)
    assert np.linalg.norm(original) == pytest.approx(1, abs=1e-3)
    assert np.linalg.norm(original - described(paler)) < 0.1
    assert np.linalg.norm(original - described(photo("chelsea"))) > 1


def test_a_flat_picture_has_no_fingerprint_and_a_flat_sketch():
    sample = DecodedImage(np.full((3, 500, 3), 90, np.uint8))
    assert np.abs(FINGERPRINT.describe(sample)).max() < 0.01
    assert SKETCH.describe(sample).tolist() == [90] * 576


def test_reordered_coefficients_are_those_of_the_turned_picture():
    small = reduced(grey_of("coffee"), 64, 64)
    guesses = oriented(about_centre(edge_planes(small), [1.0], [1.0]), ALL_ORIENTATIONS)
    assert len(np.unique(guesses.placements, axis=0)) == 8
    for fingerprint, placement in zip(*guesses, strict=True):
        turned = resample_query(query_integral(small, Box()), placement, small)
        assert about_centre(edge_planes(turned), [1.0], [1.0]).fingerprints[0] == pytest.approx(
            fingerprint, abs=1e-3
        )


def test_resampling_is_area_averaging():
    grey = grey_of("coffee")
    expected = reduced(grey, 17, 23)
    assert resample_query(query_integral(grey, Box()), np.eye(3), expected) == pytest.approx(
        expected, abs=0.05
    )


def test_refinement_recovers_a_known_placement():
    grey = grey_of("astronaut")
    box = Box(0.1, 0.2, 0.8, 0.9)
    start = Box(0.12, 0.18, 0.83, 0.9).placement
    placement, fit = refine(query_integral(grey, Box()), reduced(box.cut_from(grey), 24, 24), start, 8)
    assert placement == pytest.approx(box.placement, abs=0.003)
    assert fit > 0.98


def test_margins_tell_a_frame_from_a_page():
    framed = lightness(np.asarray(edits.border(45, "white")(photo("coffee"))))
    assert margins_of(framed).content == pytest.approx((0.1, 45 / 330, 0.9, 285 / 330), abs=0.005)
    on_a_page = lightness(np.asarray(edits.screenshot(photo("coffee"))))
    assert margins_of(on_a_page).block == pytest.approx((40 / 690, 85 / 460, 400 / 690, 325 / 460), abs=0.005)
    assert margins_of(grey_of("coffee")).boxes == [Box()]


def test_copies_beyond_the_limit_are_not_called_no_copy(sqlite_library, tmp_path, monkeypatch):
    for module in ("objects.search", "methods.copy"):
        monkeypatch.setattr(f"lookalike.search.{module}.MAX_MATCHES", 4)
    files = {
        f"{width}.jpg": encoded(photo("coffee").resize((width, width * 2 // 3)))
        for width in range(240, 360, 6)
    }
    sqlite_library.index(pictures.write(tmp_path / "in", files))
    assert {result.is_copy for result in traced(sqlite_library, photo("coffee"))} == {True, None}
