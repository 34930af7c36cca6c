"""Describe pictures in worker processes, and carry on when one of them crashes or hangs."""

import faulthandler
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

import loky
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

from lookalike_indexer.content import read_file
from lookalike_indexer.sync.describe import Failed, Outcome, Recipe, Source, describe_each, unreadable
from lookalike_types.errors import LookalikeError

NICENESS = 10
MAX_MODEL_COPIES = 4
# A decoder that hangs is ended, and then counts as one that crashed.
BATCH_SECONDS = 600
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
MODEL_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
CHUNK_FILES = 32
CHUNK_BYTES = 16 * 2**20
CHUNKS_AHEAD = 4  # for each worker
COMMIT_FILES = 500
COMMIT_SECONDS = 1.0
POLL_SECONDS = 0.1

VALID_PICTURE = b"P6 1 1 255 abc"
CRASHED = Failed("It crashed or hung the decoder. The file is probably damaged.")

Key = TypeVar("Key")


class Workers(Protocol):
    """Where pictures are described: on this machine, or on a cluster."""

    count: int
    reads_files: bool  # false where the workers cannot see this machine's folders, and are sent bytes
    crashes: tuple[type[Exception], ...]  # what a future raises when its worker dies

    def submit(self, sources: Sequence[Source], recipe: Recipe) -> Future[list[Outcome]]: ...

    def reset(self) -> None:
        """Drop all work under way, at once. The next `submit` starts afresh."""


class _Process(LokyProcess):  # type: ignore[misc]
    """A worker that can be killed on a system with neither psutil nor `pgrep`.

    loky needs one of them to find a worker's children, and otherwise falls back on a `kill` that its own
    processes lack. Our workers have no children.
    """

    def kill(self) -> None:
        with suppress(OSError):  # it has ended already
            os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


class _Context(LokyContext):  # type: ignore[misc]
    Process = _Process


class LocalWorkers:
    """Low-priority processes on this machine, started on first use. They end when their parent does."""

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
            warnings.filterwarnings("ignore", "Failed to kill subprocesses", module="loky")
            # Only this process holds the writing end, so the system closes it however this process ends.
            reader, self._writer = multiprocessing.Pipe(duplex=False)
            self._pool = loky.ProcessPoolExecutor(
                self.count, context=_Context(), initializer=_start_worker, initargs=(reader,), env=threads
            )
        future: Future[list[Outcome]] = self._pool.submit(_describe_in_time, sources, recipe, BATCH_SECONDS)
        return future

    def reset(self) -> None:
        if self._pool is not None:
            pool, self._pool = self._pool, None
            pool.shutdown(kill_workers=True)


def _start_worker(parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    threading.Thread(target=_exit_when_closed, args=(parent,), daemon=True).start()


def _exit_when_closed(parent: Connection) -> None:
    with suppress(EOFError, OSError):
        parent.recv_bytes()
    os._exit(1)


def _describe_in_time(sources: Sequence[Source], recipe: Recipe, seconds: float) -> list[Outcome]:
    """Describe, or end this process. faulthandler's timer needs neither signals nor the GIL."""
    with open(os.devnull, "w") as nowhere:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return describe_each(sources, recipe)
        finally:
            faulthandler.cancel_dump_traceback_later()


class Task(NamedTuple, Generic[Key]):
    key: Key
    source: Source
    size: int


@dataclass
class Pipeline:
    """Keeps the workers supplied with chunks of pictures, and finds the file that killed one."""

    workers: Workers
    recipe: Recipe
    on_wait: Callable[[int], None]  # told how many are done, several times a second

    def run(self, tasks: Iterable[Task[Key]], total: int) -> Iterator[list[tuple[Key, Outcome]]]:
        """The outcomes in the tasks' order, in batches that are each worth one commit."""
        self._done = 0
        batch: list[tuple[Key, Outcome]] = []
        committed = time.monotonic()
        for chunk, outcomes in self._results(self._chunks(tasks, total)):
            batch += zip((task.key for task in chunk), outcomes, strict=True)
            self._done += len(chunk)
            if len(batch) >= COMMIT_FILES or time.monotonic() - committed > COMMIT_SECONDS:
                yield batch
                batch, committed = [], time.monotonic()
        if batch:
            yield batch

    def _chunks(self, tasks: Iterable[Task[Key]], left: int) -> Iterator[list[Task[Key]]]:
        """Group tasks into chunks, smaller towards the end so that the workers finish together."""
        chunk: list[Task[Key]] = []
        for task in tasks:
            chunk.append(task)
            full = len(chunk) >= min(CHUNK_FILES, left / (2 * self.workers.count))
            if full or sum(task.size for task in chunk) >= CHUNK_BYTES:
                yield chunk
                left -= len(chunk)
                chunk = []
        if chunk:
            yield chunk

    def _results(self, chunks: Iterator[list[Task[Key]]]) -> Iterator[tuple[list[Task[Key]], list[Outcome]]]:
        waiting: deque[list[Task[Key]]] = deque()
        results: deque[Callable[[], list[Outcome]]] = deque()
        while True:
            try:
                while len(waiting) < CHUNKS_AHEAD * self.workers.count and (chunk := next(chunks, None)):
                    waiting.append(chunk)
                while len(results) < len(waiting):
                    results.append(self._submit(waiting[len(results)]))
                if not waiting:
                    return
                outcomes = results.popleft()()
            except self.workers.crashes:
                results.clear()
                self._restart()
                outcomes = [self._describe_alone(task) for task in waiting[0]]
            yield waiting.popleft(), outcomes

    def _describe_alone(self, task: Task[Key]) -> Outcome:
        """Describe one file with nothing else running. It fails only if it kills a worker twice."""
        for _ in range(2):
            try:
                return self._submit([task])()[0]
            except self.workers.crashes:
                self._restart()
        return CRASHED

    def _restart(self) -> None:
        """Start new workers, and fail the run if they die on a valid picture too."""
        self.workers.reset()
        try:
            self._wait(self.workers.submit([VALID_PICTURE], self.recipe))
        except self.workers.crashes as error:
            raise LookalikeError(
                "The indexing workers die on any picture. If memory is short, use fewer with --workers."
            ) from error

    def _submit(self, chunk: list[Task[Key]]) -> Callable[[], list[Outcome]]:
        sources = [self._sendable(task.source) for task in chunk]
        future = self.workers.submit(
            [source for source in sources if not isinstance(source, Failed)], self.recipe
        )

        def result() -> list[Outcome]:
            described = iter(self._wait(future))
            return [source if isinstance(source, Failed) else next(described) for source in sources]

        return result

    def _sendable(self, source: Source) -> Source | Failed:
        try:
            return read_file(source) if isinstance(source, Path) and not self.workers.reads_files else source
        except OSError as error:
            return unreadable(error)

    def _wait(self, future: Future[list[Outcome]]) -> list[Outcome]:
        while True:
            self.on_wait(self._done)
            try:
                return future.result(POLL_SECONDS)
            except TimeoutError:
                if future.done() and future.exception() is not None:
                    raise
