"""What every stored vector has in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import cv2
import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.kernel import kernel

SQUARE_SIDE = 128
ROUNDING = 0.002  # how far one picture's unit vector may move between processors

Derived = TypeVar("Derived")


class DecodedImage:
    """One picture being described. What several descriptors need of it is computed once."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self._derived: dict[Callable[[Pixels], Any], Any] = {}

    def derived(self, compute: Callable[[Pixels], Derived]) -> Derived:
        """`compute(pixels)`, remembered."""
        if compute not in self._derived:
            self._derived[compute] = compute(self.pixels)
        return cast(Derived, self._derived[compute])

    @property
    def square(self) -> Pixels:
        """The one reduced copy that the default descriptors share."""
        return self.derived(to_square)


def to_square(pixels: Pixels) -> Pixels:
    """The whole picture squeezed to 128 x 128, each pixel the mean of the area that it covers."""
    for _ in range(2):  # averaging whole rows vectorises, so the columns take their turn as rows
        squeezed = np.empty((SQUARE_SIDE, pixels.shape[1], 3), np.uint8)
        _average_rows(pixels.reshape(len(pixels), -1), squeezed.reshape(SQUARE_SIDE, -1))
        pixels = cast(Pixels, cv2.transpose(squeezed))
    return pixels


@kernel
def _average_rows(rows: Pixels, averages: Pixels) -> None:
    before, after = len(rows), len(averages)
    mean = np.empty(rows.shape[1], np.float32)
    for y in range(after):
        mean[:] = 0
        for row in range(y * before // after, ((y + 1) * before + after - 1) // after):
            overlap = min((row + 1) * after, (y + 1) * before) - max(row * after, y * before)
            weight = np.float32(overlap / before)
            for x in range(len(mean)):
                mean[x] += weight * np.float32(rows[row, x])
        for x in range(len(mean)):
            averages[y, x] = np.int32(np.rint(mean[x]))


@dataclass(frozen=True)
class Descriptor:
    """A vector that depends on its picture alone, and is compared by Euclidean distance.

    Raise `version` whenever the values change: stored vectors are then recomputed, never mixed.
    `describe` is a module-level function, since descriptors travel to worker processes.
    """

    name: str
    version: int
    size: int
    describe: Callable[[DecodedImage], Vector]
    dtype: str = "<f2"

    # True where every process must load a model, so that fewer processes get more threads each.
    heavy: ClassVar[bool] = False

    def prepare(self) -> None:
        """Fetch what describing needs, or raise `MethodUnavailable`. Cheap once it has succeeded."""

    def describe_all(self, samples: Sequence[DecodedImage]) -> Matrix:
        return np.stack([self.describe(sample) for sample in samples])

    def as_stored(self, vectors: Matrix) -> Matrix:
        """Rounded as storage rounds them, so that a query equals its own indexed vector."""
        return vectors.astype(self.dtype).astype(np.float32)

    def encode(self, vector: Vector) -> bytes:
        return vector.astype(self.dtype).tobytes()

    def decode(self, stored: Sequence[bytes]) -> Matrix:
        return np.frombuffer(b"".join(stored), self.dtype).reshape(-1, self.size).astype(np.float32)
