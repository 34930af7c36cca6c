"""Decode a file to a picture of working size, and encode a picture as a JPEG."""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import cast

import cv2
from PIL import Image

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging.color import Samples, samples_of, to_srgb
from lookalike_indexer.imaging.facts import Facts, facts_of
from lookalike_indexer.imaging.formats import format_of
from lookalike_indexer.imaging.memory import reserve
from lookalike_indexer.imaging.orientation import Box
from lookalike_indexer.imaging.readers.base import Reader
from lookalike_indexer.imaging.reducing import Region, reduce, size_of
from lookalike_types.errors import LimitExceeded

WORKING_SIDE = 512
MAX_PIXELS = 300_000_000
WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    width: int  # of the whole upright original
    height: int
    media_type: str
    facts: Facts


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


def read_facts(data: bytes) -> Facts:
    """The facts that `decode` gives, without decoding. A file that cannot be read has none."""
    with suppress(Exception), closing(format_of(data).open(data)) as reader:
        return facts_of(reader.tags)
    return Facts()


def encode_jpeg(pixels: Pixels, quality: int = 85) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _decode(data: bytes, crop: Box, max_pixels: int, side: int, *, exactly: bool) -> Picture:
    kind = format_of(data)
    with kind.explaining_errors():
        reader = kind.open(data)
        width, height = reader.size
        if width * height > max_pixels:
            raise LimitExceeded(
                f"the picture has {width:,} x {height:,} pixels, more than the limit of "
                f"{max_pixels / 1e6:g} megapixels: reduce it, or raise LOOKALIKE_MAX_MEGAPIXELS"
            )
        if reader.enough:
            draft(reader, crop, side, (1, 0) if exactly else reader.enough)
        reduced_copies = 8 * min(width * height, 3 * side * side)
        # The reader closes first, so that its pixels are freed before their memory is reserved again.
        with reserve(int(reader.memory()) + reduced_copies), closing(reader):
            return _read(reader, crop, side, kind.media_type)


def draft(reader: Reader, crop: Box, side: int, enough: tuple[float, float]) -> None:
    """Let the decoder skip the detail that reducing would lose."""
    width, height = reader.size
    if max(width, height) <= side:
        return
    short, long = sorted(_extent(_region(reader.orientation().stored(crop), reader.size)))
    scale = min(side / long, max(enough[0] * side / long, enough[1] * side / short))
    if scale < 1:
        reader.draft((max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6))))


def _read(reader: Reader, crop: Box, side: int, media_type: str) -> Picture:
    facts, turn = facts_of(reader.tags), reader.orientation()
    raster = reader.load()
    size = reader.size if reader.enough else size_of(raster)  # Pillow turns a TIFF as it loads it
    box = turn.stored(crop)
    region = _region(box, size_of(raster))
    longest = min(side, max(_extent(region)))
    reduced = reduce(raster, region, max(_extent(region)) // longest)
    samples = _resized(reduced, _extent(_region(box, size)), longest)
    pixels = turn.upright(to_srgb(samples, reduced.mode, reader.icc_profile(), reader.color_space()))
    width, height = size[::-1] if turn.transpose else size
    return Picture(pixels, width, height, media_type, facts)


def _resized(image: Image.Image, shape: tuple[int, int], longest: int) -> Samples:
    """Resize to the proportions of `shape`. Less than a halving is left, so interpolating averages."""
    width, height = (max(1, round(length * longest / max(shape))) for length in shape)
    if image.size == (width, height):
        return samples_of(image)
    return cast(Samples, cv2.resize(samples_of(image), (width, height), interpolation=cv2.INTER_LINEAR))


def _region(box: Box, size: tuple[int, int]) -> Region:
    """The box in whole pixels, and at least one."""
    width, height = size
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    return left, top, max(round(box[2] * width), left + 1), max(round(box[3] * height), top + 1)


def _extent(region: Region) -> tuple[int, int]:
    return region[2] - region[0], region[3] - region[1]
