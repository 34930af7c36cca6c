"""From a file's bytes to a picture of working size, and back to a JPEG."""

import io
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from PIL import Image

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.errors import LimitExceeded, UnreadableImage
from lookalike_indexer.imaging.exif import Box, orientation_of, taken_at
from lookalike_indexer.imaging.formats import format_of

WORKING_SIDE = 512
MAX_PIXELS = 300_000_000


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    width: int  # of the whole upright original
    height: int
    media_type: str
    taken_at: datetime | None


def decode(
    data: bytes, *, crop: Box | None = None, max_pixels: int = MAX_PIXELS, side: int = WORKING_SIDE
) -> Picture:
    kind = format_of(data)
    try:
        image: Image.Image = kind.open(data)
        width, height = image.size
        if width * height > max_pixels:
            raise LimitExceeded("the picture has too many pixels: raise LOOKALIKE_MAX_MEGAPIXELS")
        if crop is None and max(width, height) > side:
            image.draft(None, (side // 2, side // 2))
        turn, taken = orientation_of(image), taken_at(image)
        if crop is not None:
            left, top, right, bottom = turn.stored(crop)
            x, y = int(left * width), int(top * height)
            image = image.crop((x, y, max(x + 1, round(right * width)), max(y + 1, round(bottom * height))))
        image = image.convert("RGB")
        if max(image.size) > side:
            image.thumbnail((side, side))
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImage(f"the {kind.name} file is damaged ({error})") from error
    if turn.transpose:
        width, height = height, width
    return Picture(turn.upright(np.array(image)), width, height, kind.media_type, taken)


def preview(data: bytes, size: int, *, max_pixels: int = MAX_PIXELS) -> bytes:
    pixels = decode(data, max_pixels=max_pixels, side=2 * size).pixels
    image = Image.fromarray(pixels)
    image.thumbnail((size, size))
    return encode_jpeg(np.asarray(image))


def encode_jpeg(pixels: Pixels, quality: int = 85) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()
