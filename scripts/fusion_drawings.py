"""Random drawings, so that `fusion` is fitted on flat colour, lettering and noise as well as on photos."""

import string

import cv2
import numpy as np

from lookalike_indexer.arrays import Pixels


def drawing(random: np.random.Generator, side: int) -> Pixels:
    canvas = _background(random, side)
    for _ in range(random.choice([0, 1, 2, 4, 8, 20])):
        _draw_shape(canvas, random)
    if random.random() < 0.25:
        _write(canvas, random)
    return canvas


def _background(random: np.random.Generator, side: int) -> Pixels:
    """Paper, one colour, or a grid of random colours that runs from a wash to pure noise."""
    luck = random.random()
    if luck < 0.25:
        return np.full((side, side, 3), random.choice([0, 255, 255]), np.uint8)
    cells = 1 if luck < 0.6 else random.choice([2, 2, 4, 16, 64, side // 2, side])
    grid = random.integers(0, 256, (cells, cells, 3), np.uint8)
    blending = cv2.INTER_LINEAR if random.random() < 0.6 else cv2.INTER_NEAREST
    return np.asarray(cv2.resize(grid, (side, side), interpolation=blending), np.uint8)


def _draw_shape(canvas: Pixels, random: np.random.Generator) -> None:
    corners = random.integers(0, len(canvas), (3, 2), np.int32)
    first, second = corners[:2].tolist()
    color, stroke = random.integers(0, 256, 3).tolist(), int(random.choice([cv2.FILLED, cv2.FILLED, 3]))
    match random.integers(3):
        case 0:
            cv2.rectangle(canvas, first, second, color, stroke)
        case 1:
            cv2.circle(canvas, first, second[0] // 3, color, stroke, cv2.LINE_AA)
        case _:
            cv2.drawContours(canvas, [corners], 0, color, stroke, cv2.LINE_AA)


def _write(canvas: Pixels, random: np.random.Generator) -> None:
    height = int(random.integers(8, 50))
    ink = [0 if canvas.mean() > 110 else 255] * 3
    for y in range(2 * height, random.integers(len(canvas) // 3, len(canvas)), height):
        line = "".join(random.choice(list(string.ascii_lowercase + " " * 6), random.integers(5, 70)))
        cv2.putText(canvas, line, (10, y), cv2.FONT_HERSHEY_SIMPLEX, height / 40, ink, 1, cv2.LINE_AA)
