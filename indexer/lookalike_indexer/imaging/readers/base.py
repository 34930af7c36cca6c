"""What the rest of `imaging` needs from a file of any format."""

import io
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base
from PIL.ImageFile import ImageFile

from lookalike_indexer.caching import cached_property
from lookalike_indexer.imaging import color_spaces
from lookalike_indexer.imaging.color_spaces import ColorSpace
from lookalike_indexer.imaging.orientation import BY_EXIF_VALUE, UPRIGHT, Orientation
from lookalike_indexer.imaging.tags import Tags, as_bytes, exif_values

Size = tuple[int, int]  # width, height


class Array(NamedTuple):
    """Pixels that were decoded without Pillow, at any depth."""

    samples: NDArray[Any]  # (height, width) of grey, or (height, width, channels) of LA, RGB or RGBA
    white: int | None  # None where the file states no range, as with floats


Raster = Image.Image | Array


class Reader(ABC):
    """One file. Making a reader parses the header and decodes nothing.

    A valid file of a kind that the reader cannot decode raises `NotImplementedError`.
    """

    size: Size  # of the whole picture, before `orientation` is undone
    tags: Tags

    # A reader that can decode at a reduced size does, as long as that leaves these shares of the
    # working side: the first on the long side, the second on the short one.
    enough: ClassVar[tuple[float, float] | None] = None

    @abstractmethod
    def __init__(self, data: bytes) -> None: ...

    @abstractmethod
    def memory(self) -> float:
        """The most bytes that `load` takes."""

    @abstractmethod
    def load(self) -> Raster:
        """Decode the first frame."""

    def draft(self, size: Size) -> None:  # noqa: B027
        """Let `load` give a reduced picture of at least this size."""

    def close(self) -> None:  # noqa: B027
        """Free the decoded pixels."""

    def orientation(self) -> Orientation:
        return BY_EXIF_VALUE.get(self.tags.exif.get(Base.Orientation, 1), UPRIGHT)

    def icc_profile(self) -> bytes | None:
        return None

    def color_space(self) -> ColorSpace:
        """The colour space of a file that has no ICC profile."""
        return color_spaces.from_exif(self.tags.exif)


class PillowReader(Reader):
    """A file that one of Pillow's plugins reads."""

    plugin: ClassVar[type[ImageFile]]
    copies: ClassVar[float] = 1  # the decoder's peak memory, in decoded pictures

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.image = self.open(data)
        self.size = self.image.size

    def open(self, data: bytes) -> ImageFile:
        # `Image.open` would try other plugins, and apply its own process-wide pixel limit.
        return self.plugin(io.BytesIO(data))

    @cached_property
    def tags(self) -> Tags:
        exif, iptc = {}, None
        with suppress(Exception):
            exif = exif_values(self.image.getexif())
        if "photoshop" in self.image.info or self.image.format == "TIFF":
            from PIL.IptcImagePlugin import getiptcinfo

            with suppress(Exception):
                iptc = getiptcinfo(self.image)
        return Tags(exif, as_bytes(self.image.info.get("xmp")), iptc or {})

    def memory(self) -> float:
        width, height = self.image.size
        depth = 1 if self.image.mode in ("1", "L", "P") else 4
        return self.copies * depth * width * height + 16 * (width + height)

    def load(self) -> Raster:
        self.image.load()
        return self.image

    def draft(self, size: Size) -> None:
        self.image.draft(None, size)

    def close(self) -> None:
        self.image.close()

    def icc_profile(self) -> bytes | None:
        return as_bytes(self.image.info.get("icc_profile")) or None

    def load_with_opencv(self, white: int) -> Array:
        """Decode what Pillow would hold wastefully, or loop over in Python."""
        samples = cv2.imdecode(np.frombuffer(self.data, np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None or samples.shape[1::-1] != self.size:
            raise ValueError("its pixels cannot be decoded")
        if samples.ndim == 3:
            cv2.cvtColor(
                samples, cv2.COLOR_BGR2RGB if samples.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, samples
            )
        return Array(samples, white)
