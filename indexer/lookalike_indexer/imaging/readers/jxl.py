"""JPEG XL, through imagecodecs' libjxl.

That gives pixels and nothing else, so the size, orientation and colour space are read here from the
header of the codestream (ISO/IEC 18181-1, annex D).
"""

import math
from contextlib import suppress
from typing import NamedTuple

import imagecodecs

from lookalike_indexer.imaging import color_spaces
from lookalike_indexer.imaging.color_spaces import BT709, D65, PRIMARIES, SRGB, TRANSFERS, ColorSpace
from lookalike_indexer.imaging.orientation import BY_EXIF_VALUE, UPRIGHT, Orientation
from lookalike_indexer.imaging.readers.base import Array, Raster, Reader, Size
from lookalike_indexer.imaging.readers.boxes import boxes
from lookalike_indexer.imaging.readers.jpeg import Jpeg
from lookalike_indexer.imaging.tags import Tags, tiff_tags

CODESTREAM = b"\xff\x0a"
HEADER_BYTES = 4096
MAX_BOX_BYTES = 8 << 20
RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
ALPHA, SPOT_COLOR, BLACK, COLOR_FILTER = 0, 2, 4, 5  # kinds of extra channel
GREY, XYB = 1, 2  # colour models
CUSTOM = 2  # a white point or primaries given as numbers
WHITES = {10: (1 / 3, 1 / 3), 11: PRIMARIES[11][:2]}


class Header(NamedTuple):
    size: Size
    orientation: int = 1
    bits: int = 8
    extra_channels: tuple[int, ...] = ()
    space: ColorSpace = SRGB  # of the pixels as libjxl gives them
    needs_profile: bool = False  # the pixels are in the colours of an ICC profile


class Jxl(Reader):
    enough = Jpeg.enough

    def __init__(self, data: bytes) -> None:
        self._data = data
        parts = {b"jxlc": memoryview(data)} if data.startswith(CODESTREAM) else _parts(data)
        self._header = _read_header(bytes(parts[b"jxlc"][2:HEADER_BYTES]))
        self.size = self._header.size
        exif = bytes(parts.get(b"Exif", b""))
        self.tags = Tags(tiff_tags(exif[4 + int.from_bytes(exif[:4]) :]).exif, bytes(parts.get(b"xml ", b"")))
        self._is_repacked_jpeg = b"jbrd" in parts
        self._jpeg: Jpeg | None = None
        self._wanted: Size | None = None
        if BLACK in self._header.extra_channels:
            raise NotImplementedError("CMYK")
        if self._header.needs_profile and not self._is_repacked_jpeg:
            raise NotImplementedError("lossless with an ICC profile, which the decoder does not pass on")

    def draft(self, size: Size) -> None:
        self._wanted = size

    def memory(self) -> float:
        """libjxl works on planes of floats."""
        return math.prod(self.size) * (
            12 if self._is_repacked_jpeg else 8 * (3 + len(self._header.extra_channels))
        )

    def load(self) -> Raster:
        if self._is_repacked_jpeg:  # the JPEG has the ICC profile, and can be decoded at a reduced size
            self._jpeg = Jpeg(bytes(imagecodecs.jpegxl_decode_jpeg(self._data, numthreads=1)))
            if self._wanted:
                self._jpeg.draft(self._wanted)
            return self._jpeg.load()
        samples = imagecodecs.jpegxl_decode(self._data, index=0, keeporientation=True, numthreads=1)
        if samples.shape[:2] != self.size[::-1]:  # extra channels make it a stack of planes
            raise NotImplementedError("channels besides colour and alpha")
        return Array(samples, None if samples.dtype.kind == "f" else 2**self._header.bits - 1)

    def orientation(self) -> Orientation:
        return BY_EXIF_VALUE.get(self._header.orientation, UPRIGHT)

    def icc_profile(self) -> bytes | None:
        return self._jpeg.icc_profile() if self._jpeg else None

    def color_space(self) -> ColorSpace:
        return self._jpeg.color_space() if self._jpeg else self._header.space


def _parts(data: bytes) -> dict[bytes, memoryview]:
    """The first box of each type, unpacked. Of a codestream in pieces, the first stands under `jxlc`."""
    parts: dict[bytes, memoryview] = {}
    for kind, box in boxes(data):
        if kind == b"jxlp":
            parts.setdefault(b"jxlc", box[4:])
        elif kind != b"brob":
            parts.setdefault(kind, box)
        elif (packed := bytes(box[:4])) in (b"Exif", b"xml ") and packed not in parts:
            parts[packed] = memoryview(b"")
            with suppress(RuntimeError):
                parts[packed] = memoryview(imagecodecs.brotli_decode(bytes(box[4:]), out=MAX_BOX_BYTES))
    return parts


