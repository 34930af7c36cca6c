"""Bytes in, upright 8-bit sRGB pixels out: the only code that opens an image."""

from lookalike_indexer.imaging.pictures import WORKING_SIDE, Picture, decode, encode_jpeg, preview
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES

__all__ = ["PICTURE_SUFFIXES", "WORKING_SIDE", "Picture", "decode", "encode_jpeg", "preview"]
