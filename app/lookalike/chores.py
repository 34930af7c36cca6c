"""Slow upkeep, done on one background thread so that no search waits for it."""

import atexit
import logging
import threading
from collections.abc import Callable, Hashable

log = logging.getLogger("lookalike")


class Chores:
    """A long chore looks at `stopping` every moment, so that it never holds up an exit."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._waiting: dict[Hashable, Callable[[], object]] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def soon(self, chore: Callable[[], object], key: Hashable = None) -> None:
        """A chore that is already waiting, itself or under the same key, is not added again."""
        with self._lock:
            self._waiting.setdefault(key or chore, chore)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="lookalike-chores", daemon=True)
                self._thread.start()
                atexit.register(self.close)  # a thread left inside native code can abort the exit

    def finish(self, timeout: float | None = None) -> None:
        if thread := self._thread:
            thread.join(timeout)

    def close(self) -> None:
        self.stopping.set()
        self.finish()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting or self.stopping.is_set():
                    self._thread = None
                    atexit.unregister(self.close)
                    return
                chore = self._waiting.pop(next(iter(self._waiting)))
            try:
                chore()
            except Exception:
                log.exception("Background upkeep failed; it will be tried again when next needed.")
