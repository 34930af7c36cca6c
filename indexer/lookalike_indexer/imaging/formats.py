"""The formats that are read, told apart by their first bytes."""

import io
import re
from dataclasses import dataclass
from importlib import import_module

from PIL.ImageFile import ImageFile

from lookalike_indexer.errors import UnreadableImage


@dataclass(frozen=True)
class Format:
    name: str
    media_type: str
    signature: re.Pattern[bytes]
    reader: str  # Pillow's class for it, imported when the first such file is met
    copies: float = 1  # the decoder's peak memory, in decoded pictures

    def open(self, data: bytes) -> ImageFile:
        """Reads the header only. `Image.open` would try other plugins, and apply its own pixel limit."""
        module, _, name = self.reader.rpartition(".")
        image: ImageFile = getattr(import_module(module), name)(io.BytesIO(data))
        return image


def _starts(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


JPEG = Format("JPEG", "image/jpeg", _starts(rb"\xff\xd8\xff"), "PIL.JpegImagePlugin.JpegImageFile")
PNG = Format("PNG", "image/png", _starts(rb"\x89PNG"), "PIL.PngImagePlugin.PngImageFile")
WEBP = Format("WebP", "image/webp", _starts(rb"RIFF....WEBP"), "PIL.WebPImagePlugin.WebPImageFile", 4)
AVIF = Format(
    "AVIF",
    "image/avif",
    _starts(rb"....ftyp(avi[fs]|m[is]f1(....){1,6}avi[fs])"),
    "PIL.AvifImagePlugin.AvifImageFile",
    3,
)
HEIC = Format(
    "HEIC", "image/heic", _starts(rb"....ftyp(he[iv][cxms]|m[is]f1)"), "pillow_heif.HeifImageFile", 3
)
TIFF = Format("TIFF", "image/tiff", _starts(rb"II[*+]\0|MM\0[*+]"), "PIL.TiffImagePlugin.TiffImageFile", 2)
GIF = Format("GIF", "image/gif", _starts(rb"GIF8[79]a"), "PIL.GifImagePlugin.GifImageFile", 2)
BMP = Format("BMP", "image/bmp", _starts(rb"BM"), "PIL.BmpImagePlugin.BmpImageFile")
JPEG_2000 = Format(
    "JPEG 2000",
    "image/jp2",
    _starts(rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile",
    5,
)
PPM = Format("PPM", "image/x-portable-anymap", _starts(rb"P[1-6]\s"), "PIL.PpmImagePlugin.PpmImageFile")

FORMATS = (JPEG, PNG, WEBP, AVIF, HEIC, TIFF, GIF, BMP, JPEG_2000, PPM)


def format_of(data: bytes) -> Format:
    for candidate in FORMATS:
        if candidate.signature.match(data):
            return candidate
    if not data:
        raise UnreadableImage("the file is empty")
    names = ", ".join(candidate.name for candidate in FORMATS)
    raise UnreadableImage(f"the file is not a picture in a known format ({names})")
