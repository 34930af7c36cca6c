"""HEIC and HEIF. libheif turns the picture upright itself."""

from pillow_heif import HeifImageFile

from lookalike_indexer.imaging.readers.base import Reader


class Heic(Reader):
    plugin = HeifImageFile
    copies = 3
    enough = (5 / 8, 1 / 3)  # admits the 320-pixel copy that phones embed, a hundredth of the work
