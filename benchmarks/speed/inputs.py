"""Pictures of each kind, none of which is in a collection."""

import io
import struct
from collections.abc import Iterable
from pathlib import Path

import pillow_heif
from PIL import Image

from benchmarks.common import pictures
from benchmarks.crops import query_crops

SMALL_QUERIES = 200
MEDIUM_SIZE = (1600, 1200)
PHONE_SIZE = (4032, 3024)


def distinct(jpeg: bytes, number: int) -> bytes:
    """The same picture in a file with another hash: a comment goes in before the scan."""
    comment = b"%08d" % number
    after_first_segment = 4 + struct.unpack(">H", jpeg[4:6])[0]
    segment = b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment
    return jpeg[:after_first_segment] + segment + jpeg[after_first_segment:]


def write_copies(folder: Path, name: str, count: int) -> Path:
    """So many files of a data set, repeated as need be. Each is distinct, so each is described."""
    originals = [path.read_bytes() for path in pictures(name)]
    _written(folder, (distinct(originals[number % len(originals)], number) for number in range(count)), "jpg")
    return folder


def write_phone_photos(folder: Path) -> list[Path]:
    """The camera's pictures at a phone's size and quality."""

    def resized(path: Path) -> bytes:
        data = io.BytesIO()
        with Image.open(path) as image:
            image.resize(PHONE_SIZE if image.width > image.height else PHONE_SIZE[::-1]).save(
                data, "JPEG", quality=95
            )
        return data.getvalue()

    return _written(folder, map(resized, pictures("camera")), "jpg")


def write_queries(folder: Path) -> dict[str, list[Path]]:
    """By kind. Small query n is cut from the same photo as crop n of a collection."""
    pillow_heif.register_heif_opener()
    cameras = pictures("camera")
    kinds = {"small JPEG": _written(folder, query_crops(SMALL_QUERIES), "jpg"), "camera JPEG": cameras}
    for name, suffix in (("PNG", "png"), ("HEIF", "heic")):
        kinds[suffix.upper()] = _written(folder, [_converted(path, name) for path in cameras], suffix)
    return kinds


def _converted(path: Path, format: str) -> bytes:
    data = io.BytesIO()
    with Image.open(path) as image:
        fast = {"enc_params": {"preset": "ultrafast"}} if format == "HEIF" else {}
        Image.frombytes("RGB", MEDIUM_SIZE, image.resize(MEDIUM_SIZE).tobytes()).save(data, format, **fast)
    return data.getvalue()


def _written(folder: Path, files: Iterable[bytes], suffix: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, data in enumerate(files):
        paths.append(folder / f"{number}.{suffix}")
        paths[-1].write_bytes(data)
    return paths
