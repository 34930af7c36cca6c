"""Measure the time that one request spends in each stage."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stages:
    """Seconds by stage. Time in a nested stage is not counted in the one around it."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._began = self._switched = time.perf_counter()
        self._current = "catalog"

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        outer = self._switch(stage)
        try:
            yield
        finally:
            self._switch(outer)

    def total_ms(self) -> float:
        self._switch(self._current)
        return round(1000 * (self._switched - self._began), 2)

    def _switch(self, stage: str) -> str:
        now = time.perf_counter()
        self.seconds[self._current] += now - self._switched
        outer, self._current, self._switched = self._current, stage, now
        return outer
