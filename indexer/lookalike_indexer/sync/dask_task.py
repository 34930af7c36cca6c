"""What runs on a Dask worker. Each of its threads describes in a child process of its own.

A file that crashes or hangs a decoder so ends only that child, and none of the cluster's other work.
"""

import hashlib
import multiprocessing
import pickle
import threading
from concurrent.futures import BrokenExecutor
from pathlib import Path

from lookalike_indexer.sync.describe import Outcome
from lookalike_indexer.sync.workers import LocalWorkers
from lookalike_types.errors import LookalikeError

IDLE_SECONDS = 30


def release() -> str:
    """A digest of all that decides a vector's values.

    Descriptors travel as their version and their function's name, so a worker with other code would
    store its own values under the sender's version.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted([*package.glob("features/**/*"), *package.glob("imaging/**/*")]):
        if path.suffix in (".py", ".npy", ".npz"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class _Child(threading.local):
    def __init__(self) -> None:
        self.workers = LocalWorkers(1)
        self.dismissal: threading.Timer | None = None


LOADED_RELEASE = release()
_child = _Child()


def describe(senders_release: str, work: bytes) -> list[Outcome]:
    """`work` holds the sources and the recipe, and is opened only once the releases are known to agree."""
    if not senders_release == LOADED_RELEASE == release():
        raise LookalikeError(
            "A Dask worker has another release of Lookalike, whose vectors may differ. "
            "Install the same one on every machine, and restart the workers."
        )
    multiprocessing.current_process().daemon = False  # as Dask starts it, it may have no children
    if _child.dismissal:
        _child.dismissal.cancel()
        _child.dismissal.join()
    try:
        return _child.workers.submit(*pickle.loads(work)).result()
    except BrokenExecutor as error:
        _child.workers.reset()
        raise BrokenExecutor(str(error)) from None
    finally:
        _child.dismissal = threading.Timer(IDLE_SECONDS, _child.workers.reset)
        _child.dismissal.daemon = True
        _child.dismissal.start()
