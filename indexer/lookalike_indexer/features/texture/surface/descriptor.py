"""The two stored views of the `texture` method, and the further views that a query adds.

A view is a pattern of unit length, which ignores turning and light, and then the mean colour.
"""

from typing import cast

import cv2
import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.texture.surface.network import PATTERN_SIZE, pattern_of
from lookalike_indexer.features.texture.surface.rings import ring_statistics
from lookalike_indexer.features.texture.surface.shapes import shape_statistics
from lookalike_indexer.features.texture.surface.tones import log_planes, mean_color, tone_statistics
from lookalike_indexer.features.texture.treatments import grey

VERSION = 1
# Small, so that a scan finds the same pattern in any light. Exposure varies more than colour does.
COLOR_WEIGHTS = np.array([0.08, 0.5, 0.5], np.float32)
SIZE = PATTERN_SIZE + len(COLOR_WEIGHTS)

DETAIL_SIDE = 192  # more pixels than this cost time and change little
OVERVIEW_SIDE = 96
SMALLEST_SIDE = 44  # fewer pixels than this say too little
STEP = 2**0.5  # the pattern bridges half of this by itself


def statistics(pixels: Pixels) -> Vector:
    """The 695 values that the network weighs."""
    planes = log_planes(pixels)
    return np.concatenate([tone_statistics(planes), ring_statistics(planes), shape_statistics(planes[0])])


def describe_at(pixels: Pixels, zoom: float) -> Vector:
    """The middle of the picture, as seen `zoom` times as large."""
    view = middle(pixels, round(DETAIL_SIDE / zoom), round(DETAIL_SIDE / zoom))
    if zoom != 1:
        size = [max(1, round(side * zoom)) for side in view.shape[1::-1]]
        view = cast(
            Pixels, cv2.resize(view, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
        )
    return np.concatenate([pattern_of(statistics(view)), COLOR_WEIGHTS * mean_color(view)])


def middle(pixels: Pixels, height: int, width: int) -> Pixels:
    top, left = max(0, (pixels.shape[0] - height) // 2), max(0, (pixels.shape[1] - width) // 2)
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])


def describe(image: DecodedImage) -> Vector:
    """Two views, end to end.

    The detail is pixel for pixel, so that a crop matches the picture that it was cut from. The overview
    is at one size, so that a small copy matches a large one and coarse patterns are seen.
    """
    detail, zoom = describe_at(image.pixels, 1), OVERVIEW_SIDE / _side(image.pixels)
    return np.concatenate([detail, describe_at(image.pixels, zoom) if zoom < 1 else detail])


def further_views(pixels: Pixels) -> Matrix:
    """The picture from nearer, from ever farther, without its margins, and as a grey camera sees it."""
    steps = int(np.log(_side(pixels) / SMALLEST_SIDE) // np.log(STEP))
    views = [describe_at(pixels, STEP**-step) for step in (-1, *range(1, steps + 1))]
    if SMALLEST_SIDE * STEP <= _side(pixels) < DETAIL_SIDE * STEP:
        height, width = (round(side / STEP) for side in pixels.shape[:2])
        views.append(describe_at(middle(pixels, height, width), 1))
    in_grey = describe_at(np.repeat(grey(middle(pixels, DETAIL_SIDE, DETAIL_SIDE))[..., None], 3, axis=2), 1)
    # Its colour stays, or grey images would escape the cost of another colour that all others bear.
    in_grey[PATTERN_SIZE:] = views[0][PATTERN_SIZE:]
    return np.stack([*views, in_grey])


def _side(pixels: Pixels) -> int:
    return int(min(pixels.shape[:2]))


TEXTURE_VIEWS = Descriptor("texture", VERSION, 2 * SIZE, describe, parts=2)
