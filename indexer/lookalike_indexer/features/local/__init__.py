"""Local features: keypoints with binary codes, by which a thing is found in another picture of it."""

from lookalike_indexer.features.descriptor import DecodedImage, LocalDescriptor
from lookalike_indexer.features.local import record


def describe_local(image: DecodedImage) -> bytes:
    return record.describe(image.pixels).to_bytes()


LOCAL = LocalDescriptor("local", 3, describe_local, record.invert)
