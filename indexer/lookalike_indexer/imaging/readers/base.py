"""What the rest of `imaging` needs from a file of any format."""

import io
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ImageFile import ImageFile

# Every stored pixel of a file. An array is OpenCV's: grey, BGR or BGRA, of any depth.
Raster = Image.Image | NDArray[Any]


class Reader:
    """One file. Making a reader parses the header and decodes nothing."""

    plugin: ClassVar[type[ImageFile]]
    copies: ClassVar[float] = 1  # the decoder's peak memory, in decoded pictures

    # A reader that can decode at a reduced size does, as long as that leaves these shares of the
    # working side: the first on the long side, the second on the short one.
    enough: ClassVar[tuple[float, float] | None] = None

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.image = self.open(data)

    def open(self, data: bytes) -> ImageFile:
        # `Image.open` would try other plugins, and apply its own process-wide pixel limit.
        return self.plugin(io.BytesIO(data))

    def memory(self) -> float:
        """The most bytes that `load` takes."""
        width, height = self.image.size
        depth = 1 if self.image.mode in ("1", "L", "P") else 4
        return self.copies * depth * width * height + 16 * (width + height)

    def load(self) -> Raster:
        self.image.load()
        return self.image

    def load_with_opencv(self) -> Raster:
        """For what Pillow cannot hold, such as colour deeper than 8 bits, or holds wastefully."""
        raster = cv2.imdecode(np.frombuffer(self.data, np.uint8), cv2.IMREAD_UNCHANGED)
        if raster is None or sorted(raster.shape[:2]) != sorted(self.image.size):
            raise ValueError("its pixels cannot be decoded")
        return raster

    def load_16_bit_color(self) -> Raster:
        """Pillow keeps each sample's high byte, which is next to nothing for 10, 12 or 14-bit data."""
        self.image.load()
        if any(self.image.histogram()[64:256]) or self.image.mode not in ("RGB", "RGBA"):
            return self.image
        return self.load_with_opencv()
