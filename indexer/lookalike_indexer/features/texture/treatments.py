"""The colour treatments of "Novel Techniques for Color Texture Classification": pixels in, planes out.

Pixels have the shape (..., height, width, 3), and a plane the shape (..., height, width).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels

Plane = NDArray[Any]  # uint8 for a band or grey; float32 or complex64 for the others
Bytes = NDArray[np.uint8]
Features = NDArray[np.float32]  # (..., count)

# A treatment is the planes that it yields. Their features are concatenated.
MakePlane = Callable[[Pixels], Plane]
Treatment = tuple[MakePlane, ...]


def red(pixels: Pixels) -> Plane:
    return pixels[..., 0]


def green(pixels: Pixels) -> Plane:
    return pixels[..., 1]


def blue(pixels: Pixels) -> Plane:
    return pixels[..., 2]


def grey(pixels: Pixels) -> Plane:
    """The mean of the three bands, rounded to a byte."""
    total = red(pixels).astype(np.uint16) + green(pixels) + blue(pixels)
    return np.asarray((total + 1) // 3, np.uint8)


def band_ratio(first: Plane, second: Plane) -> Plane:
    """log((first + 1) / (second + 1)): 0 on grey, and nearly blind to shading."""
    return np.asarray(np.log(np.add(first, 1, dtype=np.float32) / np.add(second, 1, dtype=np.float32)))


def red_over_green(pixels: Pixels) -> Plane:
    return band_ratio(red(pixels), green(pixels))


def red_over_blue(pixels: Pixels) -> Plane:
    return band_ratio(red(pixels), blue(pixels))


def green_over_blue(pixels: Pixels) -> Plane:
    return band_ratio(green(pixels), blue(pixels))


def principal_component(pixels: Pixels) -> Plane:
    """The bands weighted by each picture's own axis of greatest variance, which points towards white."""
    colors = pixels.reshape(*pixels.shape[:-3], -1, 3).astype(np.float32)
    centred = colors - colors.mean(axis=-2, keepdims=True)
    axis = np.linalg.eigh(centred.mT @ centred).eigenvectors[..., -1:]
    axis = np.where(axis.sum(axis=-2, keepdims=True) < 0, -axis, axis)
    return np.asarray(colors @ axis).reshape(pixels.shape[:-1])


def hue_saturation(pixels: Pixels) -> Plane:
    """Saturation as the modulus and hue as the angle of one complex plane."""
    from skimage.color import rgb2hsv

    hsv = rgb2hsv(pixels / np.float32(255))
    return np.asarray(hsv[..., 1] * np.exp(2j * np.pi * hsv[..., 0]), np.complex64)


def as_bytes(plane: Plane) -> Bytes:
    """A byte plane as it is; a float plane stretched over each picture's own range (0 where it is flat)."""
    if plane.dtype == np.uint8:
        return plane
    low = plane.min(axis=(-2, -1), keepdims=True)
    span = plane.max(axis=(-2, -1), keepdims=True) - low
    return np.asarray(np.rint((plane - low) * (255 / np.where(span > 0, span, 1))), np.uint8)


def ratio_as_fixed_bytes(ratio: Plane) -> Bytes:
    """The other way to fit a ratio in a byte: all that it could be, -log 256 to log 256, spans 0 to 255."""
    return np.asarray(np.rint((ratio / np.log(256) + 1) * 127.5), np.uint8)


# The eleven that every extractor takes. The twelfth is particular to each family.
TREATMENTS: dict[str, Treatment] = {
    "Grey": (grey,),
    "R": (red,),
    "G": (green,),
    "B": (blue,),
    "R+G+B": (red, green, blue),
    "R/G": (red_over_green,),
    "R/B": (red_over_blue,),
    "G/B": (green_over_blue,),
    "R/G & R/B": (red_over_green, red_over_blue),
    "R/G, R/B & G/B": (red_over_green, red_over_blue, green_over_blue),
    "PCA": (principal_component,),
}
