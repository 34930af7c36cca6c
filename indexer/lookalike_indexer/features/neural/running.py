"""Load each network once in a process, when it is first needed, and run it from any thread."""

import pkgutil
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.neural.weights import HOW_TO_INSTALL, Weights, model_folder
from lookalike_indexer.features.normalise import unit
from lookalike_types.errors import MethodUnavailable

BATCH = {"cpu": 8, "cuda": 32, "mps": 32}  # a processor gains nothing from more, and spends memory


class _Runner:
    def __init__(self, network: str, folder: Path) -> None:
        import loky
        import torch

        from lookalike_indexer.features.neural.hardware import choose_hardware
        from lookalike_indexer.features.neural.layers import Checkpoint

        hardware = choose_hardware()
        self._network = pkgutil.resolve_name(f"{__package__}.{network}")(Checkpoint(folder, hardware))
        self._batch = BATCH[hardware.device.type]
        # A pass uses all of PyTorch's threads, so more passes at once would only compete.
        room = loky.cpu_count() // torch.get_num_threads() if hardware.device.type == "cpu" else 1
        self._turn = threading.Semaphore(max(1, room))

    def __call__(self, inputs: Sequence[Pixels] | Sequence[str]) -> Matrix:
        import torch

        batches = (inputs[start : start + self._batch] for start in range(0, len(inputs), self._batch))
        with self._turn, torch.inference_mode():
            return unit(np.concatenate([self._network(batch).float().cpu().numpy() for batch in batches]))


_runners: dict[str, _Runner] = {}
_loading = threading.Lock()


def run(network: str, weights: Weights, inputs: Sequence[Pixels] | Sequence[str]) -> Matrix:
    """A unit vector for each input. `network` is `module:Class` in this package, imported only now."""
    folder = model_folder(weights)
    try:
        import torch
    except (ImportError, OSError) as error:
        raise MethodUnavailable(f"PyTorch does not start ({error}). {HOW_TO_INSTALL}") from error
    try:
        return (_runners.get(network) or _loaded(network, folder))(inputs)
    except torch.OutOfMemoryError as error:
        raise MethodUnavailable(
            "The GPU has too little free memory. Use fewer --workers, or set LOOKALIKE_NEURAL_DEVICE=cpu."
        ) from error


def _loaded(network: str, folder: Path) -> _Runner:
    with _loading:
        if network not in _runners:
            try:
                _runners[network] = _Runner(network, folder)
            except ImportError as error:
                raise MethodUnavailable(
                    f"The `neural` extra is broken ({error}). {HOW_TO_INSTALL}"
                ) from error
            except OSError as error:
                raise MethodUnavailable(
                    f"The model in {folder} can no longer be read ({error}). Restart Lookalike."
                ) from error
        return _runners[network]
