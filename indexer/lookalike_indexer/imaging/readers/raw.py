"""Camera RAW, through LibRaw: the embedded preview where that is large enough, else developed."""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import rawpy
from PIL.ExifTags import Base

from lookalike_indexer.caching import cached_property
from lookalike_indexer.imaging import color_spaces
from lookalike_indexer.imaging.color_spaces import SRGB, ColorSpace
from lookalike_indexer.imaging.orientation import BY_EXIF_VALUE, UPRIGHT, Orientation
from lookalike_indexer.imaging.readers.base import Array, Raster, Reader, Size
from lookalike_indexer.imaging.readers.jpeg import Jpeg
from lookalike_indexer.imaging.tags import Tags, tiff_tags

EXIF_VALUE_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # LibRaw numbers the orientations in its own way
MIN_PREVIEW_SIDE = 320  # smaller ones are icons, often with black bars
HEADER_BYTES = 256 << 10

# Where CR3 and MRW keep their EXIF directories, each laid out as a TIFF.
_EMBEDDED_TIFF = re.compile(rb"(?:CMT[12]|\0TTW....)(?=II\*\0|MM\0\*)", re.DOTALL)
_XMP_PACKET = re.compile(rb"<x:xmpmeta.*</x:xmpmeta>", re.DOTALL)


class Raw(Reader):
    enough = Jpeg.enough

    def __init__(self, data: bytes) -> None:
        self._data = data
        try:
            self._raw = rawpy.imread(io.BytesIO(data))
        except rawpy.LibRawFileUnsupportedError as error:
            raise NotImplementedError("LibRaw does not know this camera's files") from error
        self._sizes = sizes = self._raw.sizes
        self.size = sizes.crop_width or sizes.width, sizes.crop_height or sizes.height
        self._preview = self._embedded_preview()
        self._preview_is_upright = False
        self._wanted: Size | None = None
        if self._preview and max(self._preview.size) >= MIN_PREVIEW_SIDE:
            self._frame_as(self._preview)

    def _frame_as(self, preview: Jpeg) -> None:
        """Take the preview's proportions, which are those that the photographer chose, such as 16:9."""
        width, height = preview.size
        if self.orientation().transpose and (width - height) * (self.size[0] - self.size[1]) < 0:
            self._preview_is_upright, self.size = True, self.size[::-1]  # as some phones store it
        scale = min(self.size[0] / width, self.size[1] / height)
        if not math.isclose(width / height, self.size[0] / self.size[1], rel_tol=0.02):
            self.size = round(width * scale), round(height * scale)

    @cached_property
    def tags(self) -> Tags:
        """The file's own tags, and its preview's where it lacks them."""
        header = self._data[:HEADER_BYTES]
        found = [self._preview.tags] if self._preview else []
        found += [tiff_tags(header[start.end() :]) for start in _EMBEDDED_TIFF.finditer(header[:32768])]
        if header[6:14] == b"HEAPCCDR":
            found.append(Tags(_ciff_exif(self._data)))
        elif header[:2] in (b"II", b"MM"):
            found.append(tiff_tags(self._data))
        xmp = next((tags.xmp for tags in reversed(found) if tags.xmp), b"")
        if not xmp and (packet := _XMP_PACKET.match(header, header.find(b"<x:xmpmeta"))):
            xmp = packet[0]
        return Tags({tag: value for tags in found for tag, value in tags.exif.items()}, xmp)

    def draft(self, size: Size) -> None:
        self._wanted = size
        if preview := self._sufficient_preview():
            preview.draft(size)

    def memory(self) -> float:
        """LibRaw holds the sensor's values, and four 16-bit channels for each pixel that it develops."""
        if preview := self._sufficient_preview():
            return preview.memory()
        return int(self._sizes.raw_width * self._sizes.raw_height) * (8 if self._half_is_enough() else 20)

    def load(self) -> Raster:
        if preview := self._sufficient_preview():
            return preview.load()
        try:
            pixels = self._raw.postprocess(
                half_size=self._half_is_enough(),
                demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
                use_camera_wb=True,
                gamma=(2.4, 12.92),  # sRGB's curve
                user_flip=None if self._preview_is_upright else 0,
            )
        except rawpy.LibRawFileUnsupportedError as error:
            raise NotImplementedError("LibRaw cannot unpack its compression") from error
        height, width = pixels.shape[:2]
        scale = min(width / self.size[0], height / self.size[1])
        left, top = round((width - scale * self.size[0]) / 2), round((height - scale * self.size[1]) / 2)
        return Array(pixels[top : height - top, left : width - left], 255)

    def close(self) -> None:
        self._raw.close()
        if self._preview:
            self._preview.close()

    def orientation(self) -> Orientation:
        if self._preview_is_upright:
            return UPRIGHT
        return BY_EXIF_VALUE.get(EXIF_VALUE_OF_FLIP[self._sizes.flip % 8], UPRIGHT)

    def icc_profile(self) -> bytes | None:
        return preview.icc_profile() if (preview := self._sufficient_preview()) else None

    def color_space(self) -> ColorSpace:
        return color_spaces.from_exif(self.tags.exif) if self._sufficient_preview() else SRGB

    def _embedded_preview(self) -> Jpeg | None:
        with suppress(rawpy.LibRawError, SyntaxError, OSError):
            thumbnail = self._raw.extract_thumb()
            if isinstance(thumbnail.data, bytes):
                return Jpeg(thumbnail.data)
        return None

    def _sufficient_preview(self) -> Jpeg | None:
        wanted = max(self._wanted or self.size)
        is_whole = self._preview and max(self._preview.size) >= 0.95 * max(self.size)
        return self._preview if is_whole or (self._preview and max(self._preview.size) >= wanted) else None

    def _half_is_enough(self) -> bool:
        return self._wanted is not None and 2 * max(self._wanted) <= max(self.size)


def _ciff_exif(data: bytes) -> dict[int, Any]:
    """The camera and the date of a Canon CRW, which has no EXIF, under their EXIF tags.

    LibRaw gives the date only after unpacking the sensor's values, which takes ten times as long as all else.
    """
    exif: dict[int, Any] = {}
    with suppress(struct.error, ValueError):
        for kind, value in _ciff_records(memoryview(data)[int.from_bytes(data[2:6], "little") :]):
            if kind == 0x080A:
                exif[Base.Make], exif[Base.Model] = bytes(value[:200]).split(b"\0")[:2]
            elif kind == 0x180E and (seconds := struct.unpack_from("<I", value)[0]):
                exif[Base.DateTimeOriginal] = (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat()
    return exif


def _ciff_records(heap: memoryview, depth: int = 2) -> Iterator[tuple[int, memoryview]]:
    """The type and the value of each record. A heap ends with the offset of its table."""
    (table,) = struct.unpack("<I", heap[-4:])
    for row in range(min(struct.unpack_from("<H", heap, table)[0], 32)):
        kind, size, offset = struct.unpack_from("<HII", heap, table + 2 + 10 * row)
        if kind >> 8 not in (0x28, 0x30):
            yield kind, heap[offset : offset + size]
        elif depth:
            yield from _ciff_records(heap[offset : offset + size], depth - 1)
