"""What every stored vector has in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import cv2
import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels, Vector

SQUARE_SIDE = 128

Derived = TypeVar("Derived")


class Sample:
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
    """The whole picture squeezed to 128 x 128."""
    return cast(Pixels, cv2.resize(pixels, (SQUARE_SIDE, SQUARE_SIDE), interpolation=cv2.INTER_AREA))


@dataclass(frozen=True)
class Descriptor:
    """A vector that depends on its picture alone, and is compared by Euclidean distance.

    Raise `version` whenever the values change: stored vectors are then recomputed, never mixed.
    `describe` is a module-level function, since descriptors travel to worker processes.
    """

    name: str
    version: int
    size: int
    describe: Callable[[Sample], Vector]
    dtype: str = "<f2"

    # True where every process must load a model, so that fewer processes get more threads each.
    heavy: ClassVar[bool] = False

    def prepare(self) -> None:
        """Fetch what describing needs, or raise `MethodUnavailable`. Cheap once it has succeeded."""

    def describe_all(self, samples: Sequence[Sample]) -> Matrix:
        return np.stack([self.describe(sample) for sample in samples])

    def as_stored(self, vectors: Matrix) -> Matrix:
        """Rounded as storage rounds them, so that a query equals its own indexed vector."""
        return vectors.astype(self.dtype).astype(np.float32)

    def encode(self, vector: Vector) -> bytes:
        return vector.astype(self.dtype).tobytes()

    def decode(self, stored: Sequence[bytes]) -> Matrix:
        return np.frombuffer(b"".join(stored), self.dtype).reshape(-1, self.size).astype(np.float32)
