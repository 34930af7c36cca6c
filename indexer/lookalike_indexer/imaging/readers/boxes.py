"""The boxes of the ISO base media format, in which HEIC, AVIF and JPEG XL keep their parts."""

from collections.abc import Iterator


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The type and the content of each box at the top of `data`. A broken box ends the list."""
    view, start = memoryview(data), 0
    while start + 8 <= len(view):
        size, header = int.from_bytes(view[start : start + 4]) or len(view) - start, 8
        if size == 1:
            size, header = int.from_bytes(view[start + 8 : start + 16]), 16
        if size < header:
            return
        yield bytes(view[start + 4 : start + 8]), view[start + header : start + size]
        start += size
