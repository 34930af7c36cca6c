"""Merging inverted lists, in memory or into a file that is then searched where it lies.

The file starts with arrays in NumPy's format: the ids of its images, the lists' offsets, and an empty
array of each column's type. The columns follow, each starting at a multiple of `ALIGNMENT`.
"""

import itertools
import math
import mmap
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Ids
from lookalike_indexer.features.descriptor import InvertedLists

ALIGNMENT = 64
MERGED_BYTES = 2**25  # about this much of a file is in memory at once

Column = NDArray[Any]


def merged(runs: Sequence[InvertedLists]) -> InvertedLists:
    """Each list holds the first run's entries, then the second's, and so on."""
    if len(runs) == 1:
        return runs[0]
    offsets = np.sum([run.offsets for run in runs], axis=0)
    columns = [np.empty((offsets[-1], *column.shape[1:]), column.dtype) for column in runs[0][1:]]
    filled = offsets[:-1].copy()
    for run in runs:
        sizes = np.diff(run.offsets)
        rows = np.repeat(filled - run.offsets[:-1], sizes) + np.arange(len(run.ids))
        for target, source in zip(columns, run[1:], strict=True):
            target[rows] = source
        filled += sizes
    return InvertedLists(offsets, *columns)


def write(
    file: IO[bytes], scratch: IO[bytes], runs: Iterable[tuple[Ids, InvertedLists]], check: Callable[[], None]
) -> None:
    """Merge runs of any total size, each given with its images' ids. `check` may raise to give up."""
    image_ids, spilled, offsets = [], [], np.zeros(1, np.int64)
    for ids, run in runs:
        check()
        image_ids.append(ids)
        spilled.append([_Spilled.of(array, scratch) for array in run])
        offsets = offsets + run.offsets
    if not spilled:
        return
    templates = [array.template for array in spilled[0][1:]]
    for array in (np.concatenate(image_ids), offsets, *templates):
        np.save(file, array)
    starts = _column_starts(file.tell(), templates, offsets[-1])

    step = MERGED_BYTES // sum(map(_row_bytes, templates))
    cuts = np.union1d(np.searchsorted(offsets, np.arange(0, offsets[-1], step)), [len(offsets) - 1])
    for first, last in itertools.pairwise(cuts.tolist()):
        check()
        part = merged([_some_lists(run, first, last) for run in spilled])
        for start, column in zip(starts, part[1:], strict=True):
            file.seek(start + int(offsets[first]) * _row_bytes(column))
            file.write(column.data)
    file.truncate(starts[-1] + int(offsets[-1]) * _row_bytes(templates[-1]))


def read(file: IO[bytes]) -> tuple[Ids, InvertedLists]:
    """Map what `write` wrote. The mapping outlives `file`, and ends with the last of its arrays."""
    image_ids, offsets, *templates = (np.load(file) for _ in range(5))
    starts = _column_starts(file.tell(), templates, offsets[-1])
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    columns = (
        np.ndarray((offsets[-1], *template.shape[1:]), template.dtype, data, start)
        for start, template in zip(starts, templates, strict=True)
    )
    return image_ids, InvertedLists(offsets, *columns)


class _Spilled(NamedTuple):
    """An array in a scratch file. It is read, not mapped, so that it never counts as memory."""

    file: IO[bytes]
    start: int
    template: Column

    @classmethod
    def of(cls, array: Column, file: IO[bytes]) -> "_Spilled":
        spilled = cls(file, file.tell(), array[:0].copy())
        file.write(np.ascontiguousarray(array).data)
        return spilled

    def rows(self, first: int, last: int) -> Column:
        self.file.seek(self.start + first * _row_bytes(self.template))
        data = self.file.read((last - first) * _row_bytes(self.template))
        return np.frombuffer(data, self.template.dtype).reshape(-1, *self.template.shape[1:])


def _some_lists(run: Sequence[_Spilled], first: int, last: int) -> InvertedLists:
    offsets = run[0].rows(first, last + 1)
    columns = (column.rows(int(offsets[0]), int(offsets[-1])) for column in run[1:])
    return InvertedLists(offsets - offsets[0], *columns)


def _row_bytes(column: Column) -> int:
    return column.itemsize * math.prod(column.shape[1:])


def _column_starts(position: int, templates: Sequence[Column], rows: int) -> list[int]:
    starts = []
    for template in templates:
        starts.append(position + -position % ALIGNMENT)
        position = starts[-1] + int(rows) * _row_bytes(template)
    return starts
