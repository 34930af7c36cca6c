"""WebP."""

from PIL.WebPImagePlugin import WebPImageFile

from lookalike_indexer.imaging.readers.base import Raster, Reader

OPENCV_FILE_LIMIT = 64 << 20


class Webp(Reader):
    """Pillow treats a still as an animation and holds it four times over; OpenCV needs two at most."""

    image: WebPImageFile
    plugin = WebPImageFile

    def memory(self) -> float:
        return super().memory() * (4 if self._needs_pillow() else 2)

    def load(self) -> Raster:
        return super().load() if self._needs_pillow() else self.load_with_opencv()

    def _needs_pillow(self) -> bool:
        return self.image.is_animated or len(self.data) >= OPENCV_FILE_LIMIT
