"""Read a file at its full size, for comparing duplicates: how it was saved, and every frame's pixels."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging.color import samples_of
from lookalike_indexer.imaging.color_spaces import SRGB
from lookalike_indexer.imaging.formats import format_of
from lookalike_indexer.imaging.memory import reserve
from lookalike_indexer.imaging.orientation import UPRIGHT, Orientation
from lookalike_indexer.imaging.pictures import decode
from lookalike_indexer.imaging.readers.base import PillowReader
from lookalike_types.errors import LimitExceeded

Plane = NDArray[np.uint8]  # (height, width)

COLOR_SIDE = 600  # at most
MAX_FRAME_PIXELS = 64_000_000  # a larger frame is reduced to this many
MAX_TOTAL_PIXELS = 4_000_000_000  # over all of a file's frames

_LOSSLESS = ("image/png", "image/bmp", "image/tiff", "image/x-portable-anymap")
WITH_FRAMES = ("image/gif", "image/png", "image/webp", "image/tiff", "image/avif", "image/heic")
_EDITORS = re.compile(
    r"photoshop|lightroom|gimp|picasa|irfan|xnview|magick|paint|affinity|pixelmator|snapseed|darktable"
    r"|rawtherapee|capture one|acdsee|photo viewer|photo editor|shotwell|digikam|gthumb",
    re.IGNORECASE,
)
# How a header announces a motion photo's video, and Google's, ISO's and Apple's gain maps.
_EXTRAS = (b"MotionPhoto", b"MicroVideo", b"hdrgm:", b"iso:ts:21496", b"hdrgainmap")
_HEADER_BYTES = 2**17
_MP_ENTRIES = 0xB002


class Encoding(NamedTuple):
    """What a file's header says of how it was made. Every field can be stored as JSON."""

    frames: int = 1
    lossless: bool = False
    palette: bool = False
    transparent: bool = False
    deep: bool = False  # over 8 bits a sample
    profile: bool = False  # it states colours that may not be sRGB
    quantization: list[int] | None = None  # of a JPEG's luma, row by row
    orientation: tuple[bool, bool, bool] = (False, False, False)
    shot_at: str | None = None  # the digits of EXIF's DateTimeOriginal; never an editor's time of saving
    subsecond: str | None = None
    camera: bool = False
    maker_note: bool = False
    edited: bool = False  # it names an editor, or states another size than it has
    extras: bool = False  # a motion photo's video, a gain map or a stereo pair's second view


class Frame(NamedTuple):
    """One upright frame or page: its lightness at full size, and its colour reduced."""

    luma: Plane
    color: Pixels
    milliseconds: float = 0


def read_encoding(data: bytes) -> Encoding | None:
    """Read how a file was saved. None for a format that Pillow does not read, such as camera RAW."""
    kind = format_of(data)
    with kind.explaining_errors():
        reader = kind.open(data)
        return _encoding(reader, kind.media_type) if isinstance(reader, PillowReader) else None


def shown_frame(data: bytes, size: tuple[int, int], max_pixels: int) -> Frame:
    """The first frame as it is indexed: in sRGB, over a background. `size` is its width and height."""
    side = round(max(size) * min(1, math.sqrt(MAX_FRAME_PIXELS / math.prod(size))))
    return _frame(decode(data, side=side, max_pixels=max_pixels).pixels)


def stored_frame(data: bytes, encoding: Encoding) -> Frame | None:
    """The first frame with no regard to a colour profile, which copies often lose.

    It takes half the time of `shown_frame`. None unless the file holds plain 8-bit RGB or grey.
    """
    with suppress(Exception):  # `shown_frame` is then asked, and says what is wrong
        kind = format_of(data)
        reader = kind.open(data)
        assert isinstance(reader, PillowReader)
        is_plain = reader.image.mode in ("RGB", "L") and not (encoding.deep or encoding.transparent)
        if is_plain and encoding.frames == 1 and math.prod(reader.size) <= MAX_FRAME_PIXELS:
            with reserve(int(reader.memory())), closing(reader):
                luma, color, _ = _frame(_samples(reader, kind.media_type))
                return Frame(reader.orientation().upright(luma), reader.orientation().upright(color))
    return None


def jpeg_luma(data: bytes, encoding: Encoding) -> Plane | None:
    """The lightness that a JPEG itself stores, upright. None for any other file."""
    import imagecodecs

    if encoding.quantization:
        with suppress(imagecodecs.Jpeg8Error):  # such as CMYK
            luma = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE")
            return Orientation(*encoding.orientation).upright(cast(Plane, luma))
    return None


