"""Sketches: tiny greyscale pictures, which rule out most pairs before a file is opened.

The coarse sketch is the one that indexing stores, less its outer ring, which a JPEG's padding can darken.
"""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.duplicates.planes import Luma
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog import duplicates
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.features.fingerprint import SKETCH, SKETCH_SIDE
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.imaging.originals import Plane

SIDE = SKETCH_SIDE - 2
FINE_SIDE = 128
FREQUENCIES = 4  # along each axis of a key
KEY_RADIUS = 4.5  # between the keys of copies, in levels of 0..255
MAX_ERROR = 6  # between the sketches of copies, root mean square
MAX_CELL_ERROR = 40

Sketches = NDArray[np.uint8]  # (count, side, side)

_COSINES = (
    np.cos(np.pi * (np.arange(SIDE) + 0.5) * np.arange(FREQUENCIES)[:, None] / SIDE) * np.sqrt(2) / SIDE
)
_COSINES[0] /= np.sqrt(2)


def read_sketches(database: Database, contents: Sequence[int]) -> tuple[Ids, Sketches]:
    """Read the coarse sketches of these contents, in order. Those without one are left out."""
    with database.read() as db:
        stored = duplicates.stored_vectors(db, SKETCH, contents)
    ids = [content for content in contents if content in stored]
    whole = np.frombuffer(b"".join(stored[content] for content in ids), np.uint8)
    return np.array(ids, np.int64), whole.reshape(-1, SKETCH_SIDE, SKETCH_SIDE)[:, 1:-1, 1:-1].copy()


def keys_of(sketches: Sketches) -> Matrix:
    """(count, 16) search keys, which no quarter turn changes. Their distance is at most the sketches'.

    A turn only swaps the cosine coefficients about the diagonal and changes their signs.
    """
    sizes = np.abs(_COSINES @ sketches @ _COSINES.T)
    swapped = sizes.transpose(0, 2, 1)
    keys = np.where(np.tri(FREQUENCIES, dtype=bool), np.maximum(sizes, swapped), np.minimum(sizes, swapped))
    return cast(Matrix, keys.reshape(-1, FREQUENCIES**2).astype(np.float32))


def likely_turns(first: Plane, second: Plane) -> list[int]:
    """The turns of the second that may lay it over the first. A symmetric picture has several."""
    errors = [float(np.std(np.rot90(second, turns) - first.astype(np.float32))) for turns in range(4)]
    return sorted(
        (turns for turns in range(4) if errors[turns] <= 1.5 * min(errors) + 0.3), key=errors.__getitem__
    )


def fine_sketch(luma: Luma) -> Plane:
    """Reduce a picture to `FINE_SIDE` cells a side.

    The cells overlap. At a hard edge between cells, resizing would move ink from one to the next.
    """
    while min(luma.size) >= 8 * FINE_SIDE and not (luma.size[0] % 2 or luma.size[1] % 2):
        luma = luma.half
    thirds = luma.resized((3 * FINE_SIDE, 3 * FINE_SIDE), cv2.INTER_AREA).plane
    return np.ascontiguousarray(cv2.GaussianBlur(thirds, (5, 5), 1.2)[1::3, 1::3], np.uint8)


def errors_from(sketch: Plane, sketches: Sketches, rows: Ids, limits: Matrix) -> Matrix:
    """The mean squared difference from each of some sketches, at the best turn.

    It is infinite where, at every turn, some cell differs by more than that row's limit.
    """
    turned = np.stack([np.rot90(sketch, turns) for turns in range(4)])
    lines = 1 if sketch.size < 1024 else len(sketch)  # a small sketch is compared in one stretch
    return _errors(turned.reshape(4, lines, -1), sketches.reshape(len(sketches), lines, -1), rows, limits)


@kernel
def _errors(turned: Sketches, sketches: Sketches, rows: Ids, limits: Matrix) -> Matrix:
    _, lines, length = turned.shape
    errors = np.full(len(rows), np.inf, np.float32)
    for turn in range(4):
        first = 0  # look-alikes differ in the same place, so start at the line that last differed
        for index in range(len(rows)):
            total = 0.0
            for step in range(lines):
                line = (first + step) % lines
                ours, theirs = turned[turn, line], sketches[rows[index], line]
                squares, worst = np.int32(0), np.int32(0)
                for cell in range(length):
                    difference = np.int32(np.int32(ours[cell]) - np.int32(theirs[cell]))
                    square = np.int32(difference * difference)
                    squares, worst = np.int32(squares + square), max(worst, square)
                total += squares
                if worst > limits[index] ** 2:
                    first, total = line, np.inf
                    break
            errors[index] = min(errors[index], total / (lines * length))
    return errors
