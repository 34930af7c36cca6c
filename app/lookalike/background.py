"""Runs slow work, such as rebuilding an index, on one background thread so that no search waits for it."""

import atexit
import logging
import threading
from collections.abc import Callable, Hashable

log = logging.getLogger("lookalike")


class BackgroundTasks:
    """A queue of tasks that run one at a time. A long task checks `stopping`, so that exits are prompt."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._waiting: dict[Hashable, Callable[[], object]] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def submit(self, task: Callable[[], object], key: Hashable = None) -> None:
        """Queue a task, unless it, or another with the same key, is already waiting."""
        with self._lock:
            self._waiting.setdefault(key or task, task)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="lookalike-background", daemon=True)
                self._thread.start()
                atexit.register(self.close)  # a thread left inside native code can abort the exit

    def wait(self, timeout: float | None = None) -> None:
        """Block until the queue is empty."""
        if thread := self._thread:
            thread.join(timeout)

    def close(self) -> None:
        self.stopping.set()
        self.wait()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting or self.stopping.is_set():
                    self._thread = None
                    atexit.unregister(self.close)
                    return
                task = self._waiting.pop(next(iter(self._waiting)))
            try:
                task()
            except Exception:
                log.exception("A background task failed; it will be tried again when next needed.")
