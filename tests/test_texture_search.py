import numpy as np
import pytest
from PIL import Image
from skimage import data

from benchmarks.texture import EDITS, Edit, encoded, lit, tiles
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.texture.surface import descriptor, rings, shapes, tones

SURFACES = {
    name: Image.fromarray(getattr(data, name)()).convert("RGB") for name in ("brick", "grass", "gravel")
}
COLORFUL = np.ascontiguousarray(data.immunohistochemistry()[:64, :64])
Y, X = np.mgrid[:64, :64]


def unindexed(name):
    return SURFACES[name].crop((0, 256, 512, 512))


@pytest.fixture
def surfaces(sqlite_library, tmp_path):
    for name, picture in SURFACES.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number, tile in enumerate(tiles(picture.crop((0, 128, 512, 256)))):
            tile.save(tmp_path / "photos" / name / f"{number}.png")
    sqlite_library.index(tmp_path / "photos", with_methods=["texture"])
    return sqlite_library


def test_values_change_only_with_the_version():
    """Stored vectors are compared with new ones. These were computed by plain NumPy, with no kernel."""
    stored = [-0.3213, -0.2651, -0.2847, 0.0415, -0.0211, -0.0254, -0.221, 0.0351]
    assert descriptor.VERSION == 1
    assert descriptor.describe_at(COLORFUL, 1)[:8] == pytest.approx(stored, abs=2e-4)


def test_moments_are_numpys():
    values = np.random.default_rng(0).normal(3, 1, (4, 2500)).astype(np.float32)
    means, covariance = tones.moments(values.copy())
    np.testing.assert_allclose(means, values.mean(axis=1), rtol=1e-5)
    np.testing.assert_allclose(covariance, np.cov(values, bias=True), atol=1e-5)


def test_the_statistics_ignore_turning_and_mirroring():
    for turned in (np.rot90(COLORFUL), COLORFUL[:, ::-1]):
        assert descriptor.statistics(turned.copy()) == pytest.approx(
            descriptor.statistics(COLORFUL), abs=1e-3
        )


def test_another_light_moves_the_mean_color_and_leaves_the_planes():
    relit = np.asarray(lit(Image.fromarray(COLORFUL), 0.9, 0.7, 0.6))
    planes = tones.log_planes(COLORFUL)
    assert np.abs(tones.log_planes(relit) - planes).mean() < 0.1 * np.abs(planes).mean()
    assert (tones.mean_color(relit) - tones.mean_color(COLORFUL))[1] == pytest.approx(
        np.log(0.9 / 0.7), abs=0.03
    )


@pytest.mark.parametrize("ring", [1, 3, 5])
def test_a_grating_at_any_angle_peaks_in_its_own_ring(ring):
    for angle in (0, 0.5):
        wave = np.cos(2 * np.pi * rings.FREQUENCIES[ring] * (X * np.cos(angle) + Y * np.sin(angle)))
        assert rings.ring_statistics(np.array([wave, 0 * wave, 0 * wave], np.float32))[:8].argmax() == ring


def test_shapes_tell_dark_cracks_from_bright_ridges_which_have_the_same_spectrum():
    ridges = (X % 16 == 8).astype(np.float32)
    skew = 3
    assert shapes.shape_statistics(ridges)[skew] < -0.3 < 0.3 < shapes.shape_statistics(-ridges)[skew]


@pytest.mark.parametrize("shape", [(1, 1), (1, 512), (300, 2), (45, 70), (512, 400)])
def test_any_picture_has_finite_views(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    for pixels in (noise, 0 * noise, np.full_like(noise, 255)):
        stored = descriptor.TEXTURE_VIEWS.split(descriptor.describe(DecodedImage(pixels)))
        views = np.vstack([*stored, descriptor.further_views(pixels)])
        assert (views.shape[1], views.dtype) == (descriptor.SIZE, np.float32)
        assert np.isfinite(views).all()


def test_a_swatch_is_named_when_turned_nearer_or_in_other_light(surfaces):
    for edit in ("turned 30°", "zoomed 0.7 times", "zoomed 1.5 times", "half as bright", "128 x 128"):
        for name in SURFACES:
            swatch = encoded(EDITS[edit].cut(unindexed(name), 200, 100))
            assert surfaces.classify(swatch, method="texture").label == name, edit
    for name in SURFACES:
        tinted = lit(Edit().cut(unindexed(name), 200, 100), 1.1, 1, 0.8)
        for swatch in (tinted, unindexed(name)):
            assert surfaces.classify(encoded(swatch), method="texture").label == name


def test_a_stranger_gets_no_label(surfaces):
    flat, chequers = np.full((64, 64), 120, np.uint8), (255 * ((X // 4 + Y // 4) % 2)).astype(np.uint8)
    for pixels in (flat, chequers, COLORFUL):
        assert surfaces.classify(encoded(Image.fromarray(pixels)), method="texture").label is None


def test_the_same_pattern_in_the_same_color_comes_first(surfaces):
    for label, gains in {"red": (1, 0.5, 0.5), "blue": (0.5, 0.5, 1)}.items():
        surfaces.images.add(encoded(lit(Edit().cut(unindexed("grass"), 100, 100), *gains)), label=label)
    query = encoded(lit(Edit().cut(unindexed("grass"), 300, 100), 1, 0.5, 0.5))
    results = surfaces.search(
        query, method="texture", filter={"label": {"in": ["red", "blue"]}}, explain=True
    ).results
    assert [result.label for result in results] == ["red", "blue"]
    assert results[0].explain["color"] > 0.95 > 0.85 > results[1].explain["color"]


def test_indexed_images_ask_too_even_when_their_file_has_gone(surfaces, tmp_path):
    images = surfaces.images.list(limit=100).images
    first = {image.label: image for image in images}
    path = tmp_path / "photos" / first["grass"].path
    assert surfaces.search(path, method="texture").results[0].score == 1
    path.unlink()

    def labels(**examples):
        return [result.label for result in surfaces.search(method="texture", limit=10, **examples).results]

    assert labels(like=[first["grass"].id]) == ["grass"] * 10
    both = [first["grass"].id, first["brick"].id]
    for wanted, unwanted in (("brick", "grass"), ("grass", "brick")):
        others = [image.id for image in images if image.label == unwanted and image.id not in both]
        assert labels(like=both, unlike=others[:3]) == [wanted] * 10
    assert surfaces.search(like=both, method="texture", filter={"label": "absent"}).results == []
