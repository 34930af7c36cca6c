"""Pictures described on an existing Dask cluster. They travel as bytes, so no folder has to be shared."""

import logging
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from functools import partial
from typing import Any

from lookalike_indexer.sync.dask_task import LOADED_RELEASE
from lookalike_indexer.sync.describe import Outcome, Recipe, Source
from lookalike_types.errors import LookalikeError

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60  # long enough for a cluster to replace its workers
FETCH_SECONDS = 30
COUNT_SECONDS = 1


class DaskWorkers:
    """Dask itself hands a dead worker's pictures to another, and gives up only if several die of them."""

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
        def describe(release: str, work: bytes) -> object:
            """It travels as code and refers to nothing outside, so the scheduler needs no Lookalike."""
            from lookalike_indexer.sync import dask_task

            return dask_task.describe(release, work)

        if self._client is None:
            self._connect()
        if self._client.status != "running":
            raise self._lost()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = self._client.submit(describe, LOADED_RELEASE, pickle.dumps((sources, recipe)), pure=False)
        ended = threading.Event()
        task.add_done_callback(lambda _: ended.set())
        return _Answer(partial(self._outcomes, task, ended))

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
        self._counted = self._staffed = time.monotonic()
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
        """Workers may come and go during a run."""
        if self._client.status != "running":
            raise self._lost()
        try:
            threads = sum(self._client.nthreads().values())
        except OSError as error:
            raise self._lost() from error
        self._counted = time.monotonic()
        if threads:
            self.count, self._staffed = threads, self._counted
        elif self._counted - self._staffed > NO_WORKERS_SECONDS:
            raise LookalikeError(
                f"The Dask scheduler at {self._address} has had no workers for {NO_WORKERS_SECONDS} seconds. "
                f"Start some with `dask worker {self._address}`, and index again."
            )

    def _lost(self) -> LookalikeError:
        return LookalikeError(
            f"The Dask scheduler at {self._address} has gone or has dropped the work. "
            "All that was committed is kept: index again to resume."
        )


class _Answer(Future[list[Outcome]]):
    """Dask's futures are not the standard library's. This one asks Dask whenever it is asked."""

    def __init__(self, fetch: Callable[[float | None], list[Outcome]]) -> None:
        super().__init__()
        self._fetch = fetch

    def result(self, timeout: float | None = None) -> list[Outcome]:
        return self._fetch(timeout)
