"""The formats that are read, told apart by their first bytes."""

import re
from functools import cache
from importlib import import_module
from typing import NamedTuple

from lookalike_indexer.imaging.readers.base import Reader
from lookalike_types.errors import UnreadableImage


class Format(NamedTuple):
    name: str
    media_type: str
    reader: str  # a class in `readers`
    signature: bytes  # a regular expression

    def open(self, data: bytes) -> Reader:
        return _reader_class(self.reader)(data)


FORMATS = (
    Format("JPEG", "image/jpeg", "jpeg.Jpeg", rb"\xff\xd8\xff"),
    Format("PNG", "image/png", "png.Png", rb"\x89PNG"),
    Format("WebP", "image/webp", "webp.Webp", rb"RIFF....WEBP"),
    Format("AVIF", "image/avif", "avif.Avif", rb"....ftyp(m[is]f1(....){1,6})?avi[fs]"),
    Format("HEIC", "image/heic", "heic.Heic", rb"....ftyp(he[iv][cxms]|m[is]f1)"),
    Format("TIFF", "image/tiff", "tiff.Tiff", rb"II[*+]\0|MM\0[*+]"),
    Format("GIF", "image/gif", "plain.Gif", rb"GIF8[79]a"),
    Format("BMP", "image/bmp", "plain.Bmp", rb"BM.{13}\0\0\0"),
    Format("JPEG 2000", "image/jp2", "jpeg2000.Jpeg2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    Format("PPM", "image/x-portable-anymap", "plain.Ppm", rb"P[1-6]\s"),
)


def format_of(data: bytes) -> Format:
    for candidate in FORMATS:
        if re.match(candidate.signature, data, re.DOTALL):
            return candidate
    if not data:
        raise UnreadableImage("the file is empty")
    names = ", ".join(candidate.name for candidate in FORMATS)
    raise UnreadableImage(f"the file is not a picture in a known format ({names})")


@cache
def _reader_class(name: str) -> type[Reader]:
    module, _, attribute = name.partition(".")
    reader: type[Reader] = getattr(import_module(f"{__package__}.readers.{module}"), attribute)
    return reader