class _Bits:
    """The header's fields, read in order."""

    def __init__(self, data: bytes) -> None:
        self._rest, self._count = int.from_bytes(data, "little"), 8 * len(data)

    def take(self, count: int) -> int:
        if count > self._count:
            raise ValueError("its header ends early")
        value, self._rest, self._count = self._rest % (1 << count), self._rest >> count, self._count - count
        return value

    def one_of(self, *codings: tuple[int, int]) -> int:
        """A number in one of four codings, each an offset and a count of bits."""
        offset, count = codings[self.take(2)]
        return offset + self.take(count)

    def enum(self) -> int:
        return self.one_of((0, 0), (1, 0), (2, 4), (18, 6))

    def size(self) -> Size:
        is_small = self.take(1)

        def length() -> int:
            return 8 * (self.take(5) + 1) if is_small else self.one_of((1, 9), (1, 13), (1, 18), (1, 30))

        height, ratio = length(), RATIOS[self.take(3)]
        return height * ratio[0] // ratio[1] if ratio else length(), height

    def depth(self) -> int:
        if not self.take(1):
            return self.one_of((8, 0), (10, 0), (12, 0), (1, 6))
        bits, _exponent = self.one_of((32, 0), (16, 0), (24, 0), (1, 6)), self.take(4)
        return bits

    def coordinates(self, count: int) -> tuple[float, ...]:
        packed = [self.one_of((0, 19), (2**19, 19), (2**20, 20), (2**21, 21)) for _ in range(count)]
        return tuple((-(number + 1) if number % 2 else number) / 2e6 for number in packed)


def _read_header(data: bytes) -> Header:
    bits = _Bits(data)
    size, orientation = bits.size(), 1
    if bits.take(1):  # all as by default
        return Header(size)
    if bits.take(1):
        orientation = 1 + bits.take(3)
        _skip_display_fields(bits)
    depth, _fits_16_bits = bits.depth(), bits.take(1)
    extras = tuple(_extra_channel(bits) for _ in range(bits.one_of((0, 0), (1, 0), (2, 4), (1, 12))))
    is_lossy = bits.take(1)
    if bits.take(1):  # sRGB
        return Header(size, orientation, depth, extras)
    has_profile, model = bits.take(1), bits.enum()
    # libjxl does not convert a lossy picture back to its ICC profile, but leaves it in linear sRGB.
    space = _color_space(bits, model) if not has_profile else ColorSpace(BT709, 1.0) if is_lossy else SRGB
    return Header(size, orientation, depth, extras, space, bool(has_profile and not is_lossy))


def _skip_display_fields(bits: _Bits) -> None:
    """The size to show it at, the preview's size, and the timing of an animation."""
    if bits.take(1):
        bits.size()
    if bits.take(1):
        coding = (
            ((16, 0), (32, 0), (1, 5), (33, 9)) if bits.take(1) else ((1, 6), (65, 8), (321, 10), (1345, 12))
        )
        bits.one_of(*coding)
        if not bits.take(3):
            bits.one_of(*coding)
    if bits.take(1):
        for counts in (0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32):
            bits.take(counts[bits.take(2)])
        bits.take(1)


def _extra_channel(bits: _Bits) -> int:
    """Read past one extra channel, and give its kind."""
    if bits.take(1):
        return ALPHA
    kind = bits.enum()
    bits.depth()
    bits.one_of((0, 0), (3, 0), (4, 0), (1, 3))  # its subsampling
    bits.take(8 * bits.one_of((0, 0), (0, 4), (16, 5), (48, 10)))  # its name
    bits.take({ALPHA: 1, SPOT_COLOR: 64}.get(kind, 0))
    if kind == COLOR_FILTER:
        bits.one_of((1, 0), (0, 2), (3, 4), (19, 8))
    return kind


def _color_space(bits: _Bits, model: int) -> ColorSpace:
    if model == XYB:
        raise NotImplementedError("the XYB colour space")
    named = bits.enum()
    white, colors = bits.coordinates(2) if named == CUSTOM else WHITES.get(named, D65), BT709[2:]
    if model != GREY:
        named = bits.enum()
        colors = bits.coordinates(6) if named == CUSTOM else PRIMARIES.get(named, BT709)[2:]
    transfer = 1e7 / max(bits.take(24), 1) if bits.take(1) else TRANSFERS.get(bits.enum(), "srgb")
    return color_spaces.from_numbers((*white, *colors), transfer)
