"""Bounds the memory that all the decoding in one process takes at once."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from PIL import Image

MEGABYTE = 1 << 20
SMALL = 16 * MEGABYTE
ORDINARY = 192 * MEGABYTE

# glibc keeps freed blocks of up to 32 MB for the thread that used them, and Pillow's are 16 MB:
# every thread would go on holding the last huge picture that it decoded. Pillow's public way to set this
# is an environment variable, which is read before Lookalike is imported.
Image.core.set_block_size(64 * MEGABYTE)  # type: ignore[attr-defined]


class Budget:
    """A semaphore that counts bytes. A thread that needs more than there are runs alone."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._queue = threading.Lock()  # held while waiting, so that small requests cannot starve a large one
        self._returned = threading.Condition()

    @contextmanager
    def reserve(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._size)
        with self._queue, self._returned:
            self._returned.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._returned:
                self._free += amount
                self._returned.notify()


_ordinary = Budget(256 * MEGABYTE)
_huge = Budget(800 * MEGABYTE)


def reserve(amount: int) -> AbstractContextManager[None]:
    """Wait for this many bytes. Huge pictures have a queue of their own, and small ones need none."""
    if amount <= SMALL:
        return nullcontext()
    return (_ordinary if amount <= ORDINARY else _huge).reserve(amount)
