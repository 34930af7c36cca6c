"""Bytes in, upright 8-bit sRGB pixels out: the only code that opens an image."""

from lookalike_indexer.imaging.facts import Facts, read_sidecar
from lookalike_indexer.imaging.pictures import WORKING_SIDE, Picture, decode, encode_jpeg, preview, read_facts
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES
from lookalike_indexer.imaging.versions import DECODING_VERSION, decodes_differently

__all__ = [
    "DECODING_VERSION",
    "PICTURE_SUFFIXES",
    "WORKING_SIDE",
    "Facts",
    "Picture",
    "decode",
    "decodes_differently",
    "encode_jpeg",
    "preview",
    "read_facts",
    "read_sidecar",
]
