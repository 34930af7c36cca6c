"""TIFF. Pillow reads the ordinary kinds, and tifffile the deep ones that Pillow lacks or scrambles."""

import io
import logging
import math
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import TiffImageFile

from lookalike_indexer.imaging.orientation import UPRIGHT, Orientation
from lookalike_indexer.imaging.readers.base import Array, PillowReader, Raster, Reader
from lookalike_indexer.imaging.tags import as_bytes, tiff_directory, tiff_tags

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, CMYK = 0, 1, 2, 5  # photometric interpretations
PREMULTIPLIED, STRAIGHT = 1, 2  # kinds of alpha
SEPARATE_PLANES = 2

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # its remarks on odd files are not news


def open_tiff(data: bytes) -> Reader:
    """Choose the reader for a TIFF."""
    directory = tiff_directory(data)
    bits = max(_numbers(directory.get(Base.BitsPerSample, 1)))
    in_planes = directory.get(Base.PlanarConfiguration) == SEPARATE_PLANES
    if bits > 8 and (in_planes or bits != 16 or _stated_white(directory.get(Base.MaxSampleValue))):
        return DeepTiff(data)
    if in_planes and PREMULTIPLIED in _numbers(directory.get(Base.ExtraSamples)):
        return DeepTiff(data)
    try:
        return Tiff(data)
    except SyntaxError:  # Pillow has no mode for its pixels
        return DeepTiff(data)


class Tiff(PillowReader):
    """Reads the ordinary kinds. Pillow turns the picture upright as it loads it."""

    image: TiffImageFile
    plugin = TiffImageFile
    copies = 4  # the picture, and a strip or a turned copy that may be as large and twice as deep

    def memory(self) -> float:
        is_deep = max(_numbers(self.image.tag_v2.get(Base.BitsPerSample, 1))) > 8
        return super().memory() / (1 if is_deep else 2)

    def load(self) -> Raster:
        # Left to allocate for itself, Pillow applies its process-wide pixel limit, which real scans and
        # panoramas pass. Ours has been checked.
        stored = self.image.tag_v2[Base.ImageWidth], self.image.tag_v2[Base.ImageLength]
        self.image.im = Image.new(self.image.mode, stored, None).im
        return super().load()

    def orientation(self) -> Orientation:
        return UPRIGHT


class DeepTiff(Reader):
    """Reads, through tifffile, floats, odd depths and deep samples that are stored channel by channel."""

    def __init__(self, data: bytes) -> None:
        import tifffile

        self._page: Any = tifffile.TiffFile(io.BytesIO(data)).pages.first
        self.size = self._page.imagewidth, self._page.imagelength
        self.tags = tiff_tags(data)
        self.in_planes = self._page.planarconfig == SEPARATE_PLANES and self._page.samplesperpixel > 1
        if self._page.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, CMYK):
            raise NotImplementedError(f"pixels of the kind {getattr(self._page.photometric, 'name', '?')}")
        if self._page.dtype is None or self._page.dtype.kind not in "uif":
            raise NotImplementedError(f"samples of {self._page.bitspersample} bits in its number format")
        if self._page.samplesperpixel > 16 or self._page.imagedepth > 1:
            raise NotImplementedError("a volume, or a stack of many bands")

    def memory(self) -> float:
        """The samples, a strip that may be as large, and a copy where channels are picked or inverted."""
        return 3 * math.prod(self.size) * int(self._page.samplesperpixel * self._page.dtype.itemsize)

    def load(self) -> Raster:
        page = self._page
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, height, width, channels)
        samples = np.moveaxis(planes[..., 0], 0, -1) if self.in_planes else planes[0]
        white = self._white()
        if page.photometric == CMYK:
            inks = (samples[..., :4] * np.float32(255 / (white or 1))).clip(0, 255).round()
            return Image.frombytes("CMYK", self.size, inks.astype(np.uint8).tobytes())
        count = 3 if page.photometric == RGB else 1
        colors, alpha = samples[..., :count], samples[..., count : count + 1]
        if page.photometric == WHITE_IS_ZERO:
            colors[:] = (white or 1) - colors
        if page.extrasamples[:1] == (PREMULTIPLIED,):
            straight = colors * np.float32(white or 1) / np.where(alpha > 0, alpha, 1)
            colors[:] = straight.clip(0, white)
        if page.extrasamples[:1] in ((PREMULTIPLIED,), (STRAIGHT,)):
            count += 1
        return Array(samples[..., :count] if count > 1 else samples[..., 0], white)

    def icc_profile(self) -> bytes | None:
        return as_bytes(self._page.iccprofile) or None

    def _white(self) -> int | None:
        if self._page.dtype.kind != "u":
            return None
        bits = max(_numbers(self._page.bitspersample))
        return _stated_white(self._page.tags.valueof(Base.MaxSampleValue)) or int(2**bits - 1)


def _stated_white(max_sample_value: Any) -> int | None:
    """The white level, if `MaxSampleValue` names a depth. Some programs put the brightest sample there."""
    white = max(_numbers(max_sample_value or 0))
    return white if white in (2**10 - 1, 2**12 - 1, 2**14 - 1) else None


def _numbers(value: Any) -> tuple[int, ...]:
    return tuple(value) if isinstance(value, tuple | bytes) else (value,)
