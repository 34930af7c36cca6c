"""The palette, dominant colours, and search by colour."""

import numpy as np
import pytest
from skimage import data

from lookalike.search.method import Neighbours
from lookalike.search.methods.colors import COLORS
from lookalike.search.query import Query, QueryImage
from lookalike_indexer.features import palette
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.dominant_colors import dominant_colors
from lookalike_indexer.features.palette import PALETTE, color_points

RED, WHITE, BLUE, GREEN = "#c0392b", "#ffffff", "#2050c0", "#30a040"


def stripes(*parts):
    """From colours and their shares in turn, or from one colour."""
    rows = [
        np.full((round(320 * share), 8, 3), list(bytes.fromhex(color[1:])), np.uint8)
        for color, share in zip(parts[::2], parts[1::2] or [1], strict=True)
    ]
    return np.vstack(rows)


def vector(pixels):
    return PALETTE.as_stored(PALETTE.describe(DecodedImage(pixels)))


class Pictures:
    """A scope over a few pictures, whose ids are their positions."""

    def __init__(self, pictures):
        self.matrix = np.array([vector(picture) for picture in pictures]).reshape(-1, PALETTE.size)

    def nearest(self, descriptor, queries, count):
        distances = np.linalg.norm(self.matrix - queries[0], axis=1)
        ids = np.argsort(distances, kind="stable")[:count]
        return [Neighbours(ids, distances[ids])]

    def vectors(self, descriptor, ids):
        return self.matrix[ids]


def search(pictures, colors=None, like=(), unlike=()):
    options = {"colors": colors and [{"hex": color, "weight": weight} for color, weight in colors]}
    like, unlike = ([QueryImage(picture.copy) for picture in examples] for examples in (like, unlike))
    ranking = COLORS.rank(Query(options, like, unlike), Pictures(pictures))
    assert np.all(np.diff(ranking.similarities) <= 0)
    assert np.all((ranking.similarities >= 0) & (ranking.similarities <= 1))
    return ranking


def test_points_are_oklab():
    """Against the formulas in double precision, with the cube root that the kernel approximates."""
    colors = np.random.default_rng(0).integers(0, 256, (500, 3), np.uint8)
    level = colors / 255
    light = 0.01 + 0.99 * np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    to_cones = [
        [0.412221, 0.536333, 0.051446],
        [0.211903, 0.680700, 0.107397],
        [0.088302, 0.281719, 0.629979],
    ]
    to_lab = [
        [0.210454, 0.793618, -0.004072],
        [1.977998, -2.428592, 0.450594],
        [0.025904, 0.782772, -0.808676],
    ]
    lightness, a, b = to_lab @ np.cbrt(to_cones @ light.T)
    unit, black = 0.04 + 0.18 * np.hypot(a, b), np.cbrt(0.01)
    expected = np.stack([6 * (lightness - black) / (1 - black), 4 + a / unit, 4 + b / unit], axis=1)
    np.testing.assert_allclose(color_points(colors), expected, atol=1e-3)


def test_the_grid_holds_all_of_srgb():
    levels = np.arange(0, 256, 5, dtype=np.uint8)
    points = color_points(np.stack(np.meshgrid(levels, levels, levels), -1))
    assert points.min() >= 0
    assert np.all(points.max(axis=0) < np.array(palette.GRID) - 1)
    assert len(palette.bins().points) == PALETTE.size


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (300, 2)])
@pytest.mark.parametrize("shade", [0, 128, 255])
def test_any_picture_gives_a_unit_vector_and_its_color(shape, shade):
    pixels = np.full((*shape, 3), shade, np.uint8)
    assert np.linalg.norm(vector(pixels)) == pytest.approx(1, abs=1e-3)
    assert dominant_colors(pixels) == [("#" + f"{shade:02x}" * 3, 1)]


def test_distance_grows_with_the_change_of_shade():
    shades = [vector(stripes(color)) for color in (RED, "#c03c2b", "#c0482b", "#c0602b", BLUE)]
    distances = np.linalg.norm(shades - shades[0], axis=1)
    assert np.all(np.diff(distances) > 0)
    assert distances[1] < 0.1 < 1.4 < distances[-1]


