"""DINOv2-small (Oquab et al., 2023) on a smaller picture than it is usually given."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.neural.layers import Block, Checkpoint, FeedForward, Patches

BLOCKS = 12
GRID = 10  # patches a side, of 14 pixels each


class Dino:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._patches = Patches(checkpoint, "embeddings.patch_embeddings.projection", GRID)
        positions = checkpoint.tensor("embeddings.position_embeddings")
        self._class_token = checkpoint.tensor("embeddings.cls_token") + positions[:, :1]
        self._positions = _regridded(positions[:, 1:])
        self._blocks = [_block(checkpoint, f"encoder.layer.{number}") for number in range(BLOCKS)]
        self._norm = checkpoint.norm("layernorm")

    def __call__(self, pictures: Sequence[Pixels]) -> Tensor:
        """Each picture's class token, (pictures, width)."""
        patches = self._patches(pictures) + self._positions
        tokens = torch.cat([self._class_token.expand(len(pictures), -1, -1), patches], dim=1)
        for block in self._blocks[:-1]:
            tokens = block(tokens)
        return self._norm(self._blocks[-1](tokens, keep=1))[:, 0]


def _regridded(positions: Tensor) -> Tensor:
    """The learnt position of each patch, interpolated to the smaller grid."""
    side = math.isqrt(positions.shape[1])
    planes = functional.interpolate(positions.cpu().mT.unflatten(-1, (side, side)), GRID, mode="bicubic")
    return planes.flatten(2).mT.contiguous().to(positions.device)


def _block(checkpoint: Checkpoint, name: str) -> Block:
    return Block(
        checkpoint.norm(f"{name}.norm1"),
        checkpoint.linear(*(f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))),
        checkpoint.linear(f"{name}.attention.output.dense", scale=f"{name}.layer_scale1.lambda1"),
        FeedForward(
            checkpoint.norm(f"{name}.norm2"),
            checkpoint.linear(f"{name}.mlp.fc1", gelu="none"),
            checkpoint.linear(f"{name}.mlp.fc2", scale=f"{name}.layer_scale2.lambda1"),
        ),
    )
