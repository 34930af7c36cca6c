"""Invented surfaces: a colouring and a relief, which can be lit from any side."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels
from scripts.texture_network.chance import between

SIDE = 192
Field = NDArray[Any]  # (SIDE, SIDE)


def painted_surface(random: Generator, lights: int) -> list[Pixels]:
    """One new surface under several lights."""
    coarse = noise(random, between(random, 60, 300))
    layers = [pattern(random), pattern(random), noise(random, between(random, 2, 10)), coarse]
    # Real surfaces are uneven: each layer is stronger in some places.
    unevenness = random.uniform(0, 0.35)
    fields = np.dstack([layer * np.exp(unevenness * swell(random, 4)) for layer in layers])
    contrast = between(random, 0.02, 0.7)
    strengths = contrast * np.array([1, *(between(random, 0.1, top) for top in (1, 0.8, 0.6))])
    tints = random.uniform(0.2, 1, (4, 1)) + random.normal(size=(4, 3)) * between(random, 0.01, 0.2)
    tints += np.outer(random.normal(size=4), random.normal(size=3)) * between(random, 0.02, 0.4)
    color = between(random, 50, 210) * np.exp(random.normal(size=3) * between(random, 0.03, 0.5))
    albedo = color * np.exp((fields @ (tints * strengths[:, None])).clip(-3, 0.8))

    relief = cv2.GaussianBlur(fields @ (strengths * random.random(4)), (0, 0), 0.7)
    down, across = np.gradient(relief)
    slope = across + 1j * down
    slope *= contrast * between(random, 0.1, 2) / (np.abs(slope).mean() + 1e-6)
    ambient = random.uniform(0.1, 0.6) * np.exp(0.08 * random.normal(size=3))
    bearing, grain = random.uniform(0, 2 * np.pi), between(random, 0.2, 2.5)

    shots = []
    for _ in range(lights):
        light = between(random, 0.6, 1.4) * np.exp(1j * (bearing + random.normal()))
        shading = np.maximum(0, 1 + (slope * light).real) / np.sqrt(1 + np.abs(slope) ** 2)
        lit = albedo * (ambient + (1 - ambient) * shading[..., None])
        shots.append(
            (lit + grain * random.standard_normal(lit.shape, np.float32)).clip(0, 255).astype(np.uint8)
        )
    return shots


def pattern(random: Generator) -> Field:
    size = between(random, 3.5, 44)
    stretch = between(random, 1, 10) if random.random() < 0.35 else 1
    if random.random() < 0.5:
        field = noise(random, 2 * size, stretch)
    else:
        regular = weave(random, size) if random.random() < 0.5 else grains(random, size, min(stretch, 5))
        y, x = np.mgrid[:SIDE, :SIDE]
        x, y = ((axis + swell(random, 12) * between(random, 0.1, 2)).astype(np.float32) for axis in (x, y))
        field = cv2.remap(standard(regular), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    creased, patchy = np.abs(field), np.tanh(3 * (field - random.uniform(0, 1.3)))
    veined, spotted = np.exp(-9 * field**2), np.maximum(field, 0.5)
    field = [field, field, creased, patchy, veined, spotted][random.integers(6)]
    return standard(cv2.GaussianBlur(field, (0, 0), between(random, 0.3, 1.2)) * random.choice([-1, 1]))


def noise(random: Generator, size: float, stretch: float = 1) -> Field:
    """Either cloudy, or ripples of about one size."""
    frequency = np.hypot(np.fft.rfftfreq(SIDE) * stretch, np.fft.fftfreq(SIDE)[:, None]) * size + 1e-6
    if random.random() < 0.6:
        gain = (1 + frequency**2) ** -random.uniform(0.4, 1.3)
    else:
        gain = np.exp(-((np.log(frequency) / random.uniform(0.2, 1)) ** 2)) / np.sqrt(frequency)
    return standard(np.fft.irfft2(np.fft.rfft2(random.standard_normal((SIDE, SIDE))) * gain))


def weave(random: Generator, size: float) -> Field:
    phases = np.arange(SIDE) * (2 * np.pi / size)
    x = phases + phases[:, None] * (random.random() if random.random() < 0.4 else 0)
    warp, weft = np.sin(x), np.sin(phases[:, None] * between(random, 0.4, 1.2))
    bricks = warp * np.sign(weft) + np.abs(weft)
    kinds: list[Field] = [warp, warp + random.random() * weft, np.maximum(warp, weft), warp * weft, bricks]
    return kinds[random.integers(len(kinds))]


def grains(random: Generator, size: float, stretch: float) -> Field:
    """Ellipses dropped on one another."""
    field = np.zeros((SIDE, SIDE), np.float32)
    turn, variety, outlined = random.choice([10, 180]), random.uniform(0, 0.5), random.random() < 0.5
    for _ in range(min(1500, int(between(random, 0.2, 4) * (SIDE / size) ** 2 / stretch) + 3)):
        width = 0.75 * size * np.exp(variety * random.normal())
        ellipse = (random.uniform(0, SIDE, 2).tolist(), (width * stretch, width), random.uniform(0, turn))
        cv2.ellipse(field, ellipse, random.uniform(0.4, 1), -1)
        if outlined:
            cv2.ellipse(field, ellipse, 0, 1)
    return field


def swell(random: Generator, cells: int) -> Field:
    return standard(
        cv2.resize(random.normal(size=(cells, cells)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    )


def standard(field: Field) -> Field:
    return np.asarray((field - field.mean()) / (field.std() + 1e-6), np.float32)
