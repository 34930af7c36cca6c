"""Shortlist images by how many of their hits agree on one turn, zoom and shift."""

import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.postings import NO_HIT, Hits
from lookalike_indexer.arrays import Ids, Matrix, Vector
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.local.record import FINEST_SIGMA

SPREAD = 18  # bits: a hit's weight falls as a Gaussian of its distance, and with its rank
UPRIGHT = 2.0  # most things are photographed the right way up, so such hits are less often chance
SEEDS = 12  # hits of one image that are each tried as the true one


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
    pairs = np.empty((len(keys), 8), np.float32)
    voter, target = np.zeros(len(frames), np.int64), np.zeros(2**16, np.int32)
    start = ballot = 0
    for end in range(1, len(keys) + 1):
        if end < len(keys) and keys[end] >> 30 == keys[start] >> 30:
            continue
        first, start = start, end
        if end - first < 2:
            continue
        for hit in range(first, end):
            row, rank = divmod(keys[hit] & 0xFFFFFF, poses.shape[1])
            pose = np.int64(poses[row, rank])
            zoom = FINEST_SIGMA * 2.0 ** (((pose >> 5 & 7) + 1.5) / 2) / frames[row, 2]
            turn = ((pose & 31) + 0.44) * np.pi / 16 - frames[row, 3]
            pairs[hit, 0], pairs[hit, 1] = frames[row, 0], frames[row, 1]
            pairs[hit, 2], pairs[hit, 3] = (pose >> 12) / 16, (pose >> 8 & 15) / 16
            pairs[hit, 4], pairs[hit, 5] = zoom * np.cos(turn), zoom * np.sin(turn)
            pairs[hit, 6], pairs[hit, 7] = zoom, weights[keys[hit] >> 24 & 63, rank]
        for seed in range(first, min(end, first + SEEDS)):
            ballot += 1
            total, strongest = 0.0, 0.0
            for hit in range(first, end):
                if _agree(pairs, seed, hit):
                    row, rank = divmod(keys[hit] & 0xFFFFFF, poses.shape[1])
                    # Each keypoint of either picture votes once, however often a pattern repeats.
                    if voter[row] != ballot and target[poses[row, rank]] != ballot:
                        voter[row] = target[poses[row, rank]] = ballot
                        total += pairs[hit, 7]
                        strongest = max(strongest, pairs[hit, 7])
            upright = pairs[seed, 4] > 0.85 * pairs[seed, 6]
            votes[first] = max(votes[first], (total - strongest) * (UPRIGHT if upright else 1))
    return votes


@subroutine
def _agree(pairs: Matrix, a: int, b: int) -> bool:
    """Whether two hits imply about the same turn, zoom and shift."""
    zooms = pairs[a, 6] * pairs[b, 6]
    if pairs[a, 4] * pairs[b, 4] + pairs[a, 5] * pairs[b, 5] < 0.8 * zooms:
        return False
    if max(pairs[a, 6], pairs[b, 6]) ** 2 > 1.9 * zooms:
        return False
    cos, sin = (pairs[a, 4] + pairs[b, 4]) / 2, (pairs[a, 5] + pairs[b, 5]) / 2
    dx, dy = pairs[b, 0] - pairs[a, 0], pairs[b, 1] - pairs[a, 1]
    du, dv = pairs[b, 2] - pairs[a, 2], pairs[b, 3] - pairs[a, 3]
    error = (cos * dx - sin * dy - du) ** 2 + (sin * dx + cos * dy - dv) ** 2
    return bool(error < 0.07**2 + 0.35**2 * (du * du + dv * dv))
