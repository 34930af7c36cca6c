"""The default descriptor: 256 values of unit length that join colour, texture and layout.

`cells` measures the shared square, `patches` and `fisher` sum up its small patches, `blocks` sets them
beside the two papers' features, and `projection` reduces them all by the fitted `constants`.
"""

import numpy as np

from lookalike_indexer.arrays import Vector
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.fusion.blocks import describe_blocks
from lookalike_indexer.features.fusion.constants import shipped
from lookalike_indexer.features.fusion.projection import SIZE


def _describe(sample: DecodedImage) -> Vector:
    constants = shipped()
    blocks = describe_blocks(sample, constants.vocabularies)
    return constants.projection.apply(np.concatenate(list(blocks.values())))


FUSION = Descriptor("fusion", 1, SIZE, _describe)
