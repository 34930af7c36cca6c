import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.feature import graycomatrix, graycoprops

from lookalike.evaluation.textures_cells import FAMILIES
from lookalike_indexer.features.texture import gabor, haralick, treatments, wavelets

Y, X = np.mgrid[:48, :48]
PHOTO = np.ascontiguousarray(data.coffee()[200:248, 100:148])


def grating(frequency, degrees):
    angle = np.deg2rad(degrees)
    return np.cos(2 * np.pi * frequency * (X * np.cos(angle) + Y * np.sin(angle))).astype(np.float32)


def test_ratios_vanish_on_grey():
    grey = np.repeat(PHOTO[..., :1], 3, axis=2)
    for ratio in treatments.TREATMENTS["R/G, R/B & G/B"]:
        assert not ratio(grey).any()
        assert not gabor.gabor_energies(ratio(grey)).any()
        assert not wavelets.wavelet_energies(ratio(grey)).any()


def test_planes_of_known_pixels():
    pixels = np.array([[[255, 0, 63], [9, 19, 4]]], np.uint8)
    assert treatments.grey(pixels).tolist() == [[106, 11]]
    assert np.exp(treatments.red_over_green(pixels))[0] == pytest.approx([256, 0.5])
    assert np.exp(treatments.red_over_blue(pixels))[0] == pytest.approx([4, 2])
    assert np.exp(treatments.green_over_blue(pixels))[0] == pytest.approx([1 / 64, 4])


def test_hue_is_the_angle_and_saturation_the_modulus():
    pixels = np.array([[[200, 0, 0], [100, 200, 100], [90, 90, 90]]], np.uint8)
    expected = [1, 0.5 * np.exp(2j * np.pi / 3), 0]
    assert treatments.hue_saturation(pixels)[0] == pytest.approx(expected, abs=1e-5)


def test_the_principal_component_follows_the_colors_that_vary():
    pixels = np.stack([3 * X, 4 * X, np.full_like(X, 200)], axis=-1).astype(np.uint8)
    assert treatments.principal_component(pixels) == pytest.approx(5 * X, abs=1e-2)


def test_floats_are_stretched_to_bytes_picture_by_picture():
    planes = np.array([[[-1, 0, 4]], [[10, 12, 20]], [[7, 7, 7]]], np.float32)
    assert treatments.as_bytes(planes)[:, 0].tolist() == [[0, 51, 255], [0, 51, 255], [0, 0, 0]]
    assert treatments.ratio_as_fixed_bytes(np.log([1 / 256, 1, 256])).tolist() == [0, 128, 255]


def test_a_grating_peaks_in_its_own_gabor_filter():
    gratings = [grating(frequency, angle) for frequency in gabor.FREQUENCIES for angle in gabor.ORIENTATIONS]
    assert gabor.gabor_energies(np.stack(gratings)).argmax(axis=1).tolist() == list(range(12))


def test_a_gabor_filter_falls_to_half_at_the_edge_of_its_bandwidth():
    response = gabor.gabor_bank(600, 600)[4]  # 1/6 cycles a pixel: bin 100
    aside = round(100 * np.tan(np.deg2rad(20)))
    assert response[aside, 100] / response[0, 100] == pytest.approx(0.5, abs=0.02)


def test_gabor_energy_is_that_of_the_filtered_plane():
    plane = treatments.hue_saturation(PHOTO)
    y, x = np.mgrid[-12:13, -12:13]
    variance = (6 * gabor.SPREAD) ** 2
    kernel = np.exp(-(x**2 + y**2) / (2 * variance)) * np.cos(2 * np.pi * y / 6) / (2 * np.pi * variance)
    filtered = ndimage.convolve(plane, kernel, mode="wrap")
    assert gabor.gabor_energies(plane)[6] == pytest.approx(np.linalg.norm(filtered), rel=1e-2)


