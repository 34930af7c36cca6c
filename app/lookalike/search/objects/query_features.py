"""Describe a query picture for matching, with many more keypoints than an indexed image has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.search.copies.margins import Margins, margins_of
from lookalike.search.objects.geometry import Homography
from lookalike.search.objects.outline import extent_of, to_pixels
from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.local.detector import detect
from lookalike_indexer.features.local.network import CENTROIDS, Codes, shipped
from lookalike_indexer.features.local.patches import histograms, mirrored_order, orient
from lookalike_indexer.features.local.pyramid import build_pyramid
from lookalike_indexer.features.local.record import Record, centred, resized
from lookalike_indexer.imaging import Picture

MIN_AREA, MAX_AREA = 160_000, 350_000  # pixels that the query is resized to
CAMERA_PIXELS = 4_500_000  # more than a screen has
MIN_KEYPOINTS, MAX_KEYPOINTS = 600, 1000  # at those two sizes
SIZE_BIAS = 0.5  # less than a stored picture's, since the thing is usually smaller in the query
RUNNER_UP = 0.7  # a keypoint's second orientation is tried too, if it is over this share as strong
STRETCH, STRETCHED_AREA, STRETCHED_KEYPOINTS = 1.7, 160_000, 450
RECTIFIED_AREA, RECTIFIED_KEYPOINTS = 80_000, 280
MIRRORED_SHARE = 0.25  # of the keypoints, the strongest, which are also sought in a mirror


def detail_side(picture: Picture, share: float) -> int | None:
    """The size at which to decode a query again, or None if that would show little more.

    `share` is the part of its area that a crop kept. A camera's photo is seldom decoded again: that
    is most of a search's time, and its subject is large in it.
    """
    height, width = picture.pixels.shape[:2]
    whole = picture.width * picture.height
    if height * width > min(MAX_AREA, share * whole) / 2:
        return None
    if whole > CAMERA_PIXELS and height * width > MAX_AREA / 4:
        return None
    return int(np.sqrt(MAX_AREA * max(height, width) / min(height, width)) + 0.5)


class Keypoints(NamedTuple):
    """The keypoints of the query, or of a mirrored, stretched or rectified version of it."""

    frames: Matrix  # rows of x, y, sigma and angle, in longest sides from the centre; strongest first
    halves: NDArray[np.float32]  # (2, count, values): the embeddings that choose their visual words
    codes: Codes
    to_query: Homography  # from this version to the query itself

    def words(self, probes: int) -> NDArray[np.uint16]:
        """Each keypoint's nearest words."""
        return _nearest_words(self.halves @ shipped().centroids, probes)


