"""AVIF."""

import struct

from PIL.AvifImagePlugin import AvifImageFile
from PIL.ImageFile import ImageFile

from lookalike_indexer.imaging.readers.base import Reader


class Avif(Reader):
    plugin = AvifImageFile
    copies = 4

    def open(self, data: bytes) -> ImageFile:
        try:
            return super().open(data)
        except (SyntaxError, ValueError, RuntimeError, struct.error):
            # Broken EXIF stops the header from being read. Under another name, the item is passed over.
            return super().open(data.replace(b"Exif", b"skip", 1))
