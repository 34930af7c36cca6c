"""Where pictures are described: processes on this machine, or anything else with this shape."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Protocol

import loky

from lookalike_indexer.sync.describe import Outcome, Recipe, Source, describe_each

NICENESS = 10
MAX_MODEL_COPIES = 4
# A decoder that hangs is ended, and then counts as one that crashed.
BATCH_SECONDS = 600
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
MODEL_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


class Workers(Protocol):
    count: int
    reads_files: bool  # false where the workers cannot see this machine's folders, and are sent bytes
    crashes: tuple[type[Exception], ...]  # what a future raises when its worker dies

    def submit(self, sources: Sequence[Source], recipe: Recipe) -> Future[list[Outcome]]: ...

    def reset(self) -> None:
        """Drop all work under way, at once. The next `submit` starts afresh."""


class LocalWorkers:
    """Spawned when first needed, at a lower priority. None outlives its parent."""

    reads_files = True
    crashes: tuple[type[Exception], ...] = (BrokenExecutor,)

    def __init__(self, cores: int | None = None, heavy: bool = False) -> None:
        cores = cores or loky.cpu_count()
        self.count = min(cores, MAX_MODEL_COPIES) if heavy else cores
        self._threads = cores // self.count
        self._pool: loky.ProcessPoolExecutor | None = None

    def submit(self, sources: Sequence[Source], recipe: Recipe) -> Future[list[Outcome]]:
        if self._pool is None:
            threads = ONE_THREAD | dict.fromkeys(MODEL_THREADS, str(self._threads))
            self._pool = loky.ProcessPoolExecutor(
                self.count, initializer=_become_worker, initargs=(os.getpid(),), env=threads
            )
        future: Future[list[Outcome]] = self._pool.submit(_describe_in_time, sources, recipe)
        return future

    def reset(self) -> None:
        if self._pool is not None:
            pool, self._pool = self._pool, None
            pool.shutdown(kill_workers=True)


def _become_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _describe_in_time(sources: Sequence[Source], recipe: Recipe) -> list[Outcome]:
    alarm = getattr(signal, "alarm", lambda _: 0)
    alarm(BATCH_SECONDS)
    try:
        return describe_each(sources, recipe)
    finally:
        alarm(0)
