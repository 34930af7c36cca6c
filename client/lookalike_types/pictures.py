"""The forms in which a caller can give a picture, and how each becomes a file's bytes.

A Pillow image or an array is saved without loss, so that it is read exactly as a file is. Only they need
Pillow and NumPy.
"""

import io
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from lookalike_types.errors import InvalidRequest, UnreadableImage

# A larger image is always compressed, to keep it under the usual upload limit.
MAX_UNCOMPRESSED_PIXELS = 24_000_000
PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


class InMemory(Protocol):
    """A Pillow image, or an array of (height, width) or (height, width, channels) in RGB order."""

    @property
    def __array_interface__(self) -> Any: ...


PictureSource = bytes | str | os.PathLike[str] | BinaryIO | InMemory


def picture_bytes(
    source: PictureSource, *, compress: bool = True, read: Callable[[Path], bytes] = Path.read_bytes
) -> bytes:
    """A picture as a file's bytes. Not compressing an image saves time when it is not kept or sent."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        try:
            return read(Path(source))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnreadableImage(f"{os.fspath(source)} cannot be read: {reason}.") from error
    if hasattr(source, "read") and isinstance(data := source.read(), bytes):
        return data
    if not hasattr(type(source), "__array_interface__") and not hasattr(source, "__array__"):
        raise InvalidRequest(
            f"This {type(source).__name__} is not a picture. "
            "Give a path, a file's bytes, a binary file, a Pillow image or an array."
        )
    try:
        return _saved(source, compress)
    except (OSError, ValueError) as error:
        raise UnreadableImage(f"The picture cannot be used: {error}.") from error


def check_is_batch(queries: object) -> None:
    """Refuse a single query where a list is expected. Iterating it would give its letters or rows."""
    shape = getattr(queries, "shape", None)
    is_one_array = shape is not None and (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4))
    is_one = isinstance(queries, str | bytes | dict) or hasattr(queries, "read") or is_one_array
    if is_one or not isinstance(queries, Iterable):
        raise InvalidRequest("`search_many` takes a list of queries. For one, use `search`.")


def picture_name(source: PictureSource) -> str:
    """The path that a picture came from, or `upload`."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "upload"


def _saved(source: Any, compress: bool) -> bytes:
    from PIL import ExifTags, Image, ImageOps

    image = source if isinstance(source, Image.Image) else Image.fromarray(_eight_or_sixteen_bits(source))
    image.load()
    if not image.width * image.height:
        raise ValueError("it has no pixels")
    with suppress(SyntaxError, ValueError, TypeError):  # broken EXIF never rejects a picture
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
    if image.mode in ("HSV", "YCbCr", "RGBX", "RGBa", "PA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    needs_png = (
        compress or image.has_transparency_data or image.width * image.height > MAX_UNCOMPRESSED_PIXELS
    )
    file = io.BytesIO()
    if needs_png and image.mode in PNG_MODES:
        image.save(file, "PNG", compress_level=1)
    else:
        plain = image.crop() if image.format == "TIFF" else image  # without its old file's tags
        plain.save(file, "TIFF", compression="raw")
    return file.getvalue()


def _eight_or_sixteen_bits(source: Any) -> Any:
    """An array that Pillow takes. Floats run from 0 to 1, unless they are plainly from 0 to 255."""
    import numpy as np

    array = np.asarray(source)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (2, 3, 4))) or not array.size:
        raise ValueError(f"its shape is {array.shape}, not (height, width) or (height, width, channels)")
    if array.dtype == np.uint8 or (array.dtype == np.uint16 and array.ndim == 2):
        return array
    if array.dtype.kind not in "buif" or not np.isfinite(array).all():
        raise ValueError("its values are not all finite numbers")
    low, high = float(array.min()), float(array.max())
    if array.dtype == np.uint16:
        white = 255 if high <= 255 else 65535  # as in a file, a dark picture stays dark
    else:
        white = 1 if array.dtype.kind in "bf" and high < 1.5 else 255
    if low < -0.05 * white or high > 1.5 * white:
        raise ValueError(f"its values run from {low:g} to {high:g}, not from 0 to 1 or from 0 to 255")
    return np.rint(array * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
