"""The eight EXIF orientations, and how each is undone."""

from typing import NamedTuple, cast

import cv2

from lookalike_indexer.arrays import Pixels

Box = tuple[float, float, float, float]  # left, top, right, bottom


class Orientation(NamedTuple):
    """The steps, in order, from the stored picture to the upright one."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False

    def upright(self, pixels: Pixels) -> Pixels:
        if self.transpose:
            pixels = cast(Pixels, cv2.transpose(pixels))
        if self.mirror or self.flip:
            pixels = cast(Pixels, cv2.flip(pixels, -1 if self.mirror and self.flip else int(self.mirror)))
        return pixels

    def stored(self, box: Box) -> Box:
        """Where a box, in fractions of the upright picture, lies in the stored one."""
        left, top, right, bottom = box
        if self.mirror:
            left, right = 1 - right, 1 - left
        if self.flip:
            top, bottom = 1 - bottom, 1 - top
        return (top, left, bottom, right) if self.transpose else (left, top, right, bottom)


UPRIGHT = Orientation()
BY_EXIF_VALUE = {
    2: Orientation(mirror=True),
    3: Orientation(mirror=True, flip=True),
    4: Orientation(flip=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, mirror=True),
    7: Orientation(transpose=True, mirror=True, flip=True),
    8: Orientation(transpose=True, flip=True),
}
