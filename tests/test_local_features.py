"""Keypoints, their stored record and the inverted index, against plain versions and known answers."""

import numpy as np
import pytest
from scipy import ndimage

from lookalike.search.method import Postings
from lookalike.search.objects import postings
from lookalike.search.objects.query_features import QueryFeatures
from lookalike_indexer.features.local import record
from lookalike_indexer.features.local.detector import detect
from lookalike_indexer.features.local.network import CENTROIDS, shipped
from lookalike_indexer.features.local.patches import histograms, mirrored_order, orient
from lookalike_indexer.features.local.pyramid import PICTURE_SIGMA, build_pyramid, level_of, sigma_of
from lookalike_indexer.features.local.record import Record
from tests.scenes import PHOTOS, photo

GREY = np.asarray(photo("astronaut").convert("L"))[:257, :257]  # every halving keeps both ends


def test_the_pyramid_is_a_gaussian_scale_space():
    pyramid = build_pyramid(GREY)
    for level in (1, 3, 5, 7):
        step, blur = pyramid.levels[level, 3], np.sqrt(sigma_of(float(level)) ** 2 - PICTURE_SIGMA**2)
        expected = ndimage.gaussian_filter(GREY.astype(float), blur, mode="nearest")[::step, ::step]
        assert np.abs(level_of(*pyramid, level) - expected)[4:-4, 4:-4].mean() < 0.3


@pytest.mark.parametrize("sigma", [2, 3.3, 5, 9])
def test_a_blob_is_found_at_its_place_and_size(sigma):
    y, x = np.indices((200, 200))
    blob = 200 * np.exp(-((x - 90.3) ** 2 + (y - 110.6) ** 2) / (2 * sigma**2))
    [found] = detect(build_pyramid(blob.round().astype(np.uint8)), 1)
    assert found[:2] == pytest.approx([90.3, 110.6], abs=0.1 * sigma)
    assert found[2] == pytest.approx(sigma, rel=0.15)


def test_turning_or_mirroring_a_picture_keeps_its_histograms():
    points = detect(pyramid := build_pyramid(GREY), 60)
    keypoints = orient(pyramid, points)
    for changed, places, order in (
        (np.rot90(GREY), [points[:, 1], 256 - points[:, 0]], slice(None)),
        (GREY[:, ::-1], [256 - points[:, 0], points[:, 1]], mirrored_order()),
    ):
        other = build_pyramid(changed)
        there = histograms(other, orient(other, np.column_stack([*places, points[:, 2]])))
        assert np.median(np.abs(there[:, order] - histograms(pyramid, keypoints)).max(axis=1)) < 0.002


def test_a_record_fits_in_eight_kilobytes_whatever_the_picture():
    noise = np.random.default_rng(0).integers(0, 2, (100, 90, 3), np.uint8) * 255
    for pixels in (noise, noise.repeat(4, 0).repeat(4, 1), np.asarray(photo("coffee")), noise[:1, :1]):
        stored = record.describe(pixels).to_bytes()
        assert len(stored) < 7800
        assert Record.from_bytes(stored).to_bytes() == stored
        assert Record.from_bytes(stored).shape == pixels.shape[:2]


def test_the_words_looked_up_are_the_nearest():
    keypoints = QueryFeatures.of_pixels(np.asarray(photo("coffee"))).keypoints
    first, second = (keypoints.halves @ shipped().centroids)[:, :50]
    sums = (first[:, :, None] + second[:, None]).reshape(-1, CENTROIDS**2)
    chosen = np.take_along_axis(sums, keypoints.words(8)[:50].astype(int), axis=1)
    assert chosen == pytest.approx(-np.sort(-sums)[:, :8], abs=1e-3)


def test_the_index_gives_what_a_scan_of_those_words_would():
    records = [record.describe(np.asarray(photo(name))).to_bytes() for name in PHOTOS[:4]] * 90
    ids = np.arange(len(records))
    allowed = ids % 7 > 0
    segments = [
        Postings(record.invert(ids[part], records[part]), allowed) for part in (slice(50), slice(50, None))
    ]
    keypoints = QueryFeatures.of_pixels(np.asarray(photo("coffee"))).keypoints
    words, codes = keypoints.words(12)[:80], keypoints.codes[0, :80]
    hits = postings.nearest(segments, words, codes, 5)

    stored = np.concatenate([Record.from_bytes(one).keypoints for one in records])
    owners = np.repeat(ids, [len(Record.from_bytes(one).keypoints) for one in records])
    assert (hits.distances < postings.NO_HIT).sum() > 100
    for row, code in enumerate(codes):
        distances = np.bitwise_count(stored["code"] ^ code)
        near = np.isin(stored["word"], words[row]) & allowed[owners] & (distances <= postings.MAX_DISTANCE)
        expected = sorted(zip(distances[near], owners[near], strict=True))[:5]
        found = list(zip(hits.distances[row], hits.ids[row], strict=True))
        assert [hit for hit in found if hit[0] != postings.NO_HIT] == expected
