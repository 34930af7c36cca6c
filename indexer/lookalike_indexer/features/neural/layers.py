"""The parts of a vision transformer that both networks are made of, for inference alone.

They give what the modules of transformers give, as the tests check, without the seconds that each worker
would spend importing those. Tokens are float32 tensors of shape (pictures, tokens, width).
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.neural.hardware import Gelu, Hardware, Linear

HEAD_WIDTH = 64
EPSILON = 1e-6


@dataclass(frozen=True)
class Norm:
    weight: Tensor
    bias: Tensor

    def __call__(self, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, self.weight.shape, self.weight, self.bias, EPSILON)


class Checkpoint:
    """A model's folder. Only the tensors asked for are read, and copied, so the file is not kept mapped."""

    def __init__(self, folder: Path, hardware: Hardware) -> None:
        self.folder, self.hardware = folder, hardware
        self.preprocessing = json.loads((folder / "preprocessor_config.json").read_bytes())
        self._read: Callable[[str], Tensor] = safe_open(folder / "model.safetensors", "pt").get_tensor

    def tensor(self, name: str) -> Tensor:
        return self._read(name).to(self.hardware.device, copy=True)

    def norm(self, name: str) -> Norm:
        return Norm(self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias"))

    def linear(self, *names: str, gelu: Gelu | None = None, scale: str | None = None) -> Linear:
        """Several layers of one input become one product. `scale` names a factor for each output."""
        weight = torch.cat([self._read(f"{name}.weight").flatten(1) for name in names])
        bias = torch.cat([self._read(f"{name}.bias") for name in names])
        if scale:
            factors = self._read(scale)
            weight, bias = weight * factors[:, None], bias * factors
        return Linear(weight, bias, self.hardware, gelu)


class Patches:
    """Each whole picture, squeezed to a square, as one token for each of its `grid` x `grid` patches."""

    def __init__(self, checkpoint: Checkpoint, name: str, grid: int) -> None:
        self._grid = grid
        self._side: int = checkpoint.tensor(f"{name}.weight").shape[-1]
        self._project = checkpoint.linear(name)
        self._device = checkpoint.hardware.device
        self._mean, self._spread = (
            torch.tensor(checkpoint.preprocessing[key], device=self._device)[:, None, None]
            / checkpoint.preprocessing["rescale_factor"]
            for key in ("image_mean", "image_std")
        )

    def __call__(self, pictures: Sequence[Pixels]) -> Tensor:
        grid, side = self._grid, self._side
        planes = torch.cat([_resized(pixels, grid * side) for pixels in pictures]).to(self._device)
        planes = (planes - self._mean) / self._spread
        squares = planes.reshape(-1, 3, grid, side, grid, side).permute(0, 2, 4, 1, 3, 5)
        return self._project(squares.reshape(len(pictures), grid * grid, -1)).float()


def _resized(pixels: Pixels, side: int) -> Tensor:
    """Resize to a square, by the filter that both models were trained with."""
    planes = torch.tensor(pixels)[None].permute(0, 3, 1, 2)
    return functional.interpolate(planes, (side, side), mode="bicubic", antialias=True)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    queries, keys, values = (
        part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in (queries, keys, values)
    )
    if queries.is_cpu:  # for so few tokens, twice as fast as the fused call
        mixed = (queries * HEAD_WIDTH**-0.5 @ keys.mT).softmax(-1) @ values
    else:
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
    return mixed.transpose(1, 2).flatten(2)


@dataclass(frozen=True)
class FeedForward:
    norm: Norm
    widen: Linear
    narrow: Linear

    def __call__(self, tokens: Tensor) -> Tensor:
        return tokens + self.narrow(self.widen(self.norm(tokens)))


@dataclass(frozen=True)
class Block:
    norm: Norm
    queries_keys_values: Linear
    merge: Linear
    feed_forward: FeedForward

    def __call__(self, tokens: Tensor, keep: int | None = None) -> Tensor:
        """With `keep`, only that many of the first tokens are computed."""
        queries, keys, values = self.queries_keys_values(self.norm(tokens)).chunk(3, dim=-1)
        return self.feed_forward(tokens[:, :keep] + self.merge(attend(queries[:, :keep], keys, values)))
