"""The formats that Pillow reads nearly as they are needed."""

import io

from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.PpmImagePlugin import PpmImageFile

from lookalike_indexer.imaging.readers.base import Raster, Reader


class Gif(Reader):
    copies = 2

    def open(self, data: bytes) -> GifImageFile:
        image = GifImageFile(io.BytesIO(data))
        image.dispose = None  # a whole canvas, made ready for a second frame that is never read
        return image


class Bmp(Reader):
    plugin = BmpImageFile
    copies = 2


class Ppm(Reader):
    plugin = PpmImageFile
    copies = 2

    def load(self) -> Raster:
        tile = self.image.tile[0]
        if tile.codec_name == "ppm" and isinstance(tile.args, tuple) and tile.args[-1] > 255:
            return self.load_with_opencv()  # Pillow would loop over the samples in Python
        return super().load()
