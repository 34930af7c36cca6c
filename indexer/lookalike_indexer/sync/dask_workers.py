"""Describe pictures on an existing Dask cluster. They are sent as bytes, so no folder has to be shared.

Each thread of a Dask worker describes in a child process of its own, so that a file that crashes or
hangs a decoder ends none of the cluster's other work.
"""

import hashlib
import logging
import multiprocessing
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from functools import partial
from pathlib import Path
from typing import Any

from lookalike_indexer.sync.describe import Outcome, Recipe, Source
from lookalike_indexer.sync.workers import LocalWorkers
from lookalike_types.errors import LookalikeError

IDLE_SECONDS = 30
CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60  # long enough for a cluster to replace its workers
FETCH_SECONDS = 30
COUNT_SECONDS = 1


def code_digest() -> str:
    """A digest of the code and constants that decide a vector's values.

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
    """Each worker thread's child process, and the timer that ends it when it is idle."""

    def __init__(self) -> None:
        self.workers = LocalWorkers(1)
        self.idle_timer: threading.Timer | None = None


LOADED_DIGEST = code_digest()
_child = _Child()


def describe_on_worker(senders_digest: str, work: bytes) -> list[Outcome]:
    """Run one task. `work` holds its sources and recipe, and is unpickled only if the digests agree."""
    if not senders_digest == LOADED_DIGEST == code_digest():
        raise LookalikeError(
            "A Dask worker has another release of Lookalike, whose vectors may differ. "
            "Install the same one on every machine, and restart the workers."
        )
    multiprocessing.current_process().daemon = False  # as Dask starts it, it may have no children
    if _child.idle_timer:
        _child.idle_timer.cancel()
        _child.idle_timer.join()
    try:
        return _child.workers.submit(*pickle.loads(work)).result()
    except BrokenExecutor as error:
        _child.workers.reset()
        raise BrokenExecutor(str(error)) from None
    finally:
        _child.idle_timer = threading.Timer(IDLE_SECONDS, _child.workers.reset)
        _child.idle_timer.daemon = True
        _child.idle_timer.start()


class DaskWorkers:
    """A cluster as `Workers`. Dask retries a dead worker's task on others, and fails it if several die."""

    reads_files = False

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise LookalikeError("--scheduler needs Dask. Install Lookalike's `cluster` extra.") from error
        self.crashes: tuple[type[Exception], ...] = (BrokenExecutor, distributed.KilledWorker)
        self.count = 1
        self._address = address
        self._client: Any = None
        self._connect()

    def submit(self, sources: Sequence[Source], recipe: Recipe) -> Future[list[Outcome]]:
        def describe(digest: str, work: bytes) -> object:
            """The task. A nested function is sent by value, so the scheduler needs no Lookalike."""
            from lookalike_indexer.sync import dask_workers

            return dask_workers.describe_on_worker(digest, work)

        if self._client is None:
            self._connect()
        if self._client.status != "running":
            raise self._lost()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = self._client.submit(describe, LOADED_DIGEST, pickle.dumps((sources, recipe)), pure=False)
        ended = threading.Event()
        task.add_done_callback(lambda _: ended.set())
        return _DaskFuture(partial(self._outcomes, task, ended))

    def reset(self) -> None:
        if self._client is not None:
            client, self._client = self._client, None
            log = logging.getLogger("distributed.client")
            log.disabled = True  # parting from a lost scheduler prints tracebacks that bury our message
            try:
                client.close()
            finally:
                log.disabled = False

    def _connect(self) -> None:
        from distributed import Client

        try:
            self._client = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise LookalikeError(
                f"No Dask scheduler answers at {self._address} ({error}). "
                "Start one, and give its address as in tcp://host:8786."
            ) from error
        self._counted = self._had_workers = time.monotonic()
        self._count_workers()

    def _outcomes(self, task: Any, ended: threading.Event, timeout: float | None) -> list[Outcome]:
        if time.monotonic() - self._counted > COUNT_SECONDS:
            self._count_workers()
        if not ended.wait(timeout):  # Dask's own timeout would break off a fetch that is under way
            raise TimeoutError
        try:
            outcomes: list[Outcome] = task.result(FETCH_SECONDS)
        except TimeoutError:
            raise
        except (CancelledError, OSError) as error:
            raise self._lost() from error
        except ImportError as error:
            raise LookalikeError(
                f"A Dask worker lacks Lookalike or a part of it ({error}). Install it there as it is here."
            ) from error
        return outcomes

    def _count_workers(self) -> None:
        """Update `count`, since workers come and go. Fails if there have been none for too long."""
        if self._client.status != "running":
            raise self._lost()
        try:
            threads = sum(self._client.nthreads().values())
        except OSError as error:
            raise self._lost() from error
        self._counted = time.monotonic()
        if threads:
            self.count, self._had_workers = threads, self._counted
        elif self._counted - self._had_workers > NO_WORKERS_SECONDS:
            raise LookalikeError(
                f"The Dask scheduler at {self._address} has had no workers for {NO_WORKERS_SECONDS} seconds. "
                f"Start some with `dask worker {self._address}`, and index again."
            )

    def _lost(self) -> LookalikeError:
        return LookalikeError(
            f"The Dask scheduler at {self._address} has gone or has dropped the work. "
            "All that was committed is kept: index again to resume."
        )


class _DaskFuture(Future[list[Outcome]]):
    """A Dask task with the `result` method of a standard future."""

    def __init__(self, fetch: Callable[[float | None], list[Outcome]]) -> None:
        super().__init__()
        self._fetch = fetch

    def result(self, timeout: float | None = None) -> list[Outcome]:
        return self._fetch(timeout)
