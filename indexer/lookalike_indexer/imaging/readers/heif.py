"""HEIC and AVIF, which are two codecs in one container."""

import io
import struct
from contextlib import suppress

from PIL.ImageFile import ImageFile

from lookalike_indexer.imaging import color_spaces
from lookalike_indexer.imaging.color_spaces import ColorSpace
from lookalike_indexer.imaging.readers.base import PillowReader, Raster
from lookalike_indexer.imaging.readers.boxes import boxes
from lookalike_indexer.imaging.reducing import Region


class Heic(PillowReader):
    """Reads HEIC. libheif crops the picture and turns it upright itself."""

    copies = 3
    enough = (5 / 8, 1 / 3)  # admits the 320-pixel copy that phones embed, a hundredth of the work

    def open(self, data: bytes) -> ImageFile:
        import pillow_heif

        if not pillow_heif.is_supported(data):  # it knows a file only by the oldest brands
            data = data[:8] + b"mif1" + data[12:]
        if b"meta" not in dict(boxes(data)) and b"moov" in dict(boxes(data)):
            raise NotImplementedError("a video with no still picture")
        image: ImageFile = pillow_heif.HeifImageFile(io.BytesIO(data))
        return image

    def color_space(self) -> ColorSpace:
        nclx = self.image.info.get("nclx_profile")
        named = nclx and color_spaces.from_code_points(
            nclx["color_primaries"], nclx["transfer_characteristics"]
        )
        return named or super().color_space()


class Avif(PillowReader):
    """Reads AVIF. The colour space and the crop come from the container, since Pillow omits them."""

    copies = 4

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._properties = _primary_properties(data)
        self.crop = self._clean_aperture()
        if self.crop:
            self.size = self.crop[2] - self.crop[0], self.crop[3] - self.crop[1]

    def open(self, data: bytes) -> ImageFile:
        from PIL.AvifImagePlugin import AvifImageFile

        try:
            return AvifImageFile(io.BytesIO(data))
        except (SyntaxError, ValueError, RuntimeError, struct.error):
            # Broken EXIF stops the header from being read. Under another name, the item is passed over.
            return AvifImageFile(io.BytesIO(data.replace(b"Exif", b"skip", 1)))

    def load(self) -> Raster:
        return self.image.crop(self.crop) if self.crop else super().load()

    def color_space(self) -> ColorSpace:
        for kind, box in self._properties:
            if kind == b"colr" and bytes(box[:4]) == b"nclx" and len(box) >= 8:
                return color_spaces.from_code_points(*struct.unpack(">HH", box[4:8])) or super().color_space()
        return super().color_space()

    def _clean_aperture(self) -> Region | None:
        """The part to show, which the file gives as fractions: a size, and an offset from the centre."""
        with suppress(KeyError, struct.error, ZeroDivisionError):
            numbers = struct.unpack(">8i", dict(self._properties)[b"clap"])
            width, height, across, down = (numbers[at] / numbers[at + 1] for at in range(0, 8, 2))
            left, top = round((self.size[0] - width) / 2 + across), round((self.size[1] - height) / 2 + down)
            right, bottom = left + round(width), top + round(height)
            if 0 <= left < right <= self.size[0] and 0 <= top < bottom <= self.size[1]:
                return None if (right - left, bottom - top) == self.size else (left, top, right, bottom)
        return None


def _primary_properties(data: bytes) -> list[tuple[bytes, memoryview]]:
    """The property boxes of the main picture. Its alpha, thumbnail and gain map have their own."""
    with suppress(LookupError):
        meta = dict(boxes(dict(boxes(data))[b"meta"][4:]))
        primary, tables = int.from_bytes(meta[b"pitm"][4:]), dict(boxes(meta[b"iprp"]))
        properties, links = list(boxes(tables[b"ipco"])), tables[b"ipma"]
        id_bytes, index_bytes = 4 if links[0] else 2, 1 + links[3] % 2
        start = 8
        while True:
            item, first = int.from_bytes(links[start : start + id_bytes]), start + id_bytes + 1
            start = first + links[first - 1] * index_bytes
            if item == primary:
                indexes = (
                    int.from_bytes(links[at : at + index_bytes]) % 2 ** (8 * index_bytes - 1)  # less a flag
                    for at in range(first, start, index_bytes)
                )
                return [properties[index - 1] for index in indexes if index]
    return []
