"""JPEG, and MPO's first picture."""

import io
import math
import re

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from lookalike_indexer.imaging.readers.base import PillowReader, Raster, Size
from lookalike_types.errors import UnreadableImage

END_MARKER = b"\xff\xd9"
TOLERATED_LOSS = 0.03  # of the rows
_SCAN_HEADER = re.compile(rb"\xff\xda\0.[\1-\4]", re.DOTALL)
_RARE_CODING = re.compile(rb"\xff[\xc3\xc5-\xc7\xc9-\xcb\xcd-\xcf]\0[\x0b\x11\x14]")  # its frame header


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
        """Do nothing. Pillow's own, a private method, rejects a file whose resolution tag is malformed."""


class Jpeg(PillowReader):
    image: _Plugin
    enough = (2 / 3, 1 / 2)

    def open(self, data: bytes) -> _Plugin:
        file = io.BytesIO(data.rstrip(b"\0"))  # an unfinished download is padded with zeros
        image = _Plugin(file)
        self._first_scan = data.rfind(b"\xff\xda", 0, file.tell())
        self.filled: Size = image.size  # the part of the decoded image that holds no padding
        return image

    def draft(self, size: Size) -> None:
        if drafted := self.image.draft(None, size):
            self.filled = max(1, int(drafted[1][2])), max(1, int(drafted[1][3]))

    def memory(self) -> float:
        """The bytes needed. A file in several scans keeps all its coefficients, even for a small draft."""
        if "progressive" not in self.image.info and self.data[self._first_scan + 4] == self.image.layers:
            return super().memory()
        samplings = [across * down for _, across, down, _ in self.image.layer]
        return super().memory() + 2 * math.prod(self.size) * sum(samplings) / max(samplings)

    def load(self) -> Raster:
        try:
            self.image.load()
        except OSError:
            if _RARE_CODING.search(self.data, self._first_scan - 4096, self._first_scan):
                raise NotImplementedError("lossless, hierarchical or arithmetic coding") from None
            raise
        if self.image.lacks_end and not (self._has_every_scan() and self._has_its_last_rows()):
            raise UnreadableImage("the JPEG file is cut short, and much of the picture is missing")
        # A reduced decode averages the encoder's padding, often black, into its last row and column.
        return self.image if self.filled == self.image.size else self.image.crop((0, 0, *self.filled))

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
        """Whether the last rows were decoded. The decoder paints what is missing mid-grey."""
        width, height = self.image.size
        top = int(height * (1 - TOLERATED_LOSS))
        rows: Image.Image = self.image.crop((0, top, width, height))
        return not np.isin(np.asarray(rows), (127, 128)).all()
