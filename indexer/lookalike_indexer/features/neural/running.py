"""Load each network once in a process, when it is first needed, and run it from any thread."""

import logging
import os
import pkgutil
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.normalise import unit
from lookalike_indexer.pretrained import HOW_TO_INSTALL, Weights, model_folder
from lookalike_types.errors import MethodUnavailable

BATCH = {"cpu": 8, "cuda": 32, "mps": 32}  # a processor gains nothing from more, and spends memory

Inputs = Sequence[Pixels] | Sequence[str]

log = logging.getLogger("lookalike")


class _Runner:
    """One network, loaded on one device."""

    def __init__(self, network: str, folder: Path, device: str) -> None:
        import loky
        import torch

        from lookalike_indexer.features.neural.hardware import hardware_for
        from lookalike_indexer.features.neural.layers import Checkpoint

        checkpoint = Checkpoint(folder, hardware_for(device))
        self._network = pkgutil.resolve_name(f"{__package__}.{network}")(checkpoint)
        self._batch = BATCH[device]
        # A pass uses all of PyTorch's threads, so more passes at once would only compete.
        passes = loky.cpu_count() // torch.get_num_threads() if device == "cpu" else 1
        self._passes = threading.Semaphore(max(1, passes))

    def __call__(self, inputs: Inputs) -> Matrix:
        import torch

        batches = (inputs[start : start + self._batch] for start in range(0, len(inputs), self._batch))
        with self._passes, torch.inference_mode():
            return unit(np.concatenate([self._network(batch).float().cpu().numpy() for batch in batches]))


_runners: dict[tuple[str, str], _Runner] = {}  # by network and device
_failed_devices: set[str] = set()
_loading = threading.Lock()


def run(network: str, weights: Weights, inputs: Inputs) -> Matrix:
    """Give a unit vector for each input. `network` is `module:Class` in this package, imported only now.

    A GPU that turns out to be unusable, or short of memory, is given up for the processor.
    """
    folder = model_folder(weights)
    # OpenMP's threads otherwise spin while they wait, which on a busy machine takes ten times the work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        from lookalike_indexer.features.neural.hardware import DEVICE_VARIABLE, choose_device
    except (ImportError, OSError) as error:
        raise MethodUnavailable(f"PyTorch does not start ({error}). {HOW_TO_INSTALL}") from error
    device = choose_device(_failed_devices)
    try:
        return (_runners.get((network, device)) or _load(network, folder, device))(inputs)
    except RuntimeError as error:
        if device == "cpu":
            raise
        cause = str(error).strip().partition("\n")[0]
        if os.environ.get(DEVICE_VARIABLE):
            raise MethodUnavailable(
                f"The GPU cannot be used ({cause}). Use fewer --workers, or unset {DEVICE_VARIABLE}."
            ) from error
        log.warning("The GPU cannot be used (%s), so the processor takes over.", cause)
    _failed_devices.add(device)
    _runners.pop((network, device), None)
    return run(network, weights, inputs)


def _load(network: str, folder: Path, device: str) -> _Runner:
    with _loading:
        if (network, device) not in _runners:
            try:
                _runners[network, device] = _Runner(network, folder, device)
            except ImportError as error:
                raise MethodUnavailable(
                    f"The `neural` extra is broken ({error}). {HOW_TO_INSTALL}"
                ) from error
            except OSError as error:
                raise MethodUnavailable(
                    f"The model in {folder} can no longer be read ({error}). Restart Lookalike."
                ) from error
        return _runners[network, device]
