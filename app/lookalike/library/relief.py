"""Other processes that take searches while this one is busy with one.

A quick search is hundreds of short NumPy calls, and threads that run several at once spend all that
they gain on passing the GIL to and fro. A relief process opens the same index, as any process can.
"""

import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, PriorityQueue
from typing import Any

from lookalike.library.replies import SearchReply
from lookalike.library.searching import Searching
from lookalike.search.query import Query
from lookalike.settings import MEGABYTE, Settings

HERE = 0  # this process's own seat, which is taken first
# Searches that keep every seat this long are the slow kind, which threads run side by side well.
WAIT_SECONDS = 0.05
MAX_BYTES = MEGABYTE


class Relief:
    """A search that a relief process cannot answer, for whatever reason, is run here instead."""

    def __init__(self, searching: Searching, settings: Settings) -> None:
        self._searching = searching
        self._settings = settings
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._free: PriorityQueue[int] = PriorityQueue()
        self._free.put(HERE)
        self._closed = False

    def start(self) -> None:
        for seat in range(1, self._settings.relief_processes + 1):
            self._fill(seat)

    def search(self, query: Query, data: bytes | None) -> SearchReply:
        seat = None
        if self._processes and len(data or b"") <= MAX_BYTES:
            with suppress(Empty):
                seat = self._free.get(timeout=WAIT_SECONDS)
        if seat and (reply := self._ask(seat, query, data)):
            return reply
        try:
            return self._searching.search(query, data)
        finally:
            if seat == HERE:
                self._free.put(HERE)

    def close(self) -> None:
        self._closed = True
        for process in list(self._processes.values()):
            _end(process)

    def _ask(self, seat: int, query: Query, data: bytes | None) -> SearchReply | None:
        try:
            answer = _exchange(self._processes[seat], (query, data))
        except _LOST:
            _end(self._processes[seat])
            self._fill(seat)
            return None
        self._free.put(seat)
        if answer is None:
            return None
        reply: SearchReply = answer[0]
        self._searching.on_search(reply.method, answer[1])
        return reply

    def _fill(self, seat: int) -> None:
        """The seat is free once its process has warmed up. One that dies sooner is not started again."""

        def wait_until_ready() -> None:
            with suppress(*_LOST):
                _exchange(process, self._settings.model_dump())
                self._free.put(seat)

        if not self._closed:
            command = [sys.executable, "-P", "-m", "lookalike.library.relief_process"]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            self._processes[seat] = process
            threading.Thread(target=wait_until_ready, name="lookalike-relief", daemon=True).start()


_LOST = (EOFError, OSError, ValueError, pickle.UnpicklingError)


def _exchange(process: subprocess.Popen[bytes], message: object) -> Any:
    assert process.stdin is not None and process.stdout is not None
    process.stdin.write(pickle.dumps(message))
    process.stdin.flush()
    return pickle.load(process.stdout)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # which closes its pipes and waits for it
        process.kill()
