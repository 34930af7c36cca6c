"""From a patch's histogram to its visual word and binary code. scripts/local_network fits the constants.

A word is a pair of centroids: the nearest of 256 to each of the two `halves` of the patch's embedding.
The code's first 64 bits were trained to tell apart the patches that share a word, and all 96 any two.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Matrix, Vector

SHIPPED = Path(__file__).with_name("network.npz")
CENTROIDS = 256
HALF = 6  # outputs that choose one centroid
BITS = 96
WORDS = CENTROIDS**2

Codes = NDArray[np.uint64]  # (2, count): the first 64 bits, and the rest


class Network(NamedTuple):
    hidden: Matrix
    hidden_bias: Vector
    output: Matrix
    output_bias: Vector
    centroids: NDArray[np.float32]  # (2, HALF, CENTROIDS), of unit length

    def embed(self, histograms: Matrix) -> tuple[NDArray[np.float32], Codes]:
        """Each patch's two halves of unit length, as (2, count, HALF), and its code."""
        hidden = histograms @ self.hidden
        hidden += self.hidden_bias
        outputs = np.maximum(hidden, 0, out=hidden) @ self.output
        outputs += self.output_bias
        halves = outputs[:, : 2 * HALF].reshape(-1, 2, HALF).transpose(1, 0, 2)
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", halves, halves) + 1e-12)
        codes = np.zeros((len(outputs), 16), np.uint8)
        codes[:, : BITS // 8] = np.packbits(outputs[:, 2 * HALF :] > 0, axis=1)
        return halves / lengths[..., None], np.ascontiguousarray(codes.view("<u8").T)

    def words(self, halves: NDArray[np.float32]) -> NDArray[np.uint16]:
        first, second = (halves @ self.centroids).argmax(axis=2)
        return np.asarray(first * CENTROIDS + second, np.uint16)


@cache
def shipped() -> Network:
    with np.load(SHIPPED) as arrays:
        return Network(*(arrays[field].astype(np.float32) for field in Network._fields))
