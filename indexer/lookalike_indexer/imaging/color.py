"""From a small picture in its file's own colours to opaque sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.srgb import linear_light

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Samples = NDArray[np.uint8]  # (height, width) or (height, width, channels)

# A background is ruled out when this share of a drawing would vanish against it.
VANISHING_SHARE = 0.15
MAX_PROFILE_BYTES = 2**23  # profiles are remembered; the largest real ones are for printing


def to_srgb(samples: Samples, mode: str, info: dict[Any, Any]) -> Pixels:
    """`mode` is L, RGB, CMYK or RGBa; `info` is what Pillow read from the file's header."""
    if mode != "RGBa":
        return _opaque_to_srgb(samples, mode, info)
    alpha = cast(Samples, cv2.extractChannel(samples, 3))
    if alpha.min() == 255:
        return _opaque_to_srgb(cast(Samples, cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB)), "RGB", info)
    colors = samples_of(_as_image(samples, mode).convert("RGBA").convert("RGB"))
    colors = _opaque_to_srgb(colors, "RGB", info)
    shade = _background(colors, alpha)
    canvas = Image.new("RGB", alpha.shape[::-1], (shade, shade, shade))
    canvas.paste(Image.fromarray(colors), mask=Image.fromarray(alpha))
    return samples_of(canvas)


def _background(colors: Pixels, alpha: Samples) -> int:
    """White, as on a page; black for a light drawing; grey for one that is both light and dark."""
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


def _opaque_to_srgb(samples: Samples, mode: str, info: dict[Any, Any]) -> Pixels:
    profile = info.get("icc_profile")
    if (
        isinstance(profile, bytes)
        and len(profile) <= MAX_PROFILE_BYTES
        and (transform := _transform(profile, mode))
    ):
        return samples_of(transform.apply(_as_image(samples, mode)))
    if mode != "RGB":
        return samples_of(_as_image(samples, mode).convert("RGB"))
    if profile or "nclx_profile" not in info:
        return samples
    return _from_video_colors(samples, info["nclx_profile"])


def samples_of(image: Image.Image) -> Samples:
    """`np.array(image)`. For RGB, copying Pillow's padded pixels as they lie takes under half the time."""
    if image.mode != "RGB":
        return np.array(image)
    padded = np.empty((image.height, image.width, 4), np.uint8)
    _as_image(padded, "RGBX").im.paste(image.im, (0, 0, *image.size))
    return cast(Samples, cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB))


def _as_image(samples: Samples, mode: str) -> Image.Image:
    return Image.frombuffer(mode, (samples.shape[1], samples.shape[0]), samples, "raw", mode, 0, 1)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for a profile that is broken, does not fit the pixels, or is sRGB under any name."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = _as_image(np.random.default_rng(0).integers(0, 256, (32, 32, len(mode)), np.uint8), mode)
    change = cv2.absdiff(np.asarray(transform.apply(probe)), np.asarray(probe.convert("RGB")))
    return transform if np.mean(change) > 0.5 else None


# HEIC may name its colours by the code points of ITU-T H.273, in place of a profile.
_PQ, _HLG = 16, 18
_PRIMARIES_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}


def _from_video_colors(pixels: Pixels, nclx: dict[str, Any]) -> Pixels:
    matrix = _PRIMARIES_TO_SRGB.get(nclx["color_primaries"])
    if matrix is None:
        return pixels
    light = _light_of_levels(nclx["transfer_characteristics"]).astype(np.float32)
    linear = cv2.transform(cv2.LUT(pixels, light), np.array(matrix)).clip(0, 1)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return cast(Pixels, (encoded * 255 + 0.5).astype(np.uint8))


def _light_of_levels(transfer: int) -> NDArray[np.float64]:
    """Linear light for each 8-bit level, with paper white at 1. HDR highlights roll off towards it."""
    level = np.linspace(0, 1, 256)
    if transfer == _PQ:
        root = level ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (
            1 / 0.1593017578
        ) / 0.0203
    elif transfer == _HLG:
        scene = np.where(
            level < 0.5, level**2 / 3, (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
        light = scene**1.2 / 0.203
    else:
        return linear_light(level)
    return np.where(light < 0.5, light, 1 - 0.25 / np.maximum(light, 0.5))
