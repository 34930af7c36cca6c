"""An indexed image's own bytes, and its previews, which are cached by content."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.catalog import contents, files, images
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.content import content_hash, read_file
from lookalike_indexer.paths import as_text, join
from lookalike_types.errors import FileUnavailable, LookalikeError
from lookalike_types.pictures import PictureSource, picture_bytes

MAX_NAME_BYTES = 255
PREVIEW_SIDE = 384
# Only these are kept; any other size is made from the next one up.
CACHED_SIDES = (PREVIEW_SIDE, 768, 1280, 2048)
JPEG_END = b"\xff\xd9"
# A preview's last segment is a JPEG comment that holds a checksum, so that any damage to it shows.
CHECKSUM_COMMENT = b"\xff\xfe\x00\x0a%08x"


def read_picture(source: PictureSource, *, compress: bool = False) -> bytes:
    """A caller's picture as a file's bytes. A pipe or a device is refused, never waited for."""
    return picture_bytes(source, compress=compress, read=read_file)


def stored_name(name: bytes) -> bytes:
    """The name under which a picture is stored in the database: never empty, and of bounded length."""
    return name[-MAX_NAME_BYTES:] or b"upload"


def check_not_missing(image: Image) -> None:
    if image.missing:
        raise FileUnavailable(f"{as_text(image.path)} is missing. Put it back and index its folder again.")


class Pictures:
    """Reads indexed images' files, and makes and caches their previews."""

    def __init__(self, database: Database, folder: Path, max_pixels: int) -> None:
        self._database = database
        self._folder = folder
        self._max_pixels = max_pixels

    def original(self, image: Image) -> bytes:
        """The bytes that were indexed. Raises `FileUnavailable` if the file has gone or changed."""
        name = as_text(image.path)
        if image.folder is None:
            with self._database.read() as db:
                if data := contents.blob(db, image.content_id):
                    return data
            raise FileUnavailable(f"The upload {name} has just been deleted or replaced.")
        check_not_missing(image)
        try:
            data = read_file(join(image.folder, image.path))
        except OSError as error:
            raise FileUnavailable(
                f"{name} cannot be read ({error.strerror}). Mount its drive, or index its folder again."
            ) from error
        if content_hash(data) != image.hash:
            if len(data) == image.size:  # its time may be the same too, and then no run would notice
                with suppress(LookalikeError), self._database.write() as db:
                    files.mark_for_reading(db, image.id)
            raise FileUnavailable(f"{name} has changed since it was indexed. Index its folder again.")
        return data

    def preview(self, image: Image, size: int = PREVIEW_SIDE) -> bytes:
        side = next(side for side in CACHED_SIDES if side >= min(size, max(image.width, image.height)))
        data = (not image.missing and self._cached(image, side)) or self._make(image, side)
        return data if size >= min(side, max(image.width, image.height)) else imaging.preview(data, size)

    def preview_pixels(self, image: Image) -> Pixels:
        return imaging.decode(self.preview(image)).pixels

    def previews_by_id(self, ids: Sequence[int]) -> list[Pixels | None]:
        with self._database.read() as db:
            found = images.by_id(db, ids)
        pixels = {}
        for image in found.values():
            with suppress(LookalikeError):
                pixels[image.id] = self.preview_pixels(image)
        return [pixels.get(image_id) for image_id in ids]

    def erase(self, hashes: Iterable[bytes]) -> None:
        """Delete the previews, and the database's log, of contents just deleted from the catalog."""
        self._database.clear_log()
        for destroyed in hashes:
            for side in CACHED_SIDES:
                self._cache_path(destroyed, side).unlink(missing_ok=True)

    def erase_all(self) -> None:
        self._database.clear_log()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _cached(self, image: Image, side: int) -> bytes | None:
        try:
            data = self._cache_path(image.hash, side).read_bytes()
        except OSError:
            return None
        return data if data == _with_checksum(data[: -len(CHECKSUM_COMMENT % 0 + JPEG_END)], image) else None

    def _make(self, image: Image, side: int) -> bytes:
        data = imaging.preview(self.original(image), side, max_pixels=self._max_pixels)
        data = _with_checksum(data.removesuffix(JPEG_END), image)
        # Deleting an upload through one server could not reach its previews on another.
        if image.folder is not None or self._database.is_sqlite:
            with suppress(OSError):  # a full or read-only cache only costs time
                _write_atomically(self._cache_path(image.hash, side), data)
        if image.folder is None:
            with self._database.read() as db:
                if not contents.ids_by_hash(db, [image.hash]):  # it was deleted meanwhile
                    self._cache_path(image.hash, side).unlink(missing_ok=True)
        return data

    def _cache_path(self, content: bytes, side: int) -> Path:
        name = content.hex()
        return self._folder / name[:2] / f"{name}-{side}.preview"


def _with_checksum(unended: bytes, image: Image) -> bytes:
    return unended + CHECKSUM_COMMENT % zlib.crc32(unended, zlib.crc32(image.hash)) + JPEG_END


def _write_atomically(place: Path, data: bytes) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(dir=place.parent)
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.replace(partial, place)
    except OSError:
        os.unlink(partial)
        raise
