"""The picture tower of SigLIP base (Zhai et al., 2023), at its own size so that it agrees with the words."""

import math
from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.neural.hardware import Linear
from lookalike_indexer.features.neural.layers import Block, Checkpoint, FeedForward, Patches, attend

BLOCKS = 12


class Siglip:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._positions = checkpoint.tensor("vision_model.embeddings.position_embedding.weight")
        grid = math.isqrt(len(self._positions))
        self._patches = Patches(checkpoint, "vision_model.embeddings.patch_embedding", grid)
        self._blocks = [_block(checkpoint, f"vision_model.encoder.layers.{n}") for n in range(BLOCKS)]
        self._norm = checkpoint.norm("vision_model.post_layernorm")
        self._pool = _Pool(checkpoint, "vision_model.head")

    def __call__(self, pictures: Sequence[Pixels]) -> Tensor:
        tokens = self._patches(pictures) + self._positions
        for block in self._blocks:
            tokens = block(tokens)
        return self._pool(self._norm(tokens))


class _Pool:
    """One learnt query attends to all the tokens."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        probe = checkpoint.tensor(f"{name}.probe")
        weight = checkpoint.tensor(f"{name}.attention.in_proj_weight")
        bias = checkpoint.tensor(f"{name}.attention.in_proj_bias")
        width = probe.shape[-1]
        self._query = functional.linear(probe, weight[:width], bias[:width]).to(checkpoint.hardware.dtype)
        self._keys_values = Linear(weight[width:], bias[width:], checkpoint.hardware)
        self._merge = checkpoint.linear(f"{name}.attention.out_proj")
        self._feed_forward = _feed_forward(checkpoint, name, "layernorm")

    def __call__(self, tokens: Tensor) -> Tensor:
        keys, values = self._keys_values(tokens).chunk(2, dim=-1)
        pooled = self._merge(attend(self._query.expand(len(tokens), -1, -1), keys, values))
        return self._feed_forward(pooled.float())[:, 0]


def _block(checkpoint: Checkpoint, name: str) -> Block:
    return Block(
        checkpoint.norm(f"{name}.layer_norm1"),
        checkpoint.linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv")),
        checkpoint.linear(f"{name}.self_attn.out_proj"),
        _feed_forward(checkpoint, name, "layer_norm2"),
    )


def _feed_forward(checkpoint: Checkpoint, name: str, norm: str) -> FeedForward:
    return FeedForward(
        checkpoint.norm(f"{name}.{norm}"),
        checkpoint.linear(f"{name}.mlp.fc1", gelu="tanh"),
        checkpoint.linear(f"{name}.mlp.fc2"),
    )
