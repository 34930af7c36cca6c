"""Remakes the constants of `fusion`, seeded and with no labels: python -m scripts.fit_fusion

A refit changes the stored vectors and the distances between them, so raise the descriptor's version
whenever the file is remade.
"""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.utils.extmath import randomized_svd

from lookalike_indexer.arrays import Matrix, Pixels, Vector
from lookalike_indexer.features.descriptor import DecodedImage, to_square
from lookalike_indexer.features.fusion import ASPECTS, SHIPPED, SIZE, Constants, Projection
from lookalike_indexer.features.fusion.blocks import PATCHES, CellMaps, describe_blocks, measure_cells
from lookalike_indexer.features.fusion.fisher import VARIANCE_FLOOR, Basis, Maps, Vocabulary
from lookalike_indexer.features.normalise import unit
from scripts.fusion_photos import training_views

SEED = 0
WORDS = 32
AXES = {"edges": 32, "surfaces": 32}
PATCHES_A_PICTURE = 40
WEIGHTS = {"edges": 1.1, "surfaces": 1.0, "layout": 0.45, "band_ratios": 0.2, "regions": 0.12}
MIXED_UNITS = ("regions",)  # blocks whose values are standardised one by one
SEARCHED_AXES = 384  # the principal axes among which the projection is sought
NOISE_FLOOR = 0.3
LARGEST_WEIGHT = 15  # five bits rank as well as eight, and compress better
WHITENING = 0.1  # 0 keeps the variances of the stored values, 0.5 makes them equal
READOUT_SIZE = 32

Blocks = Mapping[str, Matrix]  # a row for each view; rows 0 and 1 show one scene, and so on


def fit(views: Sequence[Pixels]) -> Constants:
    vocabularies = fit_vocabularies(views)
    blocks = describe_all(views, vocabularies)
    projection = fit_projection(blocks, WEIGHTS)
    stored, aspects = project_all(blocks, projection), measure_aspects(views, blocks)
    return Constants(
        vocabularies, projection, np.stack([_readout(stored, aspects[name]) for name in ASPECTS])
    )


def fit_vocabularies(views: Sequence[Pixels]) -> dict[str, Vocabulary]:
    squares = [to_square(view) for view in views[::12]]
    cells = [measure_cells(square) for square in squares]
    mirrored = [measure_cells(np.ascontiguousarray(square[:, ::-1])) for square in squares]
    return {name: _vocabulary(patches, AXES[name], cells, mirrored) for name, patches in PATCHES.items()}


def describe_all(views: Sequence[Pixels], vocabularies: Mapping[str, Vocabulary]) -> Blocks:
    described = [describe_blocks(DecodedImage(view), vocabularies) for view in views]
    return {name: np.stack([blocks[name] for blocks in described]) for name in described[0]}


def project_all(blocks: Blocks, projection: Projection) -> Matrix:
    return np.stack([projection.apply(joined) for joined in np.hstack(list(blocks.values()))])


def fit_projection(blocks: Blocks, weights: Mapping[str, float]) -> Projection:
    """Keeps the directions in which scenes differ much and two views of one scene differ little."""
    joined = np.hstack(list(blocks.values()))
    centre = joined.mean(axis=0)
    scales = np.concatenate([weights[name] / _spreads(name, block) for name, block in blocks.items()])
    joined = (joined - centre) * scales
    principal = _principal_axes(joined, SEARCHED_AXES)
    points = (joined @ principal.T).astype(np.float64)
    first, second = points[::2], points[1::2]

    noise, axes = np.linalg.eigh(np.cov(first - second, rowvar=False))
    quieting = axes / np.sqrt(noise + NOISE_FLOOR * noise.mean())
    shared = (first @ quieting).T @ (second @ quieting)
    signal, axes = np.linalg.eigh(shared + shared.T)
    signal, axes = signal[::-1][:SIZE], axes[:, ::-1][:, :SIZE]

    rows = (quieting @ axes / (signal / signal[0]) ** WHITENING).T @ principal
    steps = np.abs(rows).max(axis=1) / LARGEST_WEIGHT
    return Projection(
        centre, scales, np.rint(rows / steps[:, None]).astype(np.int8), steps.astype(np.float32)
    )


