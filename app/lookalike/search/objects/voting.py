"""Shortlist images by how many of their hits agree on one turn, zoom and shift."""

import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.postings import NO_HIT, Hits
from lookalike_indexer.arrays import Ids, Matrix, Vector
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.local.record import FINEST_SIGMA

SPREAD = 18  # bits: a hit's weight falls as a Gaussian of its distance, and with its rank
UPRIGHT = 2.0  # a factor: most things are photographed upright, so such hits are less often chance
SEEDS = 12  # hits of one image that are each tried as the true one

# The columns of a table of hits. (X, Y) is the query's keypoint, and (U, V) the stored one.
# COS and SIN are of the turn between them, times ZOOM.
X, Y, U, V, COS, SIN, ZOOM, WEIGHT = range(8)


def shortlist(hits: Hits, frames: Matrix) -> tuple[Ids, Vector]:
    """Images with two or more hits that agree, and their votes; best first."""
    rows, ranks = np.nonzero(hits.distances != NO_HIT)
    distances = hits.distances[rows, ranks]
    # Sorting by image, then by distance, is one sort of packed numbers.
    keys = hits.ids[rows, ranks].astype(np.int64) << 30 | distances.astype(np.int64) << 24
    keys = np.sort(keys | rows * hits.ids.shape[1] + ranks)
    weights = np.exp(-np.square(np.arange(64) / SPREAD))[:, None] / np.arange(1, hits.ids.shape[1] + 1)
    votes = _votes(keys, hits.poses, frames, weights.astype(np.float32))
    found = np.flatnonzero(votes)
    found = found[np.argsort(-votes[found], kind="stable")]
    return keys[found] >> 30, votes[found]


@kernel
def _votes(keys: Ids, poses: NDArray[np.uint16], frames: Matrix, weights: Matrix) -> Vector:
    """Count each image's votes, and give them at the position of its first hit in `keys`."""
    votes = np.zeros(len(keys), np.float32)
    pairs = np.empty((len(keys), WEIGHT + 1), np.float32)
    query_voted_in, stored_voted_in = np.zeros(len(frames), np.int64), np.zeros(2**16, np.int32)
    start = trial = 0
    for end in range(1, len(keys) + 1):
        if end < len(keys) and keys[end] >> 30 == keys[start] >> 30:
            continue
        first, start = start, end
        if end - first < 2:
            continue
        for hit in range(first, end):
            row, rank = divmod(keys[hit] & 0xFFFFFF, poses.shape[1])
            pose = np.int64(poses[row, rank])  # packed by `record.invert`
            zoom = FINEST_SIGMA * 2.0 ** (((pose >> 5 & 7) + 1.5) / 2) / frames[row, 2]
            turn = ((pose & 31) + 0.44) * np.pi / 16 - frames[row, 3]
            pairs[hit, X], pairs[hit, Y] = frames[row, 0], frames[row, 1]
            pairs[hit, U], pairs[hit, V] = (pose >> 12) / 16, (pose >> 8 & 15) / 16
            pairs[hit, COS], pairs[hit, SIN] = zoom * np.cos(turn), zoom * np.sin(turn)
            pairs[hit, ZOOM], pairs[hit, WEIGHT] = zoom, weights[keys[hit] >> 24 & 63, rank]
        for seed in range(first, min(end, first + SEEDS)):
            trial += 1
            total, strongest = 0.0, 0.0
            for hit in range(first, end):
                if _agree(pairs, seed, hit):
                    row, rank = divmod(keys[hit] & 0xFFFFFF, poses.shape[1])
                    # Each keypoint of either picture votes once, however often a pattern repeats.
                    if query_voted_in[row] != trial and stored_voted_in[poses[row, rank]] != trial:
                        query_voted_in[row] = stored_voted_in[poses[row, rank]] = trial
                        total += pairs[hit, WEIGHT]
                        strongest = max(strongest, pairs[hit, WEIGHT])
            upright = pairs[seed, COS] > 0.85 * pairs[seed, ZOOM]
            votes[first] = max(votes[first], (total - strongest) * (UPRIGHT if upright else 1))
    return votes


@subroutine
def _agree(pairs: Matrix, a: int, b: int) -> bool:
    """Whether two hits imply about the same turn, zoom and shift."""
    zooms = pairs[a, ZOOM] * pairs[b, ZOOM]
    if pairs[a, COS] * pairs[b, COS] + pairs[a, SIN] * pairs[b, SIN] < 0.8 * zooms:
        return False
    if max(pairs[a, ZOOM], pairs[b, ZOOM]) ** 2 > 1.9 * zooms:
        return False
    cos, sin = (pairs[a, COS] + pairs[b, COS]) / 2, (pairs[a, SIN] + pairs[b, SIN]) / 2
    dx, dy = pairs[b, X] - pairs[a, X], pairs[b, Y] - pairs[a, Y]
    du, dv = pairs[b, U] - pairs[a, U], pairs[b, V] - pairs[a, V]
    error = (cos * dx - sin * dy - du) ** 2 + (sin * dx + cos * dy - dv) ** 2
    return bool(error < 0.07**2 + 0.35**2 * (du * du + dv * dv))
