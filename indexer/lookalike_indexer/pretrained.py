"""Find a model's files, download those that are missing, and verify their checksums.

Every file is pinned by its SHA-256, so that one index never mixes vectors of different weights.
Nothing here imports PyTorch.
"""

import hashlib
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from lookalike_types.errors import MethodUnavailable

EXTRA = ("torch", "transformers", "huggingface_hub", "safetensors", "tokenizers")
HOW_TO_INSTALL = (
    "Install PyTorch 2.13 as https://pytorch.org/get-started/locally/ shows, without torchvision. "
    "With no GPU, choose its CPU build: the default one takes several gigabytes. "
    "Then run `pip install '.[neural]'` in Lookalike's folder."
)
PROBE_SECONDS = 5
RETRY_SECONDS = 300  # after a failed download, so that uploads do not each wait for the network


@dataclass(frozen=True, eq=False)
class Weights:
    repository: str
    revision: str
    checksums: Mapping[str, str]  # by file name
    variable: str  # names a local folder to use instead of the download cache


_found: dict[tuple[str, str], Path] = {}
_failed: dict[str, tuple[float, str]] = {}  # by repository: when to try again, and what went wrong
_downloading = threading.Lock()


def model_folder(weights: Weights) -> Path:
    """The checked folder, or `MethodUnavailable`. The network is used only for files not yet cached."""
    named = os.environ.get(weights.variable, "")
    key = weights.repository, named
    if key not in _found:
        if lacking := [package for package in EXTRA if find_spec(package) is None]:
            raise MethodUnavailable(
                f"The `neural` extra is not installed ({lacking[0]} is missing). {HOW_TO_INSTALL}"
            )
        _found[key] = _local(weights, Path(named).expanduser().absolute()) if named else _cached(weights)
    return _found[key]


def _local(weights: Weights, folder: Path) -> Path:
    for name, checksum in weights.checksums.items():
        if fault := _fault(folder / name, checksum):
            raise MethodUnavailable(
                f"{weights.variable} must name a copy of {weights.repository}, but {folder / name} {fault}. "
                f"Make one with `{_copy_command(weights)}`, or unset the variable to have it downloaded."
            )
    return folder


def _cached(weights: Weights) -> Path:
    from huggingface_hub import try_to_load_from_cache

    for name, checksum in weights.checksums.items():
        cached = try_to_load_from_cache(weights.repository, name, revision=weights.revision)
        path = Path(cached if isinstance(cached, str) else _download(weights, name))
        if fault := _fault(path, checksum):
            raise MethodUnavailable(
                f"The cached file {path.resolve()} of {weights.repository} {fault}. "
                "Delete it, and it will be downloaded again."
            )
    return path.parent


def _download(weights: Weights, name: str) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    retry_at, message = _failed.get(weights.repository, (0.0, ""))
    if time.monotonic() < retry_at:
        raise MethodUnavailable(message)
    if not _downloading.acquire(blocking=False):
        raise MethodUnavailable("A model is being downloaded. Try again when it has arrived.")
    try:
        # With no network the download itself retries for minutes, so a quick request checks for one first.
        url = hf_hub_url(weights.repository, name, revision=weights.revision)
        get_hf_file_metadata(url, timeout=PROBE_SECONDS)
        return str(hf_hub_download(weights.repository, name, revision=weights.revision))
    except Exception as error:  # the client passes on the errors of its transports, which share no base
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        message = (
            f"The model {weights.repository} is not on this machine, and downloading it failed ({cause}). "
            f"Try again with a network, or run `{_copy_command(weights)}` on another machine, "
            f"bring the folder here and name it in {weights.variable}."
        )
        _failed[weights.repository] = time.monotonic() + RETRY_SECONDS, message
        raise MethodUnavailable(message) from error
    finally:
        _downloading.release()


def _copy_command(weights: Weights) -> str:
    files = " ".join(weights.checksums)
    return f"hf download {weights.repository} {files} --revision {weights.revision} --local-dir FOLDER"


def _fault(path: Path, checksum: str) -> str | None:
    """What is wrong with a file, if anything. One that passes is recorded, so it is hashed only once."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    try:
        facts = path.stat()
        state = repr((path.resolve(), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, checksum))
        receipt = Path(HF_ASSETS_CACHE, "lookalike", hashlib.sha256(state.encode()).hexdigest())
        if os.path.exists(receipt):
            return None
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                return "is damaged or belongs to another model"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    with suppress(OSError):  # the cache may be read-only
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
    return None