def later_frames(data: bytes, max_pixels: int) -> Iterator[Frame]:
    """The frames or pages after the first, one at a time."""
    total = 0
    with format_of(data).explaining_errors():
        image = _opened(data)
        for index in _frame_numbers(image)[1:]:
            image.seek(index)
            total += math.prod(image.size)
            if math.prod(image.size) > max_pixels or total > MAX_TOTAL_PIXELS:
                raise LimitExceeded("its frames have too many pixels to be compared")
            # As a file of its own, a frame gets the same depth, colours and background as a first one.
            single, file = image.copy(), io.BytesIO()
            if single.has_transparency_data:
                single = single.convert("RGBA")
            single.save(file, "TIFF", compression="raw")
            frame = shown_frame(file.getvalue(), single.size, max_pixels)
            yield frame._replace(milliseconds=image.info.get("duration") or 0)


def _samples(reader: PillowReader, media_type: str) -> Pixels:
    """Decode into an array, by imagecodecs where it can: copying out of Pillow costs as much as decoding."""
    import imagecodecs

    if media_type == "image/jpeg":
        return cast(Pixels, imagecodecs.jpeg8_decode(reader.data))
    if media_type == "image/webp":
        return cast(Pixels, imagecodecs.webp_decode(reader.data, hasalpha=False))
    return samples_of(cast(Image.Image, reader.load()))


def _frame(pixels: Pixels) -> Frame:
    luma = pixels if pixels.ndim == 2 else cast(Plane, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    while max(pixels.shape[:2]) > COLOR_SIDE and min(pixels.shape[:2]) > 64:
        pixels = cast(Pixels, cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2)))
    return Frame(luma, cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)) if pixels.ndim == 2 else pixels)


def _opened(data: bytes) -> Image.Image:
    reader = format_of(data).open(data)
    assert isinstance(reader, PillowReader)
    return reader.image


def _frame_numbers(image: Image.Image) -> list[int]:
    """List the frames, the one that is shown first, without the reduced copies that a TIFF may hold."""
    first = image.tell()
    numbers = [first]
    for index in range(getattr(image, "n_frames", 1)):
        if image.format == "TIFF" and index != first:
            image.seek(index)
            if image.tag_v2.get(Base.NewSubfileType, 0) & 1:  # type: ignore[attr-defined]
                continue
        if index != first:
            numbers.append(index)
    return numbers


def _encoding(reader: PillowReader, media_type: str) -> Encoding:
    image, data = reader.image, reader.data
    tables = getattr(image, "quantization", None)
    animated = media_type in WITH_FRAMES and getattr(image, "is_animated", False)
    lossless = media_type in _LOSSLESS and "jpeg" not in str(image.info.get("compression"))
    if media_type == "image/tiff":
        bits = max(image.tag_v2.get(Base.BitsPerSample, (1,)))  # type: ignore[attr-defined]
    else:
        bits = data[24] if media_type == "image/png" else image.info.get("bit_depth", 8)
    exif = reader.tags.exif
    shot_at, subsecond = (
        re.sub(r"\D", "", str(exif.get(tag, ""))) for tag in (Base.DateTimeOriginal, Base.SubsecTimeOriginal)
    )
    stated_size = [exif.get(Base.ExifImageWidth), exif.get(Base.ExifImageHeight)]
    is_resized = all(stated_size) and set(stated_size) != set(image.size)
    return Encoding(
        frames=len(_frame_numbers(_opened(data))) if animated else 1,
        lossless=lossless or (media_type == "image/webp" and _is_lossless_webp(data)),
        palette=media_type == "image/gif" or image.mode in ("P", "PA"),
        transparent=image.has_transparency_data,
        deep=bits > 8,
        profile=bool(reader.icc_profile()) or reader.color_space() != SRGB,
        quantization=list(tables[min(tables)]) if tables else None,
        orientation=reader.orientation() if tables else UPRIGHT,
        shot_at=shot_at[:14] if shot_at[:14].strip("0") else None,
        subsecond=subsecond.rstrip("0") or None,
        camera=bool(exif.get(Base.Make) or exif.get(Base.Model)),
        maker_note=Base.MakerNote in exif,
        edited=is_resized or bool(_EDITORS.search(str(exif.get(Base.Software, "")))),
        extras=_has_extras(data),
    )


def _has_extras(data: bytes) -> bool:
    head = data[:_HEADER_BYTES]
    if any(mark in head for mark in _EXTRAS):
        return True
    if b"MPF\0" in head:  # a JPEG's list of further pictures, which mostly holds only a preview
        with suppress(Exception), Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            views = image.mpinfo[_MP_ENTRIES][1:]  # type: ignore[attr-defined]
            return any("Thumbnail" not in view["Attribute"]["MPType"] for view in views)
    return False


def _is_lossless_webp(data: bytes) -> bool:
    start = 12
    while (name := data[start : start + 4]) not in (b"VP8L", b"VP8 ", b""):
        length = int.from_bytes(data[start + 4 : start + 8], "little")
        start += 24 if name == b"ANMF" else 8 + length + length % 2  # an animation's first frame is entered
    return name == b"VP8L"
