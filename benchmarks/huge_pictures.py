"""Peak memory while many threads decode huge pictures at once: `python -m benchmarks.huge_pictures`.

Each case runs in a fresh process. Meanwhile a small picture is decoded, to show that it does not wait.
"""

import io
import resource
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from multiprocessing import get_context
from typing import Any

from PIL import Image

from benchmarks.common import print_table
from lookalike_indexer.imaging import decode

SQUARE, PANORAMA = (10_000, 10_000), (21_694, 10_847)
PROGRESSIVE = {"format": "JPEG", "progressive": True, "subsampling": 0}
CASES: list[tuple[str, int, tuple[int, int], str, dict[str, Any]]] = [
    ("PNG with alpha", 16, SQUARE, "RGBA", {"format": "PNG", "compress_level": 1}),
    ("progressive JPEG", 16, SQUARE, "RGB", PROGRESSIVE),
    ("TIFF", 16, SQUARE, "RGB", {"format": "TIFF", "compression": "tiff_adobe_deflate"}),
    ("WebP", 16, SQUARE, "RGB", {"format": "WEBP", "method": 0}),
    ("JPEG", 16, PANORAMA, "RGB", {"format": "JPEG"}),
    ("progressive JPEG", 2, PANORAMA, "RGB", PROGRESSIVE),
    ("PNG", 2, PANORAMA, "RGB", {"format": "PNG", "compress_level": 1}),
]


def make(size: tuple[int, int], mode: str, options: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    Image.new(mode, size, "teal").save(file, **options)
    return file.getvalue()


def measure(data: bytes, count: int) -> tuple[str, str, str]:
    small = make((384, 256), "RGB", {"format": "JPEG"})
    decode(small)
    start, slowest = time.perf_counter(), 0.0
    with ThreadPoolExecutor(count) as threads:
        decodes = [threads.submit(decode, data) for _ in range(count)]
        while wait(decodes, timeout=0.05).not_done:
            asked = time.perf_counter()
            decode(small)
            slowest = max(slowest, time.perf_counter() - asked)
    assert all(done.result().pixels.shape[1] == 512 for done in decodes)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{peak:,.0f} MB", f"{time.perf_counter() - start:.1f} s", f"{slowest * 1000:.0f} ms"


def main() -> None:
    rows = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name, count, size, mode, options in CASES:
            figures = fresh.submit(measure, fresh.submit(make, size, mode, options).result(), count).result()
            rows.append((f"{count} x {name}, {size[0]:,} x {size[1]:,}", *figures))
    print_table(["At once", "Peak memory", "All done in", "Slowest small picture"], rows)


if __name__ == "__main__":
    main()