@pytest.mark.parametrize(("plane", "band"), [(Y % 2, 0), (X % 2, 1), ((X + Y) % 2, 2)])
def test_the_finest_stripes_fill_one_wavelet_band(plane, band):
    energies = wavelets.wavelet_energies(plane)
    assert energies[band] == pytest.approx(24, rel=1e-3)  # 48 x 48 pixels, each 1/2 from the mean
    assert np.delete(energies, band).max() < 1e-3


def test_covariance_signatures_keep_the_sign_between_bands():
    pixels = np.stack([Y % 2, 1 - Y % 2, 0 * Y], axis=-1).astype(np.uint8)
    signatures = wavelets.covariance_signatures(pixels)
    assert signatures[:6] == pytest.approx([576, -576, 0, 576, 0, 0], abs=0.1)
    assert np.abs(signatures[6:]).max() < 1e-3


@pytest.mark.parametrize(
    ("ramp", "expected"), [(X, 1), (-X, 1), (X + Y, 2), (Y, 3), (Y - X, 4), (X / 2, 0), (0 * X, 0)]
)
def test_a_ramp_has_one_edge_class(ramp, expected):
    plane = (128 + 10 * ramp[:8, :8]).clip(0, 255).astype(np.uint8)
    assert (haralick.edge_classes(plane)[1:-2, 1:-2] == expected).all()


def test_igs_carries_each_remainder_on_and_never_overflows():
    plane = np.array([[108, 139, 135, 244, 12]], np.uint8)  # the sums are 108, 151, 142, 244 and 16
    assert haralick.igs_levels(plane).tolist() == [[6, 9, 8, 15, 1]]
    assert plane[0, 0] == 108


def test_haralick_features_of_a_matrix_worked_by_hand():
    alternating = np.array([[0, 0.5], [0.5, 0]])
    independent = np.full((2, 2), 0.25)
    assert haralick.haralick(alternating) == pytest.approx([0.5, 1, -1, 0.25, 0.5, 1, 0, 0, 1, 0, 0, -1])
    assert haralick.haralick(independent) == pytest.approx(
        [0.25, 0.5, 0, 0.25, 0.75, 1, 0.5, 1.5, 2, 0.25, 1, 0]
    )


def test_cooccurrence_pools_three_directions_as_scikit_image_counts_them():
    levels = haralick.igs_levels(PHOTO[..., 1])
    features = haralick.cooccurrence_features(PHOTO[..., 1], haralick.SGLDM).reshape(2, 12)
    for far, ours in zip((2, 4), features, strict=True):
        steps = [(far, 0), (far * 2**0.5, -np.pi / 4), (far, -np.pi / 2)]
        counts = sum(graycomatrix(levels, [length], [angle], 16, symmetric=True) for length, angle in steps)
        names = "ASM", "contrast", "correlation", "variance", "homogeneity"
        assert ours[:5] == pytest.approx([graycoprops(counts, name).item() for name in names], rel=1e-4)


def test_cross_cooccurrence_sees_the_gap_between_bands():
    pixels = np.full((16, 16, 3), (16, 48, 112), np.uint8)  # levels 1, 3 and 7
    contrasts = haralick.cross_cooccurrence_features(pixels, haralick.SGLDM).reshape(3, 2, 12)[..., 1]
    assert contrasts.tolist() == [[4, 4], [36, 36], [16, 16]]


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_any_treatment_feeds_any_extractor_alone_or_in_a_stack(family):
    stack = np.stack([PHOTO, np.zeros_like(PHOTO), np.full_like(PHOTO, 255)])
    for make in {make for treatment in treatments.TREATMENTS.values() for make in treatment}:
        together = family.extract(make(stack))
        assert np.isfinite(together).all()
        assert together[0] == pytest.approx(family.extract(make(PHOTO)), rel=1e-3, abs=1e-4)
        assert np.isfinite(family.extract(make(PHOTO[:1, :1]))).all()
    assert family.extract_own(stack)[0] == pytest.approx(family.extract_own(PHOTO), rel=1e-3, abs=1e-2)
