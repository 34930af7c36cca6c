"""Another photo of the same surface: another part, angle, distance, focus, light and camera."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lookalike_indexer.arrays import Pixels
from scripts.texture_network.chance import between


def shoot(random: Generator, surface: Pixels, side: int) -> Pixels:
    return expose(random, soften(random, frame(random, surface, side)))


def frame(random: Generator, surface: Pixels, side: int) -> NDArray[Any]:
    zoom = between(random, 0.8, 1.2)
    square_on = random.random() < 0.4
    angle = 90 * int(random.integers(4)) if square_on else random.uniform(0, 360)
    needed = min(len(surface), int(np.ceil(side / zoom * (1 if square_on else 1.3))))
    top, left = random.integers(0, len(surface) - needed + 1, 2)
    part = surface[top : top + needed, left : left + needed]
    scaled = cv2.resize(
        part, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 0.9 else cv2.INTER_CUBIC
    )

    warp = cv2.getRotationMatrix2D((0, 0), angle, 1)
    if random.random() < 0.3:
        warp[0] *= random.uniform(0.8, 1.2)  # seen at a slant
    warp[:, 2] = np.round((side - 1) / 2 - warp[:, :2].sum(axis=1) * (len(scaled) - 1) / 2)
    interpolation = cv2.INTER_LINEAR if random.random() < 0.5 else cv2.INTER_CUBIC
    return cv2.warpAffine(scaled, warp, (side, side), flags=interpolation, borderMode=cv2.BORDER_REFLECT)


def soften(random: Generator, pixels: NDArray[Any]) -> NDArray[Any]:
    draw = random.random()
    if draw < 0.25:
        zoom = random.uniform(0.65, 0.9)
        small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return cv2.resize(small, pixels.shape[:2], interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 1.2)) if draw < 0.37 else pixels


def expose(random: Generator, pixels: NDArray[Any]) -> Pixels:
    ramp = np.linspace(-0.06, 0.06, len(pixels))
    falloff = ramp * random.normal() + ramp[:, None] * random.normal()
    gain = np.exp(0.17 * random.normal() + 0.05 * random.normal(size=3) + falloff[..., None])
    mean = pixels.mean() + 1
    exposed = mean * (pixels / mean) ** np.exp(0.1 * random.normal()) * gain
    if random.random() < 0.15:
        exposed += random.normal(0, random.uniform(0, 3), exposed.shape)
    pixels = np.asarray(np.rint(exposed).clip(0, 255), np.uint8)
    if random.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 96))]
        return np.asarray(cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR))
    return pixels
