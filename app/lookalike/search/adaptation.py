"""A view of unit vectors fitted to one collection, with no labels, for phase two.

Nearest neighbours mostly show the same kind of thing, so the directions in which they differ matter
little here, and are damped. What all of the collection shares is taken away.
"""

import numpy as np

from lookalike.search.method import Fit, Fitted
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.features.normalise import unit

FEWEST = 200  # in a smaller collection too few neighbours are true matches
SAMPLE = 2500  # every pair of them is compared
NEIGHBOURS = 2
SIZE = 96
EMPHASIS = 0.15  # on the directions along which the collection spreads most


def adaptation_of(descriptor: Descriptor) -> Fit:
    return Fit(descriptor, fit_adaptation, sample=SAMPLE)


def fit_adaptation(sample: Matrix, _clusters: int = 0) -> Fitted:
    """Empty for a small collection."""
    if len(sample) < FEWEST:
        return {}
    centre = sample.mean(axis=0)
    centred = sample - centre

    steps = _steps_to_neighbours(centred)
    noise, directions = np.linalg.eigh(steps.T @ steps)
    caution = 1 + FEWEST / len(sample)
    damping = directions / np.sqrt(noise + caution * noise.mean() + 1e-3)

    damped = centred @ damping
    spread, directions = np.linalg.eigh(damped.T @ damped)
    axes = damping @ directions[:, -SIZE:] * np.abs(spread[-SIZE:]) ** EMPHASIS
    return {"axes": axes, "origin": centre @ axes}


def adapted(vectors: Matrix, adaptation: Fitted) -> Matrix:
    return unit(vectors @ adaptation["axes"] - adaptation["origin"]) if adaptation else vectors


def _steps_to_neighbours(points: Matrix) -> Matrix:
    directions = unit(points)
    cosines = directions @ directions.T
    rows = nearest = np.arange(len(points))
    steps = []
    for _ in range(NEIGHBOURS):
        cosines[rows, nearest] = -np.inf
        nearest = cosines.argmax(axis=1)
        steps.append(points[nearest] - points)
    return np.concatenate(steps)
