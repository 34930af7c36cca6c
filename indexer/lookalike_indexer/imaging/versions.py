"""Which files decode to other pixels than in an earlier release, and so have to be described again.

Whoever changes the pixels of some files raises `DECODING_VERSION`, and says here how to know those files.
"""

from contextlib import closing, suppress

import numpy as np
from PIL import Image

from lookalike_indexer.imaging.formats import RAW, format_of
from lookalike_indexer.imaging.memory import reserve
from lookalike_indexer.imaging.pictures import WHOLE, WORKING_SIDE, draft
from lookalike_indexer.imaging.readers.base import PillowReader, Raster, Reader
from lookalike_indexer.imaging.reducing import Range, extremes, range_of

DECODING_VERSION = 2


def decodes_differently(data: bytes, since: int) -> bool:
    """Whether `decode` gives other pixels for this file than it did at that version.

    Only a file of more than 8 bits a sample has to be decoded to tell.
    """
    if since < 2:
        with suppress(Exception):  # it cannot be read now either
            kind = format_of(data)
            with closing(kind.open(data)) as reader:
                return (
                    kind is RAW
                    or _has_new_colors(reader)
                    or _has_new_framing(reader)
                    or _has_new_range(reader)
                )
    return False


def _has_new_colors(reader: Reader) -> bool:
    """Whether the colours differ. Version 1 knew only ICC profiles, and HEIC's Display P3 and BT.2020."""
    from lookalike_indexer.imaging.readers.png import Png

    if isinstance(reader, Png) and b"iCCP" in reader.extras and b"cICP" in reader.extras:
        return True
    if isinstance(reader, PillowReader):
        nclx = reader.image.info.get("nclx_profile", {})
        if reader.image.mode == "CMYK" or (
            nclx.get("color_primaries") in (9, 12) and "RGB" in reader.image.mode
        ):
            return False
    return not reader.icc_profile() and not reader.color_space().is_srgb


def _has_new_framing(reader: Reader) -> bool:
    """Whether the framing differs.

    Version 1 kept a reduced JPEG's padding and an AVIF's margins, and missed some of a PNG's EXIF.
    """
    from lookalike_indexer.imaging.readers.jpeg import Jpeg
    from lookalike_indexer.imaging.readers.png import Png

    if isinstance(reader, Jpeg):
        draft(reader, WHOLE, WORKING_SIDE, reader.enough)
        return reader.filled != reader.image.size
    if isinstance(reader, Png):
        return b"Raw profile type APP1" in reader.extras and any(reader.orientation())
    return isinstance(reader, PillowReader) and reader.size != reader.image.size


def _has_new_range(reader: Reader) -> bool:
    """Whether deep samples differ. Version 1 scrambled planes, and scaled by the brightest sample."""
    from lookalike_indexer.imaging.readers.tiff import DeepTiff

    if isinstance(reader, DeepTiff) and reader.in_planes:
        return True
    if isinstance(reader, PillowReader) and not _is_deep(reader):
        return False
    with reserve(int(reader.memory())):
        raster = reader.load()
        if (span := range_of(raster)) is not None:
            return span != _guessed_range(raster)
        # Of 16-bit colour Pillow keeps the high byte. Version 1 brightened it if that stayed under 64.
        return (
            isinstance(raster, Image.Image) and "RGB" in raster.mode and not any(raster.histogram()[64:256])
        )


def _is_deep(reader: PillowReader) -> bool:
    arguments = reader.image.tile[0].args if reader.image.tile else None
    if reader.image.format == "PPM" and isinstance(arguments, tuple) and arguments[-1] > 255:
        return True
    return reader.image.mode.startswith(("I", "F")) or ";16" in str(arguments).replace("BGR;16", "")


def _guessed_range(raster: Raster) -> Range:
    low, high = extremes(raster)
    is_float = (
        raster.mode == "F"
        if isinstance(raster, Image.Image)
        else np.issubdtype(raster.samples.dtype, np.floating)
    )
    for white in (1, 255) if is_float else (255, 1023, 4095, 16383, 65535):
        if low >= 0 and white / 8 < high <= white:
            return 0, white
    return (low, high) if low < high else (0, 255)
