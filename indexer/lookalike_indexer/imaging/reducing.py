"""Reduce a decoded file to a small 8-bit picture, a tile at a time, so that nothing is copied whole."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookalike_indexer.imaging.readers.base import Array, Raster

Region = tuple[int, int, int, int]  # left, top, right, bottom, in pixels
Range = tuple[float, float]  # the samples that become black and white

TILE_SIDE = 512
HDR_HEADROOM = 16  # float colour up to this bright has highlights beyond white, not another scale
_READY_MODES = ("RGB", "L", "CMYK")


def size_of(raster: Raster) -> tuple[int, int]:
    if isinstance(raster, Image.Image):
        return raster.size
    return raster.samples.shape[1], raster.samples.shape[0]


def reduce(raster: Raster, region: Region, factor: int) -> Image.Image:
    """The region, averaged over squares of `factor` pixels, as L, RGB, CMYK or RGBa.

    RGBa is multiplied by its alpha, so that hidden colours never seep into visible ones.
    """
    if isinstance(raster, Image.Image) and raster.mode in _READY_MODES and "transparency" not in raster.info:
        whole = factor == 1 and region == (0, 0, *raster.size)
        return raster if whole else raster.reduce(factor, region)
    read = _tile_reader(raster)
    left, top, right, bottom = region
    reduced = None
    for tile in _tiles(region, factor * max(1, TILE_SIDE // factor)):
        part = read(tile).reduce(factor)
        if tile == region:
            return part
        if reduced is None:
            reduced = Image.new(part.mode, (-((left - right) // factor), -((top - bottom) // factor)))
        reduced.paste(part, ((tile[0] - left) // factor, (tile[1] - top) // factor))
    assert reduced is not None
    return reduced


def _tiles(region: Region, side: int) -> Iterator[Region]:
    left, top, right, bottom = region
    for y in range(top, bottom, side):
        for x in range(left, right, side):
            yield x, y, min(x + side, right), min(y + side, bottom)


def _tile_reader(raster: Raster) -> Callable[[Region], Image.Image]:
    span = range_of(raster)
    if isinstance(raster, Image.Image) and span is None:
        return lambda tile: _ready(raster.crop(tile))
    return lambda tile: _ready(_as_8_bit(raster, tile, span))


def _ready(tile: Image.Image) -> Image.Image:
    if tile.has_transparency_data:
        return tile.convert("RGBA").convert("RGBa")
    if tile.mode in _READY_MODES:
        return tile
    return tile.convert("L" if tile.mode == "1" else "RGB")


def _samples(raster: Raster, tile: Region) -> NDArray[Any]:
    left, top, right, bottom = tile
    if isinstance(raster, Image.Image):
        return np.asarray(raster.crop(tile))
    return raster.samples[top:bottom, left:right]


def _as_8_bit(raster: Raster, tile: Region, span: Range | None) -> Image.Image:
    samples = scaled = _samples(raster, tile)
    if span is not None:
        black, white = span
        shades = np.nan_to_num(samples.astype(np.float64), nan=black).clip(black, white)
        scaled = ((shades - black) * (255 / (white - black)) + 0.5).astype(np.uint8)
    if isinstance(raster, Image.Image) and "transparency" in raster.info:
        alpha = (samples != raster.info["transparency"]) * np.uint8(255)
        return Image.fromarray(np.dstack([scaled, alpha]))
    return Image.fromarray(scaled)


def range_of(raster: Raster) -> Range | None:
    """The samples that stand for black and white. None for a picture that is in 8 bits already.

    Colour takes the range that its file states, and floats run from 0 to 1. Grey may be an instrument's
    12 bits in a 16-bit file, or heights, so it is scaled to its values where it would otherwise be black.
    """
    first = _samples(raster, (0, 0, 1, 1))
    if first.dtype.itemsize == 1 and (isinstance(raster, Image.Image) or raster.white == 255):
        return None
    is_color = first.ndim == 3 and first.shape[2] >= 3
    white = raster.white if isinstance(raster, Array) else None
    if white and (is_color or white not in (2**16 - 1, 2**32 - 1)):
        return 0, white
    low, high = extremes(raster)
    if first.dtype.kind == "f":
        if is_color and high <= HDR_HEADROOM:
            return 0, 1
        whites = {1: 1 / 16, 255: 31}
    else:
        whites = {255: 31, 1023: 255, 4095: 1023, 65535: 4095}
    for white, least in whites.items():
        if low >= 0 and least < high <= white:
            return 0, white
    return (low, high) if low < high else (0, 255)


def extremes(raster: Raster) -> Range:
    """The lowest and the highest sample, leaving out alpha."""
    low, high = np.inf, -np.inf
    for tile in _tiles((0, 0, *size_of(raster)), TILE_SIDE):
        samples = _samples(raster, tile)
        if samples.ndim == 3:
            samples = samples[..., : 1 if samples.shape[2] == 2 else 3]
        if samples.dtype.kind == "f":
            samples = samples[np.abs(samples) < np.float64(1e30)]  # maps mark gaps with NaN or a huge value
        if samples.size:
            low, high = min(low, float(samples.min())), max(high, float(samples.max()))
    return low, high
