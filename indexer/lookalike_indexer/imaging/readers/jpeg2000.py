"""JPEG 2000."""

import math
import re

from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from lookalike_indexer.imaging.readers.base import PillowReader

# The start of a codestream with no offset, and then its coding style, which counts the wavelet levels.
_LEVELS = re.compile(rb"\xff\x4f\xff\x51.{12}\0{8}.{0,1000}?\xff\x52\0.{6}(.)", re.DOTALL)


class _Plugin(Jpeg2KImageFile):
    levels = 0

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> None:
        """Leaves out the finest wavelet levels. Pillow's own `reduce` fails on some odd sizes."""
        tile = self.tile[0]
        if size and isinstance(tile.args, tuple) and self.mode not in ("P", "PA"):
            halvings = min(self.levels, int(math.log2(min(self.width / size[0], self.height / size[1]))))
            self._size = math.ceil(self.width / 2**halvings), math.ceil(self.height / 2**halvings)
            self.tile = [
                tile._replace(extents=(0, 0, *self.size), args=(self.codec, halvings, *tile.args[2:]))
            ]


class Jpeg2000(PillowReader):
    image: _Plugin
    plugin = _Plugin
    enough = (1, 0)

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        if found := _LEVELS.search(data):
            self.image.levels = ord(found[1])

    def memory(self) -> float:
        """OpenJPEG holds 32-bit samples, and records for the blocks of every level."""
        return 6 * super().memory() + 2 * math.prod(self.size) + 2 * len(self.data)
