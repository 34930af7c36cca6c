"""The formats that are read, told apart by their content."""

import pkgutil
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from PIL.ExifTags import Base
from PIL.Image import DecompressionBombError

from lookalike_indexer.imaging.readers.base import Reader
from lookalike_indexer.imaging.tags import tiff_directory
from lookalike_types.errors import LimitExceeded, LookalikeError, UnreadableImage

COLOR_FILTER_ARRAY = 32803  # the photometric interpretation of a sensor's values

# How the decoders say that a file is valid, but beyond them.
_UNSUPPORTED = re.compile(
    r"unsupported|not (yet )?(supported|implemented)|cannot handle|no decod\w+ plugin|unable to determine",
    re.IGNORECASE,
)


class Format(NamedTuple):
    name: str
    media_type: str
    reader: str  # `module:name` in `readers`
    signature: bytes  # a regular expression for the first bytes

    def open(self, data: bytes) -> Reader:
        return _imported(self.reader)(data)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Translate a decoder's error: the file is too large, of an unsupported kind, or damaged."""
        try:
            yield
        except LookalikeError:
            raise
        except (MemoryError, DecompressionBombError) as error:
            raise LimitExceeded(
                f"the {self.name} picture is too large for its decoder here, "
                "whatever LOOKALIKE_MAX_MEGAPIXELS allows: reduce it"
            ) from error
        except Exception as error:  # on a damaged file, the decoders raise errors of nearly every type
            reason = str(error).strip()
            if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(reason):
                raise UnreadableImage(
                    f"this kind of {self.name} file is unsupported ({reason}): save it as another"
                ) from error
            raise UnreadableImage(f"the {self.name} file is damaged or cut short ({reason})") from error


TIFF = Format("TIFF", "image/tiff", "tiff:open_tiff", rb"II[*+]\0|MM\0[*+]")
RAW = Format(
    "camera RAW",
    "image/x-dcraw",
    "raw:Raw",
    rb"II\*\0....(CR|IIII)|II....HEAPCCDR|....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb",
)
FORMATS = (
    Format("JPEG", "image/jpeg", "jpeg:Jpeg", rb"\xff\xd8\xff"),
    Format("PNG", "image/png", "png:Png", rb"\x89PNG"),
    Format("WebP", "image/webp", "plain:Webp", rb"RIFF....WEBP"),
    # The brand that tells may be the first or any of the compatible ones.
    Format("AVIF", "image/avif", "heif:Avif", rb"....ftyp(?!he[iv])(....){0,8}avi[fs]"),
    Format("HEIC", "image/heic", "heif:Heic", rb"....ftyp(....){0,8}(he[iv][cxms]|m[is]f[123])"),
    Format("JPEG XL", "image/jxl", "jxl:Jxl", rb"\xff\x0a|\0\0\0\x0cJXL "),
    RAW,
    TIFF,
    Format("GIF", "image/gif", "plain:Gif", rb"GIF8[79]a"),
    Format("BMP", "image/bmp", "plain:Bmp", rb"BM.{13}\0\0\0"),
    Format("JPEG 2000", "image/jp2", "jpeg2000:Jpeg2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    Format("PPM", "image/x-portable-anymap", "plain:Ppm", rb"P[1-6]\s"),
)


def format_of(data: bytes) -> Format:
    for candidate in FORMATS:
        if re.match(candidate.signature, data, re.DOTALL):
            return RAW if candidate is TIFF and _is_raw(data) else candidate
    if not data:
        raise UnreadableImage("the file is empty")
    names = ", ".join(candidate.name for candidate in FORMATS)
    raise UnreadableImage(f"the file is unsupported: it is not a picture in a known format ({names})")


def _is_raw(tiff: bytes) -> bool:
    """Whether a file laid out as a TIFF holds a sensor's values, as DNG, NEF, ARW and PEF files do."""
    directory = tiff_directory(tiff)
    if Base.DNGVersion in directory:
        return True
    try:
        # A camera puts a thumbnail first and the values in a sub-directory. An editor's TIFF may name a
        # camera too, but begins with the picture.
        begins_with_picture = Base.ImageWidth in directory and not directory.get(Base.NewSubfileType)
        return Base.Make in directory and (
            (Base.SubIFDs in directory and not begins_with_picture)
            or directory.get(Base.PhotometricInterpretation) == COLOR_FILTER_ARRAY
        )
    except Exception:  # broken tags, which the TIFF reader reports
        return False


@cache
def _imported(name: str) -> Callable[[bytes], Reader]:
    reader: Callable[[bytes], Reader] = pkgutil.resolve_name(f"{__package__}.readers.{name}")
    return reader
