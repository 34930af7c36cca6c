"""A file's EXIF, XMP and IPTC. Broken tags count as absent, and never reject a file."""

import io
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

# Only these are read, so no GPS position ever leaves the file.
_MAIN_TAGS = (
    Base.Orientation, Base.Make, Base.Model, Base.DateTime, Base.DateTimeOriginal, Base.Rating,
    Base.XPKeywords, Base.XMLPacket, Base.WhitePoint, Base.PrimaryChromaticities, Base.Software,
)  # fmt: skip
_PHOTO_TAGS = (
    Base.DateTimeOriginal, Base.DateTimeDigitized, Base.SubsecTimeOriginal, Base.ColorSpace, Base.Gamma,
    Base.ExifImageWidth, Base.ExifImageHeight, Base.MakerNote,
)  # fmt: skip
UNCALIBRATED = 0xFFFF  # the `ColorSpace` of a camera that is not set to sRGB
INTEROP_INDEX = 1


@dataclass(frozen=True)
class Tags:
    exif: Mapping[int, Any] = field(default_factory=dict)  # by tag number, from all directories
    xmp: bytes = b""
    iptc: Mapping[tuple[int, int], bytes | list[bytes]] = field(default_factory=dict)


def exif_values(exif: Image.Exif) -> dict[int, Any]:
    """The tags that Lookalike uses, as far as they can be read."""
    values: dict[int, Any] = {}
    with suppress(Exception):  # Pillow raises errors of nearly every type on broken EXIF
        values.update((tag, exif[tag]) for tag in (*_MAIN_TAGS, *_PHOTO_TAGS) if tag in exif)
        photo = exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}
        values.update((tag, photo[tag]) for tag in _PHOTO_TAGS if tag in photo)
        if values.get(Base.ColorSpace) == UNCALIBRATED:
            values[INTEROP_INDEX] = exif.get_ifd(IFD.Interop)[INTEROP_INDEX]
    return values


def tiff_directory(data: bytes) -> Image.Exif:
    """The first directory of anything laid out as a TIFF, whatever its magic number. Empty if broken."""
    exif = Image.Exif()
    exif.endian, exif.bigtiff = "<" if data.startswith(b"II") else ">", b"+" in data[2:4]
    offset = data[8:16] if exif.bigtiff else data[4:8]
    with suppress(Exception):
        exif.load_from_fp(io.BytesIO(data), int.from_bytes(offset, "little" if exif.endian == "<" else "big"))
        return exif
    return Image.Exif()


def tiff_tags(data: bytes) -> Tags:
    exif = exif_values(tiff_directory(data))
    return Tags(exif, as_bytes(exif.get(Base.XMLPacket)))


def as_bytes(value: object) -> bytes:
    """A tag that holds bytes, which writers declare as text, as bytes or as a list of them."""
    if isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    if isinstance(value, str):
        return value.encode("latin-1", "replace")  # as Pillow decoded it
    return value if isinstance(value, bytes) else b""
