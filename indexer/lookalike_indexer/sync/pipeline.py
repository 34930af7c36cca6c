"""Feed pictures to the workers a little ahead of their answers, and survive a worker's death."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from lookalike_indexer.content import read_file
from lookalike_indexer.sync.describe import Failed, Outcome, Recipe, Source, unreadable
from lookalike_indexer.sync.workers import Workers
from lookalike_types.errors import LookalikeError

CHUNK_FILES = 32
CHUNK_BYTES = 16 * 2**20
CHUNKS_AHEAD = 4  # for each worker
COMMIT_FILES = 500
COMMIT_SECONDS = 1.0
POLL_SECONDS = 0.1

SOUND_PICTURE = b"P6 1 1 255 abc"
CRASHED = Failed("It crashed or hung the decoder. The file is probably damaged.")

Key = TypeVar("Key")


class Task(NamedTuple, Generic[Key]):
    key: Key
    source: Source
    size: int


@dataclass
class Pipeline:
    workers: Workers
    recipe: Recipe
    on_wait: Callable[[int], None]  # told how many are done, several times a second

    def run(self, tasks: Iterable[Task[Key]], total: int) -> Iterator[list[tuple[Key, Outcome]]]:
        """The outcomes in the tasks' order, in batches that are each worth one commit."""
        self._done = 0
        batch: list[tuple[Key, Outcome]] = []
        committed = time.monotonic()
        for chunk, outcomes in self._answers(self._chunks(tasks, total)):
            batch += zip((task.key for task in chunk), outcomes, strict=True)
            self._done += len(chunk)
            if len(batch) >= COMMIT_FILES or time.monotonic() - committed > COMMIT_SECONDS:
                yield batch
                batch, committed = [], time.monotonic()
        if batch:
            yield batch

    def _chunks(self, tasks: Iterable[Task[Key]], left: int) -> Iterator[list[Task[Key]]]:
        """They shrink towards the end, so that the workers finish together."""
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

    def _answers(self, chunks: Iterator[list[Task[Key]]]) -> Iterator[tuple[list[Task[Key]], list[Outcome]]]:
        waiting: deque[list[Task[Key]]] = deque()
        answers: deque[Callable[[], list[Outcome]]] = deque()
        while True:
            try:
                while len(waiting) < CHUNKS_AHEAD * self.workers.count and (chunk := next(chunks, None)):
                    waiting.append(chunk)
                while len(answers) < len(waiting):
                    answers.append(self._submit(waiting[len(answers)]))
                if not waiting:
                    return
                outcomes = answers.popleft()()
            except self.workers.crashes:
                answers.clear()
                self._restart()
                outcomes = [self._alone(task) for task in waiting[0]]
            yield waiting.popleft(), outcomes

    def _alone(self, task: Task[Key]) -> Outcome:
        """Only a file that kills a worker twice, with nothing else running, takes the blame."""
        for _ in range(2):
            try:
                return self._submit([task])()[0]
            except self.workers.crashes:
                self._restart()
        return CRASHED

    def _restart(self) -> None:
        """If the workers die on a sound picture too, no file is to blame."""
        self.workers.reset()
        try:
            self._wait(self.workers.submit([SOUND_PICTURE], self.recipe))
        except self.workers.crashes as error:
            raise LookalikeError(
                "The indexing workers die on any picture. If memory is short, use fewer with --workers."
            ) from error

    def _submit(self, chunk: list[Task[Key]]) -> Callable[[], list[Outcome]]:
        sources = [self._sendable(task.source) for task in chunk]
        future = self.workers.submit(
            [source for source in sources if not isinstance(source, Failed)], self.recipe
        )

        def answer() -> list[Outcome]:
            described = iter(self._wait(future))
            return [source if isinstance(source, Failed) else next(described) for source in sources]

        return answer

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