@dataclass(frozen=True)
class QueryFeatures:
    """A query's keypoints, and its pixels, which can be warped onto a candidate."""

    pixels: Pixels
    keypoints: Keypoints
    mirrored: Keypoints | None = None

    @classmethod
    def of_pixels(cls, pixels: Pixels) -> "QueryFeatures":
        grey = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        area = min(max(grey.size, MIN_AREA), MAX_AREA)
        count = int(np.interp(area, (MIN_AREA, MAX_AREA), (MIN_KEYPOINTS, MAX_KEYPOINTS)))
        frames, patches = _describe(resized(grey, area), count)
        few = int(MIRRORED_SHARE * len(frames))
        flipped = frames[:few] * np.array([-1, 1, 1, -1], np.float32) + np.array([0, 0, 0, np.pi], np.float32)
        return cls(
            pixels,
            Keypoints(frames, *shipped().embed(patches), np.eye(3)),
            Keypoints(flipped, *shipped().embed(patches[:few, mirrored_order()]), np.diag([-1.0, 1, 1])),
        )

    @classmethod
    def of_record(cls, record: Record) -> "QueryFeatures":
        """Use an indexed image's record, when its file is away. Its words' centroids serve as `halves`."""
        first, second = shipped().centroids
        rows, columns = np.divmod(record.keypoints["word"], CENTROIDS)
        halves = np.stack([first.T[rows], second.T[columns]])
        return cls(record.thumbnail(), Keypoints(record.frames(), halves, record.codes(), np.eye(3)))

    @cached_property
    def stretched(self) -> list[Keypoints]:
        """Keypoints of the query made wider and taller, which undoes a view from the side or from above."""
        grey = resized(cast(Pixels, cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)), STRETCHED_AREA)
        versions = []
        for factors in (STRETCH**0.5, STRETCH**-0.5), (STRETCH**-0.5, STRETCH**0.5):
            size = np.multiply(grey.shape[::-1], factors).round().clip(1).astype(int)
            frames, patches = _describe(cast(Pixels, cv2.resize(grey, size.tolist())), STRETCHED_KEYPOINTS)
            to_query = np.diag([*np.divide(extent_of(self.shape), extent_of(size[::-1].tolist())), 1])
            versions.append(Keypoints(frames, *shipped().embed(patches), to_query))
        return versions

    def rectified(self, homography: Homography, zoom: float, shape: tuple[int, int]) -> Keypoints:
        """Keypoints of the query as it would look from where a candidate of this `shape` was seen."""
        size = (
            (np.array(shape) * np.sqrt(RECTIFIED_AREA / np.prod(shape))).round().clip(1).astype(int).tolist()
        )
        from_pixels = np.linalg.inv(to_pixels(size, shape))
        warped = self.warped(homography @ from_pixels, size, zoom / max(size), cv2.BORDER_REPLICATE)
        frames, patches = _describe(
            cast(Pixels, cv2.cvtColor(warped, cv2.COLOR_RGBA2GRAY)), RECTIFIED_KEYPOINTS
        )
        return Keypoints(frames, *shipped().embed(patches), homography)

    def warped(
        self, to_query: Homography, size: Sequence[int], step: float, border: int = cv2.BORDER_CONSTANT
    ) -> Pixels:
        """RGBA pixels of this height and width, about `step` longest sides apart; clear beyond the query."""
        level = int(np.log2(step * max(self.shape)) + 0.2)
        source = self._pyramid[min(max(level, 0), len(self._pyramid) - 1)]
        warp, flags = to_pixels(source.shape, self.shape) @ to_query, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cast(
            Pixels, cv2.warpPerspective(source, warp, (size[1], size[0]), flags=flags, borderMode=border)
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def _pyramid(self) -> list[Pixels]:
        """The picture with an opaque fourth channel, at full size, half size and so on."""
        sizes = [cast(Pixels, cv2.cvtColor(self.pixels, cv2.COLOR_RGB2RGBA))]
        while min(shape := sizes[-1].shape[:2]) >= 32:
            sizes.append(cast(Pixels, cv2.resize(sizes[-1], (shape[1] // 2, shape[0] // 2))))
        return sizes

    @cached_property
    def margins(self) -> Margins:
        small = next((size for size in self._pyramid if max(size.shape) <= 400), self._pyramid[-1])
        return margins_of(cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY).astype(np.float32))


def _describe(grey: Pixels, count: int) -> tuple[Matrix, Matrix]:
    """Find about `count` keypoints, and return their frames and gradient histograms."""
    pyramid = build_pyramid(grey)
    found = orient(pyramid, detect(pyramid, count, SIZE_BIAS), RUNNER_UP)
    return centred(found, grey.shape), histograms(pyramid, found)


@kernel
def _nearest_words(cosines: NDArray[np.float32], probes: int) -> NDArray[np.uint16]:
    """Find each keypoint's nearest words: the pairs of centroids whose cosines have the greatest sums."""
    depth = min(probes, 8)
    words = np.empty((cosines.shape[1], probes), np.uint16)
    packed, best = np.empty(CENTROIDS, np.int32), np.empty((2, depth + 1), np.int32)
    taken = np.empty(depth, np.int64)
    for row in range(len(words)):
        for half in range(2):
            for centroid in range(CENTROIDS):  # the cosine above its centroid, so that one maximum finds both
                fixed = np.int32((cosines[half, row, centroid] + np.float32(2)) * np.float32(2**16))
                packed[centroid] = fixed << 8 | centroid
            ceiling = np.int32(2**30)
            for rank in range(depth):
                top = np.int32(0)
                for centroid in range(CENTROIDS):
                    top = max(top, packed[centroid] if packed[centroid] < ceiling else np.int32(0))
                best[half, rank] = ceiling = top
            best[half, depth] = -(2**30)
        for rank in range(depth):
            taken[rank] = 0
        for probe in range(probes):
            chosen = 0
            for rank in range(1, depth):
                if best[0, rank] + best[1, taken[rank]] > best[0, chosen] + best[1, taken[chosen]]:
                    chosen = rank
            words[row, probe] = (best[0, chosen] & 255) << 8 | best[1, taken[chosen]] & 255
            taken[chosen] += 1
    return words
