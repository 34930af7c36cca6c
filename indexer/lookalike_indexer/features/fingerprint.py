"""What is stored to find edited copies. Both vectors describe lightness alone.

`FINGERPRINT`: which way the edges run across the picture's middle, as 5 x 5 cosine coefficients of four
planes; of unit length, or shorter for a flat picture. Size, shape, brightness and contrast hardly change
it, and most crops keep the middle.

`SKETCH`: the whole picture as 24 x 24 bytes, enough to dismiss a candidate without opening its preview.
"""

from functools import lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.kernel import kernel

SIDE = 64
PLANES = 4
WAVES = 5  # along each axis
SKETCH_SIDE = 24
MIDDLE = 0.58  # of each side; the window fades towards its rim
SURROUND = 0.1  # the weight of the whole picture, which tells apart pictures whose middle is blank
FLAT = 0.002  # coefficients this weak are noise, and are not stretched to unit length

Planes = NDArray[np.float32]  # (4, side, side)


class Span(NamedTuple):
    """A stretch of one axis, in fractions of it. It may reach beyond either end."""

    centre: float
    length: float


WHOLE = (Span(0.5, 1.0),)


def lightness(pixels: Pixels) -> Matrix:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)


def reduced(grey: Matrix, height: int, width: int) -> Matrix:
    return cast(Matrix, cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA))


def edge_planes(grey: Matrix) -> Planes:
    across, down = cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)
    return directions(cast(Matrix, across), cast(Matrix, down))


@kernel
def directions(across: Matrix, down: Matrix) -> Planes:
    """The cosine and sine of each gradient's angle, then of twice it, in which a line's sides add up.

    They are weighted by the gradient's strength, squashed so that no edge counts for more than 1.
    """
    height, width = across.shape
    strengths, total = np.empty((height, width), np.float32), 0.0
    for row in range(height):
        for column in range(width):
            strengths[row, column] = np.sqrt(across[row, column] ** 2 + down[row, column] ** 2)
            total += strengths[row, column]
    typical = np.float32(total / strengths.size + 1)
    planes = np.empty((PLANES, height, width), np.float32)
    for row in range(height):
        for column in range(width):
            x, y, strength = across[row, column], down[row, column], strengths[row, column]
            once = np.float32(1) / (strength + typical)
            twice = once / (strength + np.float32(1e-6))
            planes[0, row, column] = x * once
            planes[1, row, column] = y * once
            planes[2, row, column] = (x * x - y * y) * twice
            planes[3, row, column] = (x + x) * y * twice
    return planes


def fingerprints(planes: Planes, rows: tuple[Span, ...], columns: tuple[Span, ...]) -> Matrix:
    """For each row span, for each column span: the fingerprint of a picture that would lie just there."""
    blocks = waves(rows, MIDDLE) @ planes @ waves(columns, MIDDLE).T
    blocks += SURROUND * (waves(rows, 1.0) @ planes @ waves(columns, 1.0).T)
    values = blocks.reshape(PLANES, len(rows), WAVES, len(columns), WAVES).transpose(1, 3, 0, 2, 4)
    flat = values.reshape(len(rows) * len(columns), -1)
    return cast(Matrix, flat / np.sqrt(np.einsum("ij,ij->i", flat, flat) + FLAT**2)[:, None])


@lru_cache(maxsize=128)
def waves(spans: tuple[Span, ...], share: float) -> Matrix:
    """(5 for each span, 64): windowed cosines over the central `share` of the span.

    All but the first sum to zero over the pixels that exist, so what is cut off counts as average.
    """
    centres, lengths = np.array(spans).T[..., None, None]
    phase = np.pi * (((np.arange(SIDE) + 0.5) / SIDE - centres) / (share * lengths) + 0.5)
    window = np.sqrt(np.sin(phase.clip(0, np.pi)))
    window /= window.sum(axis=2, keepdims=True)
    frequencies = np.arange(WAVES)[:, None]
    cosines = np.cos(frequencies * phase)
    cosines[:, 1:] -= (cosines[:, 1:] * window).sum(axis=2, keepdims=True)
    emphasis = (1 + frequencies) ** 0.35  # the lowest frequencies would dominate
    return cast(Matrix, (emphasis * cosines * window).reshape(-1, SIDE).astype(np.float32))


def small_lightness(image: DecodedImage) -> Matrix:
    return reduced(lightness(image.square), SIDE, SIDE)


def describe_fingerprint(image: DecodedImage) -> Vector:
    return fingerprints(edge_planes(small_lightness(image)), WHOLE, WHOLE).ravel()


def describe_sketch(image: DecodedImage) -> Vector:
    return np.rint(reduced(lightness(image.square), SKETCH_SIDE, SKETCH_SIDE)).ravel()


def sketch_similarity(old: Vector, new: Vector) -> float:
    """How well two sketches' details correlate, at most 1, allowing for turns, mirroring and light crops."""
    squares = [sketch.reshape(SKETCH_SIDE, SKETCH_SIDE) for sketch in (old, new)]
    before, after = (square - cv2.GaussianBlur(square, (0, 0), 2) for square in squares)
    if min(before.std(), after.std()) < 0.5:  # a blank picture has only its tone
        return float(np.abs(old - new).max() <= 2)
    turned = [np.rot90(side, turns).copy() for side in (after, after[:, ::-1]) for turns in range(4)]
    pairs: list[tuple[MatLike, MatLike]] = [(before, version) for version in turned]
    whole = cv2.resize(before, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    sides = range(2 * SKETCH_SIDE, 4 * SKETCH_SIDE // 3 - 1, -2)  # down to two thirds of a side
    pairs += [(whole, cv2.resize(after, (x, y), interpolation=cv2.INTER_CUBIC)) for x in sides for y in sides]
    return max(float(cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED).max()) for pair in pairs)


FINGERPRINT = Descriptor("fingerprint", 1, PLANES * WAVES**2, describe_fingerprint)
SKETCH = Descriptor("sketch", 1, SKETCH_SIDE**2, describe_sketch, dtype="u1")
