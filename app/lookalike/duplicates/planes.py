"""A frame as arrays of lightness and colour. What comparing needs of each is computed once."""

from typing import cast

import cv2
import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.caching import cached_property
from lookalike_indexer.imaging.originals import Frame, Plane

TILE = 8
LARGE = 1_500_000  # pixels
CHROMA_SIDE = 200
VIVID = 15  # of chroma, after averaging has thinned that of coloured text
NEIGHBORS = np.ones((3, 3), np.uint8)
STROKE = np.ones((7, 7), np.uint8)  # wider than a stroke of small print
_ROTATIONS = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)

Size = tuple[int, int]  # width, height


class Luma:
    """A plane of lightness, with its smoothed and reduced forms."""

    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.size: Size = plane.shape[1], plane.shape[0]

    @cached_property
    def smooth(self) -> Plane:
        """The plane with its finest noise averaged out, over about four pixels. A large one is halved."""
        if self.plane.size >= LARGE:
            return self.half.plane
        return cast(Plane, cv2.GaussianBlur(self.plane, (3, 3), 0))

    @cached_property
    def contrast(self) -> Plane:
        """The range within each tile and those around it."""
        highest = cv2.dilate(per_tile(self.smooth, np.maximum), NEIGHBORS)
        return cast(Plane, highest - cv2.erode(per_tile(self.smooth, np.minimum), NEIGHBORS))

    @property
    def is_print(self) -> bool:
        """Whether its detail is nearly all thin strokes on an even ground, as on a page or a screen."""
        detailed = self.contrast >= 12
        lightest = cv2.dilate(per_tile(self.smooth, np.maximum), NEIGHBORS)
        grounds = (
            cv2.morphologyEx(one, cv2.MORPH_GRADIENT, NEIGHBORS)
            for one in (lightest, lightest - self.contrast)
        )
        on_ground = detailed & (np.minimum(*grounds) <= 2 + self.contrast // 32)
        if on_ground.sum() <= 0.8 * detailed.sum():
            return False
        strokes = cv2.max(
            *(cv2.morphologyEx(self.smooth, hat, STROKE) for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
        )
        is_thin = cv2.dilate(per_tile(cast(Plane, strokes), np.maximum), NEIGHBORS) >= self.contrast // 2
        return bool((on_ground & is_thin).sum() > 0.3 * detailed.sum())

    @cached_property
    def half(self) -> "Luma":
        return self.resized((max(1, self.size[0] // 2), max(1, self.size[1] // 2)), cv2.INTER_LINEAR)

    def reduced(self, size: Size) -> "Luma":
        """Shrink to a size by averaging, or by quicker interpolation if `smooth` will halve the result."""
        if size == self.size:
            return self
        if min(self.size[0] / size[0], self.size[1] / size[1]) >= 2:  # halving is much the quicker
            return self.half.reduced(size)
        return self.resized(size, cv2.INTER_LINEAR if size[0] * size[1] >= LARGE else cv2.INTER_AREA)

    def resized(self, size: Size, interpolation: int) -> "Luma":
        return Luma(cast(Plane, cv2.resize(self.plane, size, interpolation=interpolation)))


class Chroma:
    """Cr and Cb about zero, on a coarse grid."""

    def __init__(self, color: Pixels, size: Size) -> None:
        small = cv2.cvtColor(cv2.resize(color, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)
        self.planes = [cv2.blur(plane.astype(np.float32) - 128, (3, 3)) for plane in cv2.split(small)[1:]]

    @cached_property
    def contrast(self) -> Matrix:
        around = np.ones((7, 7), np.uint8)
        return cast(
            Matrix, np.maximum(*(cv2.morphologyEx(one, cv2.MORPH_GRADIENT, around) for one in self.planes))
        )

    @cached_property
    def saturation(self) -> Matrix:
        return cast(Matrix, cv2.dilate(cv2.magnitude(*self.planes), NEIGHBORS))


class Planes:
    """One frame's lightness and colour."""

    def __init__(self, frame: Frame) -> None:
        self.luma = Luma(frame.luma)
        self.color = frame.color
        self._chromas: dict[Size, Chroma] = {}

    @cached_property
    def is_vivid(self) -> bool:
        return bool(self.chroma(self.luma.size).saturation.max() > VIVID)

    def turned(self, turns: int) -> "Planes":
        """Rotate anticlockwise by quarter turns."""
        if turns % 4 == 0:
            return self
        luma, color = (cv2.rotate(one, _ROTATIONS[turns % 4 - 1]) for one in (self.luma.plane, self.color))
        return Planes(Frame(cast(Plane, luma), cast(Pixels, color)))

    def chroma(self, luma_size: Size) -> Chroma:
        """The colour planes that go with a comparison of lightness at this size."""
        scale = min(1 / 3, CHROMA_SIDE / max(luma_size))
        size = max(1, round(luma_size[0] * scale)), max(1, round(luma_size[1] * scale))
        if size not in self._chromas:
            self._chromas[size] = Chroma(self.color, size)
        return self._chromas[size]


def per_tile(plane: Plane, combine: np.ufunc) -> Plane:
    """The minimum or maximum of each tile, those that the edges cut short included."""
    for _ in range(2):  # combining whole rows vectorises, so the columns take their turn as rows
        whole = len(plane) // TILE * TILE
        rows = [combine.reduce(plane[:whole].reshape(-1, TILE, plane.shape[1]), axis=1)]
        if whole < len(plane):
            rows.append(combine.reduce(plane[whole:], axis=0, keepdims=True))
        plane = cast(Plane, cv2.transpose(np.concatenate(rows)))
    return plane


def blocks(plane: Plane, side: int, rows: np.ndarray, columns: np.ndarray) -> Matrix:
    """(count, side, side): the squares at these places of a grid that starts at the top left."""
    if not len(rows):
        return np.empty((0, side, side), np.float32)
    squares = np.lib.stride_tricks.sliding_window_view(plane, (side, side))
    return cast(Matrix, squares[rows * side, columns * side].astype(np.float32))


def evenly_spaced(chosen: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of at most so many true places, evenly spaced among them."""
    places = np.flatnonzero(chosen)
    places = places[np.linspace(0, len(places) - 1, min(most, len(places))).astype(int)]
    return np.divmod(places, max(1, chosen.shape[1]))
