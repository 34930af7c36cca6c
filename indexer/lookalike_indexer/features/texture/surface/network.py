"""A small network that weighs the statistics by what stays the same between photos of one surface."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from lookalike_indexer.arrays import Matrix, Vector

PATTERN_SIZE = 77

# Made by `python -m scripts.texture_network`.
WEIGHTS_FILE = files(__package__) / "network.npz"


class Weights(NamedTuple):
    usual: Vector  # each statistic's mean
    directions: Matrix  # Fisher's discriminants
    direct: Matrix
    hidden: Matrix
    bias: Vector
    output: Matrix


def pattern_of(statistics: Vector) -> Vector:
    """Map a view's statistics to its pattern: 77 values of unit length."""
    weights = _weights()
    reduced = (statistics - weights.usual) @ weights.directions
    pattern = (
        reduced @ weights.direct + np.maximum(reduced @ weights.hidden + weights.bias, 0) @ weights.output
    )
    return np.asarray(pattern / np.linalg.norm(pattern))


@cache
def _weights() -> Weights:
    with WEIGHTS_FILE.open("rb") as file, np.load(file) as arrays:
        return Weights(**{name: array.astype(np.float32) for name, array in arrays.items()})
