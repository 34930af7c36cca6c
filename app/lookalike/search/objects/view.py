"""The query's side of a match: many more keypoints than are stored, and its pixels at every size."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.local.detector import detect
from lookalike_indexer.features.local.network import CENTROIDS, Codes, shipped
from lookalike_indexer.features.local.patches import histograms, orient
from lookalike_indexer.features.local.pyramid import build_pyramid
from lookalike_indexer.features.local.record import centred, resized

KEYPOINTS = 600
MAX_AREA = 250_000
ENLARGEMENT = 1.4
RUNNER_UP = 0.7


@dataclass(frozen=True)
class View:
    frames: Matrix  # rows of x, y, sigma and angle, in longest sides from the centre; strongest first
    halves: NDArray[np.float32]  # what chooses their words
    codes: Codes
    pixels: Pixels

    @classmethod
    def of_pixels(cls, pixels: Pixels) -> "View":
        grey = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        grey = resized(grey, min(MAX_AREA, grey.size * ENLARGEMENT**2))
        pyramid = build_pyramid(grey)
        keypoints = orient(pyramid, detect(pyramid, KEYPOINTS), RUNNER_UP)
        return cls(centred(keypoints, grey.shape), *shipped().embed(histograms(pyramid, keypoints)), pixels)

    @cached_property
    def halvings(self) -> list[Pixels]:
        """The picture with an opaque fourth channel, at full size, half size and so on."""
        sizes = [cast(Pixels, cv2.cvtColor(self.pixels, cv2.COLOR_RGB2RGBA))]
        while min(shape := sizes[-1].shape[:2]) >= 32:
            sizes.append(cast(Pixels, cv2.resize(sizes[-1], (shape[1] // 2, shape[0] // 2))))
        return sizes

    def words(self, probes: int) -> NDArray[np.uint16]:
        """Each keypoint's nearest words."""
        return _nearest_words(self.halves @ shipped().centroids, probes)


@kernel
def _nearest_words(cosines: NDArray[np.float32], probes: int) -> NDArray[np.uint16]:
    """The pairs of centroids with the greatest sums, from the few nearest on each side."""
    depth = min(probes, 8)
    words = np.empty((cosines.shape[1], probes), np.uint16)
    packed, best = np.empty(CENTROIDS, np.int32), np.empty((2, depth + 1), np.int32)
    taken = np.empty(depth, np.int64)
    for row in range(len(words)):
        for half in range(2):
            for centroid in range(CENTROIDS):
                packed[centroid] = (
                    np.int32((cosines[half, row, centroid] + np.float32(2)) * np.float32(2**16)) << 8
                    | centroid
                )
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
