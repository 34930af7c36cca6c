"""PNG, and APNG's first frame.

Pillow is given only the chunks that hold pixels. It refuses a file over one broken or large extra chunk, does
not know `cICP`, and reaches the extras that follow the pixels only by decoding those.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from PIL.PngImagePlugin import PngImageFile

from lookalike_indexer.imaging import color_spaces
from lookalike_indexer.imaging.color_spaces import BT709, SRGB, ColorSpace
from lookalike_indexer.imaging.readers.base import PillowReader

PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT")
END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
MAX_INFLATED_BYTES = 8 << 20

_XMP_HEADER = re.compile(rb"XML:com\.adobe\.xmp\0(.).[^\0]*\0[^\0]*\0", re.DOTALL)


class Png(PillowReader):
    def open(self, data: bytes) -> PngImageFile:
        pixels: list[bytes | memoryview] = [data[:8]]
        self.extras: dict[bytes, memoryview] = {}  # by chunk type, or for text by its keyword
        for kind, chunk in _chunks(data):
            if kind == b"CgBI":
                raise NotImplementedError("Apple's variant for apps")
            if kind in PIXEL_CHUNKS:
                pixels.append(chunk)
            elif kind in (b"tEXt", b"zTXt", b"iTXt"):
                self.extras.setdefault(bytes(chunk[8:88]).partition(b"\0")[0], chunk)
            else:
                self.extras.setdefault(kind, chunk)
        image = PngImageFile(io.BytesIO(b"".join([*pixels, END_CHUNK])))
        image.info["exif"] = (
            self._chunk_content(b"eXIf") or self._raw_profile(b"exif") or self._raw_profile(b"APP1")
        )
        image.info["xmp"] = self._xmp() or self._raw_profile(b"xmp")
        return image

    def icc_profile(self) -> bytes | None:
        if self._code_points():  # the standard puts them first
            return None
        return _inflated(self._chunk_content(b"iCCP").partition(b"\0")[2][1:]) or None

    def color_space(self) -> ColorSpace:
        if named := self._code_points():
            return named
        if b"sRGB" in self.extras:
            return SRGB
        gamma, chromaticities = int.from_bytes(self._chunk_content(b"gAMA")[:4]), self._chunk_content(b"cHRM")
        if len(chromaticities) == 32:
            primaries = tuple(number / 1e5 for number in struct.unpack(">8I", chromaticities))
        elif gamma:
            primaries = BT709
        else:
            return super().color_space()
        return color_spaces.from_numbers(primaries, 1e5 / gamma if gamma else "srgb")

    def _code_points(self) -> ColorSpace | None:
        named = self._chunk_content(b"cICP")
        return color_spaces.from_code_points(named[0], named[1]) if len(named) == 4 else None

    def _chunk_content(self, name: bytes) -> bytes:
        return bytes(self.extras.get(name, b"")[8:-4])

    def _xmp(self) -> bytes:
        text = self._chunk_content(b"XML:com.adobe.xmp")
        if not (header := _XMP_HEADER.match(text)):
            return text.partition(b"\0")[2]
        return text[header.end() :] if header[1] == b"\0" else _inflated(text[header.end() :])

    def _raw_profile(self, kind: bytes) -> bytes:
        """EXIF or XMP as ImageMagick writes it: a name, a length, and then hexadecimal digits."""
        text = self._chunk_content(b"Raw profile type " + kind).partition(b"\0")[2]
        if text.startswith(b"\0"):  # compressed
            text = _inflated(text[1:])
        with suppress(ValueError, IndexError):
            return bytes.fromhex(text.split(b"\n", 3)[3].decode())
        return b""


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The type of each chunk, and all of it: length, type, content and checksum."""
    view, start = memoryview(data), 8
    while (kind := data[start + 4 : start + 8]).isalpha() and kind != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        yield kind, view[start:end]
        start = end


def _inflated(data: bytes) -> bytes:
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(data, MAX_INFLATED_BYTES)
    return b""
