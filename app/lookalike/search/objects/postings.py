"""Look up a query's keypoints in the inverted index."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.search.method import Postings
from lookalike.search.objects.instructions import bit_count, prefetch
from lookalike_indexer.arrays import Ids
from lookalike_indexer.features.kernel import kernel, subroutine

MAX_DISTANCE = 17  # bits of 64; a keypoint any further is no hit
NO_HIT = 255
# In a large collection, a keypoint's further words are left out once so many entries have been read.
MIN_PROBES, MAX_ENTRIES = 3, 8000
BUFFER_SIZE = 128  # entries that are gathered before the best of them are kept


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
        offsets, ids, stored, poses = map(_read_only, lists)
        _scan(offsets, ids, stored, poses, _read_only(allowed), words, np.ascontiguousarray(codes), keys)
    return Hits((keys >> 16).astype(np.uint32), (keys >> 48).astype(np.uint8), keys.astype(np.uint16))


def _read_only(array: Any) -> NDArray[Any]:
    """A read-only view, so that mapped and ordinary arrays share one compiled kernel."""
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
    """Merge one segment's hits into `keys`, whose rows stay sorted. A key packs distance, id and pose."""
    last = keys.shape[1] - 1
    near, counts = np.empty(BUFFER_SIZE, np.int64), np.empty(MAX_DISTANCE + 1, np.int64)
    address = np.int64(codes.ctypes.data)
    for row in range(len(words)):
        code, found, scanned = wanted[row], int(np.int64(0)), 0
        limit = min(MAX_DISTANCE, keys[row, last] >> 48)
        for probe in range(words.shape[1]):
            if probe >= MIN_PROBES and scanned > MAX_ENTRIES:
                break
            # Waiting for memory is the cost, so the next row's list is prefetched while this one is read.
            ahead = np.int64(words[min(row + 1, len(words) - 1), probe])
            for entry in range(offsets[ahead], min(offsets[ahead + 1], offsets[ahead] + 128), 8):
                prefetch(address + 8 * entry)
            word = np.int64(words[row, probe])
            scanned += offsets[word + 1] - offsets[word]
            for entry in range(offsets[word], offsets[word + 1]):
                distance = bit_count(codes[np.uint64(entry)] ^ code)
                near[np.uint64(found)] = distance << 48 | entry
                found += distance <= limit  # with no branch to guess wrongly
                if found == BUFFER_SIZE:
                    limit, found = _insert_best(near, found, counts, ids, poses, allowed, keys, row), 0
        _insert_best(near, found, counts, ids, poses, allowed, keys, row)


@subroutine
def _insert_best(
    near: Ids,
    found: int,
    counts: Ids,
    ids: NDArray[np.uint32],
    poses: NDArray[np.uint16],
    allowed: NDArray[np.bool_],
    keys: NDArray[np.int64],
    row: int,
) -> int:
    """Put the best of these entries in a row of `keys`, and give the distance that others must now beat.

    They are taken nearest first, so that few ids and poses are ever read.
    """
    last, done = keys.shape[1] - 1, -1
    for distance in range(len(counts)):
        counts[distance] = 0
    for index in range(found):
        counts[near[index] >> 48] += 1
    while done < min(MAX_DISTANCE, keys[row, last] >> 48):
        reach, enough = done + 1, counts[done + 1]
        while enough <= last and reach < MAX_DISTANCE:
            reach += 1
            enough += counts[reach]
        for index in range(found):
            distance, entry = near[index] >> 48, near[index] & (2**48 - 1)
            if done < distance <= reach and allowed[ids[entry]]:
                key, at = distance << 48 | np.int64(ids[entry]) << 16 | np.int64(poses[entry]), last
                if key < keys[row, last]:
                    while at and keys[row, at - 1] > key:
                        keys[row, at] = keys[row, at - 1]
                        at -= 1
                    keys[row, at] = key
        done = reach
    return int(min(MAX_DISTANCE, keys[row, last] >> 48))
