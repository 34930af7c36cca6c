"""Convert a reduced picture from its file's own colours to opaque sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging.color_spaces import ColorSpace

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Samples = NDArray[np.uint8]  # (height, width) or (height, width, channels)

# A background is ruled out when this share of a drawing would vanish against it.
VANISHING_SHARE = 0.15
MAX_PROFILE_BYTES = 2**23  # profiles are remembered; the largest real ones are for printing


def to_srgb(samples: Samples, mode: str, profile: bytes | None, space: ColorSpace) -> Pixels:
    """Convert to opaque sRGB, by the ICC profile if there is one. `mode` is L, RGB, CMYK or RGBa."""
    if mode != "RGBa":
        return _opaque_to_srgb(samples, mode, profile, space)
    alpha = cast(Samples, cv2.extractChannel(samples, 3))
    if alpha.min() == 255:
        colors = cast(Samples, cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB))
        return _opaque_to_srgb(colors, "RGB", profile, space)
    colors = samples_of(_as_image(samples, mode).convert("RGBA").convert("RGB"))
    colors = _opaque_to_srgb(colors, "RGB", profile, space)
    shade = _background(colors, alpha)
    canvas = Image.new("RGB", alpha.shape[::-1], (shade, shade, shade))
    canvas.paste(Image.fromarray(colors), mask=Image.fromarray(alpha))
    return samples_of(canvas)


def _background(colors: Pixels, alpha: Samples) -> int:
    """The grey level to lay a drawing on: white, as on a page; black for a light one; grey if it is both."""
    outline = alpha * (cv2.erode(alpha, np.ones((3, 3), np.uint8)) < 128)
    if not outline.any():
        outline = alpha

    def vanishes(darkest: int, lightest: int) -> bool:
        # The outline alone would count a photo's white fringe; the area alone, a white page in a frame.
        alike = cv2.inRange(colors, np.full(3, darkest), np.full(3, lightest)) > 0
        return all(part[alike].sum() > VANISHING_SHARE * part.sum() for part in (outline, alpha))

    if not vanishes(215, 255):
        return 255
    return 128 if vanishes(0, 60) else 0


def _opaque_to_srgb(samples: Samples, mode: str, profile: bytes | None, space: ColorSpace) -> Pixels:
    if profile and len(profile) <= MAX_PROFILE_BYTES and (transform := _transform(profile, mode)):
        return samples_of(transform.apply(_as_image(samples, mode)))
    if mode != "RGB":
        samples = samples_of(_as_image(samples, mode).convert("RGB"))
    return samples if profile or mode == "CMYK" or space.is_srgb else space.to_srgb(samples)


def samples_of(image: Image.Image) -> Samples:
    """`np.array(image)`. For RGB, copying Pillow's padded pixels as they lie takes 0.6 of the time."""
    if image.mode != "RGB":
        return np.array(image)
    padded = np.frombuffer(image.tobytes("raw", "RGBX"), np.uint8).reshape(image.height, image.width, 4)
    return cast(Samples, cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB))


def _as_image(samples: Samples, mode: str) -> Image.Image:
    return Image.frombuffer(mode, (samples.shape[1], samples.shape[0]), samples, "raw", mode, 0, 1)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """The transform to sRGB. None for a profile that is broken, does not fit the pixels, or is sRGB."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = _as_image(np.random.default_rng(0).integers(0, 256, (32, 32, len(mode)), np.uint8), mode)
    change = cv2.absdiff(np.asarray(transform.apply(probe)), np.asarray(probe.convert("RGB")))
    return transform if np.mean(change) > 0.5 else None
