"""A list of rows that is kept on disk, so that memory does not grow with a folder or an imported list."""

import marshal
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

BATCH = 500

Row = TypeVar("Row", bound=tuple[Any, ...])


class Spool(Generic[Row]):
    """Named tuples of plain values, in a temporary file in `folder`. Fill it, then read it."""

    def __init__(self, row: Callable[..., Row], folder: Path) -> None:
        self._row = row
        self._file = tempfile.SpooledTemporaryFile(max_size=2**20, dir=str(folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._batch: list[tuple[Any, ...]] = []
        self._written = 0

    def __len__(self) -> int:
        return self._written * BATCH + len(self._batch)

    def append(self, row: Row) -> None:
        self._batch.append(tuple(row))
        if len(self._batch) == BATCH:
            packed = marshal.dumps(self._batch)
            self._file.write(len(packed).to_bytes(4) + packed)
            self._written += 1
            self._batch = []

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.append(row)

    def batches(self) -> Iterator[list[Row]]:
        self._file.seek(0)
        for _ in range(self._written):
            packed = self._file.read(int.from_bytes(self._file.read(4)))
            yield [self._row(*values) for values in marshal.loads(packed)]
        if self._batch:
            yield [self._row(*values) for values in self._batch]

    def __iter__(self) -> Iterator[Row]:
        for batch in self.batches():
            yield from batch
