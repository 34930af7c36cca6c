"""From every stored pixel to a small 8-bit picture, a tile at a time, so that nothing is copied whole."""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookalike_indexer.imaging.readers.base import Raster

Region = tuple[int, int, int, int]  # left, top, right, bottom, in pixels
Range = tuple[float, float]  # the samples that become black and white

TILE_SIDE = 512
_READY_MODES = ("RGB", "L", "CMYK")


def size_of(raster: Raster) -> tuple[int, int]:
    return raster.size if isinstance(raster, Image.Image) else (raster.shape[1], raster.shape[0])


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
    if isinstance(raster, Image.Image) and not raster.mode.startswith(("I", "F")):
        return lambda tile: _ready(raster.crop(tile))
    span = _range_of(raster)
    return lambda tile: _ready(_as_8_bit(raster, tile, span))


def _ready(tile: Image.Image) -> Image.Image:
    if tile.has_transparency_data:
        return tile.convert("RGBA").convert("RGBa")
    if tile.mode in _READY_MODES:
        return tile
    return tile.convert("L" if tile.mode == "1" else "RGB")


def _samples(raster: Raster, tile: Region) -> NDArray[Any]:
    left, top, right, bottom = tile
    return (
        np.asarray(raster.crop(tile)) if isinstance(raster, Image.Image) else raster[top:bottom, left:right]
    )


def _as_8_bit(raster: Raster, tile: Region, span: Range | None) -> Image.Image:
    samples = scaled = _samples(raster, tile)
    if span is not None:
        black, white = span
        shades = np.nan_to_num(samples.astype(np.float64), nan=black).clip(black, white)
        scaled = ((shades - black) * (255 / (white - black)) + 0.5).astype(np.uint8)
    if scaled.ndim == 3:
        return Image.fromarray(
            cv2.cvtColor(scaled, cv2.COLOR_BGR2RGB if scaled.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
        )
    if isinstance(raster, Image.Image) and "transparency" in raster.info:
        alpha = (samples != raster.info["transparency"]) * np.uint8(255)
        return Image.fromarray(np.dstack([scaled, alpha]))
    return Image.fromarray(scaled)


def _range_of(raster: Raster) -> Range | None:
    """Files seldom say how much of a wide sample they use, so the whole picture's values tell."""
    if isinstance(raster, np.ndarray) and raster.dtype == np.uint8:
        return None
    low, high, floating = np.inf, -np.inf, False
    for tile in _tiles((0, 0, *size_of(raster)), TILE_SIDE):
        samples = _samples(raster, tile)
        if samples.ndim == 3:
            samples = samples[..., :3]
        if floating := samples.dtype.kind == "f":
            samples = samples[np.abs(samples) < 1e30]  # maps mark their gaps with NaN or a huge value
        if samples.size:
            low, high = min(low, float(samples.min())), max(high, float(samples.max()))
    for white in (1, 255) if floating else (255, 1023, 4095, 16383, 65535):
        if low >= 0 and white / 8 < high <= white:
            return 0, white
    return (low, high) if low < high else (0, 255)
