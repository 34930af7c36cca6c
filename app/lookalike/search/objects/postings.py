"""The inverted index: for each visual word, the stored keypoints that have it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.hamming import bit_count
from lookalike_indexer.arrays import Ids
from lookalike_indexer.features.kernel import kernel
from lookalike_indexer.features.local.network import WORDS
from lookalike_indexer.features.local.record import KEYPOINT, Record

MAX_DISTANCE = 19  # bits of 64; a keypoint any further is no hit
NO_HIT = 255

Mask = NDArray[np.bool_]  # by image id; an id beyond its end is left out


class Hits(NamedTuple):
    """(query keypoints, count) each: nearest first, ties by id. Unused places have the distance `NO_HIT`."""

    ids: NDArray[np.uint32]
    distances: NDArray[np.uint8]
    poses: NDArray[np.uint16]

    @classmethod
    def merge(cls, parts: Sequence["Hits"]) -> "Hits":
        if len(parts) == 1:
            return parts[0]
        keys = np.hstack([_key(*(column.astype(np.int64) for column in part)) for part in parts])
        return cls.of(np.sort(keys, axis=1)[:, : parts[0].ids.shape[1]])

    @classmethod
    def of(cls, keys: NDArray[np.int64]) -> "Hits":
        return cls((keys >> 16).astype(np.uint32), (keys >> 48).astype(np.uint8), keys.astype(np.uint16))


class Postings(NamedTuple):
    """Entries sorted by word, 14 bytes each. The arrays are never changed, and may be mapped from a file."""

    offsets: NDArray[np.int64]  # where each word's entries start, and where the last one's end
    codes: NDArray[np.uint64]  # the first half of each keypoint's code
    ids: NDArray[np.uint32]
    poses: NDArray[np.uint16]  # from the highest bits: x 4, y 4, scale 3, angle 5

    @classmethod
    def build(cls, ids: Ids | Sequence[int], records: Sequence[bytes]) -> "Postings":
        each = [Record.from_bytes(record).keypoints for record in records]
        keypoints = np.frombuffer(b"".join(map(np.ndarray.tobytes, each)), KEYPOINT)
        words = np.ascontiguousarray(keypoints["word"])
        x, y = (((keypoints[axis] >> 11) + 8).clip(0, 15).astype(np.uint16) for axis in "xy")
        scale = ((keypoints["scale"] >> 4).clip(1, 8) - 1).astype(np.uint16)
        poses = x << 12 | y << 8 | scale << 5 | keypoints["angle"] >> 3
        owners = np.repeat(np.asarray(ids, np.uint32), [len(one) for one in each])
        order = np.argsort(words, kind="stable")
        offsets = np.concatenate([[0], np.bincount(words, minlength=WORDS).cumsum()])
        return cls(offsets, keypoints["code"][order, 0], owners[order], poses[order])

    @classmethod
    def merge(cls, parts: Sequence["Postings"], keep: Sequence[Mask | None] | None = None) -> "Postings":
        """All the parts' entries or, for a part that has a mask in `keep`, those of the images in it."""
        masks = [_EVERY if mask is None else _padded(mask) for mask in keep or [None] * len(parts)]
        offsets = np.zeros(WORDS + 1, np.int64)
        for part, mask in zip(parts, masks, strict=True):
            _count_kept(*_read_only(part.offsets, part.ids), mask, offsets[1:])
        total = offsets.cumsum(out=offsets)[-1]
        merged = cls(
            offsets, np.empty(total, np.uint64), np.empty(total, np.uint32), np.empty(total, np.uint16)
        )
        ends = offsets[:-1].copy()
        for part, mask in zip(parts, masks, strict=True):
            _copy_kept(*_read_only(*part), mask, ends, *merged[1:])
        return merged

    def nearest(
        self, words: NDArray[np.uint16], codes: NDArray[np.uint64], count: int, allowed: Mask | None = None
    ) -> Hits:
        """For each code, the `count` nearest entries among those with any of its row of `words`."""
        keys = np.full((len(codes), count), NO_HIT << 48, np.int64)
        _scan(*_read_only(*self), words, codes, _EVERY if allowed is None else _padded(allowed), keys)
        return Hits.of(keys)


# Kernels take the last value of a mask for every id beyond it.
_EVERY = np.ones(1, np.bool_)


def _padded(mask: Mask) -> Mask:
    return np.append(mask, False)


def _read_only(*arrays: NDArray[np.generic]) -> list[NDArray[np.generic]]:
    """Mapped and ordinary arrays then share one compiled kernel."""
    views = [np.asarray(array).view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return views


def _key(ids: Ids, distances: Ids, poses: Ids) -> Ids:
    return distances << 48 | ids << 16 | poses


@kernel
def _count_kept(offsets: Ids, ids: NDArray[np.uint32], mask: Mask, counts: Ids) -> None:
    for word in range(WORDS):
        for entry in range(offsets[word], offsets[word + 1]):
            counts[word] += mask[min(ids[entry], len(mask) - 1)]


@kernel
def _copy_kept(
    offsets: Ids,
    codes: NDArray[np.uint64],
    ids: NDArray[np.uint32],
    poses: NDArray[np.uint16],
    mask: Mask,
    ends: Ids,
    to_codes: NDArray[np.uint64],
    to_ids: NDArray[np.uint32],
    to_poses: NDArray[np.uint16],
) -> None:
    for word in range(WORDS):
        for entry in range(offsets[word], offsets[word + 1]):
            if mask[min(ids[entry], len(mask) - 1)]:
                at = ends[word]
                to_codes[at], to_ids[at], to_poses[at] = codes[entry], ids[entry], poses[entry]
                ends[word] += 1


@kernel
def _scan(
    offsets: Ids,
    codes: NDArray[np.uint64],
    ids: NDArray[np.uint32],
    poses: NDArray[np.uint16],
    words: NDArray[np.uint16],
    wanted: NDArray[np.uint64],
    mask: Mask,
    keys: NDArray[np.int64],
) -> None:
    """Keep each row of `keys` sorted: distance, id and pose, packed so that the least is the best."""
    last = keys.shape[1] - 1
    for row in range(len(words)):
        code, limit = wanted[row], MAX_DISTANCE
        for probe in range(words.shape[1]):
            word = np.int64(words[row, probe])
            for entry in range(np.uint64(offsets[word]), np.uint64(offsets[word + 1])):
                distance = bit_count(codes[entry] ^ code)
                if distance > limit or not mask[min(ids[entry], len(mask) - 1)]:
                    continue
                key = distance << 48 | np.int64(ids[entry]) << 16 | np.int64(poses[entry])
                if key < keys[row, last]:
                    at = last
                    while at and keys[row, at - 1] > key:
                        keys[row, at] = keys[row, at - 1]
                        at -= 1
                    keys[row, at] = key
                    limit = min(limit, keys[row, last] >> 48)