def test_dominant_colors_are_the_pictures_own_with_their_shares():
    found = dominant_colors(stripes(BLUE, 0.25, RED, 0.6, GREEN, 0.05, WHITE, 0.1))
    assert [color for color, _ in found] == [RED, BLUE, WHITE, GREEN]
    assert [share for _, share in found] == pytest.approx([0.6, 0.25, 0.1, 0.05], abs=0.02)


def test_noise_does_not_split_a_color():
    noise = np.random.default_rng(0).integers(-6, 7, (100, 100, 3))
    assert dominant_colors((noise + np.array([192, 57, 43])).astype(np.uint8)) == [(RED, 1)]


def test_a_photos_dominant_colors_find_it():
    photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    for position, photo in enumerate(photos):
        found = dominant_colors(photo)
        assert found == dominant_colors(photo.copy())
        assert sum(share for _, share in found) == pytest.approx(1)
        assert search(photos, found).ids[0] == position


def test_one_color_ranks_by_its_share():
    shares = [0.25, 1, 0, 0.5, 0.75]
    ranking = search([stripes(RED, share, BLUE, 1 - share) for share in shares], [(RED, 1)])
    assert ranking.ids.tolist() == [1, 4, 3, 0, 2]
    assert ranking.similarities == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=0.02)


@pytest.mark.parametrize("other", [WHITE, BLUE, "#e67e22"])
@pytest.mark.parametrize(("red", "best"), [(7, 7), (3, 3), (5, 5)])
def test_two_colors_prefer_their_shares(other, red, best):
    pictures = [stripes(RED, tenths / 10, other, 1 - tenths / 10) for tenths in range(11)]
    ranking = search(pictures, [(RED, red), (other, 10 - red)])
    assert ranking.ids[0] == best
    assert [color["found"] for color in ranking.explain(0)["colors"]] == pytest.approx(
        [red / 10, 1 - red / 10], abs=0.02
    )


def test_having_both_colors_beats_being_full_of_one():
    pictures = [stripes(RED), stripes(RED, 0.35, WHITE, 0.15, GREEN, 0.5)]
    assert search(pictures, [(RED, 0.7), (WHITE, 0.3)]).ids[0] == 1


def test_near_shades_beat_other_hues():
    colors = [RED, "#c84030", "#8b1a10", "#e08020", "#a040a0", GREEN, BLUE, "#707070"]
    assert search([stripes(color) for color in colors], [(RED, 1)]).ids[:3].tolist() == [0, 1, 2]


def test_every_swatch_finds_itself_or_a_twin_first():
    colors = [
        "#" + rgb.tobytes().hex() for rgb in np.random.default_rng(0).integers(0, 256, (60, 3), np.uint8)
    ]
    pictures = [stripes(color) for color in colors]
    for color, picture in zip(colors, pictures, strict=True):
        ranking = search(pictures, [(color, 1)])
        assert ranking.similarities[0] == pytest.approx(1, abs=2e-3)
        assert pictures[ranking.ids[0]][0, 0].tolist() == pytest.approx(picture[0, 0].tolist(), abs=10)


def test_spellings_repeats_and_extreme_weights():
    pictures = [stripes(WHITE, 0.5, BLUE, 0.5), stripes(WHITE), stripes(BLUE)]
    plain = search(pictures, [(WHITE, 1)]).similarities
    assert search(pictures, [("FFF", 5), ("#fff", 2)]).similarities == pytest.approx(plain)
    assert search(pictures, [(WHITE, 1e6), (BLUE, 5e-324)]).similarities == pytest.approx(plain, abs=1e-3)


def test_examples_alone_and_with_colors():
    pictures = [stripes(RED, 0.5, other, 0.5) for other in (BLUE, GREEN)] + [stripes(GREEN)]
    alone = search(pictures, like=[pictures[1]])
    assert (alone.ids.tolist(), alone.similarities[0]) == ([1, 2, 0], 1)
    assert search(pictures, [(RED, 1)], unlike=[stripes(BLUE)]).ids[0] == 1
    assert search(pictures, [(RED, 1)], unlike=[stripes(GREEN)]).ids[0] == 0


def test_no_pictures_give_no_results():
    assert len(search([], [(RED, 1)]).ids) == 0
