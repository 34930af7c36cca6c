"""The paper's features against plain scikit-image and NumPy, its own example, and sums done by hand."""

import cv2
import numpy as np
import pytest
from skimage import data
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import shannon_entropy
from skimage.transform import resize

from lookalike_indexer.features import cooccurrence
from lookalike_indexer.features.descriptor import DecodedImage, to_square
from lookalike_indexer.features.two_phase import (
    GLCM_NAMES,
    HISTOGRAM,
    HISTOGRAM_NAMES,
    MOMENT_NAMES,
    REGIONS,
    color_histogram,
    region_features,
)

ROUNDING = 1e-9  # values that lie exactly on a boundary belong above it
PAPER_MATRIX = [
    [1034, 149, 3, 0, 0, 0, 0, 0],
    [137, 3606, 700, 17, 0, 1, 0, 0],
    [4, 659, 13833, 738, 78, 22, 5, 0],
    [1, 29, 654, 7024, 684, 75, 35, 0],
    [0, 10, 52, 687, 4796, 404, 63, 3],
    [0, 1, 26, 81, 409, 1892, 185, 1],
    [0, 0, 1, 12, 59, 211, 1397, 9],
    [0, 0, 0, 0, 1, 8, 4, 0],
]


def hsi(pixels):
    """Equations 4 to 6."""
    r, g, b = np.moveaxis(pixels.astype(float), -1, 0)
    spread = np.sqrt((r - g) ** 2 + (r - b) * (g - b))
    angle = np.arccos(((r - g) + (r - b)) / 2 / np.maximum(spread, 1)) / (2 * np.pi)
    hue = np.where(spread == 0, 0, np.where(b > g, 1 - angle, angle))
    total = r + g + b
    saturation = np.where(total == 0, 0, 1 - 3 * pixels.min(axis=-1).astype(float) / np.maximum(total, 1))
    return np.stack([hue, saturation, total / 765], axis=-1)


def cropped(pixels):
    return pixels[pixels.shape[0] // 8 :, pixels.shape[1] // 8 :]


def plain_histogram(pixels):
    colors = np.minimum(hsi(cropped(pixels)).reshape(-1, 3) + ROUNDING, 1)
    counts, _ = np.histogramdd(colors, bins=(8, 2, 2), range=[(0, 1)] * 3)
    return counts.ravel() / counts.sum()


def plain_regions(square):
    moments, texture = [], []
    for side in (50, 100, 200):
        region = square[:side, :side]
        for channel in np.moveaxis(hsi(region), -1, 0):
            steps = np.diff(np.floor(channel * 255 + 0.5 + ROUNDING), axis=1)
            moments += [channel.mean(), channel.std(), shannon_entropy(steps)]
        luma = np.floor(region @ [0.299, 0.587, 0.114] + 0.5 + ROUNDING).astype(np.uint8) // 32
        matrix = graycomatrix(luma, [1], [0], levels=8, symmetric=True, normed=True)
        texture += [
            graycoprops(matrix, name)[0, 0] for name in ("contrast", "correlation", "ASM", "homogeneity")
        ]
    return np.array(moments + texture)


def noise(height, width, step=1):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8) // step * step


def flat(color, height=40, width=56):
    return np.full((height, width, 3), color, np.uint8)


def named(pixels):
    return dict(zip(MOMENT_NAMES + GLCM_NAMES, region_features(pixels), strict=True))


def filled_bins(pixels):
    return {
        name: share for name, share in zip(HISTOGRAM_NAMES, color_histogram(pixels), strict=True) if share
    }


PICTURES = {
    "astronaut": data.astronaut,
    "cat": data.chelsea,
    "noise": lambda: noise(228, 228),
    "colours on the boundaries": lambda: noise(228, 228, step=51),
    "strip": lambda: noise(3, 500),
    "column": lambda: noise(77, 1),
}


@pytest.mark.parametrize("name", PICTURES)
def test_features_agree_with_the_plain_version(name):
    pixels = PICTURES[name]()
    np.testing.assert_allclose(color_histogram(pixels), plain_histogram(pixels), atol=1e-7)
    square = cv2.resize(cropped(pixels), (200, 200))
    np.testing.assert_allclose(region_features(pixels), plain_regions(square), rtol=1e-5, atol=1e-5)


def test_scikit_images_resize_gives_the_same_but_for_rounding():
    pixels = data.chelsea()
    square = resize(cropped(pixels), (200, 200), order=1, anti_aliasing=False, preserve_range=True)
    expected = plain_regions(square.round().astype(np.uint8))
    np.testing.assert_allclose(region_features(pixels), expected, rtol=0.03, atol=0.003)


