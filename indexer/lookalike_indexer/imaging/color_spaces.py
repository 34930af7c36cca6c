"""Colour spaces that a file states without an ICC profile, and their conversion to sRGB."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging.tags import INTEROP_INDEX
from lookalike_indexer.srgb import linear_light

Primaries = tuple[float, ...]  # CIE x and y of white, red, green and blue
Transfer = str | float  # "srgb", "pq", "hlg", or the gamma that takes a level to linear light

D65 = (0.3127, 0.3290)
BT709: Primaries = (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)

# By the code points of ITU-T H.273. Those left out are shown as sRGB, as browsers show them.
PRIMARIES: dict[int, Primaries] = {
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, *_P3),  # DCI-P3
    12: (*D65, *_P3),  # Display P3
}
TRANSFERS: dict[int, Transfer] = {5: 2.8, 8: 1.0, 16: "pq", 17: 2.6, 18: "hlg"}
UNSPECIFIED = 2

PAPER_WHITE_NITS = 203  # ITU-R BT.2408
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


class ColorSpace(NamedTuple):
    primaries: Primaries = BT709
    transfer: Transfer = "srgb"

    @property
    def is_srgb(self) -> bool:
        """Whether converting is not worth it. Many programs write a gamma of 2.2 and mean sRGB."""
        like_srgb = self.transfer == "srgb" or (
            isinstance(self.transfer, float) and 2.1 < self.transfer < 2.3
        )
        return like_srgb and max(abs(x - y) for x, y in zip(self.primaries, BT709, strict=True)) < 0.005

    def to_srgb(self, pixels: Pixels) -> Pixels:
        light = cv2.LUT(pixels, _light_of_levels(self.transfer).astype(np.float32))
        light = cv2.transform(light, np.linalg.solve(_to_xyz(BT709), _to_xyz(self.primaries))).clip(0, 1)
        levels = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        return cast(Pixels, (levels * 255 + 0.5).astype(np.uint8))


SRGB = ColorSpace()
ADOBE_RGB = ColorSpace((*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), 2.2)


def from_code_points(primaries: int, transfer: int) -> ColorSpace | None:
    """The colour space that H.273 code points name, as in HEIC, AVIF and PNG. None if unspecified."""
    if primaries == transfer == UNSPECIFIED:
        return None
    return ColorSpace(PRIMARIES.get(primaries, BT709), TRANSFERS.get(transfer, "srgb"))


def from_numbers(primaries: Sequence[float], transfer: Transfer) -> ColorSpace:
    """The colour space of these chromaticities and this curve. Impossible ones are taken for sRGB's."""
    if isinstance(transfer, float) and not 0.2 <= transfer <= 5:
        transfer = "srgb"
    with suppress(ValueError), np.errstate(all="ignore"):
        if np.abs(_to_xyz(tuple(primaries))).max() < 10:
            return ColorSpace(tuple(primaries), transfer)
    return ColorSpace(BT709, transfer)


def from_exif(exif: Mapping[int, Any]) -> ColorSpace:
    """The colour space that EXIF states. A camera that is set to Adobe RGB embeds no profile."""
    if exif.get(Base.ColorSpace) == 2 or exif.get(INTEROP_INDEX) == "R03":
        return ADOBE_RGB
    if Base.PrimaryChromaticities in exif and exif.get(Base.ColorSpace) != 1:
        with suppress(KeyError, TypeError, ValueError):
            numbers = [*exif[Base.WhitePoint], *exif[Base.PrimaryChromaticities]]
            gamma = exif.get(Base.Gamma)
            return from_numbers(list(map(float, numbers)), float(gamma) if gamma else "srgb")
    return SRGB


def _to_xyz(primaries: Primaries) -> NDArray[np.float64]:
    """The matrix from linear RGB to XYZ, with the space's white adapted to D65."""
    x, y = np.reshape([*D65, *primaries], (5, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    d65, white, colors = xyz[:, 0] / y[0], xyz[:, 1] / y[1], xyz[:, 2:]
    adapted = ((_BRADFORD @ d65) / (_BRADFORD @ white))[:, None] * _BRADFORD
    return np.asarray(np.linalg.solve(_BRADFORD, adapted) @ (colors * np.linalg.solve(colors, white)))


def _light_of_levels(transfer: Transfer) -> NDArray[np.float64]:
    """Linear light for each 8-bit level, with paper white at 1. HDR highlights roll off towards it."""
    level = np.linspace(0, 1, 256)
    if isinstance(transfer, float):
        return level**transfer
    if transfer == "srgb":
        return linear_light(level)
    if transfer == "pq":
        root = level ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (
            1 / 0.1593017578
        )
    else:
        upper = (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(level < 0.5, level**2 / 3, upper) ** 1.2
    light = nits / PAPER_WHITE_NITS
    return np.where(light < 0.5, light, 1 - 0.25 / np.maximum(light, 0.5))
