"""Slow upkeep, done on one background thread so that no search waits for it."""

import logging
import threading
from collections.abc import Callable, Hashable

log = logging.getLogger("lookalike")


class Chores:
    """Whatever a chore does can be cut short at any point, so the thread never holds up an exit."""

    def __init__(self) -> None:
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

    def finish(self, timeout: float | None = None) -> None:
        if thread := self._thread:
            thread.join(timeout)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._thread = None
                    return
                chore = self._waiting.pop(next(iter(self._waiting)))
            try:
                chore()
            except Exception:
                log.exception("Background upkeep failed; it will be tried again when next needed.")
