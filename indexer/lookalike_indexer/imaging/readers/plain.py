"""The formats that Pillow reads nearly as they are needed: GIF, BMP, PPM and WebP."""

import io

from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from lookalike_indexer.imaging.readers.base import PillowReader, Raster

OPENCV_FILE_LIMIT = 64 << 20


class Gif(PillowReader):
    copies = 2

    def open(self, data: bytes) -> GifImageFile:
        return GifImageFile(io.BytesIO(data))

    def load(self) -> Raster:
        self.image.dispose = None  # type: ignore[attr-defined]  # a whole canvas, made ready for frame two
        return super().load()


class Bmp(PillowReader):
    plugin = BmpImageFile
    copies = 2


class Ppm(PillowReader):
    plugin = PpmImageFile
    copies = 2

    def load(self) -> Raster:
        tile = self.image.tile[0]
        if tile.codec_name == "ppm" and isinstance(tile.args, tuple) and tile.args[-1] > 255:
            return self.load_with_opencv(white=tile.args[-1])
        return super().load()


class Webp(PillowReader):
    """Reads WebP. A still goes through OpenCV, which holds it twice where Pillow holds it four times."""

    image: WebPImageFile
    plugin = WebPImageFile

    def memory(self) -> float:
        return super().memory() * (4 if self._needs_pillow() else 2)

    def load(self) -> Raster:
        return super().load() if self._needs_pillow() else self.load_with_opencv(white=255)

    def _needs_pillow(self) -> bool:
        return self.image.is_animated or len(self.data) >= OPENCV_FILE_LIMIT
