"""Find the picture proper inside a frame, between bars or on a page."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix

MARGIN_TOLERANCE = 12  # grey levels that a compressed margin may stray from its colour
MIN_LINE_CONTENT = 0.03  # a line with a smaller share of other colours is margin
MIN_AREA, MIN_SIDE = 0.05, 0.1  # of the whole: anything smaller is an object, not a framed picture


class Box(NamedTuple):
    """A rectangle, in fractions of the picture."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def shorter_side(self) -> float:
        return min(self.right - self.left, self.bottom - self.top)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    @property
    def placement(self) -> NDArray[np.float64]:
        left, top, right, bottom = self
        return np.array(
            [[right - left, 0, (left + right - 1) / 2], [0, bottom - top, (top + bottom - 1) / 2], [0, 0, 1]]
        )

    def cut_from(self, grey: Matrix) -> Matrix:
        left, top, right, bottom = np.rint(np.multiply(self, grey.shape[::-1] * 2)).astype(int)
        return grey[top:bottom, left:right]


class Margins(NamedTuple):
    """Where the content lies within plain margins. Without margins, both boxes are the whole picture."""

    content: Box  # all that is not plain margin
    block: Box  # the largest solid thing in it, such as the photo on a web page

    @property
    def boxes(self) -> list[Box]:
        """The different places where the picture may be, from the outside in."""
        found = [Box()]
        for box in self:
            if np.abs(np.subtract(found, box)).max(axis=1).min() > 0.01:
                found.append(box)
        return found


def margins_of(grey: Matrix) -> Margins:
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]).astype(np.intp)
    foreground = (np.abs(grey - int(np.bincount(border).argmax())) > MARGIN_TOLERANCE).astype(np.uint8)
    rows, columns = (np.flatnonzero(foreground.mean(axis) > MIN_LINE_CONTENT) for axis in (1, 0))
    if not (rows.size and columns.size) or (len(rows), len(columns)) == grey.shape:
        return Margins(Box(), Box())
    content = box_of(grey, columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
    solid = cv2.morphologyEx(foreground, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))  # drops text and rules
    outlines = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    left, top, width, height = cv2.boundingRect(max(outlines, key=cv2.contourArea) if outlines else solid)
    return Margins(content, box_of(grey, left, top, left + width, top + height))


def box_of(grey: Matrix, *edges: int) -> Box:
    box = Box(*np.divide(edges, grey.shape[::-1] * 2).tolist())
    return box if box.area >= MIN_AREA and box.shorter_side >= MIN_SIDE else Box()
