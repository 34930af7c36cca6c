import numpy as np
import pytest
from skimage import data
from sklearn.mixture import GaussianMixture

from lookalike_indexer.features.descriptor import DecodedImage, to_square
from lookalike_indexer.features.fusion import FUSION, Constants, blocks, fisher, shipped
from lookalike_indexer.features.fusion.blocks import RATIO_OFFSET, measure_cells
from lookalike_indexer.features.normalise import unit
from lookalike_indexer.features.two_phase import region_features
from scripts import fit_fusion, fusion_photos

SQUARE = to_square(data.astronaut())
LIGHTNESS = SQUARE @ [0.299, 0.587, 0.114] * 2 / 255


def in_cells(plane, count=32):
    side = len(plane) // count
    return plane.reshape(count, side, count, side).swapaxes(1, 2).reshape(count, count, -1)


def blocks_of(pixels):
    return blocks.describe_blocks(DecodedImage(np.ascontiguousarray(pixels)), shipped().vocabularies)


def test_cells_hold_the_moments_of_lightness_and_two_band_ratios():
    red, green, blue = np.log(SQUARE.transpose(2, 0, 1) + float(RATIO_OFFSET))
    planes = np.array([in_cells(plane) for plane in (LIGHTNESS, red - green, (red + green) / 2 - blue)])
    cells = measure_cells(SQUARE)
    np.testing.assert_allclose(cells.means, planes.mean(axis=-1), atol=1e-5)
    np.testing.assert_allclose(cells.deviations, planes.std(axis=-1), atol=1e-5)


@pytest.mark.parametrize(("field", "side"), [("fine_edges", 128), ("coarse_edges", 64)])
def test_each_gradient_is_split_between_the_two_directions_beside_it(field, side):
    padded = np.pad(in_cells(LIGHTNESS, side).mean(axis=-1), 1, mode="edge")
    gradient = padded[1:-1, 2:] - padded[1:-1, :-2] + 1j * (padded[2:, 1:-1] - padded[:-2, 1:-1])
    for direction, pooled in enumerate(getattr(measure_cells(SQUARE), field)):
        away = np.abs(np.angle(gradient * np.exp(-1j * direction * np.pi / 4)))
        share = np.sin(np.maximum(np.pi / 4 - away, 0)) / np.sin(np.pi / 4)  # the law of sines
        np.testing.assert_allclose(pooled, in_cells(np.abs(gradient) * share).mean(axis=-1), atol=1e-5)


@pytest.mark.parametrize("name", blocks.PATCHES)
def test_the_fisher_vector_is_the_textbook_one(name):
    words, patches = shipped().vocabularies[name], blocks.PATCHES[name](measure_cells(SQUARE))
    points = words.basis.coordinates(patches).T.astype(float)
    mixture = GaussianMixture(len(words.shares), covariance_type="diag")
    mixture.weights_, mixture.means_ = words.shares, words.means
    mixture.precisions_cholesky_ = words.variances**-0.5
    along = np.linspace(-1, 1, 2 * patches.shape[1] + 1)[1::2]
    attention = np.exp(-(along**2 + along[:, None] ** 2)).reshape(-1, 1, 1)
    belonging = mixture.predict_proba(points)[..., None] * attention / attention.sum()

    scaled = (points[:, None] - words.means) / np.sqrt(words.variances)
    spread = (scaled**2 - 1 + fisher.VARIANCE_FLOOR / words.variances) / np.sqrt(2)
    sums = np.hstack([(belonging * value).sum(axis=0) for value in (3, scaled, spread)])
    rooted = np.sign(sums) * np.sqrt(np.abs(sums) / np.sqrt(words.shares)[:, None])
    expected = unit((rooted / np.sqrt(np.linalg.norm(rooted, axis=1, keepdims=True) + 1e-3)).ravel())
    np.testing.assert_allclose(words.encode(patches), expected, atol=5e-4)


def test_the_projection_is_a_matrix_product():
    projection, joined = shipped().projection, np.concatenate(list(blocks_of(SQUARE).values()))
    matrix = projection.weights * projection.steps[:, None].astype(float) * projection.scales
    np.testing.assert_allclose(
        projection.apply(joined), unit(matrix @ (joined - projection.centre)), atol=1e-5
    )


def test_a_mirror_changes_only_the_two_papers_blocks():
    facing, mirrored = blocks_of(SQUARE), blocks_of(SQUARE[:, ::-1])
    for name in ("edges", "surfaces", "layout"):
        np.testing.assert_allclose(facing[name], mirrored[name], atol=2e-3)
    assert (
        FUSION.describe(DecodedImage(SQUARE)) @ FUSION.describe(DecodedImage(SQUARE[:, ::-1].copy())) > 0.99
    )


def test_both_papers_reach_the_stored_vector():
    described, projection = blocks_of(SQUARE), shipped().projection
    assert np.array_equal(described["regions"], region_features(SQUARE))
    others = blocks_of(data.coffee())
    for name in ("regions", "band_ratios"):
        swapped = projection.apply(np.concatenate(list((described | {name: others[name]}).values())))
        assert np.linalg.norm(swapped - FUSION.describe(DecodedImage(SQUARE))) > 0.01


@pytest.mark.parametrize("shape", [(1, 1), (1, 512), (300, 2), (45, 70), (512, 400)])
def test_any_picture_has_a_unit_vector(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    for pixels in (noise, 0 * noise, np.full_like(noise, 255), noise[..., [0, 0, 0]].copy()):
        vector = FUSION.describe(DecodedImage(pixels))
        assert (vector.shape, vector.dtype) == ((256,), np.float32)
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_flat_colors_are_ordered_by_likeness():
    colors = [(255, 0, 0), (200, 30, 30), (255, 128, 0), (0, 0, 255)]
    vectors = FUSION.describe_all([DecodedImage(np.full((8, 8, 3), color, np.uint8)) for color in colors])
    assert np.all(np.diff(vectors @ vectors[0]) < 0)


def test_fitting_is_seeded_and_brings_two_views_of_a_scene_together(tmp_path, monkeypatch):
    monkeypatch.setattr(fusion_photos, "DRAWINGS", 150)
    monkeypatch.setattr(fusion_photos, "SCENE_SIDE", 96)
    monkeypatch.setattr(fit_fusion, "SEARCHED_AXES", 48)
    monkeypatch.setattr(fit_fusion, "SIZE", 32)
    for name in ("first.npz", "second.npz"):
        views = fusion_photos.training_views(["drawings"])
        fit_fusion.fit(views).save(tmp_path / name)
    first, second = Constants.load(tmp_path / "first.npz"), Constants.load(tmp_path / "second.npz")
    assert np.array_equal(first.projection.weights, second.projection.weights)

    stored = fit_fusion.project_all(fit_fusion.describe_all(views, first.vocabularies), first.projection)
    assert np.mean((stored[::2] @ stored[1::2].T).argmax(axis=1) == np.arange(150)) > 0.3
