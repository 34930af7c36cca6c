"""From a file's bytes to a picture of working size, and back to a JPEG."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import cast

import cv2
from PIL import Image

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging.budget import reserve
from lookalike_indexer.imaging.color import Samples, samples_of, to_srgb
from lookalike_indexer.imaging.exif import Box, orientation_of, taken_at
from lookalike_indexer.imaging.formats import format_of
from lookalike_indexer.imaging.readers.base import Reader
from lookalike_indexer.imaging.reducing import Region, reduce, size_of
from lookalike_types.errors import LimitExceeded, LookalikeError, UnreadableImage

WORKING_SIDE = 512
MAX_PIXELS = 300_000_000
WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    width: int  # of the whole upright original
    height: int
    media_type: str
    taken_at: datetime | None  # by the camera's clock, with no time zone


def decode(
    data: bytes, *, crop: Box | None = None, max_pixels: int = MAX_PIXELS, side: int = WORKING_SIDE
) -> Picture:
    """The file's first frame, upright and in sRGB: unchanged up to `side` pixels a side, reduced beyond.

    `crop` is left, top, right and bottom in fractions of the upright picture, and is cut before reducing.
    Raises `UnreadableImage` or `LimitExceeded`. Waits while other threads hold the memory that it needs.
    """
    return _decode(data, crop or WHOLE, max_pixels, side, exactly=False)


def preview(data: bytes, size: int, *, max_pixels: int = MAX_PIXELS) -> bytes:
    """A JPEG with no EXIF, whose longest side is `size`, or the original's where that is less."""
    return encode_jpeg(_decode(data, WHOLE, max_pixels, size, exactly=True).pixels)


def encode_jpeg(pixels: Pixels, quality: int = 85) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _decode(data: bytes, crop: Box, max_pixels: int, side: int, *, exactly: bool) -> Picture:
    kind = format_of(data)
    try:
        reader = kind.open(data)
        width, height = reader.image.size
        if width * height > max_pixels:
            raise LimitExceeded(
                f"the picture has {width:,} x {height:,} pixels, more than the limit of "
                f"{max_pixels / 1e6:g} megapixels: reduce it, or raise LOOKALIKE_MAX_MEGAPIXELS"
            )
        if reader.enough:
            _draft(reader, crop, side, (1, 0) if exactly else reader.enough)
        reduced_copies = 8 * min(math.prod(reader.image.size), 3 * side * side)
        with reserve(int(reader.memory()) + reduced_copies):
            try:
                return _read(reader, (width, height), crop, side, kind.media_type)
            finally:
                reader.image.close()  # frees its pixels before their memory is lent again
    except LookalikeError:
        raise
    except (MemoryError, Image.DecompressionBombError) as error:
        raise LimitExceeded(
            f"the {kind.name} picture is too large for its decoder here, "
            "whatever LOOKALIKE_MAX_MEGAPIXELS allows: reduce it"
        ) from error
    except Exception as error:  # on a damaged file, the decoders raise errors of nearly every type
        raise UnreadableImage(
            f"the {kind.name} file is damaged or cut short ({str(error).strip()})"
        ) from error


def _draft(reader: Reader, crop: Box, side: int, enough: tuple[float, float]) -> None:
    """Let the decoder skip the detail that reducing would lose."""
    image = reader.image
    if max(image.size) <= side:
        return
    short, long = sorted(_extent(_region(orientation_of(image).stored(crop), image.size)))
    scale = min(side / long, max(enough[0] * side / long, enough[1] * side / short))
    if scale < 1:
        image.draft(None, (max(1, int(image.width * scale + 1e-6)), max(1, int(image.height * scale + 1e-6))))


def _read(reader: Reader, size: tuple[int, int], crop: Box, side: int, media_type: str) -> Picture:
    raster = reader.load()
    if not reader.enough:
        size = size_of(raster)  # some decoders turn the picture as they load it
    turn = orientation_of(reader.image)
    box = turn.stored(crop)
    region = _region(box, size_of(raster))
    longest = min(side, max(_extent(region)))
    reduced = reduce(raster, region, max(_extent(region)) // longest)
    samples = _resized(reduced, _extent(_region(box, size)), longest)
    pixels = turn.upright(to_srgb(samples, reduced.mode, reader.image.info))
    width, height = size[::-1] if turn.transpose else size
    return Picture(pixels, width, height, media_type, taken_at(reader.image))


def _resized(image: Image.Image, shape: tuple[int, int], longest: int) -> Samples:
    """To the proportions of `shape`. Less than a halving is left, where interpolating equals averaging."""
    width, height = (max(1, round(length * longest / max(shape))) for length in shape)
    if image.size == (width, height):
        return samples_of(image)
    return cast(Samples, cv2.resize(samples_of(image), (width, height), interpolation=cv2.INTER_LINEAR))


def _region(box: Box, size: tuple[int, int]) -> Region:
    """In whole pixels, and at least one."""
    width, height = size
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    return left, top, max(round(box[2] * width), left + 1), max(round(box[3] * height), top + 1)


def _extent(region: Region) -> tuple[int, int]:
    return region[2] - region[0], region[3] - region[1]
