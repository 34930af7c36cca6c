"""What every stored vector has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Ids, Matrix, Pixels, Vector
from lookalike_indexer.features.kernel import kernel

SQUARE_SIDE = 128
SAME_VECTOR_DISTANCE = 0.002  # how far rounding moves one picture's unit vector between processors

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
class BaseDescriptor(ABC):
    """Something that is stored for every picture, and depends on that picture alone.

    Raise `version` whenever the values change: stored ones are then recomputed, never mixed.
    `describe` is a module-level function, since descriptors travel to worker processes.
    """

    name: str
    version: int

    # True where every process must load a model, so that fewer processes get more threads each.
    heavy: ClassVar[bool] = False

    def prepare(self) -> None:  # noqa: B027
        """Fetch what describing needs, or raise `MethodUnavailable`. Cheap once it has succeeded."""

    @abstractmethod
    def records(self, images: Sequence[DecodedImage]) -> list[bytes]:
        """Describe these pictures, each as the bytes that the catalog stores."""


class InvertedLists(NamedTuple):
    """Entries sorted by the list that holds them. List n is rows `offsets[n]` up to `offsets[n + 1]`."""

    offsets: NDArray[np.int64]
    ids: NDArray[np.uint32]  # the image that each entry belongs to
    codes: NDArray[Any]  # what a query is compared with
    tags: NDArray[Any]  # which part of its image the entry describes, such as a keypoint's pose


@dataclass(frozen=True)
class LocalDescriptor(BaseDescriptor):
    """Any number of local features of a picture, in one record whose format is the descriptor's own.

    `invert` sorts the features of some images, given by id and record, into a list for each visual word.
    """

    describe: Callable[[DecodedImage], bytes]
    invert: Callable[[Ids, Sequence[bytes]], InvertedLists]

    def records(self, images: Sequence[DecodedImage]) -> list[bytes]:
        return [self.describe(image) for image in images]


@dataclass(frozen=True)
class Descriptor(BaseDescriptor):
    """A vector of `size` values, compared by Euclidean distance.

    It may be several `parts` of equal length, end to end. Each part is then indexed on its own, a query
    is the length of one, and an image is as near as its nearest part.
    """

    size: int
    describe: Callable[[DecodedImage], Vector]
    dtype: str = "<f2"
    parts: int = 1

    def records(self, images: Sequence[DecodedImage]) -> list[bytes]:
        return [self.encode(vector) for vector in self.describe_all(images)]

    def describe_all(self, images: Sequence[DecodedImage]) -> Matrix:
        return np.stack([self.describe(image) for image in images])

    def split(self, vectors: Matrix) -> Matrix:
        """A row for each part of each vector."""
        return vectors.reshape(-1, self.size // self.parts)

    def as_stored(self, vectors: Matrix) -> Matrix:
        """Rounded as storage rounds them, so that a query equals its own indexed vector."""
        return vectors.astype(self.dtype).astype(np.float32)

    def encode(self, vector: Vector) -> bytes:
        return vector.astype(self.dtype).tobytes()

    def decode(self, stored: Sequence[bytes]) -> Matrix:
        return np.frombuffer(b"".join(stored), self.dtype).reshape(-1, self.size).astype(np.float32)
