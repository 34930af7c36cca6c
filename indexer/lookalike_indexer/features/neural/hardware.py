"""Where the networks run, at which precision, and the quickest matrix product there."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from lookalike_types.errors import MethodUnavailable

Gelu = Literal["none", "tanh"]  # PyTorch's names for the exact curve and its approximation

DEVICE_VARIABLE = "LOOKALIKE_NEURAL_DEVICE"
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype  # of the matrix products; sums and norms are always float32

    @property
    def uses_onednn(self) -> bool:
        return self.device.type == "cpu" and _onednn_runs(self.dtype)


def choose_device(failed: Collection[str]) -> str:
    """The device that the settings name, else a GPU that has not failed, else the processor."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    devices = [name for name in present if present[name] and name not in failed]
    return _setting(DEVICE_VARIABLE, devices, devices[0])


def hardware_for(device: str) -> Hardware:
    """The device with its precision: bfloat16 only where it has instructions for that."""
    native = "bfloat16" if _has_native_bfloat16(device) else "float32"
    precision = _setting("LOOKALIKE_NEURAL_PRECISION", list(PRECISIONS), native)
    return Hardware(torch.device(device), PRECISIONS[precision])


def _setting(variable: str, choices: list[str], default: str) -> str:
    value = os.environ.get(variable) or default
    if value not in choices:
        raise MethodUnavailable(
            f"{variable} is {value!r}, and on this machine it can be {' or '.join(choices)}. "
            "Change or unset it."
        )
    return value


def _has_native_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    has = torch.cpu.get_capabilities().get
    return device == "cpu" and bool(has("avx512_bf16") or has("amx_bf16"))


def _onednn_runs(dtype: torch.dtype) -> bool:
    return bool(
        torch.backends.mkldnn.is_available()
        and torch.cpu.get_capabilities().get("avx2")
        and (dtype == torch.float32 or _has_native_bfloat16("cpu"))
    )


class Linear:
    """`inputs @ weight.T + bias`, then perhaps a GELU.

    On x86 it calls oneDNN by the private operators that PyTorch's own compiler uses, so PyTorch's version
    is capped. In float32 on an AMD processor, `dino` is then 1.9 and `siglip` 2.3 times as fast as with
    `functional.linear`; in bfloat16, 1.1 and 1.2 times.
    """

    def __init__(self, weight: Tensor, bias: Tensor, hardware: Hardware, gelu: Gelu | None = None) -> None:
        self._gelu = gelu
        self._onednn = hardware.uses_onednn
        self._weight = weight.to(hardware.device, hardware.dtype, copy=not self._onednn)
        self._bias = bias.to(hardware.device, hardware.dtype, copy=True)
        if self._onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 1024)

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self._bias.dtype)
        if self._onednn:
            after = "gelu" if self._gelu else "none"
            return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, after, [], self._gelu)
        outputs = functional.linear(inputs, self._weight, self._bias)
        return functional.gelu(outputs, approximate=self._gelu) if self._gelu else outputs
