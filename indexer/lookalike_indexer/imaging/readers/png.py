"""PNG, and APNG's first frame."""

from contextlib import suppress

from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile

from lookalike_indexer.imaging.readers.base import Raster, Reader

PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


class _Plugin(PngImageFile):
    def load_end(self) -> None:
        with suppress(SyntaxError, ValueError, OSError):  # only notes follow the pixels
            super().load_end()


class Png(Reader):
    plugin = _Plugin

    def open(self, data: bytes) -> ImageFile:
        try:
            return super().open(data)
        except (SyntaxError, ValueError):  # Pillow refuses a file over a broken note, or one above 1 MB
            return super().open(_without_notes(data))

    def memory(self) -> float:
        return super().memory() * (3 if self._is_16_bit_color() else 1)

    def load(self) -> Raster:
        return self.load_16_bit_color() if self._is_16_bit_color() else super().load()

    def _is_16_bit_color(self) -> bool:
        return any(tile.args in ("RGB;16B", "RGBA;16B") for tile in self.image.tile)


def _without_notes(data: bytes) -> bytes:
    kept, start = bytearray(data[:8]), 8
    while data[start + 4 : start + 8].isalpha():
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if data[start + 4 : start + 8] in PIXEL_CHUNKS:
            kept += data[start:end]
        start = end
    return bytes(kept)