def test_the_papers_matrix():
    counts = np.array(PAPER_MATRIX)
    shares = counts / counts.sum()
    assert cooccurrence.contrast(shares) == pytest.approx(0.2168, abs=1e-4)
    assert cooccurrence.correlation(cooccurrence.symmetric_shares(counts)) == pytest.approx(0.9404, abs=1e-4)
    assert cooccurrence.energy(shares) == pytest.approx(0.1809, abs=1e-4)
    assert cooccurrence.homogeneity(shares) == pytest.approx(0.9171, abs=1e-4)


@pytest.mark.parametrize(
    ("color", "channels", "bin_name"),
    [
        ((0, 0, 0), (0, 0, 0), "hue_0_45.low_saturation.low_intensity"),
        ((153, 153, 153), (0, 0, 0.6), "hue_0_45.low_saturation.high_intensity"),
        ((255, 0, 0), (0, 1, 1 / 3), "hue_0_45.high_saturation.low_intensity"),
        ((0, 255, 255), (1 / 2, 1, 2 / 3), "hue_180_225.high_saturation.high_intensity"),
        ((51, 51, 153), (2 / 3, 0.4, 1 / 3), "hue_225_270.low_saturation.low_intensity"),
    ],
)
@pytest.mark.parametrize("shape", [(40, 56), (1, 1)])
def test_a_flat_picture(color, channels, bin_name, shape):
    pixels = flat(color, *shape)
    assert filled_bins(pixels) == {bin_name: 1}
    moments = [value for mean in channels for value in (mean, 0, 0)]
    np.testing.assert_allclose(region_features(pixels), moments * 3 + [0, 1, 1, 1] * 3, atol=1e-6)


def test_the_top_and_left_eighths_count_for_nothing():
    pixels = flat((255, 0, 0))
    pixels[5:, 7:] = (0, 0, 255)
    assert list(filled_bins(pixels)) == ["hue_225_270.high_saturation.low_intensity"]
    pixels[-1, -1] = 0
    assert filled_bins(pixels)["hue_0_45.low_saturation.low_intensity"] == pytest.approx(1 / (35 * 49))


def test_stripes_in_the_smallest_region():
    pixels = flat(0, 228, 228)  # crops to 200 x 200, so nothing is resized
    pixels[28:78, 28:78:2] = 255
    values = named(pixels)
    assert values["top_left_50.intensity.mean"] == values["top_left_50.intensity.deviation"] == 0.5
    assert values["top_left_50.intensity.entropy"] == pytest.approx(1, abs=1e-3)  # 25 steps down, 24 up
    assert [values[name] for name in GLCM_NAMES[:4]] == pytest.approx([49, -1, 0.5, 1 / 50])
    assert values["top_left_100.intensity.mean"] == 1 / 8
    assert values["whole_200.intensity.mean"] == 1 / 32


def test_the_descriptors_store_every_value_exactly():
    sample = DecodedImage(data.chelsea())
    for descriptor, compute in (HISTOGRAM, color_histogram), (REGIONS, region_features):
        stored = descriptor.decode([descriptor.encode(descriptor.describe(sample))])
        np.testing.assert_array_equal(stored, [compute(sample.pixels)])


def test_pairs_agree_with_scikit_image_in_every_direction():
    plane = noise(9, 13)[..., 0] // 16
    expected = graycomatrix(plane, [1], np.arange(4) * np.pi / 4, levels=16).sum(axis=(2, 3))
    offsets = [(0, 1), (1, 1), (1, 0), (1, -1)]
    np.testing.assert_array_equal(cooccurrence.count_pairs(plane, 16, offsets), expected)
    backwards = [(-down, -right) for down, right in offsets]
    np.testing.assert_array_equal(cooccurrence.count_pairs(plane, 16, backwards), expected.T)


def test_pairs_between_two_planes_and_beyond_the_edge():
    first, second = np.array([[0, 0, 1]], np.uint8), np.array([[0, 1, 1]], np.uint8)
    assert cooccurrence.count_pairs(first, 2, [(0, 1)], second).tolist() == [[0, 2], [0, 0]]
    assert not cooccurrence.count_pairs(first, 2, [(0, 4), (0, -4), (2, 0)]).any()
    with pytest.raises(ValueError, match="below 1"):
        cooccurrence.count_pairs(first, 1, [(0, 1)])


@pytest.mark.parametrize("shape", [(256, 384), (512, 341), (128, 128), (70, 100), (1, 1)])
def test_the_square_is_an_area_average(shape):
    pixels = noise(*shape)
    expected = cv2.resize(pixels, (128, 128), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(to_square(pixels), expected).max() <= 1
