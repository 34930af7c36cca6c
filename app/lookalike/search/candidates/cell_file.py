"""The bytes of a set of cells. They are written in bounded memory, and searched where they lie.

In order: the image ids, rising; each one's cell; the centroids; and faiss's inverted lists, in its
own layout, which hold the vectors as the catalog does and number them by their row in the ids.
"""

import mmap
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.search.candidates.centroids import Centroids, load_faiss
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.features.descriptor import Descriptor

Bytes = mmap.mmap | memoryview


class Contents(NamedTuple):
    ids: Ids
    row_of_id: NDArray[np.int32]  # from the id before the first to the one after the last; -1 if absent
    cell_of_row: NDArray[np.int64]
    centroids: Centroids
    index: Any  # faiss's


def write(
    file: IO[bytes],
    scratch: IO[bytes],
    descriptor: Descriptor,
    centroids: Centroids,
    batches: Iterable[tuple[Ids, Matrix]],
    check: Callable[[], None],
) -> int:
    """Give the number of images. `check` is called often, and may raise to give up."""
    assigned = [np.empty(0, np.int64)]
    for ids, vectors in batches:
        check()
        file.write(ids.tobytes())
        scratch.write(vectors.astype(_code_type(descriptor)).tobytes())
        assigned.append(centroids.nearest(vectors))
    cell_of_row = np.concatenate(assigned)
    sizes = np.bincount(cell_of_row, minlength=len(centroids))
    code_size = descriptor.size * _code_type(descriptor).itemsize
    file.write(cell_of_row.data)
    file.write(centroids.points.data)
    file.write(struct.pack("=4sQQ4sQ", b"ilar", len(sizes), code_size, b"full", len(sizes)) + sizes.tobytes())
    scratch.flush()
    for rows in np.split(np.argsort(cell_of_row, kind="stable"), sizes.cumsum()[:-1]):
        check()
        file.writelines(_codes(getattr(scratch, "raw", scratch), rows, code_size))
        file.write(rows.tobytes())
    file.flush()
    return len(cell_of_row)


def read(data: Bytes, descriptor: Descriptor, images: int, cells: int) -> Contents:
    """No vector is copied, and nothing is checked: `data` must be what `write` wrote."""
    faiss = load_faiss()
    numbers = np.frombuffer(data, np.int64, 2 * images)
    points = np.frombuffer(data, np.float32, cells * descriptor.size, numbers.nbytes)
    stored = np.frombuffer(data, np.uint8, offset=numbers.nbytes + points.nbytes)
    shape = faiss.IndexFlatL2(descriptor.size), descriptor.size, cells  # `Cells` chooses where to look
    if _code_type(descriptor) == np.float16:
        index = faiss.IndexIVFScalarQuantizer(*shape, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_L2, False)
    else:
        index = faiss.IndexIVFFlat(*shape)
    lists = faiss.read_InvertedLists(faiss.ZeroCopyIOReader(faiss.swig_ptr(stored), len(stored)))
    index.replace_invlists(lists, True)
    index.referenced_objects.append(stored)
    index.ntotal, index.is_trained = images, True
    index.make_direct_map()
    ids = numbers[:images]
    row_of_id = np.full(ids[-1] - ids[0] + 3, -1, np.int32)
    row_of_id[ids - (ids[0] - 1)] = np.arange(images, dtype=np.int32)
    return Contents(ids, row_of_id, numbers[images:], Centroids(points.reshape(cells, -1)), index)


def checksum(file: IO[bytes]) -> str:
    file.seek(0)
    total = 0
    while block := file.read(2**20):
        total = zlib.crc32(block, total)
    return f"{total:08x}"


def _code_type(descriptor: Descriptor) -> np.dtype[Any]:
    return np.dtype(np.float16 if np.dtype(descriptor.dtype) == np.float16 else np.float32)


def _codes(unbuffered: IO[bytes], rows: NDArray[np.intp], size: int) -> Iterator[bytes]:
    for row in rows.tolist():
        unbuffered.seek(row * size)
        yield unbuffered.read(size)
