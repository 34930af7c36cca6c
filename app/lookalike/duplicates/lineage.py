"""Judge from their pixels whether one copy of a picture was made from the other.

A JPEG holds each block's cosine coefficients rounded to whole steps. Its source's coefficients lie evenly
within half a step of them. A copy made from it lies much closer, and any other file further away.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np

from lookalike.duplicates.planes import TILE, Luma, blocks, evenly_spaced
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.imaging.originals import Encoding, Plane

SAMPLED_BLOCKS = 300
MIN_COEFFICIENTS = 100
ENLARGERS = (cv2.INTER_CUBIC, cv2.INTER_LINEAR, cv2.INTER_LANCZOS4, cv2.INTER_NEAREST)

_STEPS = np.arange(TILE)
_COSINES = (np.cos(np.pi * (_STEPS + 0.5) * _STEPS[:, None] / TILE) / 2).astype(np.float32)
_COSINES[0] /= np.sqrt(2)
_TRANSFORM = np.kron(_COSINES, _COSINES)[1:].T.copy()


class Copy(NamedTuple):
    """One of two files that hold the same picture."""

    luma: Luma  # turned to match the other copy
    turns: int  # the quarter turns that this took
    encoding: Encoding
    media_type: str
    file_size: int


class QuantizationFit(NamedTuple):
    """How another picture's coefficients lie around those that a JPEG holds."""

    within: float  # the share that would round to the JPEG's
    distance: float  # the median, in steps: a quarter for an even spread
    lost: float  # the share of the JPEG's zeros where the other picture has something
    exact: float  # as `within`, with no allowance for the rounding of pixels
    step: float  # the mean, in levels

    @property
    def reproduces(self) -> bool:
        """Whether encoding the other picture would give this JPEG, so that it may be the source."""
        return self.within >= 0.97

    @property
    def shows_rounding(self) -> bool:
        """Whether the other picture shows the JPEG's rounding, and so was made from it."""
        return self.distance < 0.19


class Blocks:
    """A sample of a copy's most detailed blocks, on the grid of its own file."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy
        plane = self._as_stored(copy.luma.plane)
        self._shape = plane.shape
        grid = np.ones((plane.shape[0] // TILE, plane.shape[1] // TILE), bool)
        rows, columns = evenly_spaced(grid, 6 * SAMPLED_BLOCKS)
        corners = plane[rows[:, None] * TILE + (0, 2, 5, 7), columns[:, None] * TILE + (2, 7, 0, 5)]
        busiest = np.argsort(np.ptp(corners, axis=1), kind="stable")[-SAMPLED_BLOCKS:]
        rows, columns = rows[busiest], columns[busiest]
        pixels = blocks(plane, TILE, rows, columns)
        kept = (pixels.min(axis=(1, 2), initial=255) > 0) & (pixels.max(axis=(1, 2), initial=0) < 255)
        self.is_clipped = bool(kept.sum() < max(10, len(kept) / 5))
        kept |= self.is_clipped  # levels that were cut off no longer show the steps, but are all there is
        self._places, self.pixels = (rows[kept], columns[kept]), pixels[kept]
        self._coefficients = _coefficients(self.pixels)

    @property
    def detail(self) -> int:
        """How many coefficients in a thousand are more than rounding, in the blocks that are not flat."""
        busy = self._coefficients[np.ptp(self.pixels, axis=(1, 2)) > 8] if len(self.pixels) else np.empty(0)
        return round(1000 * float((np.abs(busy) > 2).sum()) / max(1, busy.size))

    def of(self, other: Luma) -> Matrix:
        """The same blocks of a picture of the same size."""
        return blocks(self._as_stored(other.plane), TILE, *self._places)

    def of_enlarged(self, smaller: Luma, interpolation: int) -> Matrix:
        """The same blocks of a smaller picture, as if it were enlarged."""
        plane = np.ascontiguousarray(self._as_stored(smaller.plane))
        down, across = (
            (places[:, None] * TILE + _STEPS + 0.5) * plane.shape[axis] / self._shape[axis] - 0.5
            for axis, places in enumerate(self._places)
        )
        x, y = (
            one.reshape(-1, TILE).astype(np.float32)
            for one in np.broadcast_arrays(across[:, None, :], down[:, :, None])
        )
        enlarged = cv2.remap(plane, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
        return cast(Matrix, enlarged.reshape(-1, TILE, TILE).astype(np.float32))

    def fit(self, other: Matrix, *, resized: bool = False) -> QuantizationFit | None:
        """Measure how `other` lies around this JPEG's coefficients. None if no steps are coarse enough."""
        if not self._copy.encoding.quantization:
            return None
        steps = np.array(self._copy.encoding.quantization[1:], np.float32).clip(1)
        own, others = np.rint(self._coefficients / steps), _coefficients(other) / steps
        coarse = steps >= (3 if (steps >= 3).sum() > 50 else 2)
        informative = (own != 0) & coarse
        if resized:  # a filter weakens each frequency by its own factor
            others *= ((own * own).sum(axis=0) + 1) / ((own * others).sum(axis=0) + 1).clip(0.1)
            informative &= np.abs(own) <= 3
        if informative.sum() < MIN_COEFFICIENTS:
            return None
        distances = np.abs(others - own)
        zeros = (own == 0) & coarse & ((own != 0).mean(axis=0) > 0.1)
        return QuantizationFit(
            within=float((distances <= 0.5 + 0.6 / steps)[informative].mean()),
            distance=float(np.median(distances[informative])),
            lost=float((distances[zeros] > 0.2).mean()) if zeros.any() else 0,
            exact=float((distances <= 0.5)[informative].mean()),
            step=float(steps[:24].mean()),
        )

    def _as_stored(self, plane: Plane) -> Plane:
        transpose, mirror, flip = self._copy.encoding.orientation
        plane = np.rot90(plane, -self._copy.turns)[:: -1 if flip else 1, :: -1 if mirror else 1]
        return plane.T if transpose else plane


def _coefficients(pixels: Matrix) -> Matrix:
    """(blocks, 63): all but each block's mean."""
    return cast(Matrix, pixels.reshape(-1, TILE * TILE) @ _TRANSFORM)
