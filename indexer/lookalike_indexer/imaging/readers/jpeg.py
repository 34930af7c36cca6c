"""JPEG, and MPO's first picture."""

import io
import re

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from lookalike_indexer.imaging.readers.base import Raster, Reader
from lookalike_types.errors import UnreadableImage

END_MARKER = b"\xff\xd9"
TOLERATED_LOSS = 0.03  # of the rows
_SCAN_HEADER = re.compile(rb"\xff\xda\0.[\1-\4]", re.DOTALL)


class _Plugin(JpegImageFile):
    lacks_end = False

    def load_read(self, read_bytes: int) -> bytes:
        """Supplies a missing end marker, which Pillow does only under a process-wide switch."""
        block = super().load_read(read_bytes)
        if block or self.lacks_end:
            return block
        self.lacks_end = True
        return END_MARKER

    def _read_dpi_from_exif(self) -> None:
        """Not needed, and broken EXIF must not stop the header from being read."""


class Jpeg(Reader):
    image: _Plugin
    enough = (2 / 3, 1 / 2)

    def open(self, data: bytes) -> _Plugin:
        file = io.BytesIO(data.rstrip(b"\0"))  # an unfinished download is padded with zeros
        image = _Plugin(file)
        self._stored_pixels = image.width * image.height
        self._first_scan = data.rfind(b"\xff\xda", 0, file.tell())
        return image

    def memory(self) -> float:
        """A file in several scans keeps all its coefficients, however small the draft."""
        if "progressive" not in self.image.info and self.data[self._first_scan + 4] == self.image.layers:
            return super().memory()
        samplings = [across * down for _, across, down, _ in self.image.layer]
        return super().memory() + 2 * self._stored_pixels * sum(samplings) / max(samplings)

    def load(self) -> Raster:
        self.image.load()
        if self.image.lacks_end and not (self._has_every_scan() and self._has_its_last_rows()):
            raise UnreadableImage("the JPEG file is cut short, and much of the picture is missing")
        return self.image

    def _has_every_scan(self) -> bool:
        """Whether the scans that finish each component have at least begun."""
        finished: set[int] = set()
        for header in _SCAN_HEADER.finditer(self.data, self._first_scan):
            count = header[0][-1]
            scan = self.data[header.end() : header.end() + 2 * count + 3]
            if len(scan) == 2 * count + 3 and scan[-2] == 63 and scan[-1] & 15 == 0:
                finished.update(scan[:-3:2])
        return len(finished) >= self.image.layers

    def _has_its_last_rows(self) -> bool:
        """The decoder paints what is missing mid-grey, to the end of the picture."""
        width, height = self.image.size
        top = int(height * (1 - TOLERATED_LOSS))
        rows: Image.Image = self.image.crop((0, top, width, height))
        return not np.isin(np.asarray(rows), (127, 128)).all()
