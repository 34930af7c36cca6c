"""TIFF. Both decoders turn the picture upright themselves."""

from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import TiffImageFile

from lookalike_indexer.imaging.readers.base import Raster, Reader


class _Plugin(TiffImageFile):
    def _setup(self) -> None:
        """Keeps the header of a file whose kind of pixel Pillow lacks, such as float RGB."""
        try:
            super()._setup()
        except SyntaxError:
            self._mode, self.tile = "RGB", []

    def load_prepare(self) -> None:
        """Allocates without Pillow's process-wide pixel limit: ours has been checked."""
        if self._im is None:
            self.im = Image.core.new(self.mode, self._tile_size)  # type: ignore[attr-defined]
        super().load_prepare()


class Tiff(Reader):
    image: _Plugin
    plugin = _Plugin

    def memory(self) -> float:
        """The picture, and a strip or a turned copy that may be as large."""
        deepest = max(self._sample_bits()) / 8
        return super().memory() * (2 * deepest if self.image.mode.startswith("RGB") and deepest > 1 else 2)

    def load(self) -> Raster:
        if not self.image.tile:
            self.image.getexif().pop(Base.Orientation, None)
            return self.load_with_opencv()
        if self._sample_bits()[:3] == (16, 16, 16):
            return self.load_16_bit_color()
        return super().load()

    def _sample_bits(self) -> tuple[int, ...]:
        return tuple(self.image.tag_v2.get(Base.BitsPerSample, (1,)))