def measure_aspects(views: Sequence[Pixels], blocks: Blocks) -> dict[str, Matrix]:
    """Colour, texture and layout, each measured on its own: what `explain` estimates."""
    colors = np.stack([_color_histogram(view) for view in views])
    return {"color": colors, "texture": blocks["edges"], "layout": blocks["layout"]}


def _vocabulary(
    describe: Callable[[CellMaps], Maps], size: int, cells: Sequence[CellMaps], mirrored: Sequence[CellMaps]
) -> Vocabulary:
    random = np.random.default_rng(SEED)

    def some(patches: Maps) -> Matrix:
        values = patches.reshape(len(patches), -1)
        return values[:, random.choice(values.shape[1], PATCHES_A_PICTURE, replace=False)].T

    pairs = [
        np.concatenate([describe(a), describe(b)[:, :, ::-1]]) for a, b in zip(cells, mirrored, strict=True)
    ]
    facing, turned = np.hsplit(np.concatenate([some(pair) for pair in pairs]), 2)
    basis = _basis(facing, turned, size)
    points = np.concatenate([some(basis.coordinates(describe(each))) for each in cells])
    mixture = GaussianMixture(
        WORDS, covariance_type="diag", reg_covar=VARIANCE_FLOOR, tol=0.01, random_state=SEED
    ).fit(points)
    fitted = (mixture.weights_, mixture.means_, mixture.covariances_)
    return Vocabulary(basis, *(values.astype(np.float32) for values in fitted))


def _basis(patches: Matrix, mirrored: Matrix, size: int) -> Basis:
    """Fitted on both facings, each principal axis is either kept or negated by a mirror."""
    both = np.concatenate([patches, mirrored])
    variances, vectors = np.linalg.eigh(np.cov(both, rowvar=False))
    axes = (vectors[:, -size:] / np.sqrt(variances[-size:])).T[::-1]
    mean = both.mean(axis=0, dtype=np.float64)
    odd = np.vecdot(axes @ (patches - mean).T, axes @ (mirrored - mean).T) < 0
    axes = np.concatenate([axes[odd], axes[~odd]])
    return Basis(axes.astype(np.float32), (axes @ mean).astype(np.float32), int(odd.sum()))


def _spreads(name: str, block: Matrix) -> Vector:
    """What to divide each value by, for a block of mean squared length 1."""
    variances = block.var(axis=0)
    spreads: Vector = np.sqrt(len(variances) * variances)
    return spreads if name in MIXED_UNITS else np.full_like(variances, np.sqrt(variances.sum()))


def _principal_axes(centred: Matrix, count: int) -> Matrix:
    axes: Matrix = randomized_svd(centred, count, n_iter=2, random_state=SEED)[2]
    return axes


def _readout(stored: Matrix, aspect: Matrix) -> Matrix:
    """The least-squares estimate of an aspect's main axes."""
    centred = unit(aspect - aspect.mean(axis=0))
    targets = centred @ _principal_axes(centred, READOUT_SIZE).T
    return np.asarray(np.linalg.lstsq(stored, targets)[0].T, np.float32)


def _color_histogram(view: Pixels) -> Vector:
    lab = cv2.cvtColor(to_square(view), cv2.COLOR_RGB2Lab)
    counts = cv2.calcHist([lab], [0, 1, 2], None, [4, 11, 11], [0, 256, 40, 216, 40, 216])
    return unit(np.sqrt(counts.ravel(), dtype=np.float32))


if __name__ == "__main__":
    fit(training_views(seed=SEED)).save(SHIPPED)
