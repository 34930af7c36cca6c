"""Whether two pictures differ only in size and compression. People delete files on this, so it is strict.

The limits, in levels of 0..255, lie just above what JPEG at quality 10 and crude resizing do to photos.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Pixels, Vector

BLANK = 4  # a sketch with a smaller range shows nothing that could be copied
MAX_ERROR, MAX_SKETCH_ERROR = 7, 5  # root mean square
MAX_SHIFT = 4  # of the mean
MIN_CORRELATION = 0.82  # of the fine detail
MIN_SMOOTH_SPREAD = 20  # a picture without detail needs this much contrast to be told from a blank one
MAX_LOCAL_ERROR = 1.9  # as a multiple of the local contrast
MAX_LOCAL_TINT = 12
MAX_OUTLIER = 5.5  # the worst place, as a multiple of the usual error


def sketches_allow(sketch: Vector, others: Matrix) -> NDArray[np.bool_]:
    differences = others - sketch
    near = (differences.std(axis=1) < MAX_SKETCH_ERROR) & (np.abs(differences.mean(axis=1)) < MAX_SHIFT)
    return cast(NDArray[np.bool_], near & (np.ptp(sketch) >= BLANK))


def same_picture(first: Pixels, second: Pixels) -> bool:
    if not same_shape(first, second):
        return False
    size = min(first.shape[1::-1], second.shape[1::-1])
    (luma, *chroma), (other_luma, *other_chroma) = (planes(pixels, size) for pixels in (first, second))
    luma, other_luma = blurred(luma, 1), blurred(other_luma, 1)
    error = float(np.sqrt(np.mean((luma - other_luma) ** 2)))
    details = luma - blurred(luma, 3), other_luma - blurred(other_luma, 3)
    contrast_squared = (details[0] ** 2 + details[1] ** 2) / 2
    contrast = np.sqrt(blurred(contrast_squared, 3))
    detail_agrees = np.mean(details[0] * details[1]) > MIN_CORRELATION * contrast_squared.mean()
    shading_agrees = luma.std() > max(MIN_SMOOTH_SPREAD, 12 * error)
    return bool(
        error <= MAX_ERROR
        and abs(luma.mean() - other_luma.mean()) < MAX_SHIFT
        and (detail_agrees or shading_agrees)
        and not changed_somewhere(luma - other_luma, contrast)
        and not separate_exposures(luma, details, contrast)
        and same_colours(np.dstack(chroma) - np.dstack(other_chroma), error)
    )


def same_shape(first: Pixels, second: Pixels) -> bool:
    """Resizing rounds each side to whole pixels."""
    sides = np.array([first.shape[:2], second.shape[:2]])
    return bool(abs(np.log(sides[0] / sides[1]) @ (1, -1)) <= 0.005 + 1.5 / sides.min())


def changed_somewhere(difference: Matrix, contrast: Matrix) -> bool:
    """Compression errs a little everywhere. Another word, a watermark or a blink stands out in one place."""
    errors = np.sqrt(blurred(difference**2, 1.5)) / (contrast + 4)
    sample, on_edges = errors[::3, ::3], contrast[::3, ::3] > 3
    # A drawing errs only along its lines, but a lone word or page number sets no standard for itself.
    along_lines = np.percentile(sample[on_edges], 85) if on_edges.mean() > 0.04 else 0
    usual = max(np.percentile(sample, 90), along_lines)
    return bool(errors.max() > np.clip(MAX_OUTLIER * (usual + 0.03), 0.28, MAX_LOCAL_ERROR))


def separate_exposures(luma: Matrix, details: tuple[Matrix, Matrix], contrast: Matrix) -> bool:
    """Two dark frames or blank scans may bear the same mark, but each has its own, equal grain."""
    empty = contrast < 1
    if empty.mean() < 0.6 or 50 < np.median(luma[::3, ::3]) < 200:
        return False
    errors = (details[0] - details[1]) ** 2
    if empty.mean() < 0.95 and errors[~empty].mean() > 5 * errors[empty].mean():
        return False  # grain is the same everywhere, whereas compression errs most along edges
    first, second = (detail[empty] for detail in details)
    weaker, stronger = sorted((first.std(), second.std()))
    return bool(weaker > max(0.1, stronger / 1.1) and np.mean(first * second) < 0.5 * weaker * stronger)


def same_colours(difference: NDArray[np.float32], luma_error: float) -> bool:
    """Over blocks as large as JPEG's. The more the lightness has suffered, the more the colour may."""
    blocks = [max(1, side // 16) for side in difference.shape[1::-1]]
    shifts = np.linalg.norm(cv2.resize(difference, blocks, interpolation=cv2.INTER_AREA), axis=-1)
    return bool(shifts.mean() <= min(3.2 + 0.35 * luma_error, 4.5) and shifts.max() <= MAX_LOCAL_TINT)


def planes(pixels: Pixels, size: tuple[int, ...]) -> list[Matrix]:
    """Y, Cr and Cb."""
    small = cv2.cvtColor(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)
    return [plane.astype(np.float32) for plane in cv2.split(small)]


def blurred(plane: Matrix, sigma: float) -> Matrix:
    return cast(Matrix, cv2.GaussianBlur(plane, (0, 0), sigma))
