"""Look up a query's keypoints in the inverted index."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.search.method import Postings
from lookalike.search.objects.hamming import bit_count
from lookalike_indexer.arrays import Ids
from lookalike_indexer.features.kernel import kernel

MAX_DISTANCE = 19  # bits of 64; a keypoint any further is no hit
NO_HIT = 255


class Hits(NamedTuple):
    """(query keypoints, count) each: nearest first, ties by id. Unused places have the distance `NO_HIT`."""

    ids: NDArray[np.uint32]
    distances: NDArray[np.uint8]
    poses: NDArray[np.uint16]


def nearest(
    segments: Sequence[Postings], words: NDArray[np.uint16], codes: NDArray[np.uint64], count: int
) -> Hits:
    """For each code, the `count` nearest entries among those with any of its row of `words`."""
    keys = np.full((len(codes), count), NO_HIT << 48, np.int64)
    for lists, allowed in segments:
        _scan(*map(_read_only, (*lists, allowed)), words, np.ascontiguousarray(codes), keys)
    return Hits((keys >> 16).astype(np.uint32), (keys >> 48).astype(np.uint8), keys.astype(np.uint16))


def _read_only(array: NDArray[np.generic]) -> NDArray[np.generic]:
    """Mapped and ordinary arrays then share one compiled kernel."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _scan(
    offsets: Ids,
    ids: NDArray[np.uint32],
    codes: NDArray[np.uint64],
    poses: NDArray[np.uint16],
    allowed: NDArray[np.bool_],
    words: NDArray[np.uint16],
    wanted: NDArray[np.uint64],
    keys: NDArray[np.int64],
) -> None:
    """Keep each row of `keys` sorted: distance, id and pose, packed so that the least is the best."""
    last = keys.shape[1] - 1
    for row in range(len(words)):
        code, limit = wanted[row], min(MAX_DISTANCE, keys[row, last] >> 48)
        for probe in range(words.shape[1]):
            word = np.int64(words[row, probe])
            for entry in range(np.uint64(offsets[word]), np.uint64(offsets[word + 1])):
                distance = bit_count(codes[entry] ^ code)
                if distance > limit or not allowed[ids[entry]]:
                    continue
                key = distance << 48 | np.int64(ids[entry]) << 16 | np.int64(poses[entry])
                if key < keys[row, last]:
                    at = last
                    while at and keys[row, at - 1] > key:
                        keys[row, at] = keys[row, at - 1]
                        at -= 1
                    keys[row, at] = key
                    limit = min(limit, keys[row, last] >> 48)
